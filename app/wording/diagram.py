"""The words in a workflow's diagram, and the sentences that say the same without it."""

from collections.abc import Iterator, Sequence

from app.policy.model.plan import StepPlan
from app.values import Json
from app.wording.phrases import capital, span
from app.wording.step_lists import short_series


def note(step: StepPlan, needs: Sequence[str], counts: Sequence[Json]) -> str:
    """Return what a step's box says below its name: its state in a run, or else what it does."""
    total = sum(each["count"] for each in counts)
    if total > 1:
        share = "All" if len(counts) == 1 else f"{counts[0]['count']:,} of"
        said = f"{share} {total:,}: {counts[0]['headline']}"
    else:
        said = counts[0]["headline"] if counts else capital(", ".join(_traits(step)))
    return f"{said}\nAfter {short_series(needs)}" if needs else said


def sentence(name: str, step: StepPlan, needs: Sequence[str], counts: Sequence[Json]) -> str:
    order = f"comes after {short_series(needs)}" if needs else "needs no other step"
    said = f"Step {name} {order}. It {', '.join(_traits(step))}."
    if sum(each["count"] for each in counts) > 1:
        return " ".join([said, *(f"{each['headline']}: {each['count']:,}." for each in counts)])
    return f"{said} {counts[0]['headline']}." if counts else said


def _traits(step: StepPlan) -> Iterator[str]:
    each = step.item or step
    call = f"calls {each.adapter}{' for each item' if step.item else ''}"
    yield f"waits for “{step.signal.name}”" if step.signal else call
    if delay := step.delay or each.delay:
        yield f"after {span(delay)}"
    if step.when or each.when:
        yield "if needed"
