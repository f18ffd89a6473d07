"""The `bulk` command: previews an action, asks for consent and submits it in batches."""

import shlex
import uuid
from typing import Any

import click

from app.cli import consent, exits, waiting
from app.cli.client import Client, segment
from app.cli.consent import NotSent
from app.cli.filters import FILTERS, choice, query_of, step_filters
from app.cli.options import Place, anywhere, output
from app.cli.output import printing
from app.errors import CounterfoilError
from app.policy.actions.bulk import ACTIONS
from app.values import Json

_REFUSALS_SHOWN = 20


@click.command()
@click.argument("action", type=choice(ACTIONS))
@click.option("--dry-run", is_flag=True, help="Preview only. --resume can carry it out later.")
@click.option("--resume", metavar="ID", help="Continue an earlier preview, instead of filters.")
@click.option("--all", "everything", is_flag=True, help="Every step, instead of filters.")
@click.option("--because", metavar="TEXT", help="The reason to record with each operation.")
@click.option("--as", "person", metavar="NAME", help="Your name, recorded with the system account.")
@consent.asking
@step_filters
@output
@anywhere
def bulk(place: Place, action: str, **given: Any) -> None:
    """Check, retry or stop many steps, wherever that is safe.

    Each step that the filters match is acted on only as it was previewed.
    --reason and --actor are filters here.

    \b
    Exit codes:
      0  every included step was accepted, or there was none
      3  some had changed; or, with --wait, some still need a person
      4  with --wait: the wait timed out
      5  not confirmed
      6  interrupted: continue with --resume
      7  all were submitted, but reading their status afterwards failed
    """
    query = query_of({name: given[name] for name in FILTERS})
    if sum(map(bool, (query, given["resume"], given["everything"]))) != 1:
        raise click.UsageError(
            "Choose the steps in one way: filters such as --dead, --all or --resume."
        )
    client = consent.client_for(place, given["person"])
    view = _preview(client, action, query, given)
    if given["output"] == "table" or not (given["yes"] or given["dry_run"]):
        _show(view, aside=not given["dry_run"])
    report: Json = {"result": "previewed", "error": None, "timed_out": False, "not_applied": []}
    code = 0 if given["dry_run"] else _carry_out(client, view, given, report)
    if given["output"] == "json":
        printing.as_json(view | report)
    else:
        _print_report(view, report, given["person"])
    if code:
        raise SystemExit(code)


def _preview(client: Client, action: str, query: str, given: Json) -> Json:
    if given["resume"]:
        view: Json = client.call("GET", f"/bulk-actions/{segment(given['resume'])}")
        if view["action"] != action:
            raise click.UsageError(f"{view['id']} is a bulk {view['action']}, not a {action}.")
        return view
    body = {"id": uuid.uuid4().hex[:16], "action": action, "reason": given["because"]}
    return dict(client.call("POST", f"/bulk-actions?{query}", body))


def _carry_out(client: Client, view: Json, given: Json, report: Json) -> int:
    """Submit every batch. Update `view` in place, so an interruption can report the progress."""
    path = f"/bulk-actions/{view['id']}"
    try:
        if view["pending"]:
            if not view["permitted"]:
                raise NotSent("forbidden", f"Only {view['actor']}, who saw the preview, can go on.")
            consent.ask(f"{view['button']}?", given["yes"])
        report["result"] = "interrupted"
        while view["pending"]:
            view |= client.call("POST", f"{path}/advance")
            printing.line(f"{view['id']}: {view['message']}", aside=True)
        report["result"] = "submitted"
        return _follow(client, path, view, given, report)
    except NotSent as error:
        report.update(result="precheck_refused", error=exits.problem_of(error))
        return exits.NOT_SENT
    except CounterfoilError as error:
        report["error"] = exits.problem_of(error)
    except KeyboardInterrupt:
        report["error"] = {"code": "interrupted", "detail": "Interrupted."}
    return exits.CALL_FAILED if view["pending"] else exits.FOLLOW_UP_FAILED


def _follow(client: Client, path: str, view: Json, given: Json, report: Json) -> int:
    if view["refused"]:
        outcomes = tuple(each["outcome"] for each in view["refusals"])
        query = query_of({"outcome": outcomes, "limit": 1000})
        report["not_applied"] = client.call("GET", f"{path}/steps?{query}")["items"]
    wait = waiting.Wait(client, given["wait_timeout"], given["wait_interval"])
    while given["wait"] and view["since"]["moving"]:
        if not wait.goes_on():
            report["timed_out"] = True
            return exits.TIMED_OUT
        view |= client.call("GET", path)
    is_left = view["refused"] or (given["wait"] and view["since"]["dead"])
    return exits.NEEDS_A_PERSON if is_left else 0


def _show(view: Json, aside: bool) -> None:
    printing.line(f"Bulk {view['action']} {view['id']}: {view['headline']}", aside)
    for group in view["groups"]:
        label = "Included" if group["included"] else "Left out"
        heading = f"{label}: {group['count']:,} {group['state']} ({group['reason']})"
        first, *rest = group["will"] or [group["why"]]
        said = [f"For example, {group['examples'][0]}: {first}", *rest]
        printing.section(heading, said, aside)
    printing.section(aside=aside)


def _print_report(view: Json, report: Json, person: str | None) -> None:
    if report["error"]:
        printing.line(report["error"]["detail"], aside=True)
    if report["result"] == "interrupted":
        printing.line("Some operations may have been accepted. None can be applied twice.")
    elif report["result"] != "precheck_refused":
        printing.line(" ".join(filter(None, (view["message"], view["outlook"]))))
    for refusal in view["refusals"]:
        found = [each for each in report["not_applied"] if each["outcome"] == refusal["outcome"]]
        names = (f"{each['run']}/{each['step']}" for each in found[:_REFUSALS_SHOWN])
        printing.section(f"Not applied: {refusal['count']:,}. {refusal['text']}", names)
    if report["timed_out"]:
        printing.line(waiting.TIMED_OUT, aside=True)
    if view["pending"] and view["permitted"]:
        again = f"counterfoil bulk {view['action']} --resume {view['id']}"
        printing.line(f"To go on: {again}" + (f" --as {shlex.quote(person)}" if person else ""))
