"""The `reconcile` command: uploads a statement, shows what it settles, and applies that."""

import os
import uuid
from pathlib import Path
from typing import Any

import click

from app.cli import consent
from app.cli.client import Client, Upload, segment
from app.cli.commands.bulk import carry_out
from app.cli.filters import query_of
from app.cli.options import Place, Span, anywhere, output
from app.cli.output import printing
from app.errors import CounterfoilError
from app.policy.statements.model import MAX_BYTES
from app.values import Json

_AS_GIVEN = ("key", "match", "reference", "only", "complete_from", "complete_to")


@click.command()
@click.argument("adapter")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--key", metavar="COLUMN", help="The column whose text holds each step's key.")
@click.option(
    "--match",
    multiple=True,
    metavar="FIELD=COLUMN",
    help="Pair by values instead, as in input.order=Order. It needs the interval.",
)
@click.option("--reference", metavar="COLUMN", help="The column with the destination's own ids.")
@click.option("--only", multiple=True, metavar="COLUMN=VALUE", help="Which rows are effects.")
@click.option("--every-row", is_flag=True, help="Every row is an effect.")
@click.option("--complete-from", metavar="TIME", help="The file lists all effects from this time,")
@click.option("--complete-to", metavar="TIME", help="up to this one, such as 2030-01-31T18:00Z.")
@click.option("--settles-within", type=Span(0), help="How long an effect can take to be listed.")
@click.option("--dry-run", is_flag=True, help="Preview only.")
@click.option(
    "--result",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new CSV file for every step and row of the comparison.",
)
@click.option("--because", metavar="TEXT", help="The reason to record with each receipt.")
@click.option("--as", "person", metavar="NAME", help="Your name, recorded with the system account.")
@consent.asking
@output
@anywhere
def reconcile(place: Place, adapter: str, file: str, result: Path | None, **given: Any) -> None:
    """Settle an adapter's doubts from its destination's statement.

    FILE is CSV, TSV, xlsx or JSON Lines, of up to 64 MiB. The adapter's
    `statement` settings fill in the options that are left out. Nothing is
    sent to the destination. It exits as `bulk` does.
    """
    if result and (os.path.lexists(result) or not result.parent.is_dir()):
        raise CounterfoilError(f"--result must be a new file in a folder that exists: {result}")
    settles_within = given["settles_within"]
    query = query_of(
        {name: given[name] for name in _AS_GIVEN}
        | {
            "id": uuid.uuid4().hex[:16],
            "name": None if file == "-" else click.format_filename(file, shorten=True)[-200:],
            "every_row": given["every_row"] or None,
            "settles_within": None if settles_within is None else f"{settles_within:.3f}s",
            "reason": (given["because"] or "").strip() or None,
        }
    )
    content, client = _content(file), consent.client_for(place, given["person"])
    view = client.call("POST", f"/adapters/{segment(adapter)}/statements?{query}", content)
    if given["output"] == "table" or not (given["yes"] or given["dry_run"]):
        _show(view, aside=not given["dry_run"])
    try:
        carry_out(client, view, given)
    finally:
        if result:
            _save(client, view["id"], result)


def _content(file: str) -> Upload:
    try:
        with click.open_file(file, "rb") as opened:
            is_large = file != "-" and os.fstat(opened.fileno()).st_size > MAX_BYTES
            if is_large or len(content := opened.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise CounterfoilError(
                    f"A statement is limited to {MAX_BYTES >> 20} MiB. Export a shorter interval."
                )
    except OSError as error:
        raise CounterfoilError(f"{file} cannot be read: {error.strerror}.") from None
    return Upload(content)


def _show(view: Json, aside: bool) -> None:
    for group in view["summary"]:
        lines = [
            group["will"],
            *(f"{each['count']:,}: {each['text']}" for each in group["reasons"]),
        ]
        more = group["count"] - len(group["examples"])
        named = "; ".join(map(_named, group["examples"])) + (f"; and {more:,} more" if more else "")
        lines += [named] * (group["group"] != "confirmed")
        printing.section(f"{group['group']}: {group['text']}", lines, aside)
    printing.section(aside=aside)
    if view["note"]:
        printing.line(view["note"], aside)


def _named(entry: Json) -> str:
    rows = ", ".join(f"row {number}" for number in entry["rows"])
    if not entry["run"]:
        return rows
    return f"{entry['run']}/{entry['step']}" + (f" ({rows})" if rows else "")


def _save(client: Client, statement_id: str, file: Path) -> None:
    try:
        with file.open("xb") as written:
            written.writelines(client.stream("GET", f"/statements/{statement_id}/result"))
    except OSError as error:
        raise CounterfoilError(f"{file} cannot be written: {error.strerror}.") from None
