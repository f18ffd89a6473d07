"""A worker gets its tokens from Authlib's authorization server, and they expire in mid-batch."""

import threading
from collections import Counter

import flask
import pytest
from authlib.integrations.flask_oauth2 import AuthorizationServer, ResourceProtector
from authlib.oauth2.rfc6749 import ClientMixin, TokenMixin, grants
from authlib.oauth2.rfc6750 import BearerTokenValidator
from werkzeug.serving import make_server

from tests.support.definitions import one_step
from tests.support.stack import until

SECRET = "a s3cret+with:marks%"
USES, STEPS = 15, 50


class Client(ClientMixin):
    def check_client_secret(self, secret):
        return secret == SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return True

    def check_grant_type(self, grant_type):
        return grant_type == "client_credentials"

    def get_allowed_scope(self, scope):
        return scope


class Grant(grants.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


class Token(TokenMixin):
    """It expires after some uses, long before the time that the server announced."""

    def __init__(self, scope):
        self.scope, self.uses = scope, iter(range(USES))

    def get_scope(self):
        return self.scope

    def is_expired(self):
        return next(self.uses, None) is None

    def is_revoked(self):
        return False


@pytest.fixture
def bank(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    app = flask.Flask("bank")
    app.tokens, app.transfers = {}, []

    class Validator(BearerTokenValidator):
        def authenticate_token(self, text):
            return app.tokens.get(text)

    def save(token, _):
        app.tokens[token["access_token"]] = Token(token["scope"])

    authority = AuthorizationServer(app, {"shop": Client()}.get, save)
    authority.register_grant(Grant)
    protected = ResourceProtector()
    protected.register_token_validator(Validator())
    app.post("/token")(authority.create_token_response)

    @app.post("/book")
    @protected("payments")
    def book():
        app.transfers.append(key := flask.request.headers["Idempotency-Key"])
        return {"id": key}

    server = make_server("127.0.0.1", 0, app, threaded=True)
    app.url = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield app
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("secret_in", ["header", "form"])
def test_batch_outlasts_its_tokens_with_no_doubt_and_no_duplicate(stack, bank, secret_in):
    oauth2 = {
        "token_url": "{{ env('URL') }}/token",
        "client_id": "shop",
        "client_secret": "{{ secret('BANK_SECRET') }}",
        "scope": "payments",
        "secret_in": secret_in,
    }
    stack.environment.update(URL=bank.url, BANK_SECRET=SECRET)
    stack.define(one_step(auth={"oauth2": oauth2}, concurrency=8)).serve()
    stack.start_many("w", STEPS)
    until(lambda: stack.count("state=resolved") == STEPS, "the batch to finish", seconds=60)
    assert list(Counter(bank.transfers).values()) == [1] * STEPS
    assert len(bank.tokens) == 4
    assert not any(token in stack.log() for token in bank.tokens)
