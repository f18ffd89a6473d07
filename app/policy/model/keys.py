"""Idempotency keys, by which a destination recognises a step's request.

A key looks like `w-17.deliver-v1.k7m2q9x4ab`. Its last part is derived from the store's identity,
the run and the step, so that no key occurs inside another and no two stores share one. Runs that
were started by release 0.3.0 or earlier keep keys of the old form, `w-17/deliver-v1`.
"""

import re
from functools import lru_cache
from hashlib import blake2s

_OLD_FORM = re.compile(r"(?P<run>[^/]+)/(?P<step>[^/]+)-v(?P<version>[0-9]{1,9})")
_NEW_FORM = re.compile(r"(?P<name>[^/]{1,300})-v(?P<version>[0-9]{1,9})\.[a-z2-7]{10}")
_BASE32 = "abcdefghijklmnopqrstuvwxyz234567"


def seed_for(identity: str, run_id: str) -> str:
    """Derive a run's key seed from the store's identity. It is stored, so keys never change."""
    return _code(f"{identity} {run_id}")


@lru_cache(maxsize=4096)
def key_for(run_id: str, step: str, version: int, seed: str | None) -> str:
    """Return the key of one version of a step's input. Without a seed it has the old form."""
    if seed is None:
        return f"{run_id}/{step}-v{version}"
    # A colon is the one character of an id that a URL would escape. No id holds a tilde.
    name = f"{run_id.replace(':', '~')}.{step}-v{version}"
    return f"{name}.{_code(f'{seed} {name}')}"


def version_in(key: str) -> int | None:
    """Return the version of the input that a key of either form names."""
    found = _OLD_FORM.fullmatch(key) or _NEW_FORM.fullmatch(key)
    return int(found["version"]) if found else None


def steps_named_by(key: str) -> list[tuple[str, str]]:
    """Return each run id and step name that the key could belong to.

    Both may hold dots, so there can be several. Only comparing whole keys tells which is meant.
    """
    if found := _OLD_FORM.fullmatch(key):
        return [(found["run"], found["step"])]
    found = _NEW_FORM.fullmatch(key)
    parts = found["name"].replace("~", ":").split(".") if found else []
    cuts = range(max(len(parts) - 3, 1), len(parts))  # A step's name has at most two dots.
    return [(".".join(parts[:cut]), ".".join(parts[cut:])) for cut in cuts]


def occurs_in(text: str, part: str) -> bool:
    """Tell whether `part` is in the text. A key of the old form must not be the end of another."""
    if not _OLD_FORM.fullmatch(part):
        return part in text
    return re.search(rf"(?<![A-Za-z0-9._-]){re.escape(part)}(?![0-9])", text) is not None


def _code(text: str) -> str:
    """Return the first ten characters of a digest in base32. `base64` takes four times as long."""
    bits = int.from_bytes(blake2s(text.encode()).digest()[:7])
    return "".join([_BASE32[bits >> shift & 31] for shift in range(51, 5, -5)])
