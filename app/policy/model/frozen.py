"""Frozen dataclasses that are created and copied several times faster than standard ones.

A standard frozen dataclass sets each field with a separate call, and every event creates dozens of
values.
"""

from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING

__all__ = ["frozen", "replace"]

if TYPE_CHECKING:
    from dataclasses import replace
    from typing import TypeVar, dataclass_transform

    from app.policy.model.stored import stored

    T = TypeVar("T")

    @dataclass_transform(frozen_default=True, field_specifiers=(stored,))
    def frozen(kind: type[T]) -> type[T]: ...

else:
    _new, _set = object.__new__, object.__setattr__

    def frozen(kind):
        """`@dataclass(frozen=True)`, for a class with plain defaults."""
        kind = dataclass(frozen=True)(kind)
        assert all(field.default_factory is MISSING for field in fields(kind))
        names = [field.name for field in fields(kind)]
        content = ", ".join(f"{name!r}: {name}" for name in names)
        begin = eval(f"lambda self, {', '.join(names)}: _set(self, '__dict__', {{{content}}})")
        begin.__defaults__ = kind.__init__.__defaults__
        kind.__init__ = begin
        # Python reads a field more slowly if the class has its default under the same name.
        for name in names & vars(kind).keys():
            delattr(kind, name)
        return kind

    def replace(value, /, **changes):
        """The type checker makes the checks that `dataclasses.replace` would."""
        kind, content = type(value), value.__dict__ | changes
        for name in _cached_properties(kind):
            content.pop(name, None)  # It was computed from the old fields.
        copy = _new(kind)
        _set(copy, "__dict__", content)
        return copy

    @cache
    def _cached_properties(kind):
        members = (member for base in kind.__mro__ for member in vars(base).values())
        return tuple(each.attrname for each in members if isinstance(each, cached_property))
