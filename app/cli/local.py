"""What the commands that open the database themselves have in common."""

import getpass
import os
from collections.abc import Iterable, Mapping
from typing import Any

from app.cli.output import printing
from app.values import timestamp


def local_name() -> str:
    """Return the name under which a local command is recorded. No account's name has a colon."""
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        return f"local:{os.getuid()}"


def list_rows(
    rows: Iterable[Mapping[str, Any]], headings: Mapping[str, str], style: str, **blanks: str
) -> None:
    """Print the fields that `headings` names. A table shows `blanks` where JSON has null."""

    def shown(name: str, value: Any) -> Any:
        return timestamp(value) if name.endswith("_at") and value else value

    items = [{name: shown(name, row[name]) for name in headings} for row in rows]
    if style == "json":
        printing.as_json({"items": items})
    else:
        printing.table(
            [*headings.values()], ([v or blanks.get(n) for n, v in item.items()] for item in items)
        )
