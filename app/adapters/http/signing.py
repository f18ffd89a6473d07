"""Signs a request as the Standard Webhooks specification describes.

A receiver refuses an old timestamp, so each attempt is signed again. The id and the body stay the
same, because the receiver recognises a repeat by them. Like any credential, the signature is never
stored.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from app.adapters.rendering import Rendered, Request
from app.definitions.adapters.http import Http
from app.definitions.expressions.templates import RenderError, Scope, expressions_in

if TYPE_CHECKING:
    from standardwebhooks import Webhook


@dataclass(frozen=True, kw_only=True)
class ToSign(Request):
    signers: "tuple[Webhook, ...]" = field(repr=False)

    def signed(self, now: float) -> Request:
        at = datetime.fromtimestamp(int(now), UTC)
        message, body = self.headers["webhook-id"], self.body or ""
        headers = {
            **self.headers,
            "webhook-timestamp": str(int(now)),
            "webhook-signature": " ".join(each.sign(message, at, body) for each in self.signers),
        }
        return Request(self.method, self.url, headers, self.body, self.ca_file, self.proxy)


def with_signature(rendered: Rendered, http: Http, scope: Scope) -> Rendered:
    if http.sign is None:
        return rendered
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    names = [name for each in expressions_in(http.sign) for name in each.secrets]
    secrets, signers = [scope["secret"](name) for name in names], []
    for name, secret in zip(names, secrets, strict=True):
        try:
            signers.append(Webhook(secret))
        except (ValueError, EmptyWebhookSecretError):
            raise RenderError(f"{name} must hold whsec_ and base64", "sign", True) from None
    shown = {
        "webhook-timestamp": "[the time of each attempt]",
        "webhook-signature": f"[secret {', '.join(names)}]",
    }
    return Rendered(
        ToSign(**vars(rendered.request), signers=tuple(signers)),
        rendered.recorded.with_headers(shown),
        (*rendered.secrets, *secrets),
    )
