"""Finds and masks the sensitive parts of a value. A path applies to every item of a list."""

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
    """Return the sensitive paths relative to `path`. All of a sensitive value is sensitive."""
    if any(each == path[: len(each)] for each in paths):
        return WHOLE
    return frozenset(each[len(path) :] for each in paths if each[: len(path)] == path)


def within(paths: SensitivePaths, *path: str) -> SensitivePaths:
    return frozenset((*path, *each) for each in paths)


def lasting(
    ever: SensitivePaths, current: SensitivePaths, is_declared: Callable[[Path], bool]
) -> SensitivePaths:
    """Return the paths that are sensitive in every run of a workflow, whatever its version.

    A path stops being sensitive only if a definition has the field and does not list it as
    sensitive. Renaming the field, or removing the workflow, must not expose existing runs.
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
    """Yield the path and the value of each part that `hide` masks."""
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
    """Put back the real value wherever a submitted value still has the mask that was shown.

    The items of a list that was changed cannot be restored.
    """
    if paths and repr(given) == repr(hide(old, paths)):
        return old
    if paths and isinstance(given, dict) and isinstance(old, dict):
        return {
            name: restore(item, old[name], under(paths, name)) if name in old else item
            for name, item in given.items()
        }
    return given


def holds_the_mask(value: Any) -> bool:
    """Tell whether a value was copied from a masked view. It must never be stored or sent."""
    if isinstance(value, dict | list):
        return any(map(holds_the_mask, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and MASK[:-1] in value
