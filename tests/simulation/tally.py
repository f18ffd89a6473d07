"""Counts what the seeds covered, and lists what they must cover for a pass to mean anything."""

from typing import get_args

from app.engine.inbound.callbacks import CallbackStatus
from app.policy.events import (
    EventData,
    FlowEvent,
    InputRechecked,
    MayHaveSent,
    NoteAdded,
    RequestChanged,
    RunPurged,
    RunQuarantined,
    StoppedOnRejection,
    TurnCame,
    ValueRevealed,
    WriteHeld,
)
from app.policy.model.enums import ActionName, Category, Ending, RunState, State
from app.policy.rules.external_jobs import GuardVerdict
from app.policy.rules.workflows.signals import SignalVerdict
from tests.simulation import adopting

_POINTS = ("before its send", "before its reply", "before its report")
_ELSEWHERE = (
    *(RunQuarantined, NoteAdded, ValueRevealed, WriteHeld),
    *(RequestChanged, InputRechecked),
)
OF_FLOWS = {
    "ending": [Ending.NOT_NEEDED, Ending.REPEATED],
    "event": [
        k.__name__
        for k in (*get_args(FlowEvent), StoppedOnRejection, TurnCame, MayHaveSent, RunPurged)
    ],
    "flow": [
        *("list from input", "list from a step", "failed when", "failed for_each"),
        *("write after a delay", "early signal", "timeout", "our credentials refused"),
        *("item rolled back", "step rolled back"),
        *("long run derived afresh", "played to the end"),
    ],
    "signal": [*SignalVerdict, "forbidden"],
}
OF_PLAIN_RUNS = {
    "state": [*State],
    "ending": [ending for ending in Ending if ending not in OF_FLOWS["ending"]],
    "action": [*ActionName],
    "category": [*Category],
    "run": [*RunState],
    "event": [
        k.__name__
        for k in get_args(EventData)
        if k not in _ELSEWHERE and k.__name__ not in OF_FLOWS["event"]
    ],
    "command": [
        *("accepted", "repeated", "stale_revision", "action_unavailable"),
        *("forbidden", "invalid", "not_found"),
    ],
    "mishap": [f"{mishap} {point}" for mishap in ("crash", "freeze") for point in _POINTS],
    "verdict": [*GuardVerdict],
    "adoption": adopting.REQUIRED,
    "callback": [*CallbackStatus, "unsigned", "reversal"],
}
REQUIRED = {
    group: [*OF_PLAIN_RUNS.get(group, ()), *OF_FLOWS.get(group, ())]
    for group in OF_PLAIN_RUNS | OF_FLOWS
}
REQUIRED["flow"].append("repeat in a rollback")  # Too rare for the few seeds of the test suite.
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
