"""Claim due steps, and record each one's key and request before it is sent (rule 1)."""

from dataclasses import dataclass, field
from typing import Any

from app import values
from app.adapters import call, registry, settings
from app.adapters.call import AttemptResult, Call
from app.adapters.health import with_health_check
from app.adapters.record.render import keep
from app.adapters.settings import Settings
from app.definitions.adapters.record import Record
from app.definitions.expressions.templates import RenderError
from app.definitions.model import Adapter
from app.engine.core.advance import advance
from app.engine.core.catalog import Binding
from app.engine.core.inputs import run_scope
from app.engine.core.journal import Journal
from app.engine.core.rereading import reopen_doubts
from app.engine.core.transaction import Transaction
from app.engine.worker.leases import Claim, Lease, Report, WorkerIdentity, record
from app.engine.worker.outputs import attached_outputs
from app.policy.events import AttemptStarted, RequestChanged
from app.policy.model.context import StepContext, bound_to
from app.policy.model.enums import Kind
from app.policy.model.frozen import frozen, replace
from app.policy.rules import retry_safety, upgrades
from app.policy.rules.edits import later_lookups
from app.policy.rules.next_attempt import (
    NextAttempt,
    account_change,
    attempt_for,
    due_attempt,
    polled_reference,
    request_to_compare,
)
from app.policy.rules.traffic import breaker, scheduling


@frozen
class Endpoint:
    binding: str
    adapter: Adapter
    settings: Settings
    account: str
    to_redact: tuple[str, ...]


@dataclass
class Claimer:
    """Starts attempts. It lives for one transaction, so that each reads the secrets again."""

    uow: Transaction
    worker_identity: WorkerIdentity
    _endpoints: dict[tuple[str, str | None, bool], Endpoint] = field(default_factory=dict)

    def claim(self, journal: Journal, name: str) -> Claim | None:
        if upgrades.needs_recheck(journal.context(name)):
            advance(journal)
        ctx, source = journal.context(name), self.worker_identity.name
        if upcoming := due_attempt(ctx):
            if upcoming.kind is Kind.LOOKUP and later_lookups.version_in_use(ctx):
                # It can only find an effect, so the request and the account need not be the same.
                return self._begin(journal, ctx, upcoming, self.endpoint(ctx, is_later=True))
            if upcoming.kind is Kind.WRITE and reopen_doubts(journal, ctx, source):
                return None
            endpoint = self.endpoint(ctx)
            change = account_change(ctx, endpoint.account)
            if data := change or self._request_change(journal, ctx, endpoint):
                advance(journal, journal.add(name, data, source))
                return self.claim(journal, name)
            return self._begin(journal, ctx, upcoming, endpoint)
        advance(journal)  # Something has changed since its row was written.
        return None

    def _request_change(
        self, journal: Journal, ctx: StepContext, endpoint: Endpoint
    ) -> RequestChanged | None:
        """Render a write in doubt again, and compare it with what was sent."""
        if (sent := request_to_compare(ctx)) is None:
            return None
        choices, is_rebound = [endpoint.settings], ctx.step.writes.rebound
        if is_rebound:  # The adopted adapter must still lead there under today's env() values.
            today = settings.variables_of(endpoint.adapter, self.worker_identity.environment)
            choices.append(Settings({**choices[0].variables, **today}, choices[0].secrets))
        names = _template_names(journal, ctx) | attached_outputs(journal, ctx, endpoint.adapter)
        for each in choices:
            scope = call.scope_for(endpoint.adapter, each, ctx.key, **names)
            try:
                recorded = registry.prepare(endpoint.adapter, Kind.WRITE, scope).recorded
            except RenderError as error:
                # A missing setting may be set before the next attempt. But an adopted adapter has
                # yet to show that it sends the same request.
                return None if error.is_setting and not is_rebound else RequestChanged()
            if values.digest(vars(recorded)) != sent:
                return RequestChanged()
        return None

    def _begin(
        self, journal: Journal, ctx: StepContext, upcoming: NextAttempt, endpoint: Endpoint
    ) -> Claim | None:
        name, now = ctx.step.name, self.uow.now
        names = _template_names(journal, ctx)
        if upcoming.kind is Kind.POLL:
            names["reference"] = polled_reference(ctx)
        rendered = request = attempt_result = second = test = None
        try:
            if upcoming.kind is Kind.WRITE:
                names |= attached_outputs(journal, ctx, endpoint.adapter)
            scope = call.scope_for(endpoint.adapter, endpoint.settings, ctx.key, **names)
            if isinstance(endpoint.adapter.call, Record):
                recorded, attempt_result = keep(endpoint.adapter.call, scope, now)
            else:
                rendered = registry.prepare(endpoint.adapter, upcoming.kind, scope)
                recorded = rendered.recorded
            request = journal.keep(vars(recorded))
            if upcoming.kind is Kind.LOOKUP and (old_key := retry_safety.old_key(ctx)):
                old_scope = call.scope_for(endpoint.adapter, endpoint.settings, old_key, **names)
                second = old_scope, registry.prepare(endpoint.adapter, upcoming.kind, old_scope)
            if upcoming.kind is Kind.LOOKUP and (unused_key := later_lookups.unused_key(ctx)):
                unused = call.scope_for(endpoint.adapter, endpoint.settings, unused_key, **names)
                test = registry.prepare(endpoint.adapter, upcoming.kind, unused)
        except RenderError as error:
            attempt_result = AttemptResult(call.render_failed(error, now))
        except Exception as error:
            attempt_result = AttemptResult(call.crashed(error, may_have_sent=False, now=now))

        adapter, traffic = ctx.step.adapter, self.uow.traffic
        attempt = attempt_for(
            ctx, upcoming, endpoint.binding, endpoint.account, request, traffic.breaker(adapter)
        )
        if rendered and rendered.divisible:
            attempt = replace(attempt, divisible=True)
        began = AttemptStarted(attempt, now + self.worker_identity.lease_seconds)
        cause = upcoming.requested_action.event if upcoming.requested_action else None
        event = journal.add(name, began, self.worker_identity.name, cause)
        lease = Lease(journal.number, name, adapter, event, attempt, began.lease_until)
        if attempt_result is not None:
            record(journal, self.worker_identity, Report(lease, attempt_result))
            return None
        assert rendered is not None
        secrets = (*endpoint.to_redact, *rendered.secrets, *(test.secrets if test else ()))
        sent_at = ctx.step.writes.first_sent_at
        made = Call(attempt, endpoint.adapter, scope, rendered, secrets, sent_at, None, test)
        if ctx.run.traceparent:
            made = replace(made, traceparent=ctx.run.traceparent)
        if second is not None:
            made = replace(made, under_old_key=replace(made, scope=second[0], rendered=second[1]))
        outage = traffic.breaker(adapter).outage
        if outage and attempt.kind is Kind.WRITE and breaker.checks_health_first(outage, attempt):
            current = self.uow.definitions.adapters.get(adapter)
            made = with_health_check(made, current, self.worker_identity.environment)
        lease.lane = scheduling.lane_of(ctx, upcoming)
        traffic.began(adapter, lease.run, event, attempt, lease.lease_until)
        return Claim(lease, made)

    def endpoint(self, ctx: StepContext, is_later: bool = False) -> Endpoint:
        """Return where the step's calls go. A later lookup goes where the current adapter says."""
        name, version, _ = key = ctx.step.adapter, bound_to(ctx.step), is_later
        if key not in self._endpoints:
            environment, catalog = self.worker_identity.environment, self.uow.catalog
            if version is None:
                adapter = self.uow.definitions.adapters[name]
                binding = Binding(adapter, settings.variables_of(adapter, environment))
                version = catalog.keep_binding(binding, self.uow.once_committed)
            else:
                binding = catalog.binding(version)
            if is_later:
                binding = binding.moved_to(self.uow.definitions.adapters[name])
                version = catalog.keep_binding(binding, self.uow.once_committed)
            secrets = settings.secrets_of(binding.adapter, environment)
            # A variable that was unset at the send did not affect it, so its current value is used.
            variables = {**settings.variables_of(binding.adapter, environment), **binding.variables}
            current, salt = self.uow.definitions.adapters.get(name), self.uow.stored_state.salt
            account = settings.account_of(
                binding.adapter, current, Settings(variables, secrets), salt
            )
            to_redact = (*secrets.values(), *self.worker_identity.replaced.before(secrets))
            self._endpoints[key] = Endpoint(
                version, binding.adapter, Settings(variables, secrets), account, to_redact
            )
        return self._endpoints[key]


def _template_names(journal: Journal, ctx: StepContext) -> dict[str, Any]:
    names: dict[str, Any] = {"run": run_scope(ctx.run)}
    if ctx.step.input and not ctx.step.purged:  # A lookup may have to run without the input.
        names["input"] = journal.payload(ctx.step.input)
    return names
