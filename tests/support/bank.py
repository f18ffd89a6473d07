"""A bank that cannot be looked up, keeps a true ledger, and exports it as a statement."""

import csv
import io
import itertools
import json
from urllib.parse import urlencode

from tests.support.calls import iso
from tests.support.definitions import one_step
from tests.support.destination import created, reply

HEADINGS = ("Transfer id", "Remittance", "Order", "Amount", "Status")
BY_KEY = {"key": "Remittance", "reference": "Transfer id", "only": "Status=booked"}
BY_VALUES = {**BY_KEY, "key": None, "match": ["input.order=Order", "input.amount=Amount"]}
_ids = itertools.count(1)


def as_csv(rows, headings=HEADINGS, **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows([headings, *rows])
    return written.getvalue().encode()


class Bank:
    """Serves adapter `book`. A payout's fate is `paid`, `lost_reply`, `lost` or `refused`."""

    def __init__(self, bench, destination):
        self.bench, self.rows, self.fates = bench, [], {}
        self.opened_at = bench.time
        destination.on("POST /book", self._answer)

    def define(self, workflow=None, **contract):
        self.bench.define(one_step(workflow=workflow, breaker=False, **contract))
        return self

    def _answer(self, request):
        order, key = request.json["order"], request.headers["Idempotency-Key"]
        fate = self.fates.pop(order, "paid")
        if fate in ("lost", "refused"):
            return reply(422, {"error": "No."}) if fate == "refused" else None
        reference = f"tr_{len(self.rows) + 1:04}"
        amount = f"{request.json['amount']:.2f}"
        self.rows.append([reference, f"PAYOUT {key} THANKS", order, amount, "booked"])
        return created(reference) if fate == "paid" else None

    def pay(self, **fates):
        """Send the payouts in order, ten seconds apart, and let them settle."""
        for order, fate in fates.items():
            self.fates[order] = fate
            self.bench.start("w", order, {"order": order, "amount": 10.5 + len(self.rows)})
            self.bench.work(10)
        self.bench.wait(120)
        return self

    def row(self, order):
        return next([*row] for row in self.rows if row[2] == order)

    def without(self, *orders):
        return [row for row in self.rows if row[2] not in orders]

    def interval(self):
        times = {"complete_from": iso(self.opened_at), "complete_to": iso(self.bench.time)}
        return {**times, "settles_within": "1m"}

    def upload(self, rows=None, who="admin", adapter="book", **options):
        """Preview these rows, or these bytes, or else the whole ledger."""
        rows = self.rows if rows is None else rows
        query = {"id": f"st-{next(_ids)}", "name": "s.csv", **BY_KEY, **self.interval(), **options}
        query = urlencode({name: v for name, v in query.items() if v is not None}, doseq=True)
        content = rows if isinstance(rows, bytes) else as_csv(rows)
        return self.bench.api("POST", f"/adapters/{adapter}/statements?{query}", content, who)

    def preview(self, rows=None, **options):
        answer = self.upload(rows, **options)
        assert answer.status == 201, answer.text
        return answer.json

    def verdicts(self, view):
        """Return "GROUP" or "GROUP: WHY" by run, or by row number where there is no run."""
        found = {}
        for each in self.bench.get(f"/statements/{view['id']}/entries?limit=1000")["items"]:
            said = ": ".join(filter(None, (each["group"], each["why"])))
            found.setdefault(each["run"] or each["rows"][0], said)
        return found

    def judge(self, rows=None, **options):
        return self.verdicts(self.preview(rows, **options))

    def apply(self, view, who="admin"):
        while view["pending"]:
            answer = self.bench.api("POST", f"/bulk-actions/{view['id']}/advance", {}, who)
            assert answer.status == 200, json.dumps(answer.json)
            view = answer.json
        return view
