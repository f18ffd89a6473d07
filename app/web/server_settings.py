"""The settings for a server's public URL, host names, proxies, sign-in provider and capacity."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network

from app.policy.model.enums import Role

Network = IPv4Network | IPv6Network
_MOST_USUAL_PROCESSES, _CONNECTIONS_EACH = 4, 16


@dataclass(frozen=True)
class Provider:
    """An OpenID Connect provider."""

    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    groups: Mapping[Role, Collection[str]]
    scope: str = "openid profile email"
    name_claim: str = "email"
    groups_claim: str = "groups"
    trusts_addresses: bool = False


@dataclass(frozen=True)
class ServerSettings:
    public_url: str | None = None
    hosts: Collection[str] = ()
    proxies: Collection[Network] = ()
    provider: Provider | None = None
    processes: int | None = 1  # None until `serve` has chosen, by `usual_processes`.
    threads: int = 8  # The requests that each process works on at once.
    timeout: float = 20.0  # How long a caller may stall.


def usual_processes(connection_limit: int | None) -> int:
    """Return one web process for every two cores, since the worker and the database need some too.

    They are few enough to leave the database half of its connections.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    most = min((cores or 1) // 2, _MOST_USUAL_PROCESSES)
    return max(1, min(most, connection_limit // _CONNECTIONS_EACH) if connection_limit else most)
