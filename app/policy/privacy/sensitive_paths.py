"""Which parts of a value are sensitive. A path passes through a list to each of its items."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Path = tuple[str, ...]
SensitivePaths = frozenset[Path]

MASK = "[sensitive]"
NONE: SensitivePaths = frozenset()
WHOLE: SensitivePaths = frozenset({()})


def parse(names: Iterable[str]) -> SensitivePaths:
    return frozenset(tuple(name.split(".")) for name in names)


def under(marks: SensitivePaths, *path: str) -> SensitivePaths:
    """The marks of the part at `path`. Any part of a marked value is marked."""
    if any(mark == path[: len(mark)] for mark in marks):
        return WHOLE
    return frozenset(mark[len(path) :] for mark in marks if mark[: len(path)] == path)


def within(marks: SensitivePaths, *path: str) -> SensitivePaths:
    return frozenset((*path, *mark) for mark in marks)


def lasting(
    ever: SensitivePaths, current: SensitivePaths, is_declared: Callable[[Path], bool]
) -> SensitivePaths:
    """Those that hold for every run of a workflow, whichever version it began under.

    A mark is lifted only by a definition that has the field and leaves it unmarked. Renaming the
    field, or removing the workflow, must not expose the runs that exist.
    """
    return frozenset(mark for mark in ever if mark in current or not is_declared(mark))


def hide(value: Any, marks: SensitivePaths) -> Any:
    if not marks:
        return value
    if () not in marks and isinstance(value, dict):
        return {name: hide(item, under(marks, name)) for name, item in value.items()}
    if () not in marks and isinstance(value, list):
        return [hide(item, marks) for item in value]
    return MASK  # Also text where fields were expected: an older input may have another shape.


def hidden(value: Any, marks: SensitivePaths, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """What `hide` takes out, by the path at which it does."""
    if not marks:
        return
    if () not in marks and isinstance(value, dict):
        for name, item in value.items():
            yield from hidden(item, under(marks, name), (*path, name))
    elif () not in marks and isinstance(value, list):
        for item in value:
            yield from hidden(item, marks, path)
    else:
        yield path, value


def restore(given: Any, old: Any, marks: SensitivePaths) -> Any:
    """What was sent back as it was shown keeps its value. Items of a changed list cannot."""
    if marks and repr(given) == repr(hide(old, marks)):
        return old
    if marks and isinstance(given, dict) and isinstance(old, dict):
        return {
            name: restore(item, old[name], under(marks, name)) if name in old else item
            for name, item in given.items()
        }
    return given


def holds_the_mask(value: Any) -> bool:
    """Such a value was copied from a view, and must never be stored or sent."""
    if isinstance(value, dict | list):
        return any(map(holds_the_mask, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and MASK[:-1] in value
