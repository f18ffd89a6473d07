"""Groups a run's items under their steps, and chooses the few that its page shows.

It reads each step's stored columns, as the lists of steps do, and derives nothing from events.
"""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple

from app.engine.core.journal import Journal
from app.policy.model.enums import State
from app.policy.model.step import Step
from app.values import Json
from app.wording.states import headline

_MOST_FIRST, _PAGE = 10, 25


class Paging(NamedTuple):
    list: str | None
    page: int


class Rank(IntEnum):
    NEEDS_A_PERSON = auto()
    IN_DOUBT = auto()
    BEGUN = auto()
    PENDING = auto()
    ENDED = auto()


def rank_of(journal: Journal, step: Step) -> Rank:
    columns = journal.saved[step.name][1]
    if columns.dead:
        return Rank.NEEDS_A_PERSON
    if columns.state == State.UNKNOWN:
        return Rank.IN_DOUBT
    if columns.ending:
        return Rank.ENDED
    return Rank.PENDING if columns.state == State.PENDING else Rank.BEGUN


def group_of(journal: Journal, step: Step, paging: Paging) -> Json:
    """Describe one of the workflow's steps. An item stays together with its compensations."""
    run, items = journal.run, journal.run.items(step)
    families = [[each, *run.compensations(each)] for each in items or (step,)]
    ranked = [(min(rank_of(journal, each) for each in family), family) for family in families]
    # Only these move to the front, so that the others keep their places while the run goes on.
    pressing = sum(rank <= Rank.IN_DOUBT for rank, _ in ranked)
    ordered = [family for _, family in sorted(ranked, key=lambda pair: min(pair[0], Rank.BEGUN))]
    shown = min(pressing, _MOST_FIRST) if items else 1
    others = ordered[shown:]
    pages = max(1, -(-len(others) // _PAGE))
    page = min(paging.page, pages) if paging.list == step.name else 1
    return {
        "name": step.name,
        "items": len(items),
        "counts": _counts(journal, (family[0] for family in families)),
        "undoing": _counts(journal, (each for family in families for each in family[1:])),
        "needing_attention": pressing,
        "first": _names(ordered[:shown]),
        "others": _names(others[(page - 1) * _PAGE : page * _PAGE]),
        "others_total": len(others),
        "page": page,
        "pages": pages,
    }


def _names(families: Iterable[list[Step]]) -> list[str]:
    return [step.name for family in families for step in family]


def _counts(journal: Journal, steps: Iterable[Step]) -> list[Json]:
    """Count steps by their headline, with the most pressing one first."""
    by_state: dict[tuple[str, str, str | None, str | None], list[Step]] = {}
    for step in sorted(steps, key=lambda each: rank_of(journal, each)):
        columns = journal.saved[step.name][1]
        by_state.setdefault(
            (step.adapter, columns.state, columns.ending, columns.error), []
        ).append(step)
    counts: dict[str, Json] = {}
    for (_, state, ending, error), same in by_state.items():
        said = headline(journal.context(same[0].name).contract, state, ending, error)
        first = {"headline": said, "state": state, "ending": ending, "error": error, "count": 0}
        counts.setdefault(said, first)["count"] += len(same)
    return [*counts.values()]
