"""Data on the terminal, as a table or as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from app.policy.redaction import visible


def as_json(value: Any) -> None:
    # Escaped to ASCII, so that nothing in it can steer a terminal.
    click.echo(json.dumps(value, indent=2, default=str))


def line(text: str) -> None:
    click.echo(visible(text))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        click.echo("  ".join(cell.ljust(n) for cell, n in zip(row, widths, strict=True)).rstrip())
