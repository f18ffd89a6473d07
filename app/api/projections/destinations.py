"""Describes each adapter's destination: its health, its last day of calls and its open steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from app.api.projections.definitions import definitions_view
from app.engine.core.transaction import Transaction
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.model.context import StepContext
from app.policy.model.enums import Category, Outcome, State
from app.policy.rules import contract_gaps
from app.policy.rules.traffic.outages import BreakerState
from app.policy.worklist import retried_only_singly
from app.storage.queries import destinations as queries
from app.storage.queries.destinations import HOUR, HOURS_KEPT, OnWorklist
from app.storage.queries.metrics import Total
from app.values import Json
from app.wording import destinations as words
from app.wording.destinations import Health

# Each count is taken by the filters that list its steps, so that the two cannot differ.
_COUNTS: dict[str, Json] = {
    "in_doubt": {"state": State.UNKNOWN},
    "need_evidence": {"state": State.UNKNOWN, "category": Category.NO_EVIDENCE_PATH},
    "need_person": {"dead": True},
    "safe_to_retry": {"dead": True, "retryable": True},
    "scheduled": {"scheduled": True},
    "blocked": {"state": State.POLICY_BLOCKED},
}
OUTCOMES = {
    "succeeded": (Outcome.SUCCEEDED, Outcome.ANSWERED),
    "refused": (Outcome.REJECTED, Outcome.RATE_LIMITED),
    "not_sent": (Outcome.NOT_SENT,),
    "unclear": (Outcome.UNCLEAR,),
}
_RECENT_HOURS = 2  # This hour may have only just begun.


def destinations_view(uow: UnitOfWork) -> list[Json]:
    """Describe every adapter. Those with steps that need a person come first."""
    latest = int(uow.now // HOUR)
    hours = range(latest - HOURS_KEPT + 1, latest + 1)
    calls: dict[tuple[str, int], dict[str, Total]] = defaultdict(dict)
    for each, total in queries.calls(uow.conn, hours).items():
        calls[each.adapter, each.hour][each.outcome] = total
    listed, scheduled = queries.on_worklist(uow.conn), queries.scheduled(uow.conn)
    found = []
    for defined in definitions_view(uow.definitions, uow.stored_state.pauses)["adapters"]:
        name = defined["name"]
        contract, day = uow.definitions.contracts[name], [_hour(n, calls[name, n]) for n in hours]
        breaker = uow.traffic.status(name)._asdict() if contract.has_breaker else None
        health = _health(breaker, bool(defined["pause"]), day[-_RECENT_HOURS:])
        gaps = contract_gaps.gaps(contract, name in uow.definitions.statements)
        own = {
            "health": health,
            "headline": words.HEALTH[health],
            "breaker": breaker,
            "hours": day,
            "counts": _counts(name, listed, scheduled.get(name, 0)),
            "gaps": [
                {"code": gap, "field": words.GAPS[gap][0], "text": words.GAPS[gap][1]}
                for gap in gaps
            ],
            "has_lookup": contract.lookup is not None,
            "can_reconcile": contract_gaps.has_outside_effects(contract),
        }
        found.append(defined | own)
    return sorted(found, key=_urgency)


def is_among_doubts(uow: Transaction, ctx: StepContext) -> bool:
    """Tell whether this step is one of several doubts that one statement could settle."""
    contract = uow.definitions.contracts.get(ctx.step.adapter)
    if ctx.step.state is not State.UNKNOWN or contract is None:
        return False
    has_effects = contract_gaps.has_outside_effects(contract)
    return has_effects and len(queries.oldest_doubts(uow.conn, contract.adapter, 2)) > 1


def query_of(filters: Json) -> str:
    return urlencode({name: "true" if each is True else each for name, each in filters.items()})


def _counts(adapter: str, listed: Sequence[OnWorklist], scheduled: int) -> Json:
    own = [each._asdict() for each in listed if each.adapter == adapter]
    for each in own:  # As the filter `retryable` does.
        each["retryable"] &= each["state"] not in retried_only_singly(())
    own.append({"scheduled": True, "size": scheduled})
    return {
        name: {
            "label": words.COUNTS[name],
            "count": sum(each["size"] for each in own if wanted.items() <= each.items()),
            "filters": query_of({"adapter": adapter, **wanted}),
        }
        for name, wanted in _COUNTS.items()
    }


def _hour(hour: int, by_outcome: Mapping[str, Total]) -> Json:
    calls = sum(each.attempts for each in by_outcome.values())
    seconds = sum(each.seconds for each in by_outcome.values())
    counts = {
        name: sum(by_outcome[each].attempts for each in outcomes if each in by_outcome)
        for name, outcomes in OUTCOMES.items()
    }
    mean = round(seconds / calls, 3) if calls else None
    return {"start": hour * HOUR, "calls": calls, **counts, "mean_seconds": mean}


def _health(breaker: Json | None, is_paused: bool, recent: Sequence[Json]) -> Health:
    state = breaker and breaker["state"]
    holds = {
        Health.NOT_ANSWERING: state is BreakerState.OPEN,
        Health.PAUSED: is_paused,
        Health.RECOVERING: state is BreakerState.RECOVERING,
        Health.UNRELIABLE: any(each["unclear"] or each["not_sent"] for each in recent),
        Health.ANSWERING: any(each["calls"] for each in recent),
    }
    return next((health for health in holds if holds[health]), Health.IDLE)


def _urgency(destination: Json) -> tuple[bool, int, int]:
    health = destination["health"]
    waiting = destination["counts"]["need_person"]["count"]
    return health is not Health.NOT_ANSWERING, -waiting, [*Health].index(health)
