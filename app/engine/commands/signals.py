"""Give a signal to the step that waits for it."""

from typing import Any

from app import values
from app.definitions.suggestions import suggestion
from app.engine.commands.submit import visible_run
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.errors import Forbidden, NotFound, refuse_bad_value, refuse_the_mask
from app.policy.access import Actor
from app.policy.events import SignalReceived
from app.policy.rules.workflows import signals
from app.policy.rules.workflows.signals import SignalVerdict
from app.wording import flow as words


def send_signal(
    engine: Engine, actor: Actor, run_id: str, name: str, signal_id: str, data: Any
) -> SignalVerdict:
    """Store the signal if it is new, even before its step has begun to wait."""
    refuse_bad_value("data", data)
    with engine.transaction() as uow:
        journal = visible_run(uow, actor, run_id)
        steps = signals.steps_by_signal(journal.workflow.plan)
        if (step := steps.get(name)) is None:
            raise NotFound(words.no_such_signal(name, suggestion(name, steps) if steps else None))
        if not signals.may_send(actor, journal.context(step)):
            raise Forbidden(words.needs_an_operator(name))
        if journal.workflow.sensitive:
            refuse_the_mask("data", data)
        advance(journal)
        verdict = signals.verdict_on(journal.context(step), values.digest(data))
        if verdict is SignalVerdict.NEW:
            received = SignalReceived(signal_id, journal.keep(data))
            advance(journal, journal.add(step, received, actor.name))
        return verdict
