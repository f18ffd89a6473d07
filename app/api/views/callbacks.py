"""The endpoint that receives callbacks. A signature authenticates them instead of a token."""

import logging
import os

from flask import request

from app import values
from app.adapters.callback_signatures import Unsigned
from app.adapters.inbound_callbacks import NoSecret, Unreadable
from app.api import bodies
from app.api.context import Blueprint, engine
from app.api.problems import Problem
from app.api.schemas.guards import Acknowledgement
from app.engine.inbound.callbacks import SendAgain, receive_callback
from app.values import Json

blueprint = Blueprint("callbacks", __name__, description="Evidence that destinations send.")
log = logging.getLogger("counterfoil")


@blueprint.post("/callbacks/<id:adapter>")
@blueprint.response(200, Acknowledgement)
@blueprint.doc(security=[])
def receive(adapter: str) -> Json:
    """Report a step's result, signed as the adapter's `callback.signature` says."""
    body = bodies.content(values.MAX_BYTES, "A callback")
    headers = {name.lower(): value for name, value in request.headers}
    try:
        return {"status": receive_callback(engine(), adapter, body, headers, os.environ)}
    except Unsigned as error:
        raise Problem(403, error.code, str(error)) from None
    except Unreadable as error:
        log.warning("A callback for %s was refused. %s", adapter, error)
        raise Problem(422, error.code, str(error)) from None
    except SendAgain as error:
        raise Problem(503, error.code, str(error)) from None
    except NoSecret as error:
        # The sender is not authenticated, so only the log names the setting.
        log.warning("A callback for %s cannot be checked. %s", adapter, error)
        raise Problem(503, error.code, "The signature cannot be checked. See the log.") from None


def is_callback_request() -> bool:
    """Return whether this request is a callback.

    Only its signature authenticates a callback. A token or a cookie gives it no rights.
    """
    return request.blueprint == "callbacks"
