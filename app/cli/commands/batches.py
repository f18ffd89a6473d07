"""The `batches` and `batch` commands."""

from typing import Any

import click

from app.cli.client import Client, segment
from app.cli.filters import paged, query_of
from app.cli.options import Place, anywhere, output
from app.cli.output import formatting, printing
from app.values import Json


@click.command()
@click.option("--initiator", metavar="NAME")
@paged
@output
@anywhere
def batches(place: Place, output: str, **wanted: Any) -> None:
    """List batches with their progress, newest first."""
    printing.show(Client(place).call("GET", f"/batches?{query_of(wanted)}"), output, _print_page)


@click.command()
@click.argument("name")
@click.option("--initiator", metavar="NAME")
@output
@anywhere
def batch(place: Place, name: str, output: str, **wanted: Any) -> None:
    """Show a batch's progress, and count its runs by outcome."""
    path = f"/batches/{segment(name)}?{query_of(wanted)}"
    printing.show(Client(place).call("GET", path), output, _print_totals)


def _print_page(page: Json) -> None:
    rows = (
        (
            each["name"],
            printing.moment(each["started_at"]),
            each["total"],
            each["finished"],
            ", ".join(f"{o['count']} {o['name']}" for o in each["outcomes"] if o["count"]),
        )
        for each in page["items"]
    )
    headings = ("BATCH", "STARTED", "RUNS", "FINISHED", "OUTCOMES")
    formatting.paginated(page, "batches", headings, rows)


def _print_totals(view: Json) -> None:
    printing.line(f"{view['name']}: {view['text']}.")
    printing.section()
    rows = ((each["name"], each["count"], each["text"]) for each in view["outcomes"])
    printing.table(("OUTCOME", "RUNS", "MEANING"), (row for row in rows if row[1]))
    printing.section()
    printing.line(f"To list them: counterfoil runs --batch {view['name']} --outcome OUTCOME")
