"""Escapes JSON so that it is safe to show in a terminal."""

import json
import re

_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")


def ascii_only(document: str) -> str:
    """Escape the characters that could control a terminal. Numbers keep their digits."""
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], document)
