"""Describes the worklist's causes, each with the filters that list it and the actions that fit."""

from collections.abc import Sequence
from urllib.parse import urlencode

from app.engine.core.unit_of_work import UnitOfWork
from app.policy import causes as policy
from app.policy.access import Actor
from app.policy.actions import bulk
from app.policy.causes import Cause
from app.policy.model.contract import undefined
from app.policy.model.enums import ActionName, State
from app.policy.statements import receipts
from app.storage.queries import causes as queries
from app.storage.queries.filters import Condition
from app.values import Json, timestamp
from app.wording import causes as words

MOST = 20
_UNANSWERED = (State.UNKNOWN, State.RETRYABLE, State.RATE_LIMITED)

Filters = Sequence[tuple[str, str]]


def causes_view(uow: UnitOfWork, who: Actor, matching: Sequence[Condition], given: Filters) -> Json:
    """Describe the leading causes. `given` are the caller's own filters, as they were written."""
    found = policy.grouped(queries.parts(uow.conn, matching, uow.now))
    return {
        "causes": [_view(uow, who, cause, given) for cause in found[:MOST]],
        "steps_of_other_causes": sum(cause.size for cause in found[MOST:]),
    }


def _view(uow: UnitOfWork, who: Actor, cause: Cause, given: Filters) -> Json:
    adapter = cause.kind.adapter
    contract = uow.global_state.contracts.get(adapter) or undefined(adapter)
    actions, answered_at, health = policy.fitting_actions(cause, uow.global_state), None, None
    if cause.kind.state in _UNANSWERED:
        if uow.traffic.breaker(adapter).outage:
            health = words.NOT_ANSWERING
        elif answered_at := queries.answered_at(uow.conn, cause):
            health = words.answered(answered_at, uow.now)
    return {
        **cause.kind._asdict(),
        "count": cause.size,
        "first_at": cause.first_at,
        "last_at": cause.last_at,
        "answered_at": answered_at,
        "headline": words.headline(cause, contract.effect),
        "period": words.period(cause, uow.now),
        "text": words.explanation(cause, health, actions),
        "filters": _filters(cause, given),
        "actions": [
            {
                "name": name,
                "count": size,
                "label": words.button(name, size),
                "permitted": who.is_at_least(
                    receipts.ROLE if name == policy.RECONCILE else bulk.role_for(ActionName(name))
                ),
            }
            for name, size in actions.items()
        ],
    }


def _filters(cause: Cause, given: Filters) -> str:
    """Add the cause's filters to the caller's. Each is narrower than any that it replaces."""
    edges = {"stuck_since": cause.since, "stuck_before": cause.before}
    own = cause.kind._asdict() | {"dead": "true" if cause.kind.dead else "false"}
    own |= {name: timestamp(at) for name, at in edges.items() if at is not None}
    return urlencode([*own.items(), *(each for each in given if each[0] not in own)])
