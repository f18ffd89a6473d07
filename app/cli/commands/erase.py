"""The `erase` command previews an erasure, asks, and carries it out."""

import hashlib
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import click

from app.cli import consent, exits
from app.cli.client import Client, Refused
from app.cli.consent import NotSent
from app.cli.filters import FILTERS, query_of, with_options
from app.cli.options import Place, View, anywhere, output
from app.cli.output import printing
from app.errors import CounterfoilError
from app.values import Json
from app.wording import erasure as words

_AT_ONCE = 500
_ERASABLE, _ERASED = "erasable", "erased"
_FILTERS = {name: each for name, each in FILTERS.items() if name not in ("query", "contains")}


class _Runs:
    """The runs of a preview or a result. They are kept in a file, since there may be millions."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._digest = hashlib.sha256()
        self.counts = Counter[str]()

    def add(self, items: Iterable[Json]) -> None:
        for item in items:
            self._file.write(json.dumps(item) + "\n")
            self.counts[item["status"]] += 1
            if item["status"] == _ERASABLE:
                self._digest.update(f"{item['id']} {item['last_event']}\n".encode())

    def __iter__(self) -> Iterator[Json]:
        self._file.seek(0)
        return map(json.loads, self._file)

    @property
    def code(self) -> str:
        return self._digest.hexdigest()[:16]

    @property
    def untouched(self) -> int:
        return self.counts.total() - self.counts[_ERASABLE] - self.counts[_ERASED]

    def close(self) -> None:
        self._file.close()


def _filters(command: View) -> View:
    return with_options(command, _FILTERS)


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--query", metavar="VALUE", help="A whole word, even if masked. - reads it from input."
)
@click.option("--field", metavar="NAME", help="Look for --query only here, as in customer.email.")
@click.option("--dry-run", is_flag=True, help="Preview only.")
@click.option("--expect", metavar="CODE", help="Go on only if the preview still has this code.")
@click.option("--compact", is_flag=True, help="Rewrite even a large SQLite file. Writes wait.")
@click.option("--because", metavar="TEXT", help="The reason, for the audit list.")
@click.option("--as", "person", metavar="NAME", help="Your name, recorded with the system account.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. All checks still apply.")
@_filters
@output
@click.option("--json", "output", flag_value="json", help="The same as --output json.")
@anywhere
def erase(place: Place, **given: Any) -> None:
    """Remove one person's data from finished runs. It cannot be undone.

    Choose the runs by id, by a value such as an email address, or by the
    filters of `steps`. These combine. --reason and --actor are filters here.

    \b
    Exit codes:
      0  every chosen run is erased (or, with --dry-run, can be), or none matched
      3  incomplete: some of the data remains, or may, and the output says where
      5  not confirmed, or the preview is not the expected one
      6  interrupted: run it again
    """
    selection, style = _selection(given), given["output"]
    if not (given["dry_run"] or (given["because"] or "").strip()):
        raise click.UsageError("Give the reason with --because, or preview with --dry-run.")
    client = consent.client_for(place, given["person"])
    with closing(_Runs()) as previewed, closing(_Runs()) as done:
        found = _preview(client, selection, previewed)
        if style == "table" or not (given["dry_run"] or given["yes"]):
            _print_preview(previewed, found, aside=style == "json")
        try:
            _confirm(previewed, found, given)
        except NotSent as error:
            exits.report(error, style)
            raise SystemExit(exits.NOT_SENT) from None
        shown = previewed if given["dry_run"] else done
        unclean = _carry_out(client, previewed, done, given) if shown is done else None
        is_complete = not (shown.untouched or found["stays_in"] or unclean)
        if style == "json":
            if shown is done:
                found |= {"complete": is_complete, "cleanup": unclean.code if unclean else "done"}
            _print_json(shown, {**found, "code": previewed.code, "dry_run": given["dry_run"]})
        elif shown is done:
            _print_result(done, found, unclean, is_complete)
        if not is_complete:
            raise SystemExit(exits.NEEDS_A_PERSON)


def _selection(given: dict[str, Any]) -> Json:
    if given["query"] == "-":  # This keeps the value out of the shell's history.
        given["query"] = sys.stdin.readline().strip()
    query_of({name: given[name] for name in ("query", "field", "expect", *_FILTERS)})
    filters = {name: given[name] for name in _FILTERS if given[name] not in (None, ())}
    parts = {name: given[name] for name in ("runs", "query", "field")} | {"filters": filters}
    if not (given["runs"] or given["query"] or filters):
        raise click.UsageError(words.NO_SELECTION)
    return {name: part for name, part in parts.items() if part}


def _preview(client: Client, selection: Json, previewed: _Runs) -> Json:
    page = first = client.call("POST", "/erasures/preview", selection)
    previewed.add(page["items"])
    while page["next"] is not None:
        page = client.call("POST", "/erasures/preview", {**selection, "after": page["next"]})
        previewed.add(page["items"])
    return {name: first[name] for name in ("bulk_actions", "stays_in")}


def _confirm(previewed: _Runs, found: Json, given: dict[str, Any]) -> None:
    if given["expect"] not in (None, previewed.code):
        raise NotSent("preview_changed", "The runs to erase are not those of that preview.")
    if not given["dry_run"] and (previewed.counts[_ERASABLE] or found["bulk_actions"]):
        consent.ask("Erase this data for good?", given["yes"])


def _carry_out(client: Client, previewed: _Runs, done: _Runs, given: Json) -> Refused | None:
    """Send the erasable runs in parts, and clean up. Return why the store's files are not clean."""
    rest, is_first = iter(previewed), True
    try:
        # A bulk action may hold the value even if no run does, so there is always one request.
        while (part := [*islice(rest, _AT_ONCE)]) or is_first:
            erasable = (each for each in part if each["status"] == _ERASABLE)
            runs = [{"id": each["id"], "last_event": each["last_event"]} for each in erasable]
            body = {"runs": runs, "reason": given["because"], "query": given["query"]}
            items = client.call("POST", "/erasures", body)["items"]
            now = {each["id"]: {"status": each["status"], "why": each["why"]} for each in items}
            done.add(each | now.get(each["id"], {}) for each in part)
            is_first = False
        return _clean_up(client, given["compact"])
    except CounterfoilError as error:
        if is_first and isinstance(error, Refused) and error.status < 500:
            raise
        exits.report(error, given["output"])
        printing.line(words.INTERRUPTED, aside=True)
        raise SystemExit(exits.CALL_FAILED) from None


def _clean_up(client: Client, even_if_large: bool) -> Refused | None:
    try:
        client.call("POST", "/erasures/cleanup", {"compact": even_if_large})
    except Refused as error:
        if error.status != 409:
            raise
        return error
    return None


def _print_preview(previewed: _Runs, found: Json, aside: bool) -> None:
    for each in previewed:
        printing.line(_row(each), aside)
    printing.section(aside=aside)
    counts = (previewed.counts[_ERASABLE], previewed.untouched, found["bulk_actions"])
    printing.line(f"{words.outlook(*counts)} Preview code: {previewed.code}", aside)
    printing.line(words.STAYS, aside)
    if found["stays_in"]:
        printing.line(words.stays_in(found["stays_in"]), aside)


def _print_result(done: _Runs, found: Json, unclean: Refused | None, is_complete: bool) -> None:
    printing.section()
    printing.line(words.result(done.counts[_ERASED], done.untouched))
    for each in done:
        if each["status"] != _ERASED:
            printing.line(_row(each))
    if found["stays_in"]:
        printing.line(words.stays_in(found["stays_in"]))
    if unclean:
        printing.line(str(unclean))
    if not is_complete:
        printing.line(words.INCOMPLETE)


def _row(run: Json) -> str:
    about = [run["workflow"], run["found_in"] and f"found in its {run['found_in']}"]
    name = f"{run['id']} ({', '.join(filter(None, about))})" if run["workflow"] else run["id"]
    why = "" if run["status"] in (_ERASABLE, _ERASED) else f": {run['why']}"
    return f"{run['status']:13}  {name}{why}"


def _print_json(runs: _Runs, summary: Json) -> None:
    """Print one object, without holding its list of runs in memory."""
    counts = {name: runs.counts[name] for name in (_ERASABLE, _ERASED)}
    head = {**summary, **counts, "untouched": runs.untouched, "stays": words.STAYS}
    click.echo(f'{json.dumps(head)[:-1]}, "runs": [', nl=False)
    for at, each in enumerate(runs):
        click.echo(f"{',' if at else ''}\n{json.dumps(each)}", nl=False)
    click.echo("]}")
