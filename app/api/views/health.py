"""Health checks for a load balancer or a monitor. They need no token."""

from flask import Blueprint, Response, jsonify

from app.api.context import engine
from app.api.problems import Problem
from app.policy.rules.copies import sends_nothing
from app.policy.rules.restore import pauses_all_writes
from app.storage.runtime import workers
from app.wording import store as words
from app.wording.phrases import span
from app.wording.store import HELD

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def serving() -> Response:
    """Report that this server can take requests, even if no worker would carry them out."""
    with engine().read_only():
        return jsonify(status="ready")


@blueprint.get("/readyz")
def working() -> Response:
    """Report that a worker and a scheduler are alive too, on this machine or another."""
    with engine().read_only() as uow:
        alive, is_paused = workers.alive(uow.conn, uow.now), pauses_all_writes(uow.global_state)
        is_copy = sends_nothing(uow.global_state)
    silence = span(workers.ALIVE_FOR)
    if not alive.schedulers:
        raise Problem(
            503, "no_scheduler", words.NO_SCHEDULER.format(span=silence), **alive._asdict()
        )
    if not alive.workers:
        raise Problem(503, "no_worker", words.NO_WORKER.format(span=silence), **alive._asdict())
    # A copied or restored store still answers 200, so that lost runs can be submitted again.
    if is_copy:
        return jsonify(status="store_copied", detail=HELD, **alive._asdict())
    return jsonify(status="restore_paused" if is_paused else "ready", **alive._asdict())
