"""The shop's orders, and what goes wrong for each. It is the same every time."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from random import Random
from typing import Any

from app.demo.destinations import DECLINED_CARD
from app.engine.commands.signals import send_signal
from app.engine.commands.start import Intent, start_runs
from app.engine.core.engine import Engine
from app.policy.access import Actor
from app.policy.model.enums import Role, State
from app.storage.queries import listings

_COUNT, _PAUSE = 24, 1.5
_SHOP = Actor("shop", Role.INITIATOR)
_CENTS = {"kettle": 3900, "desk lamp": 5400, "rain jacket": 8900, "tent": 21000, "teapot": 2600}
_STREETS = ("Mill Lane", "Harbour Road", "Station Street", "Orchard Way")


class Fault(Enum):
    LOSE_REQUEST = auto()
    LOSE_REPLY = auto()
    RATE_LIMIT = auto()


@dataclass(frozen=True)
class Story:
    """An order with scripted faults. Each fault hits the first request to its path."""

    faults: Mapping[str, Fault] = field(default_factory=dict)
    input: Mapping[str, Any] = field(default_factory=dict)


STORIES = {
    "order-01": Story(),
    "order-02": Story({"/payments/charges": Fault.LOSE_REPLY}),
    "order-03": Story({"/warehouse/holds": Fault.LOSE_REPLY}),
    "order-04": Story({"/warehouse/holds": Fault.LOSE_REQUEST}),
    "order-05": Story({"/courier/bookings": Fault.RATE_LIMIT}),
    "order-06": Story(
        {"/courier/bookings": Fault.LOSE_REPLY, "/courier/cancellations": Fault.LOSE_REPLY}
    ),
    "order-07": Story({"/courier/bookings": Fault.LOSE_REQUEST}),
    "order-08": Story(input={"address": "8 Mill Lane"}),
    "order-09": Story(input={"card": DECLINED_CARD}),
    "order-10": Story(input={"item": "cargo bike", "cents": 240000}),
}
_HIRE = {"equipment": ["tent", "stove"], "cents": 4500, "card": "test-card-1"}
HIRES = {
    "hire-01": Story(input={**_HIRE, "address": "3 Harbour Road, 20457"}),
    "hire-02": Story(
        {"/payments/refunds": Fault.LOSE_REPLY}, {**_HIRE, "address": "3 Harbour Road"}
    ),
}
_AFTER_AN_OUTAGE = 5
_BY_CHANCE = {None: 80, Fault.LOSE_REPLY: 10, Fault.RATE_LIMIT: 6, Fault.LOSE_REQUEST: 4}


def fault_for(order: str, path: str, earlier_requests: int) -> Fault | None:
    if story := STORIES.get(order) or HIRES.get(order):
        return None if earlier_requests else story.faults.get(path)
    if order.startswith("outage-"):
        lost = Random(order).choice([Fault.LOSE_REPLY, Fault.LOSE_REQUEST])
        return None if earlier_requests else lost
    if order.startswith("batch-"):
        return None  # Only an outage should affect these orders.
    # Seeded by the request, so the order in which requests arrive changes nothing.
    chance = Random(f"{order} {path} {earlier_requests}")
    return chance.choices(list(_BY_CHANCE), list(_BY_CHANCE.values()))[0]


def place(engine: Engine) -> None:
    """Place the scripted orders at once, and then the rest one by one.

    Placing an order again changes nothing.
    """
    start_runs(engine, _SHOP, [_order(name) for name in STORIES])
    start_runs(engine, _SHOP, [Intent(name, "hire", dict(HIRES[name].input)) for name in HIRES])
    send_signal(engine, _SHOP, "hire-02", "signed", "contract-02", {})
    for number in range(len(STORIES) + 1, _COUNT + 1):
        time.sleep(_PAUSE)
        start_runs(engine, _SHOP, [_order(f"order-{number:02}")])


def place_in_an_outage(engine: Engine, count: int) -> None:
    """Send parcels that the courier does not answer for, and then a few that it does.

    A statement can show that a booking is absent only if it lists a later one.
    """
    start_runs(engine, _SHOP, [_parcel(f"outage-{n:04}") for n in range(1, count + 1)])
    while _is_sending(engine):
        time.sleep(_PAUSE)
    start_runs(engine, _SHOP, [_parcel(f"batch-{n}") for n in range(1, _AFTER_AN_OUTAGE + 1)])


def _is_sending(engine: Engine) -> bool:
    unsent = {"state": [State.READY, State.RUNNING]}
    with engine.store.read() as conn:
        return bool(listings.steps_after(conn, unsent, (0, 0), 1))


def _parcel(name: str) -> Intent:
    chance = Random(name)
    street = f"{chance.randint(1, 99)} {chance.choice(_STREETS)}"
    return Intent(name, "parcel", {"address": f"{street}, {chance.randint(10000, 99999)}"})


def _order(name: str) -> Intent:
    chance, story = Random(name), STORIES.get(name)
    item = chance.choice(list(_CENTS))
    street = f"{chance.randint(1, 99)} {chance.choice(_STREETS)}"
    lacks_postcode = story is None and chance.random() < 0.1
    given = {
        "item": item,
        "cents": _CENTS[item],
        "card": f"test-card-{chance.randint(1000, 9999)}",
        "address": street if lacks_postcode else f"{street}, {chance.randint(10000, 99999)}",
    }
    return Intent(name, "order", {**given, **(story.input if story else {})})
