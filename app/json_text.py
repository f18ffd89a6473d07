"""JSON that is safe to print, for a terminal or a file that may be shown in one."""

import json
import re

_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")


def ascii_only(document: str) -> str:
    """The same value, with nothing in it that could steer a terminal. Numbers are not reread."""
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], document)
