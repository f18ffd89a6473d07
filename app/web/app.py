"""The whole Flask application: the API, the console's pages, sign-in and the metrics."""

from collections.abc import Collection
from contextlib import suppress

from flask import Flask, Response, g, request

from app.api.app import create_api
from app.api.context import engine
from app.api.views import metrics
from app.engine.core.engine import Engine
from app.policy.rules import restore
from app.storage.accounts import sign_ins
from app.storage.runtime import workers
from app.storage.store import StoreUnavailable
from app.web import account_pages, first_admin, invitations, pages, protection, proxy, sign_in
from app.web.server_settings import Network, Provider


def create_app(
    served: Engine,
    public_url: str | None = None,
    proxies: Collection[Network] = (),
    provider: Provider | None = None,
) -> Flask:
    app = create_api(served, sign_in.identify)
    with served.store.read() as conn:
        protection.register(app, sign_ins.signing_key(conn), cookie="counterfoil")
    pages.register(app)
    sign_in.register(app)
    app.register_blueprint(account_pages.blueprint)
    app.register_blueprint(invitations.blueprint)
    app.register_blueprint(first_admin.blueprint)
    app.register_blueprint(metrics.blueprint)
    app.after_request(_add_status_headers)
    if provider:
        from app.web import oidc  # Authlib and requests are large, and most servers need neither.

        oidc.register(app, provider)
    if public_url:
        proxy.use_public_url(app, public_url)
    if proxies:
        proxy.trust(app, proxies)
    return app


def _add_status_headers(response: Response) -> Response:
    """Tell a polling page whether workers are alive, and whether a restore has paused writes.

    Headers need no extra request, and do not change the ETag.
    """
    is_poll = request.method == "GET" and "X-CSRF-Token" in request.headers and "actor" in g
    if is_poll and response.status_code < 400:
        with suppress(StoreUnavailable), engine().read_only() as uow:
            alive = workers.alive(uow.conn, uow.now)
            response.headers["Counterfoil-Workers"] = str(alive.workers)
            if g.actor.sees_evidence and restore.pauses_all_writes(uow.global_state):
                response.headers["Counterfoil-Restored"] = "writes paused"
    return response
