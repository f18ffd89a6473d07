"""Finds the workflows that have sensitive fields, or had them in any version."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    bindparam,
    case,
    func,
    literal_column,
    select,
)

from app import values
from app.definitions.privacy.sensitive import is_declared
from app.policy.privacy import sensitive_paths
from app.policy.privacy.sensitive_paths import SensitivePaths
from app.storage.runtime import global_state
from app.storage.tables import runs, steps, store, versions

# By workflow: the sensitive paths of all its runs, besides those of a run's own version.
SensitiveWorkflows = Mapping[str, SensitivePaths]


def load(conn: Connection, stamp: str | None = None) -> SensitiveWorkflows:
    """Return the sensitive workflows, cached on the connection until the store's stamp changes."""
    stamp = stamp or conn.scalar(select(store.c.stamp))
    if conn.info.get(__name__, (None,))[0] != stamp:
        conn.info[__name__] = (stamp, _read(conn))
    found: SensitiveWorkflows = conn.info[__name__][1]
    return found


def is_among(workflows: SensitiveWorkflows) -> ColumnElement[bool]:
    """Match the steps whose run belongs to one of these workflows."""
    of_run = select(runs.c.workflow).where(runs.c.number == steps.c.run).correlate(steps)
    # Inline the values, since PostgreSQL cannot group by an expression with parameters.
    return of_run.scalar_subquery().in_(bindparam(None, [*workflows], literal_execute=True))


def reason(conn: Connection) -> ColumnElement[Any]:
    """Return a step's `reason` as it is shown. This is `masking.bare_reason` in SQL."""
    if not (workflows := load(conn)):
        return steps.c.reason
    find = func.instr if conn.dialect.name == "sqlite" else func.strpos
    end, one = find(steps.c.reason, literal_column("': '")), literal_column("1", Integer)
    bare = func.substr(steps.c.reason, one, end - one)
    return case(((end >= one) & is_among(workflows), bare), else_=steps.c.reason)


def _read(conn: Connection) -> SensitiveWorkflows:
    ever: dict[str, SensitivePaths] = defaultdict(frozenset)
    declaring = select(versions.c.name, versions.c.document).where(
        versions.c.name != "", versions.c.document.contains('"sensitive":')
    )
    for name, document in conn.execute(declaring):
        if names := values.decode(document).get("sensitive"):
            ever[name] |= sensitive_paths.parse(names)
    if not ever:
        return {}
    _, current = global_state.version(conn, conn.execute(select(store.c.definitions)).scalar_one())
    defined = current.get("workflows") or {}
    return {name: _lasting(each, defined.get(name, {})) for name, each in ever.items()}


def _lasting(ever: SensitivePaths, current: Mapping[str, Any]) -> SensitivePaths:
    named = sensitive_paths.parse(current.get("sensitive", ()))
    return sensitive_paths.lasting(ever, named, partial(is_declared, current.get("input")))
