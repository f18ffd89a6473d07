"""Settles a payout run's doubts from a statement, and times the preview at two sizes."""

import csv
import json
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from app.values import timestamp
from benchmarks import processes, served, stores
from benchmarks.processes import Destination, until
from benchmarks.served import Served
from benchmarks.workload import OUTAGE_DEFINITIONS, Fault, Order

IN_DOUBT = 10  # One payout in so many. Half of those took effect.
GROWTH = 10
_AT_ONCE, _FEES, _SETTLES_WITHIN = 5000, 50, 1
_HEADINGS = ("Date", "Transfer id", "Payee", "Account", "Amount", "Remittance", "Status")
Figures = dict[str, Any]


def measure(database: str, payouts: int, growth: int = GROWTH) -> Figures:
    """Settle `payouts` payouts. Then send more, until a statement has `growth` times the rows."""
    with (
        stores.empty(database) as url,
        processes.destination() as to,
        served.serving(url, to, OUTAGE_DEFINITIONS) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        file, began = Path(folder) / "statement.csv", time.time()
        orders = _pay(server, range(payouts))
        in_doubt = _count(server, "state=unknown")
        reconcile = _export(to, file, began)
        small = _preview(server, reconcile)
        started = time.monotonic()
        server.command(*reconcile, "--yes")
        server.command("bulk", "retry", "--dead", "--yes")
        _wait(server)
        took, ledger = time.monotonic() - started, to.read("/ledger")
        effects = Counter(len(ledger.get(each["order"], ())) for each in orders)
        settled = {
            "payouts": len(orders),
            "in_doubt": in_doubt,
            "one_effect": effects[1],
            "no_effect": effects[0],
            "duplicated": len(orders) - effects[0] - effects[1],
            "unresolved": len(orders) - _count(server, "state=resolved"),
            "seconds": took,
        }
        _pay(server, range(payouts, payouts * growth))
        return {"settled": settled, "previews": [small, _preview(server, _export(to, file, began))]}


def _pay(server: Served, numbers: range) -> list[Order]:
    """Send the payouts. The last goes alone, as absence needs an effect later than each doubt."""
    faults = {0: [Fault.LOST_REPLY], IN_DOUBT: [Fault.LOST_REQUEST]}
    orders = [
        {"kind": "opaque", "order": f"payout-{n}", "faults": faults.get(n % (2 * IN_DOUBT), [])}
        for n in numbers
    ]
    most = orders[:-1]
    for part in (*(most[at : at + _AT_ONCE] for at in range(0, len(most), _AT_ONCE)), orders[-1:]):
        server.submit(part)
        _wait(server)
    return orders


def _wait(server: Served) -> None:
    moving = "state=ready&state=running"
    until(lambda: not _count(server, moving), "the payouts", every=0.5)


def _count(server: Served, query: str) -> int:
    return int(server.api(f"/steps?{query}&limit=1")["total"])


def _export(to: Destination, file: Path, began: float) -> list[str]:
    """Write the destination's statement, with some fees, and return the command that reads it."""
    time.sleep(_SETTLES_WITHIN)
    now = timestamp(time.time())
    with file.open("w", newline="") as opened:
        rows = csv.writer(opened)
        rows.writerow(_HEADINGS)
        for n, (key, references) in enumerate(to.read("/keys").items()):
            payee = (f"Payee number {n}", f"DE{n:020}", f"{n % 900}.50", f"PAYOUT {key}")
            rows.writerows((now, each, *payee, "booked") for each in references)
            if n % _FEES == 0:
                rows.writerow((now, f"fee_{n}", *payee, "fee"))
    return [
        *("reconcile", "opaque", str(file), "--key", "Remittance", "--reference", "Transfer id"),
        *("--only", "Status=booked", "--complete-from", timestamp(began), "--complete-to", now),
        *("--settles-within", f"{_SETTLES_WITHIN}s"),
    ]


def _preview(server: Served, reconcile: list[str]) -> Figures:
    """Time the whole command. The peak is the web server's since it started."""
    started = time.monotonic()
    view = json.loads(server.command(*reconcile, "--dry-run", "--output", "json"))
    return {
        "rows": view["rows"],
        "seconds": time.monotonic() - started,
        "megabytes": server.peak_megabytes()["web server"],
        "undecided": view["undecided"],
        **view["counts"],
    }
