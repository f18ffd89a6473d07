"""Hides sensitive values in what a `record` adapter stored."""

from app.adapters.masking import MaskedRequest
from app.definitions.adapters.record import Record
from app.definitions.privacy.sensitive import sensitive_paths_of
from app.policy.privacy.sensitive_paths import SensitivePaths, under, within


def mask_record(record: Record, request: MaskedRequest) -> None:
    request.hide_in_json_body(sensitive_paths_of_record(record, request.scope))


def sensitive_paths_of_record(record: Record, scope: SensitivePaths) -> SensitivePaths:
    """Return the sensitive paths in the stored value, which is also the step's result."""
    asked = (
        under(scope, "input")
        if record.request is None
        else sensitive_paths_of(record.request, scope)
    )
    return within(asked, "request")
