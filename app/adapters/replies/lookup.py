"""Runs a lookup page by page, and gathers what policy needs to judge the answer."""

import asyncio
import contextlib

from app.adapters.call import Call, Clock, interrupted
from app.adapters.http.render import render_request
from app.adapters.rendering import Request
from app.adapters.replies.reading import Reading
from app.adapters.transport import Gate, Transport
from app.definitions.adapters.http import Http
from app.definitions.expressions.templates import RenderError
from app.definitions.model import LookupQuery
from app.policy.classify import lookup
from app.policy.classify.http import as_listing, unreadable
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace


async def look_up(
    call: Call,
    query: LookupQuery,
    reader: type[Reading],
    transport: Transport,
    gate: Gate,
    clock: Clock,
) -> Observation:
    request, pages = call.rendered.request, lookup.Pages()
    urls_read = {request.url}
    while True:
        try:
            answer = await reader.exchange(call, request, transport, gate, clock)
        except asyncio.CancelledError:
            answer = interrupted(gate.passed, clock())
        if isinstance(answer, Observation):
            page, following, http = answer, None, None
        else:
            page, following = _read_page(answer, query)
            is_answer = page.outcome is Outcome.ANSWERED
            http = _http_answer(answer, query, request.url) if is_answer else None
        has_next = following is not None
        pages = lookup.add_page(pages, page, http, has_next, call.attempt.began_at)
        del answer, http  # A parsed page can take 25 times its size, and many lookups wait at once.
        if following is None or not lookup.may_read_page(pages, following.url, urls_read):
            return lookup.combine_pages(pages, page, has_next)
        request = following
        urls_read.add(request.url)


def _http_answer(reading: Reading, query: LookupQuery, url: str) -> lookup.HttpAnswer | None:
    if not reading.status:
        return None
    unpaged_json = None
    if query.complete is True and query.next_page is None:
        with contextlib.suppress(RenderError):
            unpaged_json = reading.reply.json
    return lookup.HttpAnswer(url, reading.status, reading.reply.headers, unpaged_json)


def _read_page(reading: Reading, query: LookupQuery) -> tuple[Observation, Request | None]:
    """Return what a page shows, and the request for the next page if there is one."""
    integrity = lookup.integrity_for_absence(reading.reply.integrity)
    if integrity is reading.reply.integrity:
        return _evaluate_page(reading, query)
    distrusted = reading.reply.with_integrity(integrity)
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
        references = tuple(map(reading.redacted, listed))
        if not well_formed:
            raise RenderError("this did not give a list of references")
        field = "complete"
        complete = reading.truth(query.complete)
        field = "next_page"
        is_last = lookup.ends_paging(complete, is_declared=query.complete is not True)
        page = None if is_last else reading.value(query.next_page)
        if page and not isinstance(page, dict):
            raise RenderError("this did not give an object of query fields")
        if page and isinstance(query.call, Http):
            following = render_request(query.call, reading.call.scope, page).request
    except RenderError as error:
        observation = reading.failure(*unreadable(str(error.within(f"lookup.{field}"))))
        return replace(observation, references=references), None
    status = reading.status
    observation = Observation(
        Outcome.ANSWERED, reading.now, None, status, references, complete=complete
    )
    return observation, following
