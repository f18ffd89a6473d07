"""Scenario mode's own Flask application: the ordinary pages and API, without sign-in."""

import secrets
from functools import partial
from pathlib import Path

from flask import Blueprint, Flask, request

from app.api.app import create_api
from app.engine.core.engine import Engine
from app.scenarios import index, practice_pages, toolbar, visits
from app.scenarios.copies import Copies
from app.storage.store import Store
from app.web import assets, pages, protection

_files = Blueprint(
    "scenario_files",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/scenario-files",
)


def _asset(name: str) -> str:
    """Return an asset's URL without the copy's prefix, so that a browser fetches it only once."""
    return assets.asset(name).removeprefix(request.script_root)


def create_app(folder: Path) -> Flask:
    """Build the application. It takes only an empty folder, so it cannot be given a live store."""
    copies = Copies(folder)
    app = create_api(Engine(Store(copies.blank)), identify=partial(visits.admit, copies))
    app.extensions["copies"] = copies
    # One cookie for all of a visitor's copies.
    protection.register(app, secrets.token_hex(32), "counterfoil_scenarios", whole_host=True)
    app.before_request(visits.let_colleague_act_first)
    app.after_request(visits.run_worker)
    pages.register(app)
    for blueprint in (_files, index.blueprint, toolbar.blueprint, practice_pages.blueprint):
        app.register_blueprint(blueprint)
    app.jinja_env.globals["asset"] = _asset
    app.config.update(
        CONSOLE_LABEL="Synthetic",
        CONSOLE_TOOLBAR="scenarios/toolbar.html",
    )
    app.wsgi_app = visits.mounted(app.wsgi_app, copies)  # type: ignore[assignment]
    return app
