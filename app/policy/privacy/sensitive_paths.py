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


def under(paths: SensitivePaths, *path: str) -> SensitivePaths:
    """The paths of the part at `path`. Any part of a marked value is marked."""
    if any(each == path[: len(each)] for each in paths):
        return WHOLE
    return frozenset(each[len(path) :] for each in paths if each[: len(path)] == path)


def within(paths: SensitivePaths, *path: str) -> SensitivePaths:
    return frozenset((*path, *each) for each in paths)


def lasting(
    ever: SensitivePaths, current: SensitivePaths, is_declared: Callable[[Path], bool]
) -> SensitivePaths:
    """Those that hold for every run of a workflow, whichever version it began under.

    A each is lifted only by a definition that has the field and leaves it unmarked. Renaming the
    field, or removing the workflow, must not expose the runs that exist.
    """
    return frozenset(each for each in ever if each in current or not is_declared(each))


def hide(value: Any, paths: SensitivePaths) -> Any:
    if not paths:
        return value
    if () not in paths and isinstance(value, dict):
        return {name: hide(item, under(paths, name)) for name, item in value.items()}
    if () not in paths and isinstance(value, list):
        return [hide(item, paths) for item in value]
    return MASK  # Also text where fields were expected: an older input may have another shape.


def hidden(value: Any, paths: SensitivePaths, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """What `hide` takes out, by the path at which it does."""
    if not paths:
        return
    if () not in paths and isinstance(value, dict):
        for name, item in value.items():
            yield from hidden(item, under(paths, name), (*path, name))
    elif () not in paths and isinstance(value, list):
        for item in value:
            yield from hidden(item, paths, path)
    else:
        yield path, value


def restore(given: Any, old: Any, paths: SensitivePaths) -> Any:
    """What was sent back as it was shown keeps its value. Items of a changed list cannot."""
    if paths and repr(given) == repr(hide(old, paths)):
        return old
    if paths and isinstance(given, dict) and isinstance(old, dict):
        return {
            name: restore(item, old[name], under(paths, name)) if name in old else item
            for name, item in given.items()
        }
    return given


def holds_the_mask(value: Any) -> bool:
    """Such a value was copied from a view, and must never be stored or sent."""
    if isinstance(value, dict | list):
        return any(map(holds_the_mask, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and MASK[:-1] in value
