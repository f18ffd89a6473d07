"""Sign-in through an OpenID Connect provider. Authlib handles PKCE, state, nonce and signatures."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.flask_client import OAuth
from authlib.integrations.requests_client import OAuth2Session
from flask import Blueprint, Flask, current_app, request, session, url_for
from flask.typing import ResponseReturnValue
from requests import RequestException
from requests.adapters import HTTPAdapter
from sqlalchemy import Connection

from app.api.context import engine
from app.api.problems import Problem
from app.policy import sign_in
from app.policy.model.enums import Role
from app.policy.privacy.redaction import visible
from app.policy.sign_in import Barred, Claims
from app.storage.accounts import accounts
from app.web.server_settings import Provider
from app.web.sign_in import admit, onward, refuse
from app.wording import refusals as words

blueprint = Blueprint("oidc", __name__)
_BY, _WAY = "provider:oidc", "provider"  # No account's name has a colon.
_TIMEOUT, _LONGEST_PATH = 10, 1000
log = logging.getLogger("counterfoil")


class _SystemTrust(HTTPAdapter):
    """Adds the system's authorities, and so SSL_CERT_FILE, to the ones that Requests trusts."""

    def build_connection_pool_key_attributes(self, *given: Any, **named: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*given, **named)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


class _Session(OAuth2Session):
    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        self.mount("https://", _SystemTrust())


def register(app: Flask, provider: Provider) -> None:
    """Add the provider. It is first contacted at a sign-in, so its outage cannot delay a start."""
    client = OAuth(app).register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        issuer=provider.issuer,
        client_kwargs={
            "scope": provider.scope,
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT,
        },
    )
    client.client_cls = _Session
    app.extensions["oidc"] = provider, client
    app.register_blueprint(blueprint)
    app.config["CONSOLE_PROVIDER"] = True


@blueprint.get("/oidc/start")
def start() -> ResponseReturnValue:
    _, client = current_app.extensions["oidc"]
    wanted = request.args.get("next", "")
    session["next"] = wanted if len(wanted) <= _LONGEST_PATH else ""  # A cookie holds only 4 kB.
    with _asking_the_provider():
        reply: ResponseReturnValue = client.authorize_redirect(url_for(".callback", _external=True))
    return reply


@blueprint.get("/oidc/callback")
def callback() -> ResponseReturnValue:
    if "error" in request.args:
        log.warning("The sign-in provider declined: %s", visible(request.args["error"][:100]))
        raise Problem(403, "sign_in_refused", words.PROVIDER_DECLINED)
    provider, client = current_app.extensions["oidc"]
    with _asking_the_provider():
        identity, claims = _identify(provider, client)
    wanted = session.pop("next", None)
    with engine().store.write() as conn:
        barred = _sign_in(conn, provider, identity, claims)
    if barred:
        raise Problem(403, "sign_in_refused", words.BARRED[barred])
    return onward(wanted)


def _identify(provider: Provider, client: Any) -> tuple[str, Claims]:
    """Return the identity (issuer and subject) that an account belongs to, and its claims."""
    token = client.authorize_access_token()
    if "id_token" not in token:
        raise ValueError("It sent no ID token")
    signed = token["userinfo"]
    identity = visible(f"{provider.issuer} {signed['sub']}")
    claims = Claims([signed], provider.name_claim, provider.groups_claim, provider.trusts_addresses)
    with engine().store.read() as conn:
        is_newcomer = accounts.find_by_identity(conn, identity) is None
    if claims.needs_userinfo(is_newcomer) and "userinfo_endpoint" in client.server_metadata:
        # Authlib refuses the userinfo of another subject.
        claims = replace(claims, sources=[signed, client.userinfo(token=token)])
    return identity, claims


def _sign_in(conn: Connection, provider: Provider, identity: str, claims: Claims) -> Barred | None:
    """Sign the person in, creating or updating their account, or return why not."""
    role, now = sign_in.role_from(claims.groups, provider.groups), engine().clock()
    name: str | None
    if account := accounts.find_by_identity(conn, identity):
        name, before = account.name, Role(account.role) if account.role else None
        accounts.set_role(conn, name, sign_in.role_to_keep(claims, role, before), now, _BY)
        barred = sign_in.bars_member(claims, role, account.disabled_at is not None)
    else:
        name = claims.name if accounts.is_name(claims.name or "") else None
        barred = sign_in.bars_newcomer(claims, role, name is not None)
        if name and not barred:
            try:
                accounts.create(conn, name, role, now, _BY, identity)
            except accounts.NameTaken:
                barred = Barred.NAME_TAKEN
        if claims.has_unverified_name:
            name = None  # Otherwise the audit list would say that the address's owner was refused.
    if barred:
        refuse(conn, name, _WAY, barred, identity=identity)
    elif name:
        admit(conn, name, _WAY)
    return barred


@contextmanager
def _asking_the_provider() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise Problem(400, "sign_in_failed", words.SIGN_IN_OUT_OF_DATE) from None
    except (AuthlibBaseError, RequestException, ValueError) as error:
        log.warning("A sign-in through the provider failed: %s", visible(str(error)[:300]))
        raise Problem(502, "sign_in_failed", words.PROVIDER_UNREACHABLE) from None
