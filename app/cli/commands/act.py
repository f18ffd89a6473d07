"""`act`: shows a step, asks for consent, submits an action and reports the result."""

import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import click

from app import values
from app.cli import consent, exits, waiting
from app.cli.client import Client, Refused, segment
from app.cli.consent import NotSent
from app.cli.filters import choice
from app.cli.options import Place, View, anywhere, output
from app.cli.output import printing
from app.cli.targets import Named, Target
from app.errors import CounterfoilError
from app.policy.model.enums import ActionName, Friction
from app.values import Json

_FOR_RECEIPTS = {
    "finding": "exists or absent",
    "input_digest": "the digest that you compared, as `step` shows it",
    "source": "where you saw it",
    "observed_at": "when, with its zone",
    "limitation": "any doubt that remains",
    "content_digest": "of a computation's output",
    "resulting_state": "of a withdrawal's target",
    "business_result": "done or rejected, for queued work",
}
_TEXTS = {
    "reason": "Why. A risk action always needs it.",
    "reference": "For withdraw and attach_receipt.",
    **{name: f"For a receipt: {text}." for name, text in _FOR_RECEIPTS.items()},
}
_VALUES = {"input": "For revise: the changed fields.", "result": "For a receipt: its result."}


def action_fields(command: View) -> View:
    options = [
        *(click.option(f"--{n.replace('_', '-')}", help=text) for n, text in _TEXTS.items()),
        click.option("--target", "targeted", help="For a receipt: what a withdrawal targeted."),
        *(click.option(f"--{name}", metavar="JSON", help=text) for name, text in _VALUES.items()),
        click.option("--proceed/--no-proceed", default=None, help="Whether later steps go on."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def fields_in(given: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: given[name] for name in (*_TEXTS, "proceed")} | {"target": given["targeted"]}
    for name in _VALUES:
        try:
            found[name] = None if given[name] is None else values.parse(given[name])
        except ValueError as error:
            raise click.UsageError(f"--{name} is not JSON: {error}.") from None
    for name, value in {**found, "operation_id": given["operation_id"]}.items():
        for path, flaw in values.flaws(value):
            raise click.UsageError(f"--{name.replace('_', '-')}{path}: {flaw}")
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


@click.command()
@click.argument(
    "action", type=choice(n for n in ActionName if n is not ActionName.WAIT), metavar="ACTION"
)
@click.argument("target", metavar="RUN/STEP", type=Named(runs=True, steps=True))
@consent.asking
@click.option("--revision", type=int, help="Act only on this revision. Default: the one read now.")
@click.option("--operation-id", help="Repeating the command with it changes nothing more.")
@click.option(
    "--actor", metavar="NAME", help="Your name, beside the system account. Local use only."
)
@action_fields
@output
@anywhere
def act(place: Place, action: str, target: Target, **given: Any) -> None:
    """Take an action on a step, or on a run if only RUN is named.

    \b
    For a step: check, retry, revise, approve, attach_receipt, withdraw,
    risk_duplicate, accept_uncertainty, waive, stop.
    For a run: confirm, stop, mark_handled.

    \b
    Exit codes:
      0  accepted, which is not yet carried out
      3  with --wait: it came to rest, and still needs a person
      4  with --wait: the wait timed out
      5  refused before anything was submitted
      6  the server refused it, or did not answer
      7  accepted, but the follow-up failed
    """
    outcome = Outcome(given["operation_id"] or f"cli-{uuid.uuid4().hex}")
    code = _act(place, action, target, given, outcome)
    if given["output"] == "json":
        printing.as_json(asdict(outcome))
    else:
        _tell(outcome)
    if code:
        raise SystemExit(code)


def _act(place: Place, action: str, target: Target, given: Json, outcome: Outcome) -> int:
    body = {"operation_id": outcome.operation_id, **fields_in(given)}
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
    """Returns the revision that was shown. The server derives all of this again."""
    if given["operation_id"] and (known := _arrived(client, given["operation_id"])):
        # Whatever is sent under this id now, the server only answers from its record.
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
        raise NotSent("stale_revision", f"It is now at revision {view['revision']}. {_claim(view)}")
    if not action["available"]:
        raise NotSent("action_unavailable", action["why"])
    if not action["permitted"]:
        who = "the run's initiator" if name == ActionName.CONFIRM else f"the role {action['role']}"
        raise NotSent("forbidden", f"It is for {who}.")
    if action["friction"] == Friction.REVIEW and not body.get("reason", "").strip():
        raise NotSent("reason_required", "This accepts a risk, so it needs --reason.")
    _show(action, target, view, body)
    consent.ask(f"{action['button']}?", given["yes"])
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
    printing.line(f"{target}, revision {view['revision']}: {_claim(view)}", aside=True)
    printing.section(action["label"], action["will"], aside=True)
    for part in action.get("review") or ():
        printing.section(part["heading"], part["sentences"], aside=True)
    fields = (f"{name}: {values.text(v)}" for name, v in body.items() if name != "operation_id")
    printing.section("With", fields, aside=True)
    printing.section(aside=True)


def _claim(view: Json) -> str:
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
    """A withdrawal is a step of its own, so that is the one to watch."""
    operation = client.call("GET", f"/operations/{operation_id}")
    watched = Target(target.run, operation["linked"] or target.step)
    view = client.call("GET", watched.path)
    if watched.step:
        seen = {name: view[name] for name in (*_OF_STEP, "references")}
        seen["moving"] = view["next_at"] is not None
        if operation["completion"] == "pending" and not seen["moving"]:
            operation = client.call("GET", f"/operations/{operation_id}")  # It ended in between.
    else:
        seen = {name: view[name] for name in ("state", "revision", "moving")}
        seen |= {"claim": _claim(view), "dead": any(step.get("dead") for step in view["steps"])}
    return {
        "target": str(watched),
        "completion": operation["completion"],
        "message": operation["message"],
        **seen,
    }


def _tell(outcome: Outcome) -> None:
    if outcome.error:
        fields = outcome.error.get("errors", {})
        flaws = [f"--{name.replace('_', '-')}: {' '.join(said)}" for name, said in fields.items()]
        for text in ["Nothing was changed.", *flaws] if flaws else outcome.message.split("\n"):
            printing.line(text, aside=True)
        return
    printing.line(f"{outcome.message} (operation {outcome.operation_id})")
    if seen := outcome.follow_up:
        if seen["completion"] == "dropped":
            printing.line(seen["message"])
        printing.line(
            f"Last seen, {seen['target']}: {seen['claim']} {seen.get('outlook') or ''}".rstrip()
        )
    if outcome.timed_out:
        printing.line(waiting.TIMED_OUT, aside=True)
    if outcome.follow_up_error:
        detail = outcome.follow_up_error["detail"]
        printing.line(f"The action stands, but looking again failed: {detail}", aside=True)
