"""Seeded orders, so that every engine is given the same work."""

from enum import StrEnum
from pathlib import Path
from random import Random
from typing import Any

Order = dict[str, Any]

DEFINITIONS = Path(__file__).with_name("counterfoil.yaml")
KINDS = ("keyed", "queryable", "opaque")
TIMEOUT = 1.0  # Of every engine's request. counterfoil.yaml says the same.
ATTEMPTS = 6
FAULT_RATE = 0.3

OUTAGE_DEFINITIONS = Path(__file__).with_name("outage.yaml")
OUTAGE_ADAPTERS = ("opaque", "keyed", "queryable", "unreachable")
OUTAGE_TIMEOUT = 30.0  # The peers are given Counterfoil's default.


class Fault(StrEnum):
    LOST_REQUEST = "lost_request"
    LOST_REPLY = "lost_reply"
    LATE_REPLY = "late_reply"
    LATE_COMMIT = "late_commit"
    ERROR_BEFORE_COMMIT = "error_before_commit"
    ERROR_AFTER_COMMIT = "error_after_commit"
    GATEWAY_PAGE = "gateway_page"
    CUT_REPLY = "cut_reply"
    RATE_LIMIT = "rate_limit"
    REJECTION = "rejection"


def fault_free(label: str, count: int, kind: str = "keyed") -> list[Order]:
    """Every other id is random, so that new entries fall all over a large store's index."""
    chance = Random(label)
    ids = (f"{label}-{n}" if n % 2 else f"{chance.getrandbits(128):032x}" for n in range(count))
    return [{"kind": kind, "order": each} for each in ids]


def for_outage(label: str, count: int) -> list[Order]:
    """Return `count` orders for each adapter, interleaved so that no adapter is served first."""
    return [
        {"kind": adapter, "order": f"{label}-{adapter}-{n}", "faults": []}
        for n in range(count)
        for adapter in OUTAGE_ADAPTERS
    ]


def troubled(label: str, count: int, seed: int) -> list[Order]:
    """The nth request for an order meets its nth fault. The label changes nothing but the ids."""
    chance, orders = Random(seed), []
    passing = [fault for fault in Fault if fault is not Fault.REJECTION]
    for n in range(count):
        faults = [chance.choice(list(Fault))] if chance.random() < FAULT_RATE else []
        if faults and faults[0] in passing and chance.random() < FAULT_RATE:
            faults.append(chance.choice(passing))
        orders.append({"kind": KINDS[n % len(KINDS)], "order": f"{label}-{n}", "faults": faults})
    return orders
