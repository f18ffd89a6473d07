"""Decides when a lookup that was added or corrected after a write can be believed (rule 7)."""

from app.policy.model import keys
from app.policy.model.attempt import Observation
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace
from app.policy.model.step import Queries


def version_in_use(ctx: StepContext) -> str | None:
    """Return the version of the step's lookup, if that is newer than the step's write."""
    lookup = ctx.contract.lookup
    return lookup.version if lookup and lookup.is_later else None


def queries_of(ctx: StepContext) -> Queries:
    """Return the lookups that count. Those made with a definition that was replaced do not."""
    queries = ctx.step.queries
    is_current = queries.later_lookup == version_in_use(ctx)
    return queries if is_current else Queries(wait_until=queries.wait_until)


def unused_key(ctx: StepContext) -> str | None:
    """Return a key that was never sent, for testing a later lookup that no admin has adopted.

    It differs from a real key only in its code. So it also exposes a lookup that matches on the
    run's id, or on the start of the key.
    """
    current = ctx.global_state.contracts.get(ctx.step.adapter)
    if version_in_use(ctx) is None or (current and current.version == ctx.step.writes.adopted):
        return None
    step = ctx.step
    return keys.key_for(ctx.run.id, step.name, step.input_version, f"unused {ctx.run.key_seed}")


def tested(found: Observation, for_unused_key: Observation) -> Observation:
    """Keep what a lookup found only if it gave an empty answer for the unused key."""
    if for_unused_key.references:
        return _distrusted(found, "It also found something for a key that was never used.")
    if for_unused_key.outcome is Outcome.ANSWERED:
        return replace(found, ended_at=for_unused_key.ended_at)
    detail = "It found an effect, but gave no answer for a key that was never used."
    return replace(for_unused_key, detail=detail)


def held_elsewhere(found: Observation) -> Observation:
    return _distrusted(found, "It named a reference that belongs to another step.")


def _distrusted(found: Observation, detail: str) -> Observation:
    code = ErrorCode.LOOKUP_DISTRUSTED
    return Observation(Outcome.UNCLEAR, found.ended_at, code, found.status, detail=detail)
