"""The `export` command."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from app.cli.client import Client
from app.cli.filters import query_of, step_filters
from app.cli.options import Place, anywhere
from app.cli.output import formatting
from app.cli.targets import Named, Target
from app.errors import CounterfoilError

_FEWEST_WITH_PROGRESS = 500
_STEP_LINE = b'{"type":"step"'


@click.command()
@click.argument("target", metavar="[RUN]", type=Named(runs=True, steps=False), required=False)
@click.option(
    "--format", type=click.Choice(["jsonl", "csv"]), help="Default: jsonl, or csv with --columns."
)
@click.option("--columns", metavar="A,B", help="Only these, such as run,input.amount,references.")
@click.option(
    "--file", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output."
)
@step_filters
@anywhere
def export(place: Place, target: Target | None, file: Path | None, **wanted: Any) -> None:
    """Write out the whole evidence of a run, or of many steps.

    Without RUN, the filters choose the steps. As CSV or with --columns, it is one row
    for each step.
    """
    if target and wanted["run"] not in (None, target.run):
        raise click.UsageError("RUN and --run name different runs.")
    if file and file.resolve() in _own_files(place):
        raise CounterfoilError(f"{file} holds the store or its definitions. Name another --file.")
    wanted |= {"run": target.run} if target else {}
    query, client = query_of(wanted), Client(place)
    if text := wanted["query"]:
        formatting.narrowed_search(
            client.call("GET", f"/steps?{query_of({'query': text})}&limit=1")
        )
    parts = client.stream("GET", f"/export?{query}")
    # A bar would be drawn through rows that go to the terminal too.
    if sys.stderr.isatty() and (file or not sys.stdout.isatty()):
        parts = _with_progress(parts, client, wanted)
    if file is None:
        sys.stdout.buffer.writelines(parts)
        sys.stdout.buffer.flush()
        return
    try:
        _save(parts, file)
    except OSError as error:
        raise CounterfoilError(f"{file} cannot be written: {error.strerror}.") from None


def _with_progress(
    parts: Iterator[bytes], client: Client, wanted: dict[str, Any]
) -> Iterator[bytes]:
    """Pass the export on, and show on standard error how many of its steps have arrived."""
    filters = query_of(wanted | {"format": None, "columns": None, "limit": 1})
    total = client.call("GET", f"/steps?{filters}")["total"]
    is_evidence = not wanted["columns"] and wanted["format"] != "csv"
    mark = _STEP_LINE if is_evidence else b""  # Evidence also has a line for each run.
    is_short, begun = total < _FEWEST_WITH_PROGRESS, b""
    with click.progressbar(
        length=total, label="Exporting", file=sys.stderr, hidden=is_short
    ) as bar:
        for part in parts:
            yield part
            *lines, rest = (begun + part).split(b"\n")
            begun = rest[: len(mark)]
            bar.update(sum(line.startswith(mark) for line in lines))


def _own_files(place: Place) -> list[Path]:
    from app.storage.backends.sqlite import files_of
    from app.storage.store import file_in

    store = file_in(place.store)
    return [place.config.resolve(), *(files_of(store) if store else ())]


def _save(parts: Iterable[bytes], file: Path) -> None:
    """Write the file atomically. Like the store, it is readable by its owner only."""
    if file.exists() and not file.is_file():
        with file.open("wb") as device:  # A pipe or a device must not be replaced.
            device.writelines(parts)
        return
    file = file.resolve()
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".export-")
    try:
        with os.fdopen(descriptor, "wb") as written:
            written.writelines(parts)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
