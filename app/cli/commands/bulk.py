"""The `bulk` command previews an action and carries it out. `bulks` lists and cancels them."""

import shlex
import sys
import time
import uuid
from collections.abc import Iterator
from typing import Any

import click

from app.cli import consent, exits, waiting
from app.cli.client import Client, Unreachable, segment
from app.cli.consent import NotSent
from app.cli.filters import FILTERS, any_of, choice, paged, query_of, step_filters
from app.cli.options import Place, View, anywhere, output
from app.cli.output import formatting, printing
from app.errors import CounterfoilError
from app.policy.actions.bulk import ACTIONS, AWAITS_AUTHOR, SHOWN
from app.values import Json

_REFUSALS_SHOWN = 20
# A large preview can outlast a request. A call that failed after this many seconds is repeated.
_SLOW_CALL, _MOST_REPEATS = 25.0, 30
_person = click.option(
    "--as", "person", metavar="NAME", help="Your name, recorded with the system account."
)


def _confirming(command: View) -> View:
    because = click.option(
        "--because", metavar="TEXT", help="The reason to record with each operation."
    )
    return because(_person(consent.asking(command)))


@click.command()
@click.argument("action", type=choice(ACTIONS))
@click.option("--dry-run", is_flag=True, help="Preview only. --resume can carry it out later.")
@click.option("--resume", metavar="ID", help="Continue an earlier preview, instead of filters.")
@click.option("--all", "everything", is_flag=True, help="Every step, instead of filters.")
@_confirming
@step_filters
@output
@anywhere
def bulk(place: Place, action: str, **given: Any) -> None:
    """Take one action on many steps, wherever that is safe.

    Each step that the filters match is acted on only as it was previewed.
    Once it is confirmed, a running server finishes it even if this command
    ends. --reason and --actor are filters here.

    \b
    Exit codes:
      0  every included step was accepted, or there was none
      3  some were not applied; or, with --wait, some still need a person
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
    if given["query"]:
        formatting.narrowed_search(client.call("GET", f"/steps?{query}&limit=1"))
    carry_out(client, _preview(client, action, query, given), given)


@click.group()
def bulks() -> None:
    """List, show, resume and cancel bulk actions."""


@bulks.command("list")
@click.option("--state", **any_of(SHOWN))
@paged
@output
@anywhere
def list_bulks(place: Place, output: str, **wanted: Any) -> None:
    """List the confirmed bulk actions, newest first."""

    def table(found: Json) -> None:
        names = ("id", "action", "state", "actor")
        rows = (
            [*map(each.get, names), printing.moment(each["confirmed_at"]), each["message"]]
            for each in found["items"]
        )
        printing.table(["ID", "ACTION", "STATE", "BY", "CONFIRMED", "PROGRESS"], rows)
        _say_if_more(found)

    printing.show(Client(place).call("GET", f"/bulk-actions?{query_of(wanted)}"), output, table)


@bulks.command()
@click.argument("bulk_id", metavar="ID")
@output
@anywhere
def show(place: Place, bulk_id: str, output: str) -> None:
    """Show a bulk action's preview and progress."""
    view = Client(place).call("GET", _path(bulk_id))
    if output == "table":
        _show(view, aside=False)
    printing.show(view, output, _print_progress)


@bulks.command()
@click.argument("bulk_id", metavar="ID")
@click.option("--outcome", multiple=True, metavar="NAME", help="Such as left_out or accepted.")
@paged
@output
@anywhere
def steps(place: Place, bulk_id: str, output: str, **wanted: Any) -> None:
    """List a bulk action's included steps, or those with an outcome."""

    def table(found: Json) -> None:
        rows = ([f"{e['run']}/{e['step']}", e["outcome"], e["reason"]] for e in found["items"])
        printing.table(["STEP", "OUTCOME", "REASON"], rows)
        _say_if_more(found)

    path = f"{_path(bulk_id)}/steps?{query_of(wanted)}"
    printing.show(Client(place).call("GET", path), output, table)


@bulks.command()
@click.argument("bulk_id", metavar="ID")
@_confirming
@output
@anywhere
def resume(place: Place, bulk_id: str, **given: Any) -> None:
    """Carry out a preview of yours, or go on with it. It exits as `bulk` does."""
    client = consent.client_for(place, given["person"])
    carry_out(client, client.call("GET", _path(bulk_id)), given | {"dry_run": False})


@bulks.command()
@click.argument("bulk_id", metavar="ID")
@_person
@output
@anywhere
def cancel(place: Place, bulk_id: str, person: str | None, output: str) -> None:
    """Submit no more of a bulk action. What was accepted stands."""
    view = consent.client_for(place, person).call("POST", f"{_path(bulk_id)}/cancel")
    printing.show(view, output, _print_progress)


def carry_out(client: Client, view: Json, given: Json) -> None:
    """Show a preview, ask, follow it to its end, report and exit.

    `given` has the options of `consent.asking`, and `because`, `person`, `dry_run` and `output`.
    """
    if given["output"] == "table" or not (given["yes"] or given["dry_run"]):
        _show(view, aside=not given["dry_run"])
    report: Json = {"result": "previewed", "error": None, "timed_out": False, "not_applied": []}
    code = 0 if given["dry_run"] else _submit(client, view, given, report)
    if given["output"] == "json":
        printing.as_json(view | report)
    else:
        _print_report(view, report, given["person"])
    if code:
        raise SystemExit(code)


def _path(bulk_id: str) -> str:
    return f"/bulk-actions/{segment(bulk_id)}"


def _say_if_more(found: Json) -> None:
    if (end := found["offset"] + found["count"]) < found["total"]:
        printing.line(f"There are {found['total']:,}. For the next: --offset {end}", aside=True)


def _preview(client: Client, action: str, query: str, given: Json) -> Json:
    if given["resume"]:
        view: Json = client.call("GET", _path(given["resume"]))
        if view["action"] != action:
            raise click.UsageError(f"{view['id']} is a bulk {view['action']}, not a {action}.")
        return view
    body = {"id": uuid.uuid4().hex[:16], "action": action, "reason": given["because"]}
    repeats = 0
    while True:
        began = time.monotonic()
        try:
            return dict(client.call("POST", f"/bulk-actions?{query}", body))
        except Unreachable:
            if time.monotonic() - began < _SLOW_CALL or (repeats := repeats + 1) > _MOST_REPEATS:
                raise
            printing.line("The preview is taking long. Asking for it again.", aside=True)


def _submit(client: Client, view: Json, given: Json, report: Json) -> int:
    """Confirm and follow it. Update `view` in place, so an interruption can report the progress."""
    path = _path(view["id"])
    try:
        if view["pending"]:
            _ask(view, given)
        report["result"] = "interrupted"
        _show_progress(view, _advancing(client, view, given["because"]))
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


def _ask(view: Json, given: Json) -> None:
    if not view["permitted"]:
        raise NotSent("forbidden", f"Only {view['actor']}, who saw the preview, can go on.")
    if view["state"] in AWAITS_AUTHOR:
        if view["needs_reason"] and not (view["reason"] or (given["because"] or "").strip()):
            raise NotSent("reason_required", "This needs a reason. Pass --because.")
        consent.ask(f"{view['button']}?", given["yes"])


def _advancing(client: Client, view: Json, reason: str | None) -> Iterator[int]:
    """Advance it to its end, so that it needs no server. Yield how many steps each call passed."""
    while before := view["pending"]:
        view |= client.call("POST", f"{_path(view['id'])}/advance", {"reason": reason})
        yield before - view["pending"]


def _show_progress(view: Json, advancing: Iterator[int]) -> None:
    """Draw a bar on a terminal. Anywhere else, print a line for each call."""
    if view["pending"] and sys.stderr.isatty():
        with click.progressbar(length=view["pending"], show_pos=True, file=sys.stderr) as bar:
            for passed in advancing:
                bar.update(passed)
    else:
        for _ in advancing:
            printing.line(f"{view['id']}: {view['message']}", aside=True)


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
    if view["left_out"]:
        listing = f"counterfoil bulks steps {view['id']} --outcome left_out"
        printing.section("To list the steps that are left out:", [listing], aside)
    printing.section(aside=aside)


def _print_progress(view: Json) -> None:
    printing.line(" ".join(filter(None, (view["message"], view["outlook"]))))


def _print_report(view: Json, report: Json, person: str | None) -> None:
    if report["error"]:
        printing.line(report["error"]["detail"], aside=True)
    if report["result"] == "interrupted":
        printing.line("Some operations may have been accepted. None can be applied twice.")
        printing.line("Once it is confirmed, any server that runs on this store finishes it.")
        printing.line(f"To cancel it: counterfoil bulks cancel {view['id']}")
    elif report["result"] != "precheck_refused":
        _print_progress(view)
    for refusal in view["refusals"]:
        found = [each for each in report["not_applied"] if each["outcome"] == refusal["outcome"]]
        names = (f"{each['run']}/{each['step']}" for each in found[:_REFUSALS_SHOWN])
        printing.section(f"Not applied: {refusal['count']:,}. {refusal['text']}", names)
    if report["timed_out"]:
        printing.line(waiting.TIMED_OUT, aside=True)
    if view["pending"] and view["permitted"]:
        again = f"counterfoil bulks resume {view['id']}"
        printing.line(f"To go on: {again}" + (f" --as {shlex.quote(person)}" if person else ""))
