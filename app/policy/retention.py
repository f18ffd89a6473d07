"""Which runs may lose their users' data, and what is taken out of their events."""

from typing import TypeVar, assert_never
from zlib import crc32

from app.policy import facts
from app.policy.case import World, case_of
from app.policy.consequences import keeping_open
from app.policy.facts import Event
from app.policy.frozen import replace
from app.policy.restoring import is_held
from app.policy.run import Run
from app.policy.step import Step
from app.policy.stored import Holds, StoredField, with_text_replaced
from app.policy.vocabulary import RunState

T = TypeVar("T")

REMOVED = "(removed)"
FINISHED = (RunState.CLOSED, RunState.EXPIRED)


def may_purge(run: Run, last: Event, world: World, after: float) -> bool:
    """The age counts from the run's last event, so a note or late evidence begins it again."""
    if run.state not in FINISHED or isinstance(last.fact, facts.Purged):
        return False
    if is_held(world):
        return False  # It may have been reopened in the lost interval, and be reopened again.
    if last.learned_at > world.now - after or next(keeping_open(run, world), None):
        return False
    return not any(
        step.flight or step.errand or _awaits_the_team(run, step, world)
        for step in run.steps.values()
    )


def _awaits_the_team(run: Run, step: Step, world: World) -> bool:
    """A recorded request closes its run at once, and is nowhere else until it is handled."""
    is_made = run.handled_by is None and bool(step.evidence.references)
    return is_made and case_of(run, step.name, world).contract.records


def purged(run: Run) -> Run:
    steps = {name: replace(step, purged=step.input is not None) for name, step in run.steps.items()}
    return scrubbed(replace(run, purged=True, steps=steps))


def scrubbed(value: T) -> T:
    """Remove the text that may repeat an input or a reply. No rule reads that text."""
    return with_text_replaced(value, _what_is_left)


def _what_is_left(text: str, field: StoredField, _: object) -> str | None:
    match holds := field.holds:
        case Holds.REPLY | Holds.FREE_TEXT:
            return None if field.default is None else REMOVED
        case Holds.RULE_ERROR:
            # Errors that differed must still differ, because a replay counts revisions by that.
            return text if text.startswith(REMOVED) else f"{REMOVED} {crc32(text.encode()):08x}"
        case Holds.OURS | Holds.DIGEST | Holds.REFERENCE | Holds.REASON | None:
            return text
        case _:
            assert_never(holds)
