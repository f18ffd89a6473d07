"""Scenarios in which a workflow waits, or undoes its own effects."""

from app.engine.commands.signals import send_signal
from app.policy.model.enums import ActionName
from app.scenarios.destination import BAD_ADDRESS, Mishap
from app.scenarios.drills import Act, Advance, Signal
from app.scenarios.scenario import Scenario
from app.scenarios.stage import COLLEAGUE, DAY, HOUR, MINUTE, RUN, Stage

_EQUIPMENT = ["tent", "stove"]


def waiting(stage: Stage) -> None:
    stage.start("hire", RUN, equipment=_EQUIPMENT, address="12 Mill Lane")
    stage.work(2 * HOUR)


def rollback(stage: Stage) -> None:
    stage.destination.fail("refunds", Mishap.LOSE_REPLY)
    stage.start("hire", RUN, equipment=_EQUIPMENT, address=BAD_ADDRESS)
    stage.work(5 * MINUTE)
    send_signal(stage.engine, COLLEAGUE, RUN, "signed", "signed-1", {})
    stage.work(MINUTE)


SCENARIOS = (
    Scenario(
        "waiting",
        "Waiting is not trouble",
        "A hire waits for its contract, and later for the time of its reminder. "
        "Neither wait is on the worklist.",
        waiting,
        "contract",
        (
            Signal(
                "Choose Another operator acts, which sends the signal. "
                "Or advance a day first, and see the timeout roll the hire back.",
                "signed",
            ),
            Advance("Advance the clock by a day, for the reminder to be sent.", DAY),
        ),
    ),
    Scenario(
        "rollback",
        "A rollback that is held up",
        "A delivery was rejected, so the hire is being undone, last step first. "
        "The refund's reply is lost, and the equipment stays reserved until that is settled.",
        rollback,
        "pay.withdraw-1",
        (
            Act(
                "Check the destination. Then open the run, and see the rest undone.",
                ActionName.CHECK,
                RUN,
                "pay.withdraw-1",
            ),
        ),
    ),
)
