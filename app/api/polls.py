"""Shares the answer to an expensive poll among the pages that ask for it."""

import functools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from flask import Response, request

from app.api.context import View, actor, engine, holding, without_slot
from app.engine.core.engine import Engine
from app.values import Json

_MOST_KEPT = 64
_REST_FACTOR, _LONGEST_REST = 3, 1.0


@dataclass
class _Poll:
    """The latest answer to one question."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    body: bytes = b""
    version: object = None
    began_at: float = float("-inf")
    rests_until: float = float("-inf")


_polls: WeakKeyDictionary[Engine, dict[str, _Poll]] = WeakKeyDictionary()
_polls_lock = threading.Lock()
_computing = threading.Semaphore(2)  # Polls leave the other threads and connections to the rest.


def shared(period: Callable[[Json], float]) -> Callable[[View], View]:
    """Let requests with If-None-Match reuse a view's answer while nothing has been committed.

    The answer may depend on the query, the caller's rights, the store and the time. `period` gives
    seconds for the query, and no answer is reused once the clock passes a multiple of them.
    """

    def decorate(view: View) -> View:
        @functools.wraps(view)
        def answer(query: Json) -> Response:
            if not request.if_none_match:
                fresh: Response = view(query)
                return fresh
            arrived_at, seconds = time.monotonic(), period(query)
            rights = actor().role, actor().workflows
            poll = _poll_for(repr((request.path, rights, sorted(query.items()))))
            with holding(poll.lock, request.environ):
                # An answer that was begun after this request arrived is as new as its own would be.
                if poll.began_at <= arrived_at and poll.version != _version(seconds):
                    _compute(poll, lambda: view(query), seconds)
                return Response(poll.body, mimetype="application/json")

        return answer

    return decorate


def _compute(poll: _Poll, view: Callable[[], Response], seconds: float) -> None:
    # A busy store changes between any two polls. Waiting lets more of them share the next answer.
    with without_slot(request.environ):
        time.sleep(max(0.0, poll.rests_until - time.monotonic()))
    with holding(_computing, request.environ):
        # The version is read first, so that a commit during the view outdates the answer.
        began_at, version = time.monotonic(), _version(seconds)
        poll.body = view().get_data()
    now = time.monotonic()
    poll.began_at, poll.version = began_at, version
    poll.rests_until = now + min(_LONGEST_REST, _REST_FACTOR * (now - began_at))


def _version(seconds: float) -> object:
    return engine().store.data_version(), engine().clock() // seconds


def _poll_for(question: str) -> _Poll:
    with _polls_lock:
        kept = _polls.setdefault(engine(), {})
        kept[question] = poll = kept.pop(question, None) or _Poll()
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]  # The one that was asked for longest ago.
    return poll
