"""Hides sensitive values in an external job's stored request, which is the step's input."""

from app.adapters.masking import MaskedRequest
from app.definitions.adapters.external import External
from app.policy.privacy.sensitive_paths import under


def mask_job(_: External, request: MaskedRequest) -> None:
    request.hide_in_json_body(under(request.scope, "input"))
