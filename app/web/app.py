"""The whole Flask application: the API, the console's pages and sign-in."""

from flask import Flask

from app.api.app import create_api
from app.engine.engine import Engine
from app.storage import sign_ins
from app.web import first_admin, pages, protection, proxy, sign_in


def create_app(engine: Engine, public_url: str | None = None) -> Flask:
    app = create_api(engine, identify=sign_in.identify)
    with engine.store.read() as link:
        protection.register(app, sign_ins.signing_key(link), cookie="counterfoil")
    pages.register(app)
    sign_in.register(app)
    app.register_blueprint(first_admin.blueprint)
    if public_url:
        proxy.register(app, public_url)
    return app
