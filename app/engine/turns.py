"""A worker's whole business with the store in one durable commit: record, renew, claim."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from app.engine.claiming import Claimer, due_steps, next_due
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.recording import record, renew
from app.engine.tickets import Claim, Hand, Report, Ticket


@dataclass
class Turn:
    claims: list[Claim] = field(default_factory=list)
    leases: dict[Ticket, float] = field(default_factory=dict)
    next_at: float | None = None


def take_turn(
    engine: Engine,
    hand: Hand,
    reports: Sequence[Report] = (),
    renewing: Sequence[Ticket] = (),
    busy: Mapping[str, int] | None = None,
) -> Turn:
    """`busy` counts the worker's calls in flight by adapter. Without it, nothing is claimed."""
    turn = Turn()
    with engine.changing(ring=False) as desk:
        desk.fetch([report.ticket.run for report in reports] + [each.run for each in renewing])
        for report in reports:
            recording = partial(record, hand=hand, report=report)
            desk.isolated(report.ticket.run, recording, report.finding.seen)
        for ticket in renewing:
            if until := desk.isolated(ticket.run, partial(renew, hand=hand, ticket=ticket)):
                turn.leases[ticket] = until
        if busy is not None:
            desk.save()  # So that a step which was just released is claimed in this same commit.
            _claim(desk, hand, busy, turn)
    return turn


def _claim(desk: Desk, hand: Hand, busy: Mapping[str, int], turn: Turn) -> None:
    due = due_steps(desk, busy)
    desk.fetch([number for number, _ in due])
    desk.fetch_inputs(due)
    claimer = Claimer(desk, hand)
    for number, name in due:
        if claim := desk.isolated(number, partial(claimer.claim, name=name)):
            turn.claims.append(claim)
    desk.save()
    taken = Counter(claim.call.adapter.contract.adapter for claim in turn.claims)
    turn.next_at = next_due(desk, taken + Counter(busy))
