"""Serve a request about one run: a start, or a request of a guard.

Requests that arrive together share one transaction, since a commit costs much the same for one as
for many. Each is answered only after that commit, and as if it had been served alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from app import values
from app.definitions.input_schema.keywords import Undecided
from app.definitions.model import Definitions
from app.engine.commands.accounts import require_workflows
from app.engine.commands.start import Errors, Intent, begin_run, errors_in, queue_of, require_same
from app.engine.commands.submit import visible_run
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, Invalid
from app.engine.masking.reader import masked_view
from app.errors import CounterfoilError
from app.policy.access import Actor
from app.storage.accounts import accounts
from app.storage.backends import locks
from app.storage.runtime import runs
from app.storage.store import LockScope, StoreUnavailable

T = TypeVar("T")
# Changes a run. The function that it returns builds the answer, once the change has been saved.
Change = Callable[[Journal], Callable[[], T]]


@dataclass(eq=False)
class _Request:
    run_id: str
    actor: Actor
    intent: Intent | None
    change: Change[Any]
    _errors: dict[str, Errors] = field(default_factory=dict)  # By the definitions' version.
    is_new: bool = False
    is_served: bool = False
    result: Any = None
    failure: Exception | None = None

    def errors_under(self, definitions: Definitions) -> Errors:
        if self.intent and definitions.version not in self._errors:
            try:
                self._errors[definitions.version] = errors_in(definitions, self.intent)
            except Undecided as error:  # It must not refuse a repeat.
                self._errors[definitions.version] = {"input": [str(error)]}
        return self._errors.get(definitions.version, {})

    def fail(self, failure: Exception) -> None:
        self.is_served, self.failure = True, failure


def start_run(
    engine: Engine, actor: Actor, intent: Intent, view: Callable[[Journal], T]
) -> tuple[T, bool]:
    """Start the run unless it exists. Return its masked view, and whether it is new."""

    def no_change(journal: Journal) -> Callable[[], T]:
        return partial(masked_view, journal, view)

    request = _submit(engine, _Request(intent.id, actor, intent, no_change))
    return request.result, request.is_new


def change_run(
    engine: Engine, actor: Actor, run_id: str, change: Change[T], intent: Intent | None = None
) -> T:
    """Change a run that the actor may see. With an intent, first start it unless it exists.

    `change` may be called again in a new transaction, so it must change nothing outside the store.
    """
    result: T = _submit(engine, _Request(run_id, actor, intent, change)).result
    return result


def _submit(engine: Engine, request: _Request) -> _Request:
    if intent := request.intent:
        require_workflows(request.actor, intent.workflow)
        if definitions := engine.last_definitions:
            request.errors_under(definitions)  # A schema can be slow, and nobody waits for it here.
    engine.request_groups.join(request, partial(_serve_group, engine))
    if not request.is_served:
        _serve(engine, [request], skip_locked=False)
    try:
        if request.failure:
            raise request.failure
        return request
    finally:
        request.failure = None  # Its traceback holds the request, so a large input would linger.


def _serve_group(engine: Engine, group: Sequence[_Request]) -> None:
    """Serve what can be served together. The thread of each other request then serves it alone."""
    try:
        _serve(engine, group, skip_locked=True)
    except Exception as error:
        if isinstance(error, StoreUnavailable) or len(group) == 1:
            for request in group:
                if not request.is_served:
                    request.fail(error)


def _serve(engine: Engine, group: Sequence[_Request], skip_locked: bool) -> None:
    with engine.transaction(LockScope.RUN, notify=False) as uow:
        group = _with_valid_tokens(uow, group)
        starting = [each.run_id for each in group if each.intent]
        if not skip_locked:
            locks.reserve(uow.conn, starting)
        elif held := locks.reserve_free(uow.conn, starting):
            group = [each for each in group if each.run_id not in held]
        existing = uow.find_all([each.run_id for each in group], skip_locked)
        free = (
            each for each in group if each.run_id not in existing or uow.has_loaded(each.run_id)
        )
        group = [each for each in free if _is_accepted(uow, each, each.run_id in existing)]
        if new := [each for each in group if each.run_id not in existing]:
            _begin_runs(uow, new)
        answers = {each: _change(uow, each) for each in group}
        uow.save()
        for request, answer in answers.items():
            request.result = answer()
        if uow.has_queued:
            engine.store.backend.notify_at_commit(uow.conn)
    for request in group:
        request.is_served, request.is_new = True, request in new


def _with_valid_tokens(uow: UnitOfWork, group: Sequence[_Request]) -> list[_Request]:
    for digest in {each.actor.unchecked_token for each in group}:
        if digest and accounts.holder_of(uow.conn, digest, uow.now) is None:
            for request in group:
                if request.actor.unchecked_token == digest:
                    request.fail(Forbidden("The token is no longer valid."))
    return [each for each in group if not each.is_served]


def _is_accepted(uow: UnitOfWork, request: _Request, exists: bool) -> bool:
    """Check a request before anything has changed, so that a refusal disturbs no other."""
    try:
        if (intent := request.intent) is None:
            visible_run(uow, request.actor, request.run_id)
        elif not exists or any(values.flaws(intent.input)):
            if errors := request.errors_under(uow.definitions):
                raise Invalid(errors)
        elif journal := uow.find(intent.id):
            # It is a repeat, even if the workflow has changed since.
            require_same(journal.run, request.actor, intent)
    except CounterfoilError as refusal:
        request.fail(refusal)
        return False
    return True


def _begin_runs(uow: UnitOfWork, new: Sequence[_Request]) -> None:
    queues = {}
    for number, request in zip(runs.new_numbers(uow.conn, len(new)), new, strict=True):
        assert request.intent
        workflow = uow.definitions.workflows[request.intent.workflow]
        uow.add(begin_run(uow, number, workflow.plan, request.intent, request.actor.name))
        if queue := queue_of(uow, workflow, request.intent):
            queues[number] = queue
    if queues:
        uow.join_queues(queues)
        uow.save()  # A run whose turn it is can then be guarded at once.


def _change(uow: UnitOfWork, request: _Request) -> Callable[[], Any]:
    answer = request.change(visible_run(uow, request.actor, request.run_id))
    if uow.traffic.is_locked:
        uow.save()  # Or the next guard could take the same trial, or the same slot of a ramp.
    return answer
