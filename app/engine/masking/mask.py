"""Mask one run that has sensitive fields. Its payloads are then named by stand-in digests."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

from app import values
from app.adapters.masking import MaskedRequest
from app.adapters.record.mask import sensitive_paths_of_record
from app.adapters.registry import masked_request
from app.definitions.adapters.record import Record
from app.definitions.privacy.taint import Taint
from app.engine.core.transaction import Transaction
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


def sensitive_paths_for(uow: Transaction, workflow: str, version: str) -> SensitivePaths | None:
    """Return the sensitive paths, or None if no version of the workflow has had any."""
    ever_sensitive = sensitive_workflows.load(uow.conn, uow.stored_state.stamp).get(workflow)
    return (
        None if ever_sensitive is None else ever_sensitive | uow.catalog.workflow(version).sensitive
    )


def mask_of(uow: Transaction, number: int, run: Run) -> "Mask | None":
    paths = sensitive_paths_for(uow, run.workflow, run.version)
    return None if paths is None else Mask(uow, number, run, paths)


class Mask:
    def __init__(self, uow: Transaction, number: int, run: Run, paths: SensitivePaths) -> None:
        self._conn, self._catalog, self._number, self._run = uow.conn, uow.catalog, number, run
        self._keyed = partial(leak_filter.stand_in, salt=uow.stored_state.salt, run=run.id)
        self._originals: dict[str, str] = {}
        self._filtered: dict[tuple[str, ErrorCode | None], str] = {}
        self._payloads: dict[str, Any] = {}
        self.taint = Taint(run, uow.catalog.workflow, paths, self._stored)
        masker = Masker(self._filter_text, self._stand_in, cache(self.taint.hides))
        self.over, self.over_event = masker.over, masker.over_event

    def original(self, shown: str) -> str | None:
        """Return the text behind a stand-in that this mask has given out."""
        return self._originals.get(shown)

    def context(self, ctx: StepContext) -> StepContext:
        """Return a masked context, for a message that is written while the run is changed."""
        return context_of(self.over(ctx.run), ctx.step.name, ctx.global_state)

    def mask_message(self, sentence: str) -> str:
        """Mask a stored message, which may be from before the field was declared sensitive."""
        self.over((self._run, *(event.data for event in self.events)))
        replacements = [(text, shown) for (text, _), shown in self._filtered.items()]
        replacements += [(text, shown) for shown, text in self._originals.items()]
        for text, shown in sorted(replacements, key=lambda pair: -len(pair[0])):
            if text != shown and text.strip("."):
                sentence = sentence.replace(visible(text).rstrip("."), visible(shown).rstrip("."))
        return sentence

    @cached_property
    def events(self) -> list[Event]:
        """The run's events, unmasked."""
        return runs.load_events(self._conn, self._number)

    def payload(self, shown: str, read: Callable[[str], Any]) -> Any:
        """Return a masked payload. One whose origin is not known is hidden entirely."""
        digest = self._originals.get(shown)
        if digest is None:
            return MASK
        value = read(digest)
        if value is None and self._run.purged:
            return None
        if digest not in self._payloads:
            self._payloads[digest] = value
        found = [paths for each, paths in self.taint.inputs() if each == digest]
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
                return MASK if self.taint.may_know(self._run.steps[event.step or ""]) else value
        return MASK

    def _result(self, step: Step, value: Any) -> Any:
        sharing = [s for s in self._run.steps.values() if s.evidence.result == step.evidence.result]
        if not any(map(self.taint.may_know, sharing)):
            return value
        if any(each.flow.signal_id is not None for each in sharing):
            return MASK
        call = step.writes.binding and self._catalog.binding(step.writes.binding).adapter.call
        if isinstance(call, Record):
            return hide(value, sensitive_paths_of_record(call, self._scope(step.name)))
        shown = [each for each in step.evidence.references if not self.taint.hides(each)]
        return self._leak_filter.value(value, shown)

    def _stand_in(self, text: str) -> str:
        shown = self._keyed(text)
        self._originals[shown] = text
        return shown

    def _filter_text(self, text: str, code: ErrorCode | None) -> str:
        if (text, code) not in self._filtered:
            self._filtered[text, code] = (
                self._leak_filter.text(text, code) if self.taint.marks else text
            )
        return self._filtered[text, code]

    @cached_property
    def _leak_filter(self) -> LeakFilter:
        """A filter for every sensitive value that the run has held or sent, under any key."""
        try:
            sent = [value for request in self._requests.values() for value in request.hidden_values]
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
        return masked_request(self._stored(digest), adapter, attempt.kind, scope)

    def _scope(self, name: str) -> SensitivePaths:
        return within(self.taint.of_step(name), "input")

    def _stored(self, digest: str) -> Any:
        if digest not in self._payloads:
            place = (self._number, digest)
            self._payloads[digest] = values.decode(runs.load_payloads(self._conn, [place])[place])
        return self._payloads[digest]
