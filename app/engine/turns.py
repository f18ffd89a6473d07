"""A worker's whole business with the store in one durable commit: record, renew, claim."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from app.engine.claiming import Claimer, due_steps, next_due
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.journal import Journal
from app.engine.recording import record, renew
from app.engine.tickets import Claim, Hand, Report, Ticket
from app.policy import facts
from app.storage import queue, runs
from app.storage.store import Company, StoreUnavailable


@dataclass
class Turn:
    claims: list[Claim] = field(default_factory=list)
    leases: dict[Ticket, float] = field(default_factory=dict)
    next_at: float | None = None


class TurnLost(StoreUnavailable):
    """The commit may have gone through all the same, and with it these claims."""

    def __init__(self, cause: StoreUnavailable, claims: list[Claim]) -> None:
        super().__init__(str(cause))
        self.claims = claims


def take_turn(
    engine: Engine,
    hand: Hand,
    reports: Sequence[Report] = (),
    renewing: Sequence[Ticket] = (),
    busy: Mapping[str, int] | None = None,
) -> Turn:
    """`busy` counts the worker's calls in flight by adapter. Without it, nothing is claimed."""
    with _committing(engine) as (desk, turn):
        tickets = (*(report.ticket for report in reports), *renewing)
        desk.resume({ticket.run: ticket.left for ticket in tickets})
        for report in reports:
            ticket = report.ticket
            recording = partial(_record, hand, report)
            desk.isolated(ticket.run, recording, ticket.step, ticket.attempt.lease, report)
        for ticket in renewing:
            renewal, lease = partial(renew, hand=hand, ticket=ticket), ticket.attempt.lease
            if until := desk.isolated(ticket.run, renewal, ticket.step, lease):
                turn.leases[ticket], ticket.left = until, None
        if busy is not None:
            desk.save()  # So that a step which was just released is claimed in this commit.
            _claim(desk, hand, busy, turn)
    return turn


@contextmanager
def _committing(engine: Engine) -> Iterator[tuple[Desk, Turn]]:
    turn = Turn()
    try:
        with engine.changing(Company.ANY, ring=False) as desk:
            yield desk, turn
    except StoreUnavailable as error:
        for claim in turn.claims:
            claim.ticket.left = None  # Another commit may have given its run the same event ids.
        raise TurnLost(error, turn.claims) from error


def _record(hand: Hand, report: Report, journal: Journal) -> None:
    if not report.is_unsure or _is_awaited(journal, hand, report.ticket):
        record(journal, hand, report)


def _is_awaited(journal: Journal, hand: Hand, ticket: Ticket) -> bool:
    """Whether the store holds the attempt's beginning, and no report of it."""
    about = [
        event.fact
        for event in runs.load_events(journal.desk.link, journal.number)
        if isinstance(event.fact, facts.Began | facts.Observed)
        and (event.source, event.fact.attempt) == (hand.name, ticket.attempt)
    ]
    return [type(fact) for fact in about] == [facts.Began]


def _claim(desk: Desk, hand: Hand, busy: Mapping[str, int], turn: Turn) -> None:
    due = due_steps(desk, busy)
    desk.fetch([number for number, _ in due], are_locked=True)
    desk.fetch_inputs(due)
    claimer = Claimer(desk, hand)
    for number, name in due:
        if claim := desk.isolated(number, partial(claimer.claim, name=name), step=name):
            turn.claims.append(claim)
    desk.save()
    for claim in turn.claims:
        claim.ticket.left = desk.snapshot(claim.ticket.run)
    taken = Counter(claim.ticket.adapter for claim in turn.claims)
    turn.next_at = queue.not_at_once(next_due(desk, taken + Counter(busy)), desk.now, not due)
