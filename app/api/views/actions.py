"""Endpoints that submit a command for each action, and that report a command's outcome."""

from collections.abc import Callable

from app.api.context import Blueprint, actor, engine
from app.api.problems import Problem
from app.api.projections import operations as views
from app.api.projections.runs import run_view
from app.api.projections.steps import detail
from app.api.schemas import actions as schemas
from app.api.schemas.runs import Run
from app.api.schemas.steps import StepDetail
from app.engine.commands.submit import FORBIDDEN, Command, submit, visible_run
from app.engine.errors import NotFound
from app.policy import access
from app.policy.actions.spec import Body
from app.policy.actions.table import SPECS
from app.policy.model.enums import ActionName
from app.storage.runtime import operations
from app.storage.runtime.operations import Operation
from app.values import Json
from app.wording.actions.table import WORDING

blueprint = Blueprint("actions", __name__, description="Actions, each applied at most once.")


@blueprint.get("/operations/<id:operation_id>")
@blueprint.response(200, schemas.Operation)
def show(operation_id: str) -> Json:
    """Read a command's outcome. 404 means that it never arrived."""
    with engine().read_only() as uow:
        operation = operations.find(uow.conn, operation_id)
        if operation is None or not access.may_see_operation(actor(), operation.actor):
            raise NotFound("No command with this id has arrived.")
        journal = visible_run(uow, actor(), operation.run)
        view = views.current_view(journal, operation, actor())
        if operation.refusal:
            view["message"] = views.why_refused(journal, operation, actor())
        return view


def _view_for(action: ActionName) -> Callable[..., Json]:
    def act(body: Json, run_id: str, name: str | None = None) -> Json:
        basis = body.pop("basis", None)
        command = Command(
            body.pop("operation_id"), body.pop("revision"), action, run_id, name, body, basis
        )
        operation = submit(engine(), actor(), command)
        if operation.refusal:
            raise _refusal(operation, operation.refusal)
        return views.as_received(operation, actor())

    act.__doc__ = f"{WORDING[action].label}."
    return act


def _refusal(operation: Operation, code: str) -> Problem:
    who = actor()
    with engine().read_only() as uow:
        journal = visible_run(uow, who, operation.run)
        if operation.step and who.sees_evidence:
            current = StepDetail().dump(detail(journal, operation.step, who))
        else:
            current = Run().dump(run_view(journal, who))
        return Problem(
            403 if code == FORBIDDEN else 409,
            code,
            views.why_refused(journal, operation, who),
            current=current,
            operation=schemas.Operation().dump(views.as_received(operation, who)),
        )


def _add(path: str, scope: str, action: ActionName, body: Body) -> None:
    view = blueprint.response(202, schemas.Operation)(_view_for(action))
    view = blueprint.arguments(schemas.command_schema(body))(view)
    blueprint.add_url_rule(f"{path}/actions/{action}", f"{scope}_{action}", view, methods=["POST"])


for _spec in SPECS.values():
    if _spec.body and _spec.on_step:
        _add("/runs/<id:run_id>/steps/<id:name>", "step", _spec.name, _spec.body)
    if _spec.body and _spec.on_run:
        _add("/runs/<id:run_id>", "run", _spec.name, _spec.body)
