"""The groups and labels of the worklist's "More filters" form."""

from collections.abc import Iterable
from dataclasses import dataclass

from app.policy.model import enums
from app.policy.model.enums import ActorFamily, EventFamily, ReasonFamily
from app.step_stats import EVENT_KINDS
from app.storage.queries.listings import SORTS

_COUNTS = {"attempts": "writes", "manual_retries": "manual retries", "retries": "retries"}
_YES_OR_NO = {"true": "Yes", "false": "No"}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    options: dict[str, str] | None = None
    kind: str = "text"
    unset: str = "Any"


def more_filters(adapters: Iterable[str]) -> dict[str, list[Field]]:
    orders = _labelled(sort for sort in SORTS if sort != "worklist")
    return {
        "The step": [
            Field("run", "Run id"),
            Field("batch", "Batch"),
            Field("adapter", "Adapter", {name: name for name in adapters}),
            Field("mode", "Mode", _labelled(enums.Mode)),
            Field("direction", "Direction", _labelled(enums.Direction)),
            Field("ending", "Ending", _labelled(enums.Ending)),
            Field("error", "Error", _labelled(enums.ErrorCode)),
            Field("test", "Test run", _YES_OR_NO),
            Field("retryable", "Safe to retry", _YES_OR_NO),
            Field("scheduled", "Waiting for a call", _YES_OR_NO),
            Field("absent_in", "Shown absent by statement"),
            Field("sort", "Order", orders, unset="By decision"),
        ],
        "Reason and actor": [
            Field("reason", "Reason contains"),
            Field("reason_family", "Reason family", _labelled(ReasonFamily)),
            Field("actor", "Last actor"),
            Field("actor_family", "Actor family", _labelled(ActorFamily)),
            Field("dispatch", "Dispatch contains"),
        ],
        "Needs a person since: a date, a time, or how long ago, such as 2h": [
            Field("dead_since", "At or after"),
            Field("dead_after", "After"),
            Field("dead_before", "Before"),
        ],
        "Start of the run: a date, a time, or how long ago": [
            Field("started_since", "Started at or after"),
            Field("started_before", "Started before"),
        ],
        "The step's history": _history(""),
        "The whole run's history": _history("run_"),
    }


def _history(scope: str) -> list[Field]:
    return [
        Field(f"{scope}latest_event", "Latest event", _labelled(EVENT_KINDS.values())),
        *(
            Field(f"{scope}{name}_family", f"{name.capitalize()} family", _labelled(EventFamily))
            for name in ("latest", "any", "dominant")
        ),
        *(
            Field(f"{bound}_{scope}{name}", f"{words} {counted}", kind="number")
            for name, counted in _COUNTS.items()
            for bound, words in (("min", "Fewest"), ("max", "Most"))
        ),
    ]


def _labelled(values: Iterable[str]) -> dict[str, str]:
    return {value: value.replace("_", " ").replace("-", " ").capitalize() for value in values}
