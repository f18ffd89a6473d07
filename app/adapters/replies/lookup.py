"""A lookup, through all of its pages."""

import asyncio
import contextlib

from app.adapters.call import Call, interrupted
from app.adapters.http.render import Request, render_request
from app.adapters.http.signing import with_signature
from app.adapters.replies.reading import Clock, Reading, exchange
from app.adapters.transport import Gate, Reply, Transport
from app.definitions.expressions.templates import RenderError
from app.definitions.model import Http, LookupQuery
from app.policy.classify import lookup
from app.policy.classify.bodies import Integrity
from app.policy.classify.http import as_listing
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace

MAX_PAGES = 1000
MAX_FOUND = 100


async def look_up(
    call: Call, query: LookupQuery, transport: Transport, gate: Gate, clock: Clock
) -> Observation:
    """What earlier pages found is kept, whatever becomes of the later ones."""
    request, found = call.rendered.request, dict[str, None]()
    asked = {request.url}
    age, flaw = 0.0, None
    while True:
        try:
            answer = await exchange(call, request, transport, gate, clock)
        except asyncio.CancelledError:
            answer = interrupted(gate.passed, clock())
        if isinstance(answer, Observation):
            observation, following = answer, None
        else:
            observation, following = _read_page(answer, query)
        if (
            isinstance(answer, Reading)
            and observation.outcome is Outcome.ANSWERED
            and answer.status
        ):
            age = max(age, lookup.age_of(answer.reply.headers, call.attempt.began_at))
            flaw = flaw or lookup.why_incomplete(answer.status, answer.reply.headers, request.url)
            if observation.complete and following is None:
                flaw = flaw or _why_not_the_last_page(answer.reply, query)
        del answer  # Parsed, a page can take 25 times its size, and many lookups wait at once.
        found.update(dict.fromkeys(observation.references))
        is_endless = following is not None and (following.url in asked or len(asked) >= MAX_PAGES)
        if following is None or is_endless or len(found) > MAX_FOUND:
            break
        request = following
        asked.add(request.url)
    return replace(
        observation,
        references=tuple(found)[:MAX_FOUND],
        complete=observation.complete
        and following is None
        and len(found) <= MAX_FOUND
        and not flaw,
        detail=observation.detail or flaw,
        age=age,
    )


def _why_not_the_last_page(reply: Reply, query: LookupQuery) -> str | None:
    unpaged_json = None
    if query.complete is True and query.next_page is None:
        with contextlib.suppress(RenderError):
            unpaged_json = reply.json
    return lookup.why_not_the_last_page(reply.headers, unpaged_json)


def _read_page(reading: Reading, query: LookupQuery) -> tuple[Observation, Request | None]:
    """Text whose end is not marked can show an effect, but it cannot show that there is none."""
    if reading.reply.integrity is not Integrity.UNMARKED:
        return _evaluate_page(reading, query)
    distrusted = replace(reading.reply, integrity=Integrity.MAY_BE_CUT)
    observation, following = _evaluate_page(replace(reading, reply=distrusted), query)
    if observation.code is ErrorCode.REPLY_UNREADABLE:
        observation = replace(observation, references=_evaluate_page(reading, query)[0].references)
    return observation, following


def _evaluate_page(reading: Reading, query: LookupQuery) -> tuple[Observation, Request | None]:
    if no_answer := reading.why_no_answer(query.succeeded):
        return reading.failure(*no_answer), None
    field, references, following = "references", tuple[str, ...](), None
    try:
        listed, well_formed = as_listing(reading.value(query.references))
        references = tuple(map(reading.safe, listed))
        if not well_formed:
            raise RenderError("this did not give a list of references")
        field = "complete"
        complete = reading.truth(query.complete)
        # A declared `complete` ends the paging. Without one, the lack of a next page does.
        field = "next_page"
        page = None if complete and query.complete is not True else reading.value(query.next_page)
        if page and not isinstance(page, dict):
            raise RenderError("this did not give an object of query fields")
        if page and isinstance(query.call, Http):
            rendered = render_request(query.call, reading.call.scope, page)
            following = with_signature(rendered, query.call, reading.call.scope).request
    except RenderError as error:
        detail = str(error.within(f"lookup.{field}"))
        observation = reading.failure(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, detail)
        return replace(observation, references=references), None
    status = reading.status
    observation = Observation(
        Outcome.ANSWERED, reading.now, None, status, references, complete=complete
    )
    return observation, following
