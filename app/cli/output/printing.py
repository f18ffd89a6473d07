"""Prints tables and JSON. Control characters in users' text are escaped."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from app import values
from app.json_text import ascii_only
from app.policy.privacy.redaction import visible

_CELL_LENGTH = 60
_NARROWEST = 30


def as_json(value: Any) -> None:
    click.echo(ascii_only(values.pretty(value)))


def show(value: Any, style: str, for_people: Callable[[Any], None]) -> None:
    (as_json if style == "json" else for_people)(value)


def line(text: str, aside: bool = False) -> None:
    """Print a line. With `aside` it goes to standard error, so that it never mixes with data."""
    click.echo(visible(text), err=aside)


def section(heading: str = "", lines: Iterable[str] = (), aside: bool = False) -> None:
    """Print a blank line, a heading and indented lines.

    A section that has a heading and no lines is left out. With neither, only the blank line is
    printed.
    """
    indented = [f"  {visible(each)}" for each in lines]
    if indented or not heading:
        line("", aside)
    if indented:
        line(heading, aside)
    for text in indented:
        click.echo(_wrapped(text, 2, aside), err=aside)


def pairs(fields: Mapping[str, object]) -> None:
    given = {name: v for name, v in fields.items() if v is not None and v is not False and v != ""}
    width = max(map(len, given))
    for name, value in given.items():
        line(f"{name.replace('_', ' '):{width}}  {'yes' if value is True else value}")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        text = "  ".join(cell.ljust(n) for cell, n in zip(row, widths, strict=True)).rstrip()
        click.echo(_wrapped(text, sum(n + 2 for n in widths[:-1])))


def clipped(text: str) -> str:
    return text if len(text) <= _CELL_LENGTH else f"{text[: _CELL_LENGTH - 3]}..."


def moment(timestamp: str | None) -> str:
    return f"{timestamp[:19]}Z" if timestamp else ""


def _wrapped(text: str, indent: int, aside: bool = False) -> str:
    """Wrap text to the terminal's width, from column `indent`. Piped output is not wrapped."""
    room = shutil.get_terminal_size().columns - indent
    if room < _NARROWEST or not (sys.stderr if aside else sys.stdout).isatty():
        return text
    parts = textwrap.wrap(text[indent:], room, break_long_words=False, break_on_hyphens=False)
    return text[:indent] + f"\n{' ' * indent}".join(parts)
