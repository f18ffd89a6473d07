"""A `frozen` class is a struct, and behaves as a frozen dataclass does."""

import dataclasses
from functools import cached_property

import pytest

from app import values
from app.policy.model.frozen import astuple, field_names, frozen, replace


@frozen
class Body:
    content: bytes

    @cached_property
    def text(self):
        return self.content.decode()


@frozen
class Order:
    number: int
    note: str = ""
    lines: dict[str, int] = dataclasses.field(default_factory=dict)


def test_copy_computes_its_cached_properties_again():
    first = Body(b"old")
    assert first.text == "old"
    assert (replace(first, content=b"new").text, first.text) == ("new", "old")


def test_fields_can_be_listed_and_not_changed():
    order = Order(7)
    assert vars(order) == dataclasses.asdict(order) == {"number": 7, "note": "", "lines": {}}
    assert dict(zip(field_names(Order), astuple(order), strict=True)) == vars(order)
    assert order.lines is not Order(7).lines
    with pytest.raises(AttributeError):
        order.number = 8


def test_a_value_that_is_not_stored_has_the_digest_of_its_fields():
    """Stored digests cover such values, so a default must not be left out."""
    assert values.digest(Order(7)) == values.digest(vars(Order(7)))
