"""The list of scenarios, and opening one."""

from flask import Blueprint, abort, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.scenarios.copies import Copies
from app.scenarios.scripts import GROUPS, SCENARIOS
from app.scenarios.visits import INDEX, root_of, visitor

blueprint = Blueprint("index", __name__, url_prefix=INDEX)


@blueprint.get("", strict_slashes=False)
def show() -> str:
    visitor()  # Named now, so that tabs opened together from here belong to one visitor.
    gone = SCENARIOS.get(request.args.get("gone", ""))
    return render_template("scenarios/index.html", groups=GROUPS, gone=gone)


@blueprint.get("/<name>")
def open_copy(name: str) -> ResponseReturnValue:
    """Reset is this too. A new address leaves the old copy's drafts behind."""
    scenario = SCENARIOS.get(name) or abort(404)
    copies: Copies = current_app.extensions["copies"]
    copies.discard(request.args.get("replaces", ""), visitor())
    copy = copies.open(scenario, visitor())
    return redirect(root_of(copy, scenario.seat) + scenario.first_page, 303)
