"""Decides when a statement's cell means the same as a reference or a value, and when it might."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from unicodedata import normalize

from app.policy.statements.model import Layout, Row, Shape

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NOT_A_DIGIT = re.compile(r"[^0-9]+")
_LONGEST_REFERENCE = 512
_CURRENCY, _AMOUNT = r"(?:[$€£¥]|[a-z]{3})", r"[-+]?[0-9][0-9., ']*[.,][0-9]{2}"
# Only an amount with cents is taken as money, since `inv 17` and `ord 17` are different names.
_MONEY = re.compile(rf"{_CURRENCY} ?({_AMOUNT})|({_AMOUNT}) ?{_CURRENCY}")
_EXPONENT = re.compile(r"[+-]?[0-9](?:\.[0-9]+)?e[+-][0-9]{1,2}")
# Each pattern gives the sign, the whole part and the fraction. None reads 1,234, which could be
# either about one or over a thousand.
_NUMBERS = tuple(
    re.compile(rf"([+-]?)({whole})(?:{fraction})")
    for whole, fraction in (
        (r"[0-9]+", r"\.([0-9]+)|"),
        (r"[0-9]+", r",([0-9]{1,2}|[0-9]{4,})"),
        (r"[0-9]{1,3}(?:[ '\u2019][0-9]{3})+", r"[.,]([0-9]+)|"),
        (r"[0-9]{1,3}(?:,[0-9]{3})+", r"\.([0-9]+)"),
        (r"[0-9]{1,3}(?:\.[0-9]{3})+", r",([0-9]+)"),
    )
)


class RowMaker:
    """Reduces each line of a file to what a comparison needs."""

    def __init__(self, layout: Layout) -> None:
        self._pairing, self._reference = layout.pairing_columns, layout.reference or ""
        self._only: dict[str, set[str]] = {}
        for column, value in layout.only:
            self._only.setdefault(column, set()).add(_status(value))

    def row(self, number: int, named: Mapping[str, str], cells: Sequence[str], shape: Shape) -> Row:
        """`named` holds the cells of the layout's columns, and `cells` those of every column."""
        return Row(
            number,
            tuple([named[column].strip() for column in self._pairing]),
            named[self._reference].strip(),
            all(_status(named[column]) in wanted for column, wanted in self._only.items()),
            "\t".join(cells),
            shape,
        )


def _status(text: str) -> str:
    return exact(text.strip().removesuffix("."))


def is_summary(row: Row) -> bool:
    """Tell whether a row that fits no step is a total or a remark, and so not a foreign effect."""
    has_words = any(map(str.isalpha, "".join(row.cells)))
    return not row.reference or not (has_words or any(map(str.isdigit, row.reference)))


def same_reference(reference: str) -> str:
    """Return a form that is equal for a reference and for a spreadsheet's spelling of it."""
    if reference.isdigit():
        return reference.lstrip("0") or "0"
    return reference if reference.islower() else reference.casefold()  # This saves a copy.


def is_damaged(row: Row, rows: Sequence[Row]) -> bool:
    """Tell whether the row's reference may not be what the destination wrote."""
    reference = row.reference
    if row.shape is Shape.UNENDED and row.text.endswith(reference):
        # Many whole files lack the last line break, so it takes a reference that stands out.
        lengths = [len(other.reference) for other in rows[:-1] if other.reference]
        if len(lengths) > 2 and len(reference) < min(lengths) == max(lengths):
            return True
    if row.shape is Shape.SHORT and row.text.rstrip("\t").endswith(reference):
        return True
    is_text = len(reference) <= _LONGEST_REFERENCE and reference.isprintable()
    return row.shape is Shape.GARBLED or not is_text


def is_cut(rows: Sequence[Row]) -> bool:
    """Tell whether the file stops inside a row. A short line of totals begins with a word."""
    if len(rows) < 2 or rows[-1].shape is not Shape.SHORT:
        return False
    first = rows[-1].text.partition("\t")[0]
    return any(map(str.isdigit, first)) or (bool(first) and rows[-2].text.startswith(first))


def text_of(value: object) -> str:
    """Return a field of an input as a cell would hold it. A list or an object gives no text."""
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    return str(value) if isinstance(value, str | int) else ""


def exact(text: str) -> str:
    """Return a form that is equal only for two spellings of one value."""
    text = " ".join(folded(text).split())
    if money := _MONEY.fullmatch(text):
        text = money[1] or money[2]
    if _EXPONENT.fullmatch(text):
        text = format(Decimal(text), "f")
    if text[-1:].isdigit():
        for pattern in _NUMBERS:
            if found := pattern.fullmatch(text):
                whole = _NOT_A_DIGIT.sub("", found[2]).lstrip("0") or "0"
                fraction = (found[3] or "").rstrip("0")
                return f"{found[1].strip('+')}{whole}.{fraction}".rstrip(".")
    return text


def loose(text: str) -> set[str]:
    """Return forms that two texts share if they might be one value, in any unit, sign or format."""
    return {squashed(text), _NOT_A_DIGIT.sub("", text).strip("0")} - {""}


def squashed(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", folded(text))


def folded(text: str) -> str:
    """Return the text in lower case, with plain letters and digits for their full-width forms."""
    return normalize("NFKC", text).casefold()
