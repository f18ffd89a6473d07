"""One run with sensitive fields, as it is shown. Its payloads go by their stand-in digests."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

from app import values
from app.adapters.masked import MaskedRequest, recorded_marks
from app.definitions.model import Record
from app.definitions.privacy.taint import Taint
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.events import (
    AttemptReported,
    AttemptStarted,
    Event,
    InputBuilt,
    InputCorrected,
    InputRechecked,
    InputRevised,
)
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import ErrorCode
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.privacy import leak_filter
from app.policy.privacy.leak_filter import LeakFilter
from app.policy.privacy.masking import Masker
from app.policy.privacy.redaction import visible
from app.policy.privacy.sensitive_paths import MASK, NONE, WHOLE, SensitivePaths, hide, within
from app.storage.queries import sensitive_workflows
from app.storage.runtime import runs


def marks_for(uow: UnitOfWork, workflow: str, version: str) -> SensitivePaths | None:
    """None if no version of the workflow has had any."""
    lasting = sensitive_workflows.load(uow.conn, uow.stored_state.stamp).get(workflow)
    return None if lasting is None else lasting | uow.catalog.workflow(version).sensitive


def mask_of(uow: UnitOfWork, number: int, run: Run) -> "Mask | None":
    marks = marks_for(uow, run.workflow, run.version)
    return None if marks is None else Mask(uow, number, run, marks)


class Mask:
    def __init__(self, uow: UnitOfWork, number: int, run: Run, marks: SensitivePaths) -> None:
        self._link, self._catalog, self._number, self._run = uow.conn, uow.catalog, number, run
        self._keyed = partial(leak_filter.stand_in, salt=uow.stored_state.salt, run=run.id)
        self._originals: dict[str, str] = {}
        self._said: dict[tuple[str, ErrorCode | None], str] = {}
        self._kept: dict[str, Any] = {}
        self.taint = Taint(run, uow.catalog.workflow(run.version), marks, self._stored)
        masker = Masker(self._words, self._stand_in, cache(self.taint.hides))
        self.over, self.over_event = masker.over, masker.over_event

    def original(self, shown: str) -> str | None:
        """What a stand-in that has been given out stands for."""
        return self._originals.get(shown)

    def context(self, ctx: StepContext) -> StepContext:
        """For a sentence that is made while the run is being changed."""
        return context_of(self.over(ctx.run), ctx.step.name, ctx.global_state)

    def retold(self, sentence: str) -> str:
        """For one that was stored, perhaps before the field was marked."""
        self.over((self._run, *(event.data for event in self.events)))
        told = [(said, shown) for (said, _), shown in self._said.items()]
        told += [(text, shown) for shown, text in self._originals.items()]
        for text, shown in sorted(told, key=lambda pair: -len(pair[0])):
            if text != shown and text.strip("."):
                sentence = sentence.replace(visible(text).rstrip("."), visible(shown).rstrip("."))
        return sentence

    @cached_property
    def events(self) -> list[Event]:
        """As they are stored."""
        return runs.load_events(self._link, self._number)

    def payload(self, shown: str, read: Callable[[str], Any]) -> Any:
        """One that cannot be placed is hidden whole."""
        digest = self._originals.get(shown)
        if digest is None:
            return MASK
        value = read(digest)
        if value is None and self._run.purged:
            return None
        if digest not in self._kept:
            self._kept[digest] = value
        found = [marks for each, marks in self.taint.inputs() if each == digest]
        if found:
            return hide(value, NONE.union(*found))
        for step in self._run.steps.values():
            if step.evidence.result == digest:
                return self._result(step, value)
        if not self._run.purged and digest in self._requests:
            return self._requests[digest].shown
        for event in self.events:
            if (
                isinstance(event.data, AttemptReported)
                and event.data.observation.artifact == digest
            ):
                return MASK if self.taint.was_told(self._run.steps[event.step or ""]) else value
        return MASK

    def _result(self, step: Step, value: Any) -> Any:
        sharing = (s for s in self._run.steps.values() if s.evidence.result == step.evidence.result)
        if not any(map(self.taint.was_told, sharing)):
            return value
        call = step.writes.binding and self._catalog.binding(step.writes.binding).adapter.call
        if isinstance(call, Record):
            return hide(value, recorded_marks(call, self._scope(step.name)))
        shown = [each for each in step.evidence.references if not self.taint.hides(each)]
        return self._echoes.value(value, shown)

    def _stand_in(self, text: str) -> str:
        shown = self._keyed(text)
        self._originals[shown] = text
        return shown

    def _words(self, said: str, code: ErrorCode | None) -> str:
        if (said, code) not in self._said:
            self._said[said, code] = self._echoes.text(said, code) if self.taint.marks else said
        return self._said[said, code]

    @cached_property
    def _echoes(self) -> LeakFilter:
        """Of every value that the run has held or sent, under any key."""
        try:
            sent = [value for request in self._requests.values() for value in request.taken_out]
        except KeyError:
            return LeakFilter(None)
        return self.taint.echoes(self._inputs(), sent)

    def _inputs(self) -> Iterator[tuple[str, SensitivePaths]]:
        yield from self.taint.inputs()
        for event in self.events:
            match event.data:
                case (
                    InputBuilt(digest)
                    | InputRevised(digest)
                    | InputCorrected(digest)
                    | InputRechecked(digest)
                ) if digest:
                    yield digest, self.taint.of_step(event.step or "")

    @cached_property
    def _requests(self) -> dict[str, MaskedRequest]:
        found: dict[str, MaskedRequest] = {}
        for event in self.events:
            if event.step and isinstance(event.data, AttemptStarted):
                attempt = event.data.attempt
                if attempt.request and attempt.request not in found:
                    found[attempt.request] = self._request(event.step, attempt, attempt.request)
        return found

    def _request(self, name: str, attempt: Attempt, digest: str) -> MaskedRequest:
        scope = self._scope(name)
        if attempt.reference and self.taint.hides(attempt.reference):
            scope |= within(WHOLE, "reference")
        adapter = self._catalog.binding(attempt.binding).adapter
        return MaskedRequest(self._stored(digest), adapter, attempt.kind, scope)

    def _scope(self, name: str) -> SensitivePaths:
        return within(self.taint.of_step(name), "input")

    def _stored(self, digest: str) -> Any:
        if digest not in self._kept:
            place = (self._number, digest)
            self._kept[digest] = values.decode(runs.load_payloads(self._link, [place])[place])
        return self._kept[digest]
