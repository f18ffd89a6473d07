"""Scenarios in which the evidence shows that there is no effect."""

from app.engine.commands import controls
from app.policy.model.enums import ActionName
from app.scenarios.destination import BAD_ADDRESS, Mishap
from app.scenarios.drills import Act, Advance, Resume, TryNow
from app.scenarios.scenario import Scenario, Seat
from app.scenarios.scripts.beginnings import colleague, order
from app.scenarios.stage import COLLEAGUE, DAY, HOUR, MINUTE, RUN, Stage, shop


def rate_limit(stage: Stage) -> None:
    stage.destination.fail_until(stage.time + 30 * MINUTE, "bookings", Mishap.RATE_LIMIT)
    order(stage)
    stage.work(3 * MINUTE)


def rejected_input(stage: Stage) -> None:
    order(stage, address=BAD_ADDRESS)
    stage.work(3 * MINUTE)


def stale_policy(stage: Stage) -> None:
    stage.destination.fail("charges", Mishap.REFUSE_CONNECTION)
    order(stage, item="walnut table", cents=89000)
    stage.work(5 * MINUTE)
    colleague(stage, ActionName.APPROVE, "pay", reason="The customer confirmed the amount.")
    stage.work(4 * MINUTE)
    controls.publish(stage.engine, shop("input.cents > 50000", "input.cents > 40000"))
    stage.work(20 * MINUTE)


def failed_computation(stage: Stage) -> None:
    stage.destination.fail("documents", Mishap.CRASH, times=2)
    stage.start("invoice", RUN, item="oak desk")
    stage.work(10 * MINUTE)


def expired_proposal(stage: Stage) -> None:
    stage.start("special-order", RUN, item="marble basin")
    stage.work(20 * MINUTE)
    stage.start("special-order", "w-18", item="marble basin")
    stage.work(MINUTE)


def paused_workflow(stage: Stage) -> None:
    controls.pause(stage.engine, "workflow", "order", COLLEAGUE.name, "The stocktake is under way.")
    stage.work(5 * MINUTE)
    order(stage)
    stage.work(40 * MINUTE)


def outage(stage: Stage) -> None:
    stage.destination.fail_until(stage.time + HOUR, "purchases", Mishap.CRASH)
    stage.start("restock", *(f"w-{number}" for number in range(12, 17)), item="pine shelf")
    stage.work()
    stage.start("restock", *(f"w-{number}" for number in range(17, 39)), item="brass lamp")
    stage.work(HOUR + MINUTE)


SCENARIOS = (
    Scenario(
        "rate-limit",
        "Told to come back later",
        "The courier named a time. Nothing is sent before then, even if a person asks.",
        rate_limit,
        "deliver",
        (Advance("Advance the clock to the named time."),),
    ),
    Scenario(
        "rejected-input",
        "An address that was rejected",
        "The courier rejected it for good, so the same request would only be rejected again.",
        rejected_input,
        "deliver",
        (
            Act(
                "Review the input, and give the address a house number.",
                ActionName.REVISE,
                RUN,
                "deliver",
                {"input": {"address": "12 Mill Lane"}},
            ),
        ),
    ),
    Scenario(
        "stale-policy",
        "An approval that has gone stale",
        "A large charge was approved. Its rule was changed before the charge got through.",
        stale_policy,
        "pay",
        (
            Act(
                "Approve it under the current policy.",
                ActionName.APPROVE,
                RUN,
                "pay",
                {"reason": "It is sound under the new limit too."},
            ),
        ),
    ),
    Scenario(
        "failed-computation",
        "A computation that crashed",
        "The invoice could not be written. Nothing outside was touched, so there is no doubt.",
        failed_computation,
        "render",
        (
            Act("Recompute it.", ActionName.RETRY, RUN, "render"),
            Advance("Advance the clock by a day, for the letter to be posted.", DAY),
        ),
    ),
    Scenario(
        "expired-proposal",
        "A proposal that nobody confirmed",
        "You are the initiator. One request expired unconfirmed, and a second is waiting.",
        expired_proposal,
        "purchase",
        (Act("Under Requests, open w-18 and confirm it.", ActionName.CONFIRM, "w-18"),),
        seat=Seat.INITIATOR,
    ),
    Scenario(
        "paused-workflow",
        "A workflow on pause",
        "Orders were paused for a stocktake, and this one has sent nothing.",
        paused_workflow,
        "hold",
        (Resume("Under Definitions, resume the workflow order.", "order"),),
    ),
    Scenario(
        "outage",
        "A supplier that stopped answering",
        "The circuit breaker has held purchases back for an hour. The supplier says it is fixed.",
        outage,
        "purchase",
        (TryNow("In the banner, choose Try now.", "order-stock"),),
        page="/worklist",
    ),
)
