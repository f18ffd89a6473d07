"""Checks at import that a table of sentences has an entry for every member of its enum."""

from collections.abc import Container, Iterable


def require_complete(table: Container[object], keys: Iterable[object]) -> None:
    """Raise if a key has no entry, so that a new state or reason cannot ship without a sentence."""
    if missing := [str(key) for key in keys if key not in table]:
        raise LookupError(f"A table of sentences has no entry for {', '.join(missing)}.")
