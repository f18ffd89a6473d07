"""Frozen dataclasses that are built as msgspec structs.

Every event creates, copies and stores dozens of values, and a struct does all of that in C.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

__all__ = ["astuple", "field_names", "frozen", "replace"]

astuple: Callable[[Any], tuple[Any, ...]] = msgspec.structs.astuple


def field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in dataclasses.fields(kind))


if TYPE_CHECKING:
    # The type checker then checks the names and types of the changes.
    from dataclasses import replace
    from typing import TypeVar, dataclass_transform

    from app.policy.model.stored import stored

    T = TypeVar("T")

    @dataclass_transform(frozen_default=True, field_specifiers=(stored,))
    def frozen(kind: type[T]) -> type[T]: ...

else:
    # It raises for a dataclass that is not `frozen`, which the type checker cannot see.
    replace = msgspec.structs.replace

    def frozen(kind):
        """`@dataclass(frozen=True)`, for a class with no base, whose fields all compare.

        The result is still a dataclass to `dataclasses.fields`, and `vars` still gives its fields.
        But the class does not hold the defaults as attributes. As JSON, a value whose fields are
        `stored` has the form in which it is stored.
        """
        fields = dataclasses.fields(dataclasses.dataclass(kind, init=False, repr=False, eq=False))
        assert all(each.compare for each in fields)
        members = {**vars(kind), "__qualname__": kind.__qualname__}
        del members["__dict__"], members["__weakref__"]
        for each in fields:
            if each.default_factory is not dataclasses.MISSING:
                members[each.name] = msgspec.field(default_factory=each.default_factory)
        # A cached property needs a real `__dict__`, which then holds no fields.
        caches = any(isinstance(each, cached_property) for each in members.values())
        if not caches:
            members["__dict__"] = property(msgspec.structs.asdict)
        names = {each.name: each.metadata["stored"][0] for each in fields if each.metadata}
        # A stored value is a tree, so the garbage collector need not look for cycles in it.
        if_stored = {"rename": names, "omit_defaults": True, "gc": False}
        options = if_stored if names else {"dict": caches}
        return msgspec.StructMeta(kind.__name__, (msgspec.Struct,), members, frozen=True, **options)
