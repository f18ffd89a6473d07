"""Serves the HTML shells of the destinations, the reconcile form and a statement's preview."""

from flask import Blueprint, render_template

from app.api.context import actor, engine
from app.engine.errors import NotFound
from app.engine.statements import preview
from app.policy import access
from app.policy.actions import bulk
from app.policy.model.enums import Role
from app.policy.rules.contract_gaps import has_outside_effects
from app.policy.statements import receipts
from app.policy.statements.model import MAX_BYTES

blueprint = Blueprint("destination_pages", __name__)


@blueprint.get("/destinations")
def index() -> str:
    who = actor(Role.VIEWER)
    return render_template(
        "destinations.html",
        may_pause=who.is_at_least(access.PAUSES),
        may_resume=who.is_at_least(access.RESUMES),
        may_reconcile=who.is_at_least(receipts.ROLE),
        bulk_actions=[name for name in bulk.ACTIONS if who.is_at_least(bulk.role_for(name))],
    )


@blueprint.get("/reconcile")
@blueprint.get("/reconcile/<id:adapter>")
def reconcile(adapter: str | None = None) -> str:
    actor(receipts.ROLE)
    if adapter is not None:
        with engine().read_only() as uow:
            preview.layout_of(uow, adapter)  # It refuses an unknown adapter.
            if not has_outside_effects(uow.definitions.contracts[adapter]):
                raise NotFound(f"The adapter {adapter} makes no effect that a statement lists.")
    return render_template("reconcile.html", adapter=adapter, action=adapter, max_bytes=MAX_BYTES)


@blueprint.get(f"/bulk/{preview.ACTION}/<id:bulk_id>")
def statement(bulk_id: str) -> str:
    actor(Role.VIEWER)
    with engine().store.read() as conn:
        found, *_ = preview.find(conn, bulk_id)
    return render_template("statement.html", adapter=found.adapter, action=bulk_id)
