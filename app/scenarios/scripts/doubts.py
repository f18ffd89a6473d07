"""Scenarios in which an effect may or may not exist."""

from app.policy.model.enums import ActionName
from app.scenarios.destination import Mishap
from app.scenarios.drills import Act, Advance
from app.scenarios.scenario import Scenario
from app.scenarios.scripts.beginnings import (
    FOUND_THE_PURCHASE,
    colleague,
    lose_the_charge,
    lose_the_purchase,
    order,
)
from app.scenarios.stage import DAY, HOUR, MINUTE, RUN, Stage


def lost_response(stage: Stage) -> None:
    stage.destination.fail("bookings", Mishap.LOSE_REPLY)
    order(stage)
    stage.work(MINUTE)


def lost_response_keyed(stage: Stage) -> None:
    lose_the_charge(stage)
    stage.work(3 * MINUTE)


def key_expiring(stage: Stage) -> None:
    lose_the_charge(stage)
    stage.destination.fail_until(stage.time + 23 * HOUR, "charges", Mishap.REFUSE_CONNECTION)
    stage.work(23 * HOUR + 40 * MINUTE)


def late_worker(stage: Stage) -> None:
    stage.stall(RUN, "deliver", 2 * MINUTE)
    order(stage)
    stage.work(MINUTE)


def accepted_but_queued(stage: Stage) -> None:
    stage.start("invoice", RUN, item="oak desk")
    stage.work(12 * MINUTE)


def manual_evidence(stage: Stage) -> None:
    lose_the_purchase(stage)
    stage.work(20 * MINUTE)


def wrong_receipt(stage: Stage) -> None:
    manual_evidence(stage)
    mistyped = {**FOUND_THE_PURCHASE, "reference": "po-401"}
    colleague(stage, ActionName.ATTACH_RECEIPT, "purchase", RUN, **mistyped)


SCENARIOS = (
    Scenario(
        "lost-response",
        "A lost reply that can be looked up",
        "The courier's reply never came. It does not recognise a repeat, but it can be asked.",
        lost_response,
        "deliver",
        (Act("Check the destination.", ActionName.CHECK, RUN, "deliver"),),
    ),
    Scenario(
        "lost-response-keyed",
        "A lost reply under a live key",
        "A card charge timed out. For a day, a repeat under its key gets the first result.",
        lost_response_keyed,
        "pay",
        (Act("Retry with the same key.", ActionName.RETRY, RUN, "pay"),),
    ),
    Scenario(
        "key-expiring",
        "A key that is about to expire",
        "A charge timed out yesterday, and an outage used up its retries. "
        "A repeat is safe for twenty minutes more.",
        key_expiring,
        "pay",
        (
            Act(
                "Retry while the key holds. Or advance an hour first, and see that choice go.",
                ActionName.RETRY,
                RUN,
                "pay",
            ),
        ),
    ),
    Scenario(
        "late-worker",
        "A worker that reports late",
        "A worker sent a booking and went silent. Its lease has run out, but it is not dead.",
        late_worker,
        "deliver",
        (Advance("Advance the clock, then find the report's two times in the timeline."),),
    ),
    Scenario(
        "accepted-but-queued",
        "Accepted, but only queued",
        "The printer accepted a letter and gave it an id. That does not mean that it was posted.",
        accepted_but_queued,
        "post",
        (
            Act("Check the destination. It is still queued.", ActionName.CHECK, RUN, "post"),
            Advance("Advance the clock by a day.", DAY),
        ),
    ),
    Scenario(
        "manual-evidence",
        "Only a person can find out",
        "A purchase order timed out, and the supplier has neither keys nor a lookup.",
        manual_evidence,
        "purchase",
        (
            Act(
                "See what the destination really holds, and attach a receipt for it.",
                ActionName.ATTACH_RECEIPT,
                RUN,
                "purchase",
                FOUND_THE_PURCHASE,
            ),
        ),
    ),
    Scenario(
        "wrong-receipt",
        "A receipt with the wrong reference",
        "A colleague settled a purchase order by hand, and mistyped its reference.",
        wrong_receipt,
        "purchase",
        (
            Act(
                "Compare the receipt with what the destination really holds, and retract it.",
                ActionName.RETRACT,
                RUN,
                "purchase",
                {"reason": "The supplier has no order po-401."},
            ),
            Act(
                "Attach a receipt with the right reference.",
                ActionName.ATTACH_RECEIPT,
                RUN,
                "purchase",
                FOUND_THE_PURCHASE,
            ),
        ),
    ),
)
