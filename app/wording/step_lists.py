"""Sentences that list a run's steps. They stay short however many items or steps there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from app.policy.model.context import StepContext
from app.policy.model.enums import Ending
from app.policy.model.plan import planned_name
from app.policy.rules.step_state import is_writing
from app.wording import undoing
from app.wording.phrases import count, series
from app.wording.placeholders import fill

MOST_NAMED, _MOST_PER_LIST = 10, 5
Said = tuple[StepContext, str]


def short_series(names: Iterable[str]) -> str:
    listed = [*names]
    if len(listed) <= MOST_NAMED + 1:
        return series(listed)
    return series([*listed[:MOST_NAMED], f"{len(listed) - MOST_NAMED:,} more"])


def step_names(names: Sequence[str]) -> str:
    """Name forward steps. Several items of one list are named together."""
    sizes, last = Counter(map(planned_name, names)), {planned_name(n): n for n in names}
    return short_series(
        last[name] if size == 1 else f"{size:,} items of {name}" for name, size in sizes.items()
    )


def by_item(said: Iterable[Said]) -> list[str]:
    """Return a sentence for each step. Items of one list that have the same sentence share it."""
    by_step: dict[str, dict[str, list[StepContext]]] = defaultdict(lambda: defaultdict(list))
    for ctx, text in said:
        by_step[planned_name(ctx.step.name)][text].append(ctx)
    lines = []
    for by_text in by_step.values():
        # The rarest first, since those are the ones that something happened to.
        groups = sorted(by_text.items(), key=lambda group: len(group[1]))
        if len(groups) > _MOST_PER_LIST:
            *rarest, commonest = groups
            groups, rest = [*rarest[: _MOST_PER_LIST - 1], commonest], rarest[_MOST_PER_LIST - 1 :]
            more = [f"{count(sum(len(same) for _, same in rest), 'more item')}: not listed here."]
        else:
            more = []
        lines += [*(_which_items(same) + text for text, same in groups), *more]
    return lines


def _which_items(same: Sequence[StepContext]) -> str:
    step = same[0].step
    if not step.item:
        return ""
    name, _, number = step.name.partition(".")
    total = same[0].run.steps[name].flow.item_count
    if len(same) == 1:
        return f"Item {number} of {total:,}: "
    return f"All {total:,} items: " if len(same) == total else f"{len(same):,} of {total:,} items: "


def shortened(lines: Sequence[str]) -> list[str]:
    if len(lines) <= MOST_NAMED + 1:
        return [*lines]
    return [*lines[:MOST_NAMED], "There are more such steps, which the run's page lists."]


def effects(contexts: Iterable[StepContext]) -> list[str]:
    """Name what these steps would send. A step that waits for a signal sends nothing."""
    calls = [ctx for ctx in contexts if not ctx.planned.signal]
    sizes = Counter(planned_name(ctx.step.name) for ctx in calls)
    one_of_each = {planned_name(ctx.step.name): ctx for ctx in calls}
    return [_effect(ctx, sizes[name]) for name, ctx in one_of_each.items()]


def _effect(ctx: StepContext, size: int) -> str:
    step, effect = ctx.step, ctx.contract.effect
    if step.item:
        effect += f" for {count(size, 'item')}"
    elif step.is_list:
        effect += " for each item"
    is_undecided = ctx.planned.when and step.flow.is_needed is None
    return f"{effect} (if it is needed)" if is_undecided else effect


def confirming(contexts: Sequence[StepContext]) -> list[str]:
    needed = [ctx for ctx in contexts if ctx.step.ending is not Ending.NOT_NEEDED]
    calls, signals = effects(needed), _signals(needed)
    said = [f"Starts the work: {short_series(calls)}." if calls else "Starts the work."]
    return [*said, f"On the way, it waits for {signals}."] if signals else said


def stopping(contexts: Sequence[StepContext]) -> list[str]:
    made, doubted, unsent = list[Said](), list[Said](), []
    run, global_state = contexts[0].run, contexts[0].global_state
    released = undoing.released_by_a_stop(run, global_state)
    for ctx in contexts:
        step = ctx.step
        if step.evidence.references:
            if not ctx.planned.signal:
                made.append((ctx, fill(undoing.effect_after_a_stop(ctx, released), ctx)))
        elif step.evidence.in_doubt or is_writing(step):
            doubted.append((ctx, fill(undoing.doubt_after_a_stop(ctx), ctx)))
        elif step.ending is None:
            unsent.append(ctx)
    calls, signals = effects(unsent), _signals(unsent)
    said = [*shortened(by_item(made)), *shortened(by_item(doubted))]
    said += undoing.no_rollback_after_a_stop(run, global_state) if said else []
    return [
        f"Will not be sent: {short_series(calls)}." if calls else "No step is sent again.",
        *([f"The run no longer waits for {signals}."] if signals else []),
        *(said or ["Nothing has taken effect so far."]),
        "A stop cannot be reversed.",
    ]


def _signals(contexts: Iterable[StepContext]) -> str:
    names = [ctx.contract.effect for ctx in contexts if ctx.planned.signal]
    return short_series(names) if names else ""
