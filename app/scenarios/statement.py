"""The scripted supplier's statement. It carries no keys, so its rows are paired by order."""

import csv
import io

from app.scenarios.stage import OPENING, Stage
from app.values import timestamp

ADAPTER, NAME = "order-stock", "statement.csv"
_PRICE, _FEE = 480, 15


def as_csv(stage: Stage) -> str:
    """Return a statement of every purchase order that the supplier has made so far."""
    purchases = [each for each in stage.destination.ledger.effects if each.book == "purchases"]
    rows: list[list[object]] = [
        ["Sample Supplier: statement of account"],
        ["Complete from", timestamp(OPENING)],
        ["Complete to", timestamp(stage.time)],
        [],
        ["Date", "Type", "Number", "Your order", "Amount (EUR)"],
    ]
    for each in purchases:
        date = timestamp(each.made_at)
        rows.append([date, "Purchase order", each.reference, each.run, _PRICE])
        rows.append([date, "Pallet fee", each.reference.replace("po", "fee"), each.run, _FEE])
    rows.append(["Total", "", "", "", len(purchases) * (_PRICE + _FEE)])
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
