"""Reads the rows of an xlsx workbook as a stream, so that a far cell costs no memory."""

import contextlib
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import IO, Any
from xml.parsers import expat

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from app.sheets.table import LAST_ROW, Boolean, Date, NoValue, Number, Rounded, Row, check_limits
from app.sheets.text import MAX_BYTES, BadInput

_DIGITS = 15  # A spreadsheet keeps this many.
_MOST_EXPANSION, _SMALL = 100, 4 * 1024 * 1024
_DECORATION = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[$€£¥ ]')
_PLACES = re.compile(r"[#,]*(0{1,30})(?:\.(0{1,30}))?")

# It warns about features that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module=r"openpyxl\.")


def worksheets_of(content: bytes, name: str) -> dict[str, Any]:
    """Return the visible worksheets by title."""
    with _refusing_damage(name):
        _check_archive(content, name)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
        return {each.title: each for each in book.worksheets if each.sheet_state == "visible"}


def rows_of(sheet: Any, name: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    places_of = cache(partial(_places, sheet))
    with _refusing_damage(name), sheet._get_source() as source:
        parser = _Parser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=sheet.parent.epoch,
            date_formats=sheet.parent._date_formats,
            timedelta_formats=sheet.parent._timedelta_formats,
        )
        before = 0
        for number, parsed in parser.parse():
            if not before < number <= LAST_ROW:
                raise ValueError("A row is out of order.")
            before = number
            is_hidden = parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true")
            filled = {
                each["column"]: cell
                for each in parsed
                if (cell := _cell(each["value"], each["data_type"], places_of(each["style_id"])))
            }
            if filled:
                check_limits(name, 1, width := max(filled))
                cells = tuple([filled.get(at, "") for at in range(1, width + 1)])
                yield Row(number, cells, is_hidden=is_hidden)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """The parser behind `iter_rows`, which itself shows neither hidden rows nor missing results."""

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        is_blank = cell["value"] is None and cell["data_type"] != "str"
        if is_blank and element.find(FORMULA_TAG) is not None:
            cell.update(value="#FORMULA!", data_type="e")
        return cell


def _cell(value: Any, kind: str, places: tuple[int, int]) -> str:
    match value:
        case None:
            return ""
        case str() if kind == "e":
            return NoValue(value)
        case str():
            return value.replace("_x000D_", "\r").replace("\r\n", "\n").strip()
        case bool():
            return Boolean("true" if value else "false")
        case int() | float():
            return _number(value, *places)
        case datetime.date() | datetime.time():
            return Date(value.isoformat().removesuffix("T00:00:00"))
    return str(value)


@lru_cache(1024)  # Cells that repeat share their memory.
def _number(value: float, whole_places: int, decimal_places: int) -> str:
    """Write a number with the zeros that its format adds. No digit is dropped to fit the format."""
    # Digits past the fifteenth are the noise of binary arithmetic, which a spreadsheet also hides.
    number = Decimal(f"{value:.{_DIGITS}g}")
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    fills_every_digit = len((whole + fraction).lstrip("0")) >= _DIGITS
    if len(whole) > _DIGITS or not number.is_finite() or (fills_every_digit and value % 1):
        return Rounded(f"{number:E}")
    fraction = fraction.ljust(decimal_places, "0")
    return Number("-" * (value < 0) + whole.zfill(whole_places) + "." * bool(fraction) + fraction)


def _places(sheet: Any, style: int) -> tuple[int, int]:
    """Return how many digits a style always shows, before and after the decimal point."""
    code = ReadOnlyCell(sheet, 1, 1, None, style_id=style or 0).number_format
    found = _PLACES.fullmatch(_DECORATION.sub("", code).partition(";")[0])
    return (len(found[1]), len(found[2] or "")) if found else (1, 0)


def _check_archive(content: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # `zipfile` never reads more of a part than its stated size.
        size = sum(part.file_size for part in archive.infolist())
        if size > min(MAX_BYTES, max(_SMALL, _MOST_EXPANSION * len(content))):
            raise BadInput(
                f"{name} unpacks to over {MAX_BYTES >> 20} MiB, or over {_MOST_EXPANSION} times "
                "its size. Split it, or save it as CSV."
            )
        for part in archive.infolist():
            with archive.open(part) as source:
                _check_prolog(source)


def _check_prolog(source: IO[bytes]) -> None:
    """Refuse a document type declaration, whose entities could expand past the size limit."""

    def refuse(*_: object) -> None:
        raise ValueError("A workbook has no document type declaration.")

    def stop(*_: object) -> None:
        raise StopIteration

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse, stop
    with contextlib.suppress(StopIteration, expat.ExpatError):  # Not every part is XML.
        parser.ParseFile(source)


@contextlib.contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise BadInput(
            f"{name} is damaged, cut short, or not an xlsx workbook. Save it again as xlsx or CSV."
        ) from error
