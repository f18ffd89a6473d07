"""The settings for a server's public URL, host names, proxies, sign-in provider and capacity."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network

from app.policy.model.enums import Role

Network = IPv4Network | IPv6Network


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
    processes: int = 1
    threads: int = 8  # The requests that each process works on at once.
    timeout: float = 20.0  # How long a caller may stall.
