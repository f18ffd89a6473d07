"""Hides sensitive values in a stored mail."""

from app.adapters.masking import MaskedRequest
from app.adapters.smtp.attachments import recorded_names
from app.definitions.adapters.smtp import Smtp
from app.policy.privacy.sensitive_paths import NONE, WHOLE, within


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
    of_outputs = NONE
    for index, each in enumerate(smtp.attachments):
        name, kind, content = recorded_names(index)
        # Guesses at a sensitive value could be tried against the content's digest.
        headers |= {name: each.filename, kind: each.content_type, content: [each.text, each.base64]}
        if each.output:  # Which values the computation was given is not known here.
            of_outputs |= within(WHOLE, content)
    request.hide_part("url", request.whole_if_any(smtp.host, smtp.port, smtp.username))
    request.hide_part("headers", request.paths_in(headers) | of_outputs)
    request.hide_part("body", request.whole_if_any(smtp.text, smtp.html))
