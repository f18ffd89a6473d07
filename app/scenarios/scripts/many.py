"""Scenarios in which many steps are in doubt for one cause."""

from app.engine.commands.controls import publish
from app.policy.model.enums import ActionName
from app.scenarios.destination import Mishap
from app.scenarios.drills import Act, Reconcile
from app.scenarios.scenario import Scenario
from app.scenarios.stage import MINUTE, RUN, Stage, shop

_REFERENCE = '{{ reply.json.id }}"\n    statement:'


def wrong_definition(stage: Stage) -> None:
    publish(stage.engine, shop(_REFERENCE, _REFERENCE.replace(".id", ".number")))
    stage.start("restock", "w-15", "w-16", RUN, "w-18", item="brass lamp")
    stage.work(20 * MINUTE)
    publish(stage.engine, shop())
    stage.work(MINUTE)


def statement(stage: Stage) -> None:
    for run in ("w-15", "w-16", "w-18"):
        stage.destination.fail("purchases", Mishap.LOSE_REPLY, run)
    stage.destination.fail("purchases", Mishap.LOSE_REQUEST, RUN)
    for runs in (["w-14"], ["w-15", "w-16", RUN, "w-18"], ["w-19"]):
        stage.start("restock", *runs, item="brass lamp")
        stage.work(20 * MINUTE)


SCENARIOS = (
    Scenario(
        "wrong-definition",
        "A mistake in the definitions",
        "The adapter looked for the reference in the wrong field, so four good replies proved "
        "nothing. A colleague has published the fix.",
        wrong_definition,
        "purchase",
        (
            Act(
                "Adopt the current definitions. Then do so for the other three, in bulk.",
                ActionName.ADOPT,
                RUN,
                "purchase",
                {"reason": "The reference is in `id`."},
            ),
        ),
    ),
    Scenario(
        "statement",
        "Four doubts and one statement",
        "Four purchase orders timed out, and the supplier has no lookup. "
        "Its statement shows which of them were made.",
        statement,
        "purchase",
        (
            Reconcile(
                "Download the supplier's statement. Then follow the link to settle the doubts "
                "together, choose that file, and say that it is complete."
            ),
            Act("Retry w-17, which was shown absent.", ActionName.RETRY, RUN, "purchase"),
        ),
    ),
)
