"""What the seeds reached, and what they must reach for a pass to mean anything."""

from typing import get_args

from app.engine.hearing import Heard
from app.policy import facts
from app.policy.guards import Verdict
from app.policy.vocabulary import ActionName, Category, Ending, RunState, State

_POINTS = ("before its send", "before its reply", "before its report")
_ELSEWHERE = (
    *(facts.Crashed, facts.Noted, facts.Revealed),
    *(facts.MayHaveSent, facts.Purged, facts.RequestChanged, facts.Rechecked),
)
REQUIRED = {
    "state": [*State],
    "ending": [*Ending],
    "action": [*ActionName],
    "category": [*Category],
    "run": [*RunState],
    "event": [k.__name__ for k in get_args(facts.Fact) if k not in _ELSEWHERE],
    "command": [
        *("accepted", "repeated", "stale_revision", "action_unavailable"),
        *("forbidden", "invalid", "not_found"),
    ],
    "mishap": [f"{mishap} {point}" for mishap in ("crash", "freeze") for point in _POINTS],
    "verdict": [*Verdict],
    "callback": [*Heard, "unsigned"],
}


def unreached(tally):
    return [
        f"{group} {name}"
        for group, names in REQUIRED.items()
        for name in names
        if not tally[group, name]
    ]


def lines(tally):
    groups = {group: dict.fromkeys(names, 0) for group, names in REQUIRED.items()}
    for (group, name), count in sorted((+tally).items()):
        groups.setdefault(group, {})[name] = count
    for group, counts in groups.items():
        yield f"{group}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items())
