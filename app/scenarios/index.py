"""The pages that list the scenarios and open one."""

from flask import Blueprint, abort, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.scenarios.copies import Copies
from app.scenarios.scripts import GROUPS, SCENARIOS
from app.scenarios.visits import INDEX, root_of, visitor

blueprint = Blueprint("index", __name__, url_prefix=INDEX)


@blueprint.get("", strict_slashes=False)
def show() -> str:
    visitor()  # Assign the visitor's id now, so that tabs opened together from here share it.
    gone = SCENARIOS.get(request.args.get("gone", ""))
    return render_template("scenarios/index.html", groups=GROUPS, gone=gone)


@blueprint.get("/<name>")
def open_copy(name: str) -> ResponseReturnValue:
    """Open a fresh copy. Reset uses this too: the new address leaves the old drafts behind."""
    scenario = SCENARIOS.get(name) or abort(404)
    copies: Copies = current_app.extensions["copies"]
    copies.discard(request.args.get("replaces", ""), visitor())
    copy = copies.open(scenario, visitor())
    return redirect(root_of(copy, scenario.seat) + scenario.first_page, 303)
