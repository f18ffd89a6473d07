"""Tracks who else has a step open. It is a hint and not a lock, so it is kept only in memory."""

import threading
from weakref import WeakKeyDictionary

from app.api.context import Blueprint, actor, engine
from app.api.schemas.steps import Viewers
from app.engine.commands.submit import visible_run
from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.values import Json

blueprint = Blueprint("viewers", __name__, description="Who else is reading a step.")
_REMEMBERED_FOR = 20.0
_seen: WeakKeyDictionary[Engine, dict[tuple[str, str, str], float]] = WeakKeyDictionary()
_lock = threading.Lock()


@blueprint.put("/runs/<id:run_id>/steps/<id:name>/viewers")
@blueprint.response(200, Viewers)
def arrive(run_id: str, name: str) -> Json:
    """Say that you are reading a step, and learn who else has been in the last 20 seconds."""
    who = actor(Role.OPERATOR)
    with engine().read_only() as uow:
        visible_run(uow, who, run_id, name)
    with _lock:
        known = _seen.get(engine(), {})
        recent = {key: at for key, at in known.items() if at > uow.now - _REMEMBERED_FOR}
        _seen[engine()] = {**recent, (run_id, name, who.name): uow.now}
    here = (viewer for *step, viewer in recent if step == [run_id, name])
    return {"others": sorted(viewer for viewer in here if viewer != who.name)}
