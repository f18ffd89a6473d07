"""Scenarios in which an effect exists that should not stay."""

from app.policy.model.enums import ActionName
from app.scenarios.destination import BAD_ADDRESS, BAD_CARD, Mishap
from app.scenarios.drills import Act
from app.scenarios.scenario import Scenario
from app.scenarios.scripts.beginnings import FOUND_THE_PURCHASE, colleague, lose_the_purchase, order
from app.scenarios.stage import DAY, HOUR, MINUTE, RUN, Stage

_REFUND = {"reference": "ch-204", "reason": "The order cannot be delivered."}


def duplicate_reference(stage: Stage) -> None:
    stage.destination.fail("bookings", Mishap.MAKE_TWICE)
    order(stage)
    stage.work(15 * MINUTE)


def compensation_unknown(stage: Stage) -> None:
    partial_completion(stage)
    colleague(stage, ActionName.STOP, "deliver")
    stage.destination.fail("refunds", Mishap.LOSE_REPLY)
    colleague(stage, ActionName.WITHDRAW, "pay", **_REFUND)
    stage.work(MINUTE)


def partial_completion(stage: Stage) -> None:
    order(stage, address=BAD_ADDRESS)
    stage.work(2 * HOUR)


def held_resource(stage: Stage) -> None:
    stage.destination.fail_until(stage.time + 7 * DAY, "releases", Mishap.REFUSE_CONNECTION)
    order(stage, card=BAD_CARD)
    stage.work(10 * MINUTE)
    colleague(stage, ActionName.STOP, "pay")
    stage.work(2 * HOUR)


def duplicate_risk_drill(stage: Stage) -> None:
    lose_the_purchase(stage)
    stage.work(4 * HOUR)


SCENARIOS = (
    Scenario(
        "duplicate-reference",
        "Two bookings for one parcel",
        "The courier's own gateway repeated a request, and the lookup found both bookings.",
        duplicate_reference,
        "deliver",
        (
            Act(
                "Request the withdrawal of x-83.",
                ActionName.WITHDRAW,
                RUN,
                "deliver",
                {"reference": "x-83", "reason": "One van is enough."},
            ),
        ),
    ),
    Scenario(
        "compensation-unknown",
        "A refund in doubt",
        "An order was stopped and its charge withdrawn. Now the refund's own reply is lost.",
        compensation_unknown,
        "pay.withdraw-1",
        (Act("Check the destination.", ActionName.CHECK, RUN, "pay.withdraw-1"),),
    ),
    Scenario(
        "partial-completion",
        "Paid for, but not deliverable",
        "The stock is held and the card is charged. The address is bad, and there is no other.",
        partial_completion,
        "deliver",
        (
            Act("Stop the remaining work.", ActionName.STOP, RUN),
            Act(
                "Review the recovery plan, and withdraw the charge.",
                ActionName.WITHDRAW,
                RUN,
                "pay",
                _REFUND,
            ),
            Act("Mark the run as handled.", ActionName.MARK_HANDLED, RUN),
        ),
        page=f"/runs/{RUN}",
    ),
    Scenario(
        "held-resource",
        "Stock that is still held",
        "A stopped order cannot close: the warehouse is down all week, and its hold is unreleased.",
        held_resource,
        "hold.release",
        (
            Act(
                "Waive the release. A retry is safe, but only meets the outage again.",
                ActionName.WAIVE,
                RUN,
                "hold.release",
                {"reason": "The warehouse will clear its holds by hand.", "proceed": False},
            ),
        ),
    ),
    Scenario(
        "duplicate-risk-drill",
        "Risking a duplicate",
        "A purchase order is in doubt, the supplier does not answer, and the stock is needed.",
        duplicate_risk_drill,
        "purchase",
        (
            Act(
                "Authorize a duplicate-risk attempt.",
                ActionName.RISK_DUPLICATE,
                RUN,
                "purchase",
                {"reason": "Running out would cost more than a second pallet."},
            ),
            Act(
                "See what the destination really holds, and attach a receipt for the first order.",
                ActionName.ATTACH_RECEIPT,
                RUN,
                "purchase",
                FOUND_THE_PURCHASE,
            ),
            Act(
                "There are now two references. Withdraw po-411, or waive that and keep both.",
                ActionName.WITHDRAW,
                RUN,
                "purchase",
                {"reference": "po-411", "reason": "The first order had arrived."},
            ),
        ),
    ),
)
