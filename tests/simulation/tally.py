"""Counts what the seeds covered, and lists what they must cover for a pass to mean anything."""

from typing import get_args

from app.engine.inbound.callbacks import CallbackStatus
from app.policy.events import (
    EventData,
    InputRechecked,
    MayHaveSent,
    NoteAdded,
    RequestChanged,
    RunPurged,
    RunQuarantined,
    ValueRevealed,
    WriteHeld,
)
from app.policy.model.enums import ActionName, Category, Ending, RunState, State
from app.policy.rules.external_jobs import GuardVerdict
from tests.simulation import adopting

_POINTS = ("before its send", "before its reply", "before its report")
_ELSEWHERE = (
    *(RunQuarantined, NoteAdded, ValueRevealed, WriteHeld),
    *(MayHaveSent, RunPurged, RequestChanged, InputRechecked),
)
REQUIRED = {
    "state": [*State],
    "ending": [*Ending],
    "action": [*ActionName],
    "category": [*Category],
    "run": [*RunState],
    "event": [k.__name__ for k in get_args(EventData) if k not in _ELSEWHERE],
    "command": [
        *("accepted", "repeated", "stale_revision", "action_unavailable"),
        *("forbidden", "invalid", "not_found"),
    ],
    "mishap": [f"{mishap} {point}" for mishap in ("crash", "freeze") for point in _POINTS],
    "verdict": [*GuardVerdict],
    "adoption": adopting.REQUIRED,
    "callback": [*CallbackStatus, "unsigned", "reversal"],
}
OF_OUTAGES = {
    "trouble": ["busy", "gateway", "hang", "refuse", "flapping", "step that always fails"],
    "breaker": [
        *("opened", "closed", "opened again", "trial", "repeat as trial", "job as trial"),
        *("lost trial", "job told to wait"),
    ],
    "token": ["refused", "not issued"],
    "rate": ["full window"],
}


def unreached(tally, required=REQUIRED):
    return [
        f"{group} {name}"
        for group, names in required.items()
        for name in names
        if not tally[group, name]
    ]


def lines(tally):
    groups = {group: dict.fromkeys(names, 0) for group, names in REQUIRED.items()}
    for (group, name), count in sorted((+tally).items()):
        groups.setdefault(group, {})[name] = count
    for group, counts in groups.items():
        yield f"{group}: " + ", ".join(f"{name} {count:,}" for name, count in counts.items())
