"""Turns the rows of a CSV, TSV or xlsx file into inputs, typed by the workflow's input schema."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from app import values
from app.cli.files.fields import Field, Fields, Kind
from app.cli.files.inputs import Fault, Inputs
from app.cli.files.json_inputs import is_json
from app.cli.output.printing import clipped
from app.policy.rules.files.file_rows import MAX_ROWS, plain
from app.policy.rules.files.totals_rows import SheetRow, totals_rows
from app.sheets import columns, reader
from app.sheets.columns import Unread
from app.sheets.table import Row, Table, flaw_of, key_of, letters_of, listed
from app.sheets.text import BadInput, lines_of, text_of
from app.values import Json
from app.wording import file_rows as words


@dataclass(frozen=True)
class Choices:
    """What a person has said about a sheet, in answer to earlier refusals."""

    worksheet: str | None
    ignored_columns: Collection[str]
    not_totals: Collection[int]


def is_sheet(content: bytes, name: str) -> bool:
    """Whether a file is a sheet and not JSON. Broken JSON is still JSON, and gets its errors."""
    if reader.is_workbook(content):
        return True
    suffix = PurePath(name).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or not (text := text_of(content, name).strip()):
        return False
    if suffix in (".csv", ".tsv"):
        return not text.startswith("{")
    first = next(lines_of(text))
    has_brackets = re.search(r"^[^\S\n]*[{\[]", text, re.MULTILINE)
    has_cells = len(first) < len(text) or re.search("[,;\t|]", first)
    return bool(has_cells) and not has_brackets and not is_json(first)


def inputs_in_sheet(content: bytes, name: str, workflow: Json, choices: Choices) -> Inputs:
    """Return the rows' inputs and faults. A fault of the file or of its headings is raised."""
    fields = Fields(workflow["input_schema"])
    if not fields.all:
        raise BadInput(words.needs_schema(workflow["name"]))
    table = _table(content, name, fields, choices)
    used = _used_columns(table.name, table.headings, fields, choices)
    if not 0 < len(table.rows) <= MAX_ROWS:
        raise BadInput(words.row_count(table.name, len(table.rows), MAX_ROWS))

    read = {at: _read([row.cells[at] for row in table.rows], used[at].kind) for at in used}
    totals = {*totals_rows(_for_totals(table, used), table.headings)} - {*choices.not_totals}
    paths = {at: f"input.{field.name}" for at, field in used.items()}
    inputs = Inputs(table.name, {}, {paths[at]: (at, listed([table.headings[at]])) for at in used})
    if table.row_above and _looks_like_data(table.row_above, used):
        inputs.faults.append(Fault(table.row_above.number, "", words.ABOVE_HEADINGS))
    for index, row in enumerate(table.rows):
        if fault := words.TOTALS.format(row.number) if row.number in totals else _fault(table, row):
            inputs.faults.append(Fault(row.number, "", fault))
            continue
        made = inputs.by_row[row.number] = {}
        for at, field in used.items():
            cell, value = row.cells[at], read[at][index]
            if not cell:
                if field.is_required and field.may_be_null:
                    _put(made, field.path, None)
            elif reason := flaw_of(cell) or (isinstance(value, Unread) and value.reason):
                shown = "" if workflow.get("sensitive") else f" It holds: {clipped(cell)}"
                inputs.faults.append(Fault(row.number, paths[at], reason + shown))
            else:
                _put(made, field.path, value)
    return inputs


def _table(content: bytes, name: str, fields: Fields, choices: Choices) -> Table:
    required = {field for field in fields.all if field.is_required}

    def is_heading(cells: Sequence[str]) -> bool:
        found = {field for cell in cells for field in fields.named(cell)}
        return bool(found) and required <= found

    try:
        return reader.read(content, name, is_heading, choices.worksheet)
    except reader.SeveralWorksheets as error:
        raise BadInput(f"{error} Or name it with --worksheet.") from None
    except reader.NoHeadings as error:
        _used_columns(name, error.headings, fields, choices)  # This says more, if it can.
        raise


def _used_columns(
    name: str, headings: Sequence[str], fields: Fields, choices: Choices
) -> dict[int, Field]:
    """Return the field of each column, or raise an error that names every fault of the headings."""
    ignored = {*map(key_of, choices.ignored_columns)}
    first: dict[Field, int] = {}
    unknown, faults = [], []
    for at, heading in enumerate(headings):
        if not heading or key_of(heading) in ignored:
            continue
        match fields.named(heading):
            case []:
                unknown.append(heading)
            case [field]:
                if (other := first.setdefault(field, at)) != at:
                    faults.append(words.same_field(letters_of(other), letters_of(at), field.name))
            case several:
                faults.append(words.several_fields(heading, listed([f.name for f in several])))
    if missing := [each.name for each in fields.all if each.is_required and each not in first]:
        faults.append(words.missing_columns(listed(missing), listed(headings)))
    if unknown or not (first or faults):
        names = listed([field.name for field in fields.all])
        faults.append(words.unknown_columns(listed(unknown or headings), names))
    if faults:
        raise BadInput("\n".join([*(f"{name}: {each}" for each in faults), words.NOTHING_STARTED]))
    return {at: field for field, at in first.items()}


def _fault(table: Table, row: Row) -> str | None:
    """Say why a row as a whole cannot be trusted."""
    for at, cell in enumerate(row.cells):
        if cell and not (at < len(table.headings) and table.headings[at]):
            return words.no_heading(table.cell_name(row, at))
    if row.has_extra_commas:
        return words.EXTRA_COMMAS
    if row.is_hidden:
        return words.HIDDEN
    if row.cells == table.headings:
        return words.HEADINGS_AGAIN
    return words.CUT if row is table.rows[-1] and row.is_short and table.ends_mid_line else None


def _looks_like_data(row: Row, used: dict[int, Field]) -> bool:
    cells = dict(enumerate(row.cells))
    numbers = [cells.get(at, "") for at, f in used.items() if f.kind in (Kind.NUMBER, Kind.INTEGER)]
    has_required = all(cells.get(at) for at, field in used.items() if field.is_required)
    return has_required and any(map(columns.is_number, numbers))


def _read(cells: list[str], kind: Kind) -> Sequence[Any]:
    """Return each cell's JSON value, or an `Unread`."""
    match kind:
        case Kind.NUMBER | Kind.INTEGER:
            pairs = zip(cells, columns.numbers(cells), strict=True)
            return [_number(cell, value, kind) for cell, value in pairs]
        case Kind.DATE:
            return [
                each if isinstance(each, Unread) else str(each) for each in columns.dates(cells)
            ]
        case Kind.BOOLEAN:
            return columns.booleans(cells)
        case Kind.JSON:
            return [*map(_json, cells)]
    # A pasted no-break space looks the same, and must not make a row that ran seem new.
    return [str(cell).replace("\xa0", " ") for cell in cells]


def _number(cell: str, value: Decimal | Unread, kind: Kind) -> Any:
    if isinstance(value, Unread):
        return value
    if kind is Kind.INTEGER and columns.CURRENCY_SIGN.search(cell):
        return Unread(words.CURRENCY_IN_INTEGER)
    number = plain(value) if value else 0
    return number if isinstance(number, int) else values.exact(number)


def _json(cell: str) -> Any:
    try:
        value = values.parse(cell)
    except ValueError:
        return Unread(words.NOT_JSON)
    return next((Unread(flaw) for _, flaw in values.flaws(value)), value)


def _put(made: Json, path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        made = made.setdefault(name, {})
    made[path[-1]] = value


def _for_totals(table: Table, used: dict[int, Field]) -> list[SheetRow]:
    """Describe the rows for `totals_rows`. A text column may hold amounts too."""
    amounts = {at: columns.numbers([row.cells[at] for row in table.rows]) for at in used}
    choices = {at for at, field in used.items() if field.kind is Kind.CHOICE}

    def described() -> Iterator[SheetRow]:
        shapes: dict[frozenset[int], frozenset[int]] = {}  # Rows of one shape share its memory.
        for index, row in enumerate(table.rows):
            own = {at: n for at, each in amounts.items() if isinstance(n := each[index], Decimal)}
            filled = frozenset(at for at, cell in enumerate(row.cells) if cell)
            texts = {at: row.cells[at] for at in sorted(filled - choices - own.keys())}
            yield SheetRow(row.number, texts, own, shapes.setdefault(filled, filled))

    return [*described()]
