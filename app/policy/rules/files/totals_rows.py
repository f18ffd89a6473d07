"""Finds the rows of a sheet that add up other rows, and so must not start a run.

A sum alone shows nothing, since 10, 20 and 30 can be three payouts. Nor does a word alone, since
Total Fitness can be a payee.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

_LABEL = re.compile(
    r"(?:sub|grand|del)?tota(?:l|ls|le|les|li|al|lt|ux|is)|sum|sums|som|somme|somma|soma|suma|summa"
    r"|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt(?:betrag|ergebnis)?|(?:teil)?ergebnis|eindtotaal"
    r"|ialt|yhteensä|razem|ogółem|celkem|spolu|összesen|ukupno|toplam|jumlah|σύνολο"
    r"|итого?|всего|разом|合计|合計|总计|總計|総計|小计|小計|합계|총계|المجموع|الإجمالي|σ"  # noqa: RUF001
)
_FILLER = {"grand", "sub", "sous", "général", "general", "geral", "all", "of", "for", "to", "pay"}
_FILLER |= {"amount", "due", "net", "gross", "payouts", "payments", "rows", "items"}
_FIRMS = {"LTD", "LLC", "LLP", "INC", "PLC", "SAS", "SRL", "SPA"}  # These are not currencies.
_WORD = re.compile(r"[^\W\d_]+")


class SheetRow(NamedTuple):
    number: int
    texts: Mapping[int, str]  # By column: the filled cells, other than numbers and fixed choices.
    amounts: Mapping[int, Decimal]
    filled: frozenset[int]


@dataclass
class _Group:
    """Rows that a totals row could add up."""

    count: int = 0
    sums: defaultdict[int, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    always_filled: frozenset[int] = frozenset()

    def add(self, row: SheetRow) -> None:
        self.always_filled = self.always_filled & row.filled if self.count else row.filled
        self.count += 1
        for column, amount in row.amounts.items():
            self.sums[column] += amount


def totals_rows(rows: Sequence[SheetRow], headings: Iterable[str]) -> Iterator[int]:
    """Yield the number of each row that looks like a total or a subtotal."""
    heading_words = _words(headings)
    above, section, below_first = _Group(), _Group(), _Group()
    for row in rows[1:]:
        below_first.add(row)
    for at, row in enumerate(rows):
        groups = (above, section) if at else (below_first,)
        is_apart = at > 0 and row is rows[-1] and row.number > rows[at - 1].number + 1
        if _is_only_a_label(row, heading_words) or any(
            _adds_up(row, group, is_apart) for group in groups
        ):
            section = _Group()
            yield row.number
        else:
            above.add(row)
            section.add(row)


def _is_only_a_label(row: SheetRow, heading_words: set[str]) -> bool:
    """Whether the row's first text says "Total", with nothing that makes it a name."""
    first = next(filter(_WORD.search, row.texts.values()), "")
    words = _words([first])
    if not (labels := {*filter(_LABEL.fullmatch, words)}):
        return False
    currencies = {word.lower() for word in re.findall(r"\b[A-Z]{3}\b", first) if word not in _FIRMS}
    return words <= labels | _FILLER | heading_words | currencies


def _adds_up(row: SheetRow, group: _Group, is_apart: bool) -> bool:
    are_sums = [amount == group.sums[column] for column, amount in row.amounts.items() if amount]
    stands_out = is_apart or not group.always_filled <= row.filled
    if (any(are_sums) or stands_out) and any(map(_LABEL.fullmatch, _words(row.texts.values()))):
        return True
    return stands_out and group.count > 1 and any(are_sums) and all(are_sums)


def _words(texts: Iterable[str]) -> set[str]:
    return {*_WORD.findall(" ".join(texts).lower())}
