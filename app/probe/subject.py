"""Finds the adapter to probe and its withdrawal, and checks the samples before sending."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.adapters.settings import missing_from
from app.definitions.expressions.templates import (
    RenderError,
    expressions_in,
    names_in,
    truth_of,
    value_of,
)
from app.definitions.model import Adapter, Definitions, Workflow
from app.definitions.suggestions import suggestion
from app.errors import CounterfoilError
from app.policy.model import keys
from app.policy.model.enums import Kind
from app.probe.caller import ProbeCall, call_for
from app.probe.record import WRITTEN, Record, Trial, Undo

_KEYED = (*WRITTEN, Trial.UNUSED_KEY)


class CannotProbe(CounterfoilError):
    code = "cannot_probe"

    def __init__(self, why: str) -> None:
        super().__init__(f"{why} Nothing was sent.")


@dataclass(frozen=True)
class Withdrawal:
    workflow: str
    step: str
    adapter: Adapter
    input: Any
    limits: str | None
    needs_a_run: bool


@dataclass(frozen=True)
class Subject:
    definitions: Definitions
    adapter: Adapter
    samples: Sequence[Any]
    withdrawal: Withdrawal | None
    name: str = field(default_factory=lambda: f"probe-{secrets.token_hex(6)}")

    def probe_call(self, trial: Trial) -> ProbeCall:
        """Build a trial's call, as if each trial were a separate run."""
        number, undo = _KEYED.index(trial), self.withdrawal
        run = {
            "id": f"{self.name}-{number + 1}",
            "workflow": undo.workflow if undo else "probe",
            "initiator": "probe",
            "test": True,
        }
        key = self._key(run, undo.step if undo else self.adapter.contract.adapter)
        return ProbeCall(trial, self.adapter, key, self.samples[number % len(self.samples)], run)

    def _key(self, run: Mapping[str, Any], step: str) -> str:
        """Return a key of the form that real runs send, with the probe's name as its seed."""
        return keys.key_for(run["id"], step, 1, self.name)

    def withdrawal_call(
        self, trial: Trial, reference: str, number: int, **result: Any
    ) -> ProbeCall:
        """Build a withdrawal. Raises RenderError if its input fails or a rule blocks it."""
        made, undo = self.probe_call(trial), self.withdrawal
        assert undo is not None
        effect = {"reference": reference, **result}
        steps = {undo.step: {"key": made.key, "input": made.input, **effect}}
        scope = {"input": made.input, "run": made.run, "steps": steps, **effect}
        value = made.input if undo.input is None else value_of(undo.input, scope)
        key = self._key(made.run, f"{undo.step}.withdraw-{number}")
        probe_call = ProbeCall(Trial.WITHDRAWAL, undo.adapter, key, value, made.run, reference)
        self.check_rules(probe_call)
        return probe_call

    def check_rules(self, probe_call: ProbeCall) -> None:
        """Raise if any policy rule applies, since nobody can approve a probe's call."""
        for rule in self.definitions.rules.values():
            scope = {"input": probe_call.input, "run": probe_call.run}
            if rule.adapter == probe_call.adapter.contract.adapter and truth_of(rule.when, scope):
                raise RenderError(f"the rule {rule.name} blocks it")

    def blank_record(self, max_wait: float) -> Record:
        adapter, undo = self.adapter, Undo.NONE
        if self.withdrawal:
            undo = Undo.QUEUES if self.withdrawal.adapter.contract.queues else Undo.READY
            undo = Undo.NEEDS_A_RUN if self.withdrawal.needs_a_run else undo
        lookup = adapter.lookup
        read = names_in(*vars(lookup.call).values(), lookup.references) if lookup else frozenset()
        inputs = {repr(self.probe_call(trial).input) for trial in _KEYED}
        differ = bool(read & {"key", "key_uuid", "run"}) or len(inputs) == len(_KEYED)
        return Record(adapter.contract, max_wait, undo, adapter.rejected is not None, differ)

    def first_request(self, environment: Mapping[str, str]) -> str:
        """Return the first request's method and URL, without secrets.

        Every write and lookup is rendered here, so that an error is found before any is sent.
        """
        undo = self.withdrawal
        used = [self.adapter, *([undo.adapter] if undo and not undo.needs_a_run else [])]
        if unset := missing_from(environment, used):
            raise CannotProbe(f"These are not set: {', '.join(unset)}.")
        try:
            for probe_call in map(self.probe_call, _KEYED):
                self.check_rules(probe_call)
                for kind in (Kind.WRITE, *[Kind.LOOKUP] * bool(self.adapter.lookup)):
                    call_for(probe_call, kind, environment, 0.0)
        except RenderError as error:
            raise CannotProbe(f"The sample cannot be sent: {error}.") from None
        shown = call_for(
            self.probe_call(Trial.REPEAT), Kind.WRITE, environment, 0.0
        ).rendered.recorded
        return f"{shown.method} {shown.url}"

    def withdrawal_fault(self, environment: Mapping[str, str]) -> str | None:
        """Render the withdrawal with a dummy reference, and return the error if it fails.

        The user then sees the problem before they agree to the probe.
        """
        undo = self.withdrawal
        if undo is None or undo.needs_a_run:
            return None
        if self.adapter.result is not None and {"result", "steps"} & names_in(undo.input):
            return None  # It needs a result, for which there is no dummy value.
        try:
            call_for(self.withdrawal_call(Trial.REPEAT, "1", 1), Kind.WRITE, environment, 0.0)
        except RenderError as error:
            return str(error)
        return None


def subject_in(
    definitions: Definitions, name: str, samples: Sequence[Any], step: str | None
) -> Subject:
    adapter = definitions.adapters.get(name)
    if adapter is None:
        raise CannotProbe(f"There is no adapter {name}. {suggestion(name, definitions.adapters)}")
    if not _is_sent(adapter):
        raise CannotProbe(f"Counterfoil does not send the calls of {name}, so it cannot try them.")
    choices = {
        f"{workflow.plan.workflow}/{own}": _withdrawal(definitions, workflow, own)
        for workflow in definitions.workflows.values()
        for own, plan in workflow.plan.steps.items()
        if plan.adapter == name
    }
    if step is not None and step not in choices:
        raise CannotProbe(f"No step named {step} calls {name}. {suggestion(step, choices)}")
    found = {n: undo for n, undo in choices.items() if undo and step in (None, n)}
    if len(found) > 1:
        raise CannotProbe(
            f"Several steps withdraw {name}. Choose one with --step: {', '.join(found)}."
        )
    return Subject(definitions, adapter, samples, next(iter(found.values()), None))


def _is_sent(adapter: Adapter) -> bool:
    return not adapter.contract.records and adapter.contract.job_within is None


def _withdrawal(definitions: Definitions, workflow: Workflow, step: str) -> Withdrawal | None:
    plan, inputs = workflow.plan.steps[step], workflow.inputs[step]
    plan = plan.item or plan
    undo = plan.withdraw or plan.release
    if undo is None:
        return None
    template = inputs.withdrawal if plan.withdraw else inputs.release
    adapter = definitions.adapters[undo.adapter]
    # The sample is the step's input. It is also the run's only if the step passes that on as it is.
    needs_a_run = (
        (inputs.forward is not None and bool({"input", "item"} & names_in(template)))
        or any(other != step for each in expressions_in(template) for other in each.steps)
        or not _is_sent(adapter)
    )
    return Withdrawal(workflow.plan.workflow, step, adapter, template, undo.limits, needs_a_run)
