"""A number that is accepted reads back from the store as the same value, of the same type."""

from random import Random

import pytest

from app import values
from tests.support.definitions import one_step


def any_spelling(chance):
    def digits(counts):
        return "".join(chance.choices("0123456789", k=chance.choice(counts)))

    whole = chance.choice("123456789") + digits((0, 3, 15, 16, 30, 4298, 4299, 4300))
    fraction = digits((0, 0, 1, 5, 25))
    power = chance.choice((None, 0, 1, -1, 400, len(fraction)))
    parts = (chance.choice(("", "-")), whole, fraction and f".{fraction}")
    return "".join(parts) + ("" if power is None else f"e{power}")


@pytest.mark.parametrize("seed", range(3))
def test_however_it_is_spelt(seed):
    chance, accepted = Random(seed), 0
    for _ in range(300):
        try:
            given = values.parse(any_spelling(chance))
        except ValueError:
            continue
        if any(values.flaws(given)):
            continue
        stored = values.decode(values.text(given))
        assert (type(stored), stored) == (type(given), given)
        accepted += 1
    assert accepted > 200


@pytest.mark.parametrize("number", ["7" * 4301, "7" * 5000 + "e0", "-" + "7" * 4300], ids=len)
def test_one_that_could_not_be_read_back_is_refused(bench, number):
    body = f'{{"id": "r", "workflow": "w", "input": {{"n": [{number}]}}}}'
    refused = bench.define(one_step()).api("POST", "/runs", body.encode())
    assert refused.status == 422
    assert "4300" in refused.text.replace(",", "")


def test_one_that_an_expression_makes_too_long_is_the_steps_error(bench):
    bench.define(one_step(step={"input": {"amount": "{{ input.n * input.n }}"}}))
    bench.start("w", input={"n": 10**3000})
    assert bench.step("r/book")["error"] == "request_invalid"
