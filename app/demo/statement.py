"""The courier's statement, with the title, fees and total that a real one has."""

import csv
import io
from collections.abc import Iterator, Sequence
from decimal import Decimal

from app.demo.ledger import Effect
from app.values import timestamp

_HEADINGS = ("Date", "Type", "Number", "Your reference", "Order", "Description", "Amount (EUR)")
_PRICES = {"booking": Decimal("8.90"), "cancellation": Decimal("-8.90")}
_FEE = Decimal("0.45")


def as_csv(effects: Sequence[Effect], now: float) -> str:
    """Return a statement of the courier's effects, which must be all that it has made by `now`."""
    rows = [row for effect in effects if effect.kind in _PRICES for row in _rows(effect)]
    total = sum(amount for _, amount in rows)
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            ["Sample Courier: statement of account"],
            ["Everything booked up to", timestamp(now)],
            [],
            _HEADINGS,
            *([*cells, amount] for cells, amount in rows),
            ["Total", "", "", "", "", "", total],
        ]
    )
    return text.getvalue()


def _rows(effect: Effect) -> Iterator[tuple[list[str], Decimal]]:
    date, ours = timestamp(effect.made_at), [effect.key or "", effect.order]
    kind = effect.kind.capitalize()
    yield [date, kind, effect.reference, *ours, f"{kind}: {effect.detail}"], _PRICES[effect.kind]
    if effect.kind == "booking":
        # The fee has the booking's key, so it would look like a duplicate if it were counted.
        number = effect.reference.replace("booking", "fee")
        yield [date, "Fee", number, *ours, f"Fuel surcharge on {effect.reference}"], _FEE
