"""Sentences about sensitive fields."""

from collections.abc import Collection

from app.policy.privacy.sensitive_paths import MASK
from app.wording.phrases import series

IS_THE_MASK = f"Holds {MASK}, which stands for a hidden value. Give the value itself, in full."
OUTPUT_HIDDEN = "This output may hold a sensitive value. An admin can reveal it as `output`."


def not_hidden(fields: Collection[str]) -> str:
    return f"Choose a hidden field: {series(fields)}." if fields else "Nothing here is hidden."
