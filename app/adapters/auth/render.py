"""Renders an adapter's `auth`: the request for an access token, and the client certificate."""

import base64
from urllib.parse import quote, urlencode

from app.adapters.http.render import render_request
from app.adapters.rendering import Credentials, Parts, Rendered, Request, scalar
from app.definitions.adapters.adapter_type import CallDefinition
from app.definitions.adapters.auth import Auth, OAuth2, takes_a_token
from app.definitions.adapters.http import Http
from app.definitions.adapters.smtp import Smtp
from app.definitions.expressions.templates import RenderError, Scope
from app.policy.model.frozen import replace


def with_credentials(
    rendered: Rendered, auth: Auth, call: CallDefinition, scope: Scope
) -> Rendered:
    if not isinstance(call, Http | Smtp):
        return rendered
    parts, token_request, client_cert = Parts(scope), None, None
    if auth.oauth2 and takes_a_token(call):
        try:
            token_request = _token_request(auth.oauth2, parts)
        except RenderError as error:
            raise error.within("auth.oauth2") from None
    if auth.client_cert is not None:
        pieces = auth.client_cert if isinstance(auth.client_cert, list) else [auth.client_cert]
        client_cert = "\n".join(parts.made("auth.client_cert", each, scalar) for each in pieces)
    return replace(
        rendered,
        secrets=(*rendered.secrets, *parts.secrets),
        credentials=Credentials(token_request, client_cert),
    )


def _token_request(oauth2: OAuth2, parts: Parts) -> Request:
    """Build the request of the client-credentials grant (RFC 6749, 4.4.2)."""
    try:
        target = render_request(Http("POST", oauth2.token_url, {}), parts.scope)
    except RenderError as error:
        raise RenderError(error.problem, "token_url", error.is_setting) from None
    parts.secrets += target.secrets
    client_id = parts.made("client_id", oauth2.client_id, scalar)
    secret = parts.text("client_secret", oauth2.client_secret)
    headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    form = {"grant_type": "client_credentials", "scope": parts.text("scope", oauth2.scope)}
    form |= {name: parts.text(f"form.{name}", value) for name, value in oauth2.form.items()}
    if secret is None or oauth2.secret_in == "form":
        form |= {"client_id": client_id, "client_secret": secret}
    else:
        pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"
        parts.secrets.append(basic := base64.b64encode(pair.encode()).decode())
        headers["Authorization"] = f"Basic {basic}"
    return Request(
        "POST",
        target.request.url,
        headers,
        urlencode({name: value for name, value in form.items() if value}),
        parts.text("ca_file", oauth2.ca_file),
        parts.text("proxy", oauth2.proxy),
    )
