"""Hashes and checks passwords with Werkzeug's scrypt."""

import threading
import unicodedata

from werkzeug.security import check_password_hash, generate_password_hash

from app import values
from app.errors import CounterfoilError
from app.policy.sign_in import PASSWORD_LENGTHS

# One hash takes 32 MB, so only one is computed at a time.
_hashing_lock = threading.Lock()


def check(password: str) -> None:
    if len(password) not in PASSWORD_LENGTHS or not values.is_text(password):
        least, most = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise CounterfoilError(f"A password is {least} to {most:,} characters.")


def hash_of(password: str) -> str:
    check(password)
    with _hashing_lock:
        return generate_password_hash(_normalized(password))


def matches(password_hash: str | None, password: str) -> bool:
    with _hashing_lock:
        if password_hash is None:
            # Take the same time, so that timing does not reveal which names exist.
            generate_password_hash("")
            return False
        return check_password_hash(password_hash, _normalized(password))


def _normalized(password: str) -> str:
    """Normalize a password, since a terminal and a browser may encode an accent differently."""
    return unicodedata.normalize("NFKC", password)
