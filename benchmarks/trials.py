"""What is measured on every engine alike. Each trial is judged by the destination's own record."""

import itertools
import statistics
import time
from enum import Enum, auto
from random import Random
from typing import NamedTuple, Protocol

from benchmarks import workload
from benchmarks.destination import LATE
from benchmarks.processes import PATIENCE, Destination
from benchmarks.workload import Fault, Order

_labels = (f"trial{number}" for number in itertools.count())
_LATENCY_SAMPLES = 31
_UNTIMED = 40  # Until then a new store's log file may still be growing, which slows each sync.


class Claim(Enum):
    DONE = auto()
    NOT_DONE = auto()
    UNKNOWN = auto()
    UNFINISHED = auto()  # The engine was still at work on it when the wait ended.


class Call(NamedTuple):
    """A write or a lookup, as the engine recorded it."""

    adapter: str
    began_at: float
    ended_at: float


class Contender(Protocol):
    def submit(self, orders: list[Order], retries: bool = True) -> float:
        """Returns the time at which it began."""

    def claims(self, orders: list[Order], patience: float = PATIENCE) -> list[Claim]:
        """Wait until the engine will do no more about the orders, for at most `patience` seconds.

        After that Counterfoil answers `UNFINISHED` for the rest, and a peer raises an error.
        """

    def calls(self, orders: list[Order]) -> list[Call]:
        """List the calls that were made for the orders. Peers record them only in an outage."""


def seconds_for(count: int, engine: Contender, destination: Destination, kind: str) -> float:
    """From the first submission to the destination's last commit."""
    orders, before = workload.fault_free(next(_labels), count, kind), destination.committed()
    began = engine.submit(orders)
    return destination.time_of_commit(before + count) - began


def warm_up(engine: Contender, destination: Destination, kind: str = "keyed") -> None:
    for count in (1, 100):
        seconds_for(count, engine, destination, kind)
    time.sleep(0.3)


def rate(engine: Contender, destination: Destination, count: int, kind: str = "keyed") -> float:
    return count / seconds_for(count, engine, destination, kind)


def latency(engine: Contender, destination: Destination) -> float:
    """In milliseconds. The pauses vary, so that no engine's polling falls into step with them."""
    chance, samples = Random(0), []
    for _ in range(_UNTIMED):
        seconds_for(1, engine, destination, "keyed")
    for _ in range(_LATENCY_SAMPLES):
        time.sleep(chance.uniform(0.03, 0.09))
        samples.append(seconds_for(1, engine, destination, "keyed"))
    return 1000 * statistics.median(samples)


def under_faults(
    engine: Contender, destination: Destination, count: int, seed: int, policies: dict[str, bool]
) -> dict[str, dict[str, int]]:
    """The same orders under each named policy, which says whether a failed job is retried."""
    given = {name: workload.troubled(next(_labels), count, seed) for name in policies}
    for name, orders in given.items():
        engine.submit(orders, policies[name])
    claims = {name: engine.claims(orders) for name, orders in given.items()}
    if any(Claim.UNFINISHED in each for each in claims.values()):
        raise TimeoutError(f"Waited {PATIENCE:g} s for every step to come to rest.")
    time.sleep(LATE - workload.TIMEOUT + 0.1)  # For the commits that nobody waited for.
    effects = destination.read("/ledger")
    return {name: judge(given[name], claims[name], effects) for name in policies}


def judge(
    orders: list[Order], claims: list[Claim], effects: dict[str, list[str]]
) -> dict[str, int]:
    found = dict.fromkeys(("duplicated", "false_claims", "abandoned", "unknown"), 0)
    for order, claim in zip(orders, claims, strict=True):
        made = len(effects.get(order["order"], []))
        is_wanted = Fault.REJECTION not in order["faults"]
        found["duplicated"] += made > 1
        found["false_claims"] += claim is (Claim.NOT_DONE if made else Claim.DONE)
        found["abandoned"] += is_wanted and not made and claim is Claim.NOT_DONE
        found["unknown"] += claim is Claim.UNKNOWN
    return found
