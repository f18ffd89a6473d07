"""Scenarios about the console itself: colleagues, a poor connection and a long list."""

from app.policy.model.enums import ActionName
from app.scenarios.destination import BAD_ADDRESS, Mishap
from app.scenarios.drills import Act, Advance
from app.scenarios.scenario import Scenario, Surprise
from app.scenarios.scripts.beginnings import colleague, lose_the_charge, lose_the_purchase, order
from app.scenarios.scripts.doubts import lost_response_keyed
from app.scenarios.stage import HOUR, MINUTE, RUN, Stage

_UNTRACED = {"reason": "The supplier has closed down, and cannot be asked.", "proceed": False}


def busy_worklist(stage: Stage) -> None:
    destination = stage.destination
    lose_the_charge(stage, "w-11")
    destination.fail("charges", Mishap.REFUSE_CONNECTION, "w-11", times=2)
    lose_the_purchase(stage, "w-12", "wool rug")
    colleague(stage, ActionName.ACCEPT_UNCERTAINTY, "purchase", "w-12", **_UNTRACED)
    stage.work(23 * HOUR)

    destination.fail("bookings", Mishap.MAKE_TWICE, "w-13")
    order(stage, "w-13", item="pine shelf")
    colleague(stage, ActionName.CHECK, "deliver", "w-13")
    order(stage, "w-14", item="linen sofa", address=BAD_ADDRESS)
    stage.work(20 * MINUTE)

    destination.fail("bookings", Mishap.LOSE_REPLY, "w-15")
    order(stage, "w-15", item="cane chair")
    lose_the_purchase(stage)
    # One of them goes on for more than fifty attempts, all under its key.
    destination.fail("messages", Mishap.LOSE_REQUEST, "r-1", times=60)
    destination.fail_until(stage.time + 8 * MINUTE, "messages", Mishap.REFUSE_CONNECTION)
    stage.start("reminder", *(f"r-{number}" for number in range(1, 51)), item="parcel")
    stage.work(MINUTE)

    # The scenario opens with one call in flight, and one that no worker has taken yet.
    stage.stall("w-18", "render", 20.0)
    stage.start("invoice", "w-18", item="oak desk")
    stage.work()
    stage.start("invoice", "w-19", item="pine shelf")


SCENARIOS = (
    Scenario(
        "two-operators",
        "Two operators, one step",
        "You and a colleague have the same charge open, and the colleague is quicker.",
        lost_response_keyed,
        "pay",
        (Act("Retry, and read why your action was not applied.", ActionName.RETRY, RUN, "pay"),),
        surprise=Surprise.COLLEAGUE_ACTS_FIRST,
    ),
    Scenario(
        "lost-console-response",
        "Your own action loses its reply",
        "Your connection is poor. The reply to your first action will not reach the browser.",
        lost_response_keyed,
        "pay",
        (Act("Retry, and read what the page finds out.", ActionName.RETRY, RUN, "pay"),),
        surprise=Surprise.REPLY_IS_LOST,
    ),
    Scenario(
        "busy-worklist",
        "A busy worklist",
        "Fifty scheduled retries make the most noise. One doubt matters more than all of them.",
        busy_worklist,
        "purchase",
        (
            Act(
                "Open the first row. Nobody can be asked, so close it with accepted uncertainty.",
                ActionName.ACCEPT_UNCERTAINTY,
                RUN,
                "purchase",
                _UNTRACED,
            ),
            Advance("Advance the clock by an hour, and see what settles by itself.", HOUR),
        ),
        page="/worklist",
    ),
)
