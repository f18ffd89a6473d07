"""Hides sensitive values in a stored mail."""

from app.adapters.masking import MaskedRequest
from app.definitions.adapters.smtp import Smtp


def mask_mail(smtp: Smtp, request: MaskedRequest) -> None:
    headers = {
        **dict.fromkeys(("From", "Message-ID"), smtp.sender),
        "To": smtp.to,
        "Cc": smtp.cc,
        "Bcc": smtp.bcc,
        "Reply-To": smtp.reply_to,
        "Subject": smtp.subject,
        **smtp.headers,
    }
    request.hide_part("url", request.whole_if_any(smtp.host, smtp.port, smtp.username))
    request.hide_part("headers", request.paths_in(headers))
    request.hide_part("body", request.whole_if_any(smtp.text, smtp.html))
