"""Sends orders through an outage, and counts what is left when the engine has done all it will."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks import trials, workload
from benchmarks.engines import Engine, started
from benchmarks.outage_destination import FailingDestination, Outage, failing_destination
from benchmarks.trials import Call, Claim, Contender
from benchmarks.workload import OUTAGE_ADAPTERS, Order

STEPS = 200  # For each adapter.
SECONDS = 25.0
LIMIT = 300.0  # How long after the outage an engine may take to finish.
Figures = dict[str, Any]


def measure(
    engine: Engine,
    shelf: Path,
    outages: Iterable[Outage] = Outage,
    steps: int = STEPS,
    seconds: float = SECONDS,
) -> dict[str, dict[str, Figures]]:
    """Return the figures by kind of outage, then by adapter.

    The kinds run side by side, each with a destination, an engine and a store of its own.
    """
    orders = workload.for_outage("outage", steps)
    with ExitStack() as stack:
        destinations = {each: stack.enter_context(failing_destination()) for each in outages}
        contenders = {
            outage: stack.enter_context(started(engine, to.address, shelf, "outage"))
            for outage, to in destinations.items()
        }
        for contender in contenders.values():
            _warm_up(contender)
        ends = {}
        for outage, to in destinations.items():
            ends[outage] = to.fail(outage, seconds)
            contenders[outage].submit(orders)
            if time.time() > ends[outage]:
                raise RuntimeError("The outage ended before all the orders were submitted.")
        time.sleep(max(0, max(ends.values()) - time.time()))
        claims = {
            outage: contender.claims(orders, ends[outage] + LIMIT - time.time())
            for outage, contender in contenders.items()
        }
        return {
            outage: count(
                orders, claims[outage], contenders[outage].calls(orders), to, ends[outage]
            )
            for outage, to in destinations.items()
        }


def count(
    orders: list[Order], claims: list[Claim], calls: list[Call], to: FailingDestination, end: float
) -> dict[str, Figures]:
    """Compare the engine's claims with the destination's ledger, for each adapter."""
    found, effects = {}, to.ledger.effects
    for adapter in OUTAGE_ADAPTERS:
        own = [order for order in orders if order["kind"] == adapter]
        said = [c for order, c in zip(orders, claims, strict=True) if order["kind"] == adapter]
        made = [call for call in calls if call.adapter == adapter]
        judged, unfinished = trials.judge(own, said, effects), said.count(Claim.UNFINISHED)
        last_call_at = max((call.ended_at for call in made), default=end)
        found[adapter] = {
            "done": said.count(Claim.DONE),
            "need_a_person": said.count(Claim.NOT_DONE) + said.count(Claim.UNKNOWN),
            "unfinished": unfinished,
            "duplicated": judged["duplicated"],
            "missing": sum(not effects.get(order["order"]) for order in own),
            "false_claims": judged["false_claims"],
            # The engine's own count includes refused connections, and the destination's does not.
            "calls": sum(call.began_at < end for call in made),
            "received": to.received[adapter],
            "drained_after": None if unfinished else max(0.0, last_call_at - end),
        }
    return found


def _warm_up(contender: Contender) -> None:
    """Have one order placed through each adapter, which shows that the worker has started."""
    orders = workload.for_outage("warm-up", 1)
    contender.submit(orders)
    if set(contender.claims(orders)) != {Claim.DONE}:
        raise RuntimeError("The engine could not place an order before the outage.")
