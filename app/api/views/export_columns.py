"""Parses and checks an export's `columns`, so that a mistyped one is not silently left empty."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from marshmallow import ValidationError

from app.api.projections.columns import ABSENT, NAMED, ROOTS, root_of, value_at, with_payloads
from app.api.schemas.fields import Words
from app.definitions.privacy.sensitive import is_declared
from app.engine.errors import Invalid
from app.engine.masking.reader import MaskedReader
from app.policy.privacy.sensitive_paths import MASK
from app.storage.queries import listings
from app.values import Json

MAX_COLUMNS = 100
_SAMPLE, _MOST_LISTED = 500, 100


class Columns(Words):
    """Names with commas between them. As in CSV, a name that holds a comma goes in quotes."""

    def __init__(self) -> None:
        super().__init__(4000)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        text = " ".join((super()._deserialize(value) or "").splitlines())
        names = [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]
        if not (all(names) and 1 <= len(names) <= MAX_COLUMNS):
            raise ValidationError(f"Name 1 to {MAX_COLUMNS} columns, with a comma between them.")
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValidationError(f"`{twice}` is named twice.")
        return names


def check_columns(uow: MaskedReader, wanted: Json, columns: Sequence[str]) -> None:
    """Refuse a column that no input schema declares and no matching step has."""
    missing = [name for name in columns if name not in NAMED and not _is_declared(uow, name)]
    roots_seen, paths_seen = set[str](), dict[str, None]()
    for payloads in _sample(uow, wanted) if missing else ():
        roots_seen |= {root for root, value in payloads.items() if value is not None}
        if not (missing := [name for name in missing if value_at(payloads, name) is ABSENT]):
            return
        if len(paths_seen) < _MOST_LISTED:
            paths_seen |= dict.fromkeys(islice(_paths_in(payloads), _MOST_LISTED))
    # While there is no result at all, for example, nothing shows that a path in one is wrong.
    unknown = [
        name
        for name in missing
        if not root_of(name) or (root_of(name) in roots_seen and not _is_rare(uow, wanted, name))
    ]
    if unknown:
        unseen = (f"{root}.FIELD" for root in ROOTS if root not in roots_seen)
        known = ", ".join([*sorted(paths_seen), *unseen, *NAMED])
        named = " or ".join(f"`{name}`" for name in unknown)
        raise Invalid({"columns": [f"There is no column {named}. There are: {known}."]})


def _is_declared(uow: MaskedReader, column: str) -> bool:
    root, *path = column.split(".")
    fields = tuple(name for name in path if not name.isdigit())
    schemas = (each.document.get("input") for each in uow.definitions.workflows.values())
    return root == "input" and bool(fields) and any(is_declared(s, fields) for s in schemas)


def _is_rare(uow: MaskedReader, wanted: Json, column: str) -> bool:
    """Look for a field beyond the first steps, in the runs whose data mentions its name."""
    *_, field = (name for name in column.split(".") if not name.isdigit())
    found = (value_at(each, column) for each in _sample(uow, wanted | {"mentions_field": field}))
    # A masked value does not count, or the answer would show which names are inside it.
    return any(value is not ABSENT and MASK not in str(value) for value in found)


def _sample(uow: MaskedReader, wanted: Json) -> Iterator[Json]:
    positions = listings.steps_after(uow.conn, wanted, (0, 0), _SAMPLE)
    return (payloads for _, payloads in with_payloads(uow, positions, {*ROOTS}))


def _paths_in(value: Json) -> Iterator[str]:
    for name, item in value.items():
        item = item[0] if isinstance(item, list) and item else item
        if isinstance(item, dict) and item:
            yield from (f"{name}.{path}" for path in _paths_in(item))
        elif item is not None:
            yield name
