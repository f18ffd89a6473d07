"""One run with sensitive fields, as it is shown. Its payloads go by their stand-in digests."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

from app import values
from app.adapters.masked import MaskedRequest, recorded_marks
from app.definitions.exposure import Exposure
from app.definitions.model import Record
from app.engine.desk import Desk
from app.policy import echoes, facts
from app.policy.attempt import Attempt
from app.policy.case import Case, case_of
from app.policy.echoes import Echoes
from app.policy.facts import Event
from app.policy.marks import MASK, NONE, WHOLE, Marks, hide, within
from app.policy.masking import Veil
from app.policy.redaction import visible
from app.policy.run import Run
from app.policy.step import Step
from app.policy.vocabulary import ErrorCode
from app.storage import marked, runs


def marks_for(desk: Desk, workflow: str, version: str) -> Marks | None:
    """None if no version of the workflow has had any."""
    lasting = marked.load(desk.link, desk.conditions.stamp).get(workflow)
    return None if lasting is None else lasting | desk.catalog.workflow(version).sensitive


def mask_of(desk: Desk, number: int, run: Run) -> "Mask | None":
    marks = marks_for(desk, run.workflow, run.version)
    return None if marks is None else Mask(desk, number, run, marks)


class Mask:
    def __init__(self, desk: Desk, number: int, run: Run, marks: Marks) -> None:
        self._link, self._catalog, self._number, self._run = desk.link, desk.catalog, number, run
        self._keyed = partial(echoes.stand_in, salt=desk.conditions.salt, run=run.id)
        self._originals: dict[str, str] = {}
        self._said: dict[tuple[str, ErrorCode | None], str] = {}
        self._kept: dict[str, Any] = {}
        self.exposure = Exposure(run, desk.catalog.workflow(run.version), marks, self._stored)
        veil = Veil(self._words, self._stand_in, cache(self.exposure.hides))
        self.over, self.over_event = veil.over, veil.over_event

    def original(self, shown: str) -> str | None:
        """What a stand-in that has been given out stands for."""
        return self._originals.get(shown)

    def case(self, case: Case) -> Case:
        """For a sentence that is made while the run is being changed."""
        return case_of(self.over(case.run), case.step.name, case.world)

    def retold(self, sentence: str) -> str:
        """For one that was stored, perhaps before the field was marked."""
        self.over((self._run, *(event.fact for event in self.events)))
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
        found = [marks for each, marks in self.exposure.inputs() if each == digest]
        if found:
            return hide(value, NONE.union(*found))
        for step in self._run.steps.values():
            if step.evidence.result == digest:
                return self._result(step, value)
        if not self._run.purged and digest in self._requests:
            return self._requests[digest].shown
        for event in self.events:
            if isinstance(event.fact, facts.Observed) and event.fact.seen.artifact == digest:
                return MASK if self.exposure.was_told(self._run.steps[event.step or ""]) else value
        return MASK

    def _result(self, step: Step, value: Any) -> Any:
        sharing = (s for s in self._run.steps.values() if s.evidence.result == step.evidence.result)
        if not any(map(self.exposure.was_told, sharing)):
            return value
        call = step.writes.binding and self._catalog.binding(step.writes.binding).adapter.call
        if isinstance(call, Record):
            return hide(value, recorded_marks(call, self._scope(step.name)))
        shown = [each for each in step.evidence.references if not self.exposure.hides(each)]
        return self._echoes.value(value, shown)

    def _stand_in(self, text: str) -> str:
        shown = self._keyed(text)
        self._originals[shown] = text
        return shown

    def _words(self, said: str, code: ErrorCode | None) -> str:
        if (said, code) not in self._said:
            self._said[said, code] = self._echoes.text(said, code) if self.exposure.marks else said
        return self._said[said, code]

    @cached_property
    def _echoes(self) -> Echoes:
        """Of every value that the run has held or sent, under any key."""
        try:
            sent = [value for request in self._requests.values() for value in request.taken_out]
        except KeyError:
            return Echoes(None)
        return self.exposure.echoes(self._inputs(), sent)

    def _inputs(self) -> Iterator[tuple[str, Marks]]:
        yield from self.exposure.inputs()
        for event in self.events:
            match event.fact:
                case (
                    facts.InputBuilt(digest)
                    | facts.Revised(digest)
                    | facts.InputCorrected(digest)
                    | facts.Rechecked(digest)
                ) if digest:
                    yield digest, self.exposure.of_step(event.step or "")

    @cached_property
    def _requests(self) -> dict[str, MaskedRequest]:
        found: dict[str, MaskedRequest] = {}
        for event in self.events:
            if event.step and isinstance(event.fact, facts.Began):
                attempt = event.fact.attempt
                if attempt.request and attempt.request not in found:
                    found[attempt.request] = self._request(event.step, attempt, attempt.request)
        return found

    def _request(self, name: str, attempt: Attempt, digest: str) -> MaskedRequest:
        scope = self._scope(name)
        if attempt.reference and self.exposure.hides(attempt.reference):
            scope |= within(WHOLE, "reference")
        adapter = self._catalog.binding(attempt.binding).adapter
        return MaskedRequest(self._stored(digest), adapter, attempt.kind, scope)

    def _scope(self, name: str) -> Marks:
        return within(self.exposure.of_step(name), "input")

    def _stored(self, digest: str) -> Any:
        if digest not in self._kept:
            place = (self._number, digest)
            self._kept[digest] = values.decode(runs.load_payloads(self._link, [place])[place])
        return self._kept[digest]
