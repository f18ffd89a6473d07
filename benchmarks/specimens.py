"""Runs that the engine really made, and copies of them under other ids, inputs and times."""

import itertools
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import msgspec
from sqlalchemy import Connection, Table, select

from app import values
from app.engine.worker.leases import WorkerIdentity
from app.policy.rules.workflows.turns import queue_name
from app.storage.maintenance.retention import EMPTIED
from app.storage.tables import db, runs, store
from benchmarks.processes import Destination
from benchmarks.workload import ATTEMPTS, DEFINITIONS, Fault
from tests.support.bench import LEASE, Bench

Rows = list[list[list[Any]]]  # For each of OF_RUN, its rows.
OF_RUN = [runs] + [
    table
    for table in db.metadata.sorted_tables
    if "run" in table.c and table.c.run.references(runs.c.number)
]
WORKFLOW_DEFINITIONS = Path(__file__).with_name("workflows.yaml")
DEAD_SHARE = 5  # One step in so many is a dead letter.

_EPOCH = 1_900_000_000.0
_TIME = re.compile(r"\b190\d{7}\.\d+")
_NAMED = re.compile(r"@(\w+)@")
_REFERENCE = re.compile(r"ef_[0-9a-f]{24}")
_INITIATORS = ("shop", "shop", "shop", "till", "billing", "importer")
_STREETS = ("Mill Lane", "Königstraße", "Rue du Port", "High Street", "Calle Mayor", "Quay Road")
_REFUSALS = ("no_such_address", "card_declined", "out_of_stock", "@order@ is over its limit")
# A workflow and its faults. Those that are listed more than once are more common.
_ENDED = [(kind, []) for kind in ("keyed", "queryable", "opaque") * 9] + [
    ("keyed", [Fault.LOST_REPLY]),
    ("queryable", [Fault.ERROR_AFTER_COMMIT]),
    ("opaque", [Fault.RATE_LIMIT]),
]
# The third waits for its turn behind the second.
_WAITING = ("delay", "signal", "turn")
_DEAD = [
    *(("opaque", [fault]) for fault in (Fault.LOST_REPLY, Fault.GATEWAY_PAGE, Fault.CUT_REPLY)),
    *(("opaque", [Fault.RATE_LIMIT, fault]) for fault in (Fault.ERROR_AFTER_COMMIT,) * 2),
    *((kind, [Fault.REJECTION]) for kind in ("keyed", "keyed", "queryable", "opaque")),
    ("queryable", [Fault.ERROR_BEFORE_COMMIT] * ATTEMPTS),
]


@dataclass(frozen=True)
class Specimen:
    """A run's rows as one JSON text, with a `%(name)s` for whatever differs between copies."""

    rows: str
    times: Mapping[str, float]  # Since the run's start.
    payloads: Mapping[str, str]

    def copy(self, started_at: float, names: dict[str, Any]) -> Rows:
        times = {name: started_at + passed for name, passed in self.times.items()}
        digests = {
            name: values.digest(values.decode(text % names)) for name, text in self.payloads.items()
        }
        made: Rows = msgspec.json.decode(self.rows % (names | times | digests))
        return made


class _Ticking(Bench):
    def now(self) -> float:
        self.time += 0.0013
        return float(self.time)


@dataclass(frozen=True)
class Specimens:
    """Runs of one step that have ended or are dead letters."""

    label: ClassVar[str] = ""
    ended: list[Specimen]
    dead: list[Specimen]
    shared: dict[Table, list[Any]]  # The rows that belong to no run.

    @classmethod
    def make(cls, folder: Path, destination: Destination) -> "Specimens":
        bench = _bench(folder, destination, DEFINITIONS)
        chance, fates = Random(1), _ENDED * 2 + _DEAD * 6
        for n, (kind, faults) in enumerate(fates):
            order = {"order": f"specimen-{n}.", "customer": "@customer@", "address": "@address@"}
            if faults:
                refusal = _REFUSALS[n // len(_DEAD) % len(_REFUSALS)]
                order |= {"faults": faults, "refusal": refusal}
            bench.start(kind, f"specimen-{n}.", order, f"{chance.choice(_INITIATORS)}:initiator")
            bench.work(60)  # One at a time, or their failures would open a circuit breaker.
        bench.work(3600)
        made, shared = _collect(bench, len(fates))
        return cls(made[: len(_ENDED) * 2], made[len(_ENDED) * 2 :], shared)

    def copies(self, count: int, start: float, end: float) -> Iterator[Rows]:
        """Half of the ids are in sequence and half at random, as all references are."""
        chance = Random(count)
        for number in range(1, count + 1):
            order = f"order-{number:07}"
            names = {
                "number": number,
                "order": order if number % 2 else uuid.UUID(int=chance.getrandbits(128)),
                "customer": f"customer-{chance.randrange(200_000)}@example.com",
                "address": f"{chance.randrange(1, 400)} {chance.choice(_STREETS)}",
                "reference": f"ef_{chance.getrandbits(96):024x}",
                "worker": f"host-{chance.randrange(4)}:{4000 + number * 12 // count}",
            }
            specimen = chance.choice(self.ended if number % DEAD_SHARE else self.dead)
            yield specimen.copy(start + (end - start) * (number + chance.random()) / count, names)


@dataclass(frozen=True)
class WaitingSpecimens:
    """Runs that wait: for a delay, for a signal, and for their turn."""

    label: ClassVar[str] = "waiting-"
    waiting: list[Specimen]
    shared: dict[Table, list[Any]]

    @classmethod
    def make(cls, folder: Path, destination: Destination) -> "WaitingSpecimens":
        bench = _bench(folder, destination, WORKFLOW_DEFINITIONS)
        for n, kind in enumerate(_WAITING):
            order = {"order": f"specimen-{n}.", "customer": "@customer@"}
            bench.start(kind, f"specimen-{n}.", order, "shop:initiator")
            bench.work(1)
        made, shared = _collect(bench, len(_WAITING))
        queue = queue_name("@customer@", shared[store][0]["salt"])
        return cls([replace(n, rows=n.rows.replace(queue, "%(queue)s")) for n in made], shared)

    def copies(self, count: int, start: float, end: float) -> Iterator[Rows]:
        """Give each customer one run of each kind."""
        salt = self.shared[store][0]["salt"]
        for number in range(1, count + 1):
            group, kind = divmod(number - 1, len(self.waiting))
            customer = f"customer-{group}@example.com"
            names = {
                "number": number,
                "order": f"order-{number:07}",
                "customer": customer,
                "queue": queue_name(customer, salt),
            }
            yield self.waiting[kind].copy(start + (end - start) * number / count, names)


def _bench(folder: Path, destination: Destination, definitions: Path) -> Bench:
    """Start the engine on a virtual clock, so that backing off takes no time."""
    bench = _Ticking(folder, DESTINATION=destination.url)
    bench.time = _EPOCH
    bench.worker_identity = WorkerIdentity("worker @worker@", LEASE, bench.environment)
    bench.define(definitions.read_text())
    return bench


def _collect(bench: Bench, count: int) -> tuple[list[Specimen], dict[Table, list[Any]]]:
    """Return the first `count` runs and the rows that belong to no run, and close the store."""
    with bench.engine.store.read() as conn:
        made = [_specimen(conn, number) for number in range(1, count + 1)]
        others = (table for table in db.metadata.sorted_tables if table not in OF_RUN)
        shared = {table: list(conn.execute(select(table)).mappings()) for table in others}
    bench.engine.store.close()
    return made, shared


def _specimen(conn: Connection, number: int) -> Specimen:
    run = conn.execute(select(runs).filter_by(number=number)).one()
    found = {}
    for table in OF_RUN:
        owner = "number" if table is runs else "run"
        rows = conn.execute(select(table).where(table.c[owner] == number)).mappings()
        found[table.name] = [{**row, owner: "@number@"} for row in rows]

    def opened(text: str) -> str:
        text = text.replace("%", "%%").replace(run.id, "@order@").replace('"@number@"', "@number@")
        return _NAMED.sub(r"%(\1)s", _REFERENCE.sub("@reference@", text))

    text = opened(values.text([[list(row.values()) for row in rows] for rows in found.values()]))
    kept = (row for row in found["payloads"] if row["value"] != EMPTIED)
    payloads = {row["digest"]: opened(row["value"]) for row in kept}
    times = {at: float(at) - run.started_at for at in _TIME.findall(text)}
    varying = "|".join(map(re.escape, itertools.chain(payloads, sorted(times, reverse=True))))
    return Specimen(re.sub(varying, r"%(\g<0>)s", text), times, payloads)
