"""`dataclasses.replace` without its field-by-field checks, which the type checker makes instead."""

from typing import TYPE_CHECKING

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(value, /, **changes):
        # Several times faster, and every event of every step comes through here.
        copy = object.__new__(type(value))
        copy.__dict__.update(value.__dict__, **changes)
        return copy
