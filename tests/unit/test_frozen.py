"""The quick copy of a frozen dataclass behaves as `dataclasses.replace` does."""

from functools import cached_property

from app.policy.model.frozen import frozen, replace


@frozen
class Body:
    content: bytes

    @cached_property
    def text(self):
        return self.content.decode()


def test_copy_computes_its_cached_properties_again():
    first = Body(b"old")
    assert first.text == "old"
    assert (replace(first, content=b"new").text, first.text) == ("new", "old")
