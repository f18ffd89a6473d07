"""Openings that several scripts share. Each leaves the clock at the moment of the failure."""

from typing import Any

from app.policy.model.enums import ActionName
from app.scenarios.destination import Mishap
from app.scenarios.drills import Act, take
from app.scenarios.stage import COLLEAGUE, RUN, Stage

_ORDER = {"item": "oak desk", "cents": 24900, "card": "sample-card", "address": "12 Mill Lane"}
FOUND_THE_PURCHASE = {
    "finding": "exists",
    "reference": "po-410",
    "source": "The supplier's order book",
    "reason": "The item and the time match.",
}


def order(stage: Stage, run: str = RUN, **changes: Any) -> None:
    stage.start("order", run, **{**_ORDER, **changes})
    stage.work()


def lose_the_charge(stage: Stage, run: str = RUN) -> None:
    stage.destination.fail("charges", Mishap.LOSE_REPLY, run)
    order(stage, run)


def lose_the_purchase(stage: Stage, run: str = RUN, item: str = "brass lamp") -> None:
    stage.destination.fail("purchases", Mishap.LOSE_REPLY, run)
    stage.start("restock", run, item=item)
    stage.work()


def colleague(stage: Stage, action: ActionName, step: str, run: str = RUN, **fields: Any) -> None:
    operation = take(stage, COLLEAGUE, Act("", action, run, step, fields))
    assert operation.refusal is None, f"The script cannot {action} {run}/{step}."
    stage.work()
