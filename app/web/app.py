"""The whole Flask application: the API and the console."""

from flask import Flask

from app.api.app import create_api
from app.engine.engine import Engine


def create_app(engine: Engine) -> Flask:
    return create_api(engine)
