"""Describes the current definitions in sentences, with their pauses."""

from collections.abc import Iterator, Sequence
from typing import Any

from app.api.projections.diagram import diagram_of
from app.definitions.alerts import ALERT, callback_name
from app.definitions.model import Definitions
from app.engine.commands.controls import pause_revision
from app.policy.alerts import Subscriptions
from app.storage.runtime.global_state import Pause
from app.values import Json
from app.wording import alerts, calls, contracts


def definitions_view(definitions: Definitions, pauses: Sequence[Pause] = ()) -> Json:
    paused = {(pause.kind, pause.name): pause for pause in pauses}
    return {
        "version": definitions.version,
        "adapters": [
            {
                "name": name,
                "version": contract.version,
                "effect": contract.effect,
                "mode": contract.mode,
                "consequence": contract.consequence,
                "sentences": calls.of_adapter(
                    definitions.adapters[name], name in definitions.statements
                ),
                **_pause(paused.get(("adapter", name))),
            }
            for name, contract in definitions.contracts.items()
        ],
        "workflows": [
            {
                "name": name,
                "version": workflow.plan.version,
                "sentences": contracts.course(workflow.plan),
                "diagram": diagram_of(workflow.plan),
                "makes_ids": workflow.id is not None,
                "sensitive": workflow.document.get("sensitive", []),
                "input_schema": workflow.document.get("input"),
                **_pause(paused.get(("workflow", name))),
            }
            for name, workflow in definitions.workflows.items()
        ],
        "policy": [
            {"name": name, "version": rule.version, "sentences": [contracts.of_rule(rule.document)]}
            for name, rule in definitions.rules.items()
        ],
    }


def _pause(pause: Pause | None) -> Json:
    return {"pause": pause and vars(pause), "pause_revision": pause_revision(pause)}


def notifications_view(definitions: Definitions) -> Json:
    """Describe the alerts and callbacks. Their adapters are listed by `definitions_view`."""
    subscriptions, described = (
        definitions.subscriptions or Subscriptions(),
        dict[str, Any](alerts=[], callbacks=[]),
    )

    def receivers(workflow: str) -> Iterator[str]:
        for name, step in definitions.own_workflows[workflow].plan.steps.items():
            yield alerts.of_receiver(name, definitions.adapters[step.adapter].document)

    if subscriptions.alerting:
        described["alerts"] = [*alerts.of_alerting(subscriptions.alerting), *receivers(ALERT)]
    for name, wanted in subscriptions.callbacks.items():
        described["callbacks"] += [alerts.of_subscription(wanted), *receivers(callback_name(name))]
    return described
