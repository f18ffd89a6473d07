"""The `act` command: shows a step, asks for consent, submits an action and reports the result."""

import textwrap
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import click

from app import values
from app.cli import consent, exits, missing_flags, waiting
from app.cli.client import Client, Refused, segment
from app.cli.consent import NotSent
from app.cli.filters import choice
from app.cli.missing_flags import MissingFlags, flag_of
from app.cli.options import Place, View, anywhere, output
from app.cli.output import printing
from app.cli.targets import Named, Target
from app.errors import CounterfoilError
from app.policy.actions.spec import FieldKind
from app.policy.actions.table import ON_RUN, ON_STEP, SPECS
from app.policy.model.enums import ActionName, Friction
from app.values import Json
from app.wording.actions.table import WORDING, who_may_take
from app.wording.phrases import capital, series

_ACTIONS = [name for name, spec in SPECS.items() if spec.body]
# Actions that have a field of the same name share one flag.
_KINDS = {field.name: field.kind for spec in SPECS.values() for field in spec.fields}
_JSON_KINDS = (FieldKind.JSON, FieldKind.INPUT_CHANGES)


def _flag_help(field: str) -> str:
    actions_by_help: dict[str, list[str]] = {}
    for action in _ACTIONS:
        if wording := WORDING[action].fields.get(field):
            actions_by_help.setdefault(wording.help, []).append(action)
    return " ".join(
        f"{capital(text)}." if actions == _ACTIONS else f"For {series(actions)}: {text}."
        for text, actions in actions_by_help.items()
    )


def _field_flags(command: View) -> View:
    """Add a flag for each field of any action."""
    for name, kind in reversed(_KINDS.items()):
        flag = name.replace("_", "-")
        command = click.option(
            f"--{flag}/--no-{flag}" if kind is FieldKind.FLAG else f"--{flag}",
            f"field_{name}",  # The prefix keeps `--target` apart from the argument of that name.
            default=None,
            metavar="JSON" if kind in _JSON_KINDS else None,
            help=_flag_help(name),
        )(command)
    return command


def _field_values(given: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: given[f"field_{name}"] for name in _KINDS}
    for name, text in found.items():
        if text is not None and _KINDS[name] in _JSON_KINDS:
            try:
                found[name] = values.parse(text)
            except ValueError as error:
                raise click.UsageError(f"{flag_of(name)} is not JSON: {error}.") from None
    for name, value in {**found, "operation_id": given["operation_id"]}.items():
        for path, flaw in values.flaws(value):
            raise click.UsageError(f"{flag_of(name)}{path}: {flaw}")
    if given["operation_id"] == "":
        raise click.UsageError("--operation-id is empty, so a repeat would not be recognised.")
    return {name: value for name, value in found.items() if value is not None}


_OF_STEP = ("state", "ending", "headline", "claim", "outlook", "revision", "dead", "next_at")


@dataclass
class Outcome:
    operation_id: str
    result: str = "accepted"
    message: str = ""
    error: Json | None = None
    operation: Json | None = None
    follow_up: Json | None = None
    follow_up_error: Json | None = None
    poll_count: int = 0
    timed_out: bool = False


def _listing(lead: str, offered: Mapping[ActionName, object]) -> str:
    return textwrap.fill(f"{lead}: {', '.join(n for n in _ACTIONS if n in offered)}.", 76)


_HELP = f"""Take an action on a step, or on a run if only RUN is named.

\b
{_listing("For a step", ON_STEP)}
{_listing("For a run", ON_RUN)}

\b
Exit codes:
  0  accepted, but possibly not carried out yet
  3  with --wait: nothing automatic is left, and it still needs a person
  4  with --wait: the wait timed out
  5  refused before anything was submitted
  6  the server refused it, or did not answer
  7  accepted, but reading its status afterwards failed
"""


@click.command(help=_HELP)
@click.argument("action", type=choice(_ACTIONS), metavar="ACTION")
@click.argument("target", metavar="RUN/STEP", type=Named(runs=True, steps=True))
@consent.asking
@click.option("--revision", type=int, help="Act only on this revision. Default: the one read now.")
@click.option("--operation-id", help="A command that is repeated with this id applies only once.")
@click.option(
    "--actor", metavar="NAME", help="Your name, recorded with the system account. Local use only."
)
@_field_flags
@output
@anywhere
def act(place: Place, action: str, target: Target, **given: Any) -> None:
    outcome = Outcome(given["operation_id"] or f"cli-{uuid.uuid4().hex}")
    code = _act(place, action, target, given, outcome)
    if given["output"] == "json":
        printing.as_json(asdict(outcome))
    else:
        _print_outcome(outcome)
    if code:
        raise SystemExit(code)


def _act(place: Place, action: str, target: Target, given: Json, outcome: Outcome) -> int:
    body = {"operation_id": outcome.operation_id, **_field_values(given)}
    try:
        client = consent.client_for(place, given["actor"])
        body["revision"] = _precheck(client, action, target, body, given)
    except CounterfoilError as error:
        is_refusal = isinstance(error, NotSent)
        _fail(outcome, "precheck_refused" if is_refusal else "precheck_failed", error)
        return exits.NOT_SENT if is_refusal else 1
    try:
        outcome.operation = client.call("POST", f"{target.path}/actions/{action}", body)
    except CounterfoilError as error:
        _fail(outcome, "call_failed", error)
        if not isinstance(error, Refused) or error.status >= 500:
            again = f"--operation-id {outcome.operation_id} --revision {body['revision']}"
            outcome.message += f" It may have arrived. It is safe to repeat with {again}."
        return exits.CALL_FAILED
    outcome.message = outcome.operation["message"]
    try:
        return _follow(client, target, given, outcome)
    except CounterfoilError as error:
        outcome.follow_up_error = exits.problem_of(error)
        return exits.FOLLOW_UP_FAILED


def _fail(outcome: Outcome, result: str, error: CounterfoilError) -> None:
    outcome.result, outcome.message, outcome.error = result, str(error), exits.problem_of(error)


def _precheck(client: Client, name: str, target: Target, body: Json, given: Json) -> int:
    """Check the action, ask for consent and return the revision shown. The server checks again."""
    if given["operation_id"] and (known := _arrived(client, given["operation_id"])):
        # The server already has this operation id, so it will only return the stored outcome.
        return int(known["revision"] if given["revision"] is None else given["revision"])
    view = client.call("GET", target.path)
    action = next((each for each in view["actions"] if each["name"] == name), None)
    if action is None:
        offered = ", ".join(each["name"] for each in view["actions"] if each["available"])
        kind = "step" if target.step else "run"
        raise NotSent(
            "action_unavailable", f"This {kind} has no {name}. It has: {offered or 'none'}."
        )
    if given["revision"] not in (None, view["revision"]):
        raise NotSent(
            "stale_revision", f"It is now at revision {view['revision']}. {_summary(view)}"
        )
    if not action["available"]:
        raise NotSent("action_unavailable", action["why"])
    if not action["permitted"]:
        raise NotSent("forbidden", who_may_take(ActionName(name), action["role"]))
    missing, is_risky = (
        missing_flags.advice_for(action, body),
        action["friction"] == Friction.REVIEW,
    )
    if missing and not (is_risky and [*missing] == ["reason"]):
        raise MissingFlags(missing)
    if is_risky and not body.get("reason", "").strip():
        raise NotSent("reason_required", "This accepts a risk, so it needs --reason.")
    _show(action, target, view, body)
    consent.ask(f"{action['button']}?", given["yes"])
    body |= {"basis": action["basis"]} if action.get("basis") else {}
    return int(view["revision"])


def _arrived(client: Client, operation_id: str) -> Json | None:
    try:
        found: Json = client.call("GET", f"/operations/{segment(operation_id)}")
    except Refused as refused:
        if refused.status == 404:
            return None
        raise
    return found


def _show(action: Json, target: Target, view: Json, body: Json) -> None:
    printing.line(f"{target}, revision {view['revision']}: {_summary(view)}", aside=True)
    printing.section(action["label"], action["will"], aside=True)
    for part in action.get("review") or ():
        printing.section(part["heading"], part["sentences"], aside=True)
    options = (o for i in action.get("inputs", ()) if i["name"] == "receipt" for o in i["options"])
    chosen = (each["label"] for each in options if body.get("receipt") in (None, each["value"]))
    printing.section("Receipt", chosen, aside=True)
    warnings = (action.get("form") or {}).get("warnings", ())
    said = (each["text"] for each in warnings if each["value"] == body.get("reference", "").strip())
    printing.section("Warning", said, aside=True)
    fields = (f"{name}: {values.text(v)}" for name, v in body.items() if name != "operation_id")
    printing.section("With", fields, aside=True)
    printing.section(aside=True)


def _summary(view: Json) -> str:
    return str(view.get("claim") or f"{view['plain']['heading']}. {view['plain']['text']}")


def _follow(client: Client, target: Target, given: Json, outcome: Outcome) -> int:
    wait = waiting.Wait(client, given["wait_timeout"], given["wait_interval"])
    while True:
        seen = outcome.follow_up = _observe(client, target, outcome.operation_id)
        outcome.poll_count += 1
        if not given["wait"]:
            return 0
        if not seen["moving"]:
            is_done = seen["completion"] == "completed" and not seen["dead"]
            return 0 if is_done else exits.NEEDS_A_PERSON
        if not wait.goes_on():
            outcome.timed_out = True
            return exits.TIMED_OUT


def _observe(client: Client, target: Target, operation_id: str) -> Json:
    """Read the target's status. For a withdrawal, read the new step that carries it out."""
    operation = client.call("GET", f"/operations/{operation_id}")
    watched = Target(target.run, operation["linked"] or target.step)
    view = client.call("GET", watched.path)
    if watched.step:
        seen = {name: view[name] for name in (*_OF_STEP, "references")}
        seen["moving"] = view["next_at"] is not None
        if operation["completion"] == "pending" and not seen["moving"]:
            operation = client.call("GET", f"/operations/{operation_id}")  # It may have just ended.
    else:
        seen = {name: view[name] for name in ("state", "revision", "moving")}
        seen |= {"claim": _summary(view), "dead": any(step.get("dead") for step in view["steps"])}
    return {
        "target": str(watched),
        "completion": operation["completion"],
        "message": operation["message"],
        **seen,
    }


def _print_outcome(outcome: Outcome) -> None:
    if outcome.error:
        fields = outcome.error.get("errors", {})
        flaws = [f"{flag_of(name)}: {' '.join(said)}" for name, said in fields.items()]
        for text in ["Nothing was changed.", *flaws] if flaws else outcome.message.split("\n"):
            printing.line(text, aside=True)
        return
    printing.line(f"{outcome.message} (operation {outcome.operation_id})")
    if seen := outcome.follow_up:
        if seen["completion"] in ("dropped", "needs_review"):
            printing.line(seen["message"])
        printing.line(
            f"Last seen, {seen['target']}: {seen['claim']} {seen.get('outlook') or ''}".rstrip()
        )
    if outcome.timed_out:
        printing.line(waiting.TIMED_OUT, aside=True)
    if outcome.follow_up_error:
        detail = outcome.follow_up_error["detail"]
        printing.line(
            f"The action was accepted, but reading its status failed: {detail}", aside=True
        )
