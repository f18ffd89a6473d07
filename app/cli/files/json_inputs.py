"""Parses a file of inputs: one JSON value, or JSON Lines."""

import io
import json
import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from itertools import islice
from typing import Any

from app import values
from app.policy.rules.files.file_rows import MAX_ROWS, plain
from app.sheets.text import BadInput, text_of

_FIXES = {
    ("```",): "Remove the lines of ```.",
    ("#", "//", "/*"): "JSON has no comments. Remove this one.",
    ("'", "\u201c", "\u201d"): 'Use straight double quotes: ".',
    ("\xa0",): "That is a no-break space. Type a plain one in its place.",
    ("\ufeff",): "That is a byte order mark, probably from joining files. Remove it.",
}


def inputs_in(content: bytes, name: str) -> list[tuple[int, Any]]:
    """Return each input with the line on which it starts."""
    text = re.sub("\r\n?", "\n", text_of(content, name))
    numbered = enumerate(io.StringIO(text), 1)
    lines = [
        *islice(((n, line.rstrip("\n")) for n, line in numbered if line.strip()), MAX_ROWS + 1)
    ]
    if not lines:
        raise BadInput(f"{name} is empty. It must hold a JSON value, or one on each line.")
    is_json_lines = len(lines) > 1 and is_json(lines[0][1])
    if is_json_lines and len(lines) > MAX_ROWS:
        raise BadInput(f"{name} has more than {MAX_ROWS:,} rows. Split it.")
    found = [(n, _parse(part, name, n)) for n, part in (lines if is_json_lines else [(1, text)])]
    for number, value in found:
        for path, flaw in values.flaws(value):
            raise BadInput(f"{name}:{number}: input{path}: {flaw}")
    return found


def id_for(workflow: str, value: Any, test: bool) -> str:
    """Derive a run's id from its content.

    The id stays the same if an editor rewrites 2 as 2.0, or an accent as two characters.
    """
    text = values.text(plain([workflow, value, test]))
    exact = json.loads(text, parse_int=_shortest, parse_float=_shortest)
    return "run-" + values.digest(exact).removeprefix("sha256:")[:20]


def _shortest(number: str) -> Decimal:
    return Decimal(number).normalize(Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX))


def is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _suggestion(text: str, at: int) -> str:
    if text.startswith(("]", "}"), at) and text[:at].rstrip().endswith(","):
        return " Remove the comma before the bracket."
    return next((f" {fix}" for start, fix in _FIXES.items() if text.startswith(start, at)), "")


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return values.parse(text)
    except json.JSONDecodeError as error:
        place = f"{name}:{first_line + error.lineno - 1}"
        found = f"{error.msg}, at column {error.colno}.{_suggestion(text, error.pos)}"
        raise BadInput(f"{place}: This is not JSON: {found}") from None
    except ValueError as error:
        raise BadInput(f"{name}:{first_line}: This cannot be read: {error}.") from None
