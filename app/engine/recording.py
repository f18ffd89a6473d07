"""Recording what a worker saw, and renewing the leases of its calls in flight."""

from app.engine.journal import Journal
from app.engine.settling import add_report
from app.engine.tickets import Hand, Report, Ticket
from app.policy import attempts


def record(journal: Journal, hand: Hand, report: Report) -> None:
    ticket = report.ticket
    for digest, value in report.payloads.items():
        journal.keep(value, digest)
    add_report(journal, ticket.step, ticket.attempt, report.finding.seen, hand.name, ticket.event)


def renew(journal: Journal, hand: Hand, ticket: Ticket) -> float | None:
    """The lease's new end, or None if it has run out: then it is never given back."""
    if not attempts.holds_lease(journal.case(ticket.step), ticket.attempt):
        return None
    lease_until = journal.desk.now + hand.lease
    journal.renew(ticket.step, lease_until)
    return lease_until
