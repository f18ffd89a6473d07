"""Rule 1: taking due steps, and writing down each one's key and request before it is sent."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app import values
from app.adapters import call, settings
from app.adapters.call import Call, Finding
from app.adapters.record import keep
from app.adapters.settings import Settings
from app.definitions.expressions import RenderError
from app.definitions.model import Adapter, Record
from app.engine.catalog import Binding
from app.engine.desk import Desk
from app.engine.inputs import run_scope
from app.engine.journal import Journal
from app.engine.recording import record
from app.engine.settling import settle
from app.engine.tickets import Claim, Hand, Report, Ticket
from app.policy import attempts, facts, guarantees, upgrades
from app.policy.case import Case, bound_to
from app.policy.contract import Contract
from app.policy.frozen import replace
from app.policy.moves import Move
from app.policy.vocabulary import Kind
from app.storage import queue

# Bounds how long one transaction holds the write lock.
MOST_AT_ONCE = 256


def due_steps(desk: Desk, busy: Mapping[str, int]) -> list[tuple[int, str]]:
    """No more than can be sent at once, since a crash puts every claimed write in doubt."""
    chosen: list[tuple[int, str]] = []
    taken = Counter(busy)
    for head in queue.heads(desk.link):
        if head.at <= desk.now and (room := min(_room(desk, head, taken), MOST_AT_ONCE)) > 0:
            found = queue.due(desk.link, head.adapter, head.lane, desk.now, room)
            chosen += found
            taken[head.adapter] += len(found)
    return chosen


def next_due(desk: Desk, busy: Mapping[str, int]) -> float | None:
    """Leaves out an adapter without room: the end of one of its calls wakes the worker."""
    times = (head.at for head in queue.heads(desk.link) if _room(desk, head, busy) > 0)
    return min(times, default=None)


def _room(desk: Desk, head: queue.Head, busy: Mapping[str, int]) -> int:
    """A person's check has one place more, so that slow calls cannot keep it waiting."""
    return _places(desk, head.adapter) + (head.lane == queue.CHECKS) - busy.get(head.adapter, 0)


def _places(desk: Desk, adapter: str) -> int:
    return (desk.world.contracts.get(adapter) or Contract(adapter)).concurrency


@dataclass(frozen=True)
class Endpoint:
    binding: str
    adapter: Adapter
    settings: Settings
    account: str
    to_redact: tuple[str, ...]


@dataclass
class Claimer:
    """Lives for one transaction, so secrets are read afresh for each."""

    desk: Desk
    hand: Hand
    _endpoints: dict[tuple[str, str | None], Endpoint] = field(default_factory=dict)

    def claim(self, journal: Journal, name: str) -> Claim | None:
        if upgrades.needs_recheck(journal.case(name)):
            settle(journal)
        case = journal.case(name)
        if move := attempts.due_move(case):
            endpoint = self.endpoint(case)
            change = attempts.account_change(case, endpoint.account)
            if fact := change or _request_change(journal, case, endpoint):
                settle(journal, journal.add(name, fact, self.hand.name))
                return self.claim(journal, name)
            return self._begin(journal, case, move, endpoint)
        settle(journal)  # Something has changed since its row was written.
        return None

    def _begin(self, journal: Journal, case: Case, move: Move, endpoint: Endpoint) -> Claim | None:
        name, now = case.step.name, self.desk.now
        names = _names(journal, case)
        if move.kind is Kind.POLL:
            names["reference"] = attempts.polled(case)
        rendered = request = finding = second = None
        try:
            scope = call.scope_for(endpoint.adapter, endpoint.settings, case.key, **names)
            if isinstance(endpoint.adapter.call, Record):
                recorded, finding = keep(endpoint.adapter.call, scope, now)
            else:
                rendered = call.prepare(endpoint.adapter, move.kind, scope)
                recorded = rendered.recorded
            request = journal.keep(vars(recorded))
            if move.kind is Kind.LOOKUP and (old_key := guarantees.old_key(case)):
                old_scope = call.scope_for(endpoint.adapter, endpoint.settings, old_key, **names)
                second = old_scope, call.prepare(endpoint.adapter, move.kind, old_scope)
        except RenderError as error:
            finding = Finding(call.unsendable(error, now))
        except Exception as error:
            finding = Finding(call.crashed(error, may_have_sent=False, now=now))

        attempt = attempts.attempt_for(case, move, endpoint.binding, endpoint.account, request)
        began = facts.Began(attempt, now + self.hand.lease)
        event = journal.add(name, began, self.hand.name, move.errand.event if move.errand else None)
        ticket = Ticket(journal.number, name, case.step.adapter, event, attempt, began.lease_until)
        if finding is not None:
            record(journal, self.hand, Report(ticket, finding))
            return None
        assert rendered is not None
        secrets = (*endpoint.to_redact, *rendered.secrets)
        sent_at = case.step.writes.first_sent_at
        made = Call(attempt, endpoint.adapter, scope, rendered, secrets, sent_at)
        if second is not None:
            made = replace(made, under_old_key=replace(made, scope=second[0], rendered=second[1]))
        return Claim(ticket, made)

    def endpoint(self, case: Case) -> Endpoint:
        name, version = key = case.step.adapter, bound_to(case.step)
        if key not in self._endpoints:
            environment, catalog = self.hand.environment, self.desk.catalog
            if version is None:
                adapter = self.desk.definitions.adapters[name]
                binding = Binding(adapter, settings.variables_of(adapter, environment))
                version = catalog.keep_binding(binding, self.desk.once_committed)
            else:
                binding = catalog.binding(version)
            secrets = settings.secrets_of(binding.adapter, environment)
            # A variable that was not set at the send had no part in it, so today's value serves.
            variables = {**settings.variables_of(binding.adapter, environment), **binding.variables}
            account = settings.fingerprint(secrets, self.desk.conditions.salt)
            to_redact = (*secrets.values(), *self.hand.replaced.before(secrets))
            self._endpoints[key] = Endpoint(
                version, binding.adapter, Settings(variables, secrets), account, to_redact
            )
        return self._endpoints[key]


def _names(journal: Journal, case: Case) -> dict[str, Any]:
    names: dict[str, Any] = {"run": run_scope(case.run)}
    if case.step.input and not case.step.purged:  # A lookup may have to do without.
        names["input"] = journal.payload(case.step.input)
    return names


def _request_change(
    journal: Journal, case: Case, endpoint: Endpoint
) -> facts.RequestChanged | None:
    """Render a write in doubt again, and compare it with what was sent."""
    if (sent := attempts.request_to_compare(case)) is None:
        return None
    scope = call.scope_for(endpoint.adapter, endpoint.settings, case.key, **_names(journal, case))
    try:
        recorded = call.prepare(endpoint.adapter, Kind.WRITE, scope).recorded
    except RenderError as error:
        # A missing setting stops this attempt by itself, and may be there for the next.
        return None if error.is_setting else facts.RequestChanged()
    return None if values.digest(vars(recorded)) == sent else facts.RequestChanged()
