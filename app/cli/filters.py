"""The API's step filters as options. They are repeated here so that no command imports the API."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

import click

from app.cli.options import View
from app.policy.model import enums
from app.policy.model.batches import BatchOutcome
from app.policy.model.enums import ActorFamily, EventFamily, ReasonFamily

SORTS = (
    "oldest", "newest", "consequence", "worklist",
    "longest_dead", "latest_dead", "most_attempts", "most_retries",
)  # fmt: skip
_COUNTS = {"attempts": "writes", "manual_retries": "manual retries", "retries": "retries in all"}


def choice(values: Iterable[str]) -> click.Choice[str]:
    return click.Choice([str(value) for value in values])


def one_of(values: Iterable[str]) -> dict[str, Any]:
    """Return an option's settings. The choices go in its help, where click wraps them."""
    allowed = choice(values)
    return {"type": allowed, "metavar": "NAME", "help": f"One of: {', '.join(allowed.choices)}."}


def any_of(values: Iterable[str]) -> dict[str, Any]:
    return one_of(values) | {"multiple": True}


def _event_kinds(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    from app.step_stats import EVENT_KINDS  # Loading the rules would slow every command's start.

    return [kind for kind in EVENT_KINDS.values() if kind.startswith(incomplete)]


def _history(scope: str) -> dict[str, dict[str, Any]]:
    """Return the history filters. Those over a whole run do not list their choices again."""
    whole = " Over the whole run." if scope else ""
    brief = {"help": "Over the whole run."} if scope else {}
    kinds = {"multiple": True, "metavar": "KIND", "shell_complete": _event_kinds}
    found = {f"{scope}latest_event": {**kinds, "help": f"Such as lease_expired.{whole}"}}
    for name in ("latest", "any", "dominant"):
        found[f"{scope}{name}_family"] = any_of(EventFamily) | brief
    for name, counted in _COUNTS.items():
        for bound, words in (("min", "At least"), ("max", "At most")):
            text = f"{words} N {counted}.{whole}"
            found[f"{bound}_{scope}{name}"] = {"type": int, "metavar": "N", "help": text}
    return found


_ORIGIN: dict[str, dict[str, Any]] = {
    "run": {"metavar": "ID"},
    "batch": {"metavar": "NAME"},
    "started_since": {"metavar": "WHEN", "help": "The run's start: a date, a time, or such as 2h."},
    "started_before": {"metavar": "WHEN"},
}
FILTERS: dict[str, dict[str, Any]] = {
    "query": {"help": "A whole reference, or else a run id or its start, or else as --contains."},
    "contains": {"help": "Part of a run id, a key, a reference or an input value."},
    "dead": {"help": "Will not move without a person."},
    "retryable": {"help": "A retry would be safe."},
    "test": {"help": "The run is labelled as a test."},
    "scheduled": {"help": "A worker will make a call for it."},
    "absent_in": {"metavar": "ID", "help": "This statement showed it absent."},
    "awaits_write": {"help": "Its next call is a write."},
    "worklist": one_of(("open", "all")) | {"help": "On the worklist. All adds accepted risks."},
    **_ORIGIN,
    "step": {"metavar": "NAME"},
    "workflow": {"metavar": "NAME"},
    "adapter": {"metavar": "NAME"},
    "mode": any_of(enums.Mode),
    "state": any_of(enums.State),
    "category": any_of(enums.Category),
    "ending": any_of(enums.Ending),
    "error": any_of(enums.ErrorCode) | {"metavar": "CODE", "help": "Such as partly_refused."},
    "direction": any_of(enums.Direction),
    "reason": {"help": "Part of the reason why it is on the worklist."},
    "reason_is": {"help": "The whole reason."},
    "cause": {"metavar": "CODE", "help": "As `summary` prints it."},
    "reason_family": any_of(ReasonFamily),
    "actor": {"metavar": "NAME", "help": "Who last acted."},
    "actor_family": any_of(ActorFamily),
    "dispatch": {"help": "Part of the latest attempt's worker and number."},
    "dispatch_is": {"help": "The whole dispatch."},
    "stuck_since": {"metavar": "WHEN"},
    "stuck_before": {"metavar": "WHEN"},
    "dead_since": {"metavar": "WHEN", "help": "A date, a time or how long ago, such as 2h."},
    "dead_after": {"metavar": "WHEN"},
    "dead_before": {"metavar": "WHEN"},
    **_history(""),
    **_history("run_"),
}
_SWITCHES = ("dead", "retryable", "test", "scheduled", "awaits_write")


def step_filters(command: View) -> View:
    return with_options(command, FILTERS)


def batch_and_time_filters(command: View) -> View:
    """Add the options that choose runs by their id, batch, outcome in it and start."""
    return with_options(command, {**_ORIGIN, "outcome": one_of(BatchOutcome)})


def with_options(command: View, filters: Mapping[str, dict[str, Any]]) -> View:
    for name, settings in reversed([*filters.items()]):
        flag = name.replace("_", "-")
        spelled = f"--{flag}/--not-{flag}" if name in _SWITCHES else f"--{flag}"
        command = click.option(spelled, name, default=None, **settings)(command)
    return command


def flags_for(name: str, value: str) -> list[str]:
    """Spell one of the API's filters as options of a command."""
    flag = name.replace("_", "-")
    if name in _SWITCHES:
        return [f"--{flag}" if value.lower() == "true" else f"--not-{flag}"]
    return [f"--{flag}", value]


def paged(command: View) -> View:
    command = click.option("--limit", type=int, default=50, help="Up to 1,000.")(command)
    return click.option("--offset", type=int, default=0)(command)


def query_of(given: Mapping[str, Any]) -> str:
    """Build a query string.

    An empty value is refused: it may come from an unset shell variable, and would match everything.
    """
    wanted = {name: value for name, value in given.items() if value not in (None, ())}
    for name, value in wanted.items():
        if isinstance(value, str) and not value.strip():
            raise click.UsageError(f"--{name.replace('_', '-')} is empty.")
    return urlencode(wanted, doseq=True, errors="surrogateescape")
