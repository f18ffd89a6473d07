"""The inputs that a file holds, and how to point a person to one of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from app.sheets.table import letters_of


class Fault(NamedTuple):
    row: int  # 0 if the fault is not in a row.
    path: str  # Such as `input.amount`, or "" for the whole row.
    message: str


@dataclass(frozen=True)
class Inputs:
    file: str
    by_row: dict[int, Any]  # By the row's number, which in JSON is its line.
    # A sheet has each column's index and heading, by the path of its field.
    columns: dict[str, tuple[int, str]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)  # A bad cell is left out of its row's input.

    @property
    def row_word(self) -> str:
        return "row" if self.columns else "line"

    def place(self, row: int, path: str = "") -> str:
        """Name a row, or the cell that holds a field."""
        if not row:
            return path
        if column := self.column_of(path):
            return f"{self.file}:{letters_of(column[0])}{row}: {column[1]}"
        start = f"{self.file}: row {row}" if self.columns else f"{self.file}:{row}"
        return f"{start}: {path}" if path else start

    def column_of(self, path: str) -> tuple[int, str] | None:
        """Return the column that holds this field, or else the first that holds a part of it."""
        if "." not in path:
            return None
        related = (
            column
            for own, column in self.columns.items()
            if path.startswith(f"{own}.") or own.startswith(f"{path}.")
        )
        return self.columns.get(path) or next(related, None)
