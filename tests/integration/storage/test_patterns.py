"""Text is matched and sorted as Python would, on both databases."""

from random import Random

import pytest
from sqlalchemy import Text, literal, select, union_all

from app.storage.backends.patterns import Bytewise, containing, ending_with

pytestmark = pytest.mark.both_databases

LETTERS = "aAzZüÜßẞσςΣжЖ東😀 \n%_/\\\"'.*[]()^$-"  # noqa: RUF001


def folded(text):
    return "|" + "".join(f"{char.casefold()}|" for char in text)


def test_any_text_is_found_in_any_case_and_is_only_text(bench):
    chance, found = Random(1), 0
    with bench.engine.store.read() as conn:
        for _ in range(150):
            text = "".join(chance.choices(LETTERS, k=8))
            part = text[chance.randrange(6) :][: chance.randint(1, 3)].swapcase()
            if chance.random() < 0.5:
                part = part[:-1] + chance.choice(LETTERS)
            expected = folded(part) in folded(text)
            assert conn.scalar(select(containing(literal(text), part))) == expected, (text, part)
            found += expected
    assert 50 < found < 120


def test_an_ending_is_at_the_end(bench):
    with bench.engine.store.read() as conn:
        ends = ("1/PAY", "1/pa", "1_pay", "1/päy")
        found = conn.execute(select(*(ending_with(literal("Run-1/pay"), end) for end in ends)))
        assert list(found.one()) == [True, False, False, False]


def test_text_is_sorted_by_code_point(bench):
    words = ["b", "B", "a b", "ab", "_z", "Ä", "東"]
    rows = union_all(*(select(literal(word, Text).label("word")) for word in words)).subquery()
    with bench.engine.store.read() as conn:
        assert list(conn.scalars(select(rows).order_by(Bytewise(rows.c.word)))) == sorted(words)
