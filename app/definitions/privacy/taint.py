"""Tracks which of a run's step inputs and destinations have received its sensitive values."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from app.definitions.model import Workflow
from app.definitions.privacy.sensitive import sensitive_paths_of
from app.policy.model.plan import planned_name
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.privacy.leak_filter import LeakFilter
from app.policy.privacy.sensitive_paths import NONE, WHOLE, SensitivePaths, hidden, within


class Taint:
    def __init__(
        self,
        run: Run,
        workflow_of: Callable[[str], Workflow],
        paths: SensitivePaths,
        payload: Callable[[str], Any],
    ) -> None:
        """`payload` loads a payload by digest, and raises KeyError if retention removed it."""
        self.run, self.marks, self.payload = run, paths, payload
        self._workflow_of, self._workflow = workflow_of, workflow_of(run.version)

    def of_step(self, name: str) -> SensitivePaths:
        return self._of_steps[name]

    def may_know(self, step: Step) -> bool:
        """Return whether the step's destination may know a sensitive value.

        It may have received the value from this step or from an earlier one.
        """
        return self._may_know(step, self._of_steps)

    def hides(self, reference: str) -> bool:
        return (
            bool(self.marks) and reference not in self._keys and self._input_filter.is_in(reference)
        )

    def inputs(self) -> Iterator[tuple[str, SensitivePaths]]:
        """Yield the digest and the sensitive paths of each current input."""
        return self._inputs(self._of_steps)

    def echoes(
        self, payloads: Iterator[tuple[str, SensitivePaths]], more: Collection[Any] = ()
    ) -> LeakFilter:
        try:
            found = [
                value
                for digest, paths in {*payloads}
                for _, value in hidden(self.payload(digest), paths)
            ]
        except KeyError:
            return LeakFilter(None)
        return LeakFilter([*found, *more])

    @cached_property
    def _input_filter(self) -> LeakFilter:
        """Return a filter for the sensitive values that did not come from replies.

        Otherwise a reference would be hidden only because a later step was sent it.
        """
        return self.echoes(self._inputs(self._follow(replies=False)))

    @cached_property
    def _of_steps(self) -> dict[str, SensitivePaths]:
        return self._follow(replies=True)

    @cached_property
    def _keys(self) -> set[str]:
        return {*map(self.run.key, self.run.steps.values())}

    def _inputs(self, by_step: dict[str, SensitivePaths]) -> Iterator[tuple[str, SensitivePaths]]:
        yield self.run.input, self.marks
        yield from ((correction.input, self.marks) for correction in self.run.corrections)
        yield from ((s.input, by_step[s.name]) for s in self.run.steps.values() if s.input)

    def _may_know(self, step: Step, by_step: dict[str, SensitivePaths]) -> bool:
        origin = planned_name(step.name)
        planned = self._workflow.plan.steps[origin]
        if planned.signal:  # No schema says which of a signal's fields are sensitive.
            return bool(self.marks)
        return any(by_step[name] for name in (step.name, origin, *planned.ancestors))

    def _follow(self, replies: bool) -> dict[str, SensitivePaths]:
        """Return the sensitive paths of each step's input. A list has those of its items.

        One pass is enough, because a step comes after the steps that it may read.
        """
        found: dict[str, SensitivePaths] = {}
        scope = within(self.marks, "input")
        for planned in self.run.planned_steps:
            templates = self._workflow.inputs[planned.name]
            of_item = within(sensitive_paths_of(templates.for_each, scope), "item")
            members = self.run.items(planned) or [planned]
            paths = self._of_inputs(members, scope | of_item, self.marks)
            found |= {step.name: paths for step in (planned, *members)}
            gives = [self._of_reply(step, found) if replies else NONE for step in members]
            shown = within(paths, "input").union(*gives)
            if planned.is_list:
                shown = frozenset((f"{first}s", *rest) for first, *rest in shown)
            scope |= within(shown, "steps", planned.name)
            for step, given in zip(members, gives, strict=True):
                for compensation in self.run.compensations(step):
                    known = scope | of_item | given
                    found[compensation.name] = self._of_inputs([compensation], known, paths)
        return found

    def _of_inputs(
        self, steps: Sequence[Step], scope: SensitivePaths, if_omitted: SensitivePaths
    ) -> SensitivePaths:
        """Return the sensitive paths of these steps' input, in each version that they used."""
        name, direction = planned_name(steps[0].name), steps[0].direction
        versions = {self.run.version, *(version for step in steps for version in step.workflows)}
        templates = (getattr(self._workflow_of(v).inputs[name], direction) for v in versions)
        return NONE.union(
            *(if_omitted if each is None else sensitive_paths_of(each, scope) for each in templates)
        )

    def _of_reply(self, step: Step, by_step: dict[str, SensitivePaths]) -> SensitivePaths:
        targets = (compensation.target or "" for compensation in self.run.compensations(step))
        named = (*step.evidence.references, *step.evidence.refused, *targets)
        reference = within(WHOLE, "reference") if any(map(self.hides, named)) else NONE
        return reference | (within(WHOLE, "result") if self._may_know(step, by_step) else NONE)
