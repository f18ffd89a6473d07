"""Suggests a correction for an unknown name."""

from collections.abc import Collection
from difflib import get_close_matches

_LISTED = 20


def suggestion(name: str, known: Collection[str]) -> str:
    if close := get_close_matches(name, list(known), n=1):
        return f"Did you mean `{close[0]}`?"
    if not known or len(known) > _LISTED:
        return "Check its spelling." if known else "None is defined."
    return f"Choose from: {', '.join(sorted(known))}."
