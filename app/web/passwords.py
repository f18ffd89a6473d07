"""Hashing and checking passwords, with Werkzeug's scrypt."""

import threading
import unicodedata

from werkzeug.security import check_password_hash, generate_password_hash

from app import values
from app.errors import CounterfoilError
from app.policy.sign_in import PASSWORD_LENGTHS

# One hash takes 32 MB, so a burst of attempts takes turns.
_turn = threading.Lock()


def hash_of(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS or not values.is_text(password):
        least, most = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise CounterfoilError(f"A password is {least} to {most:,} characters.")
    with _turn:
        return generate_password_hash(_normal(password))


def matches(password_hash: str | None, password: str) -> bool:
    with _turn:
        if password_hash is None:
            generate_password_hash("")  # Takes as long, so timing does not tell which names exist.
            return False
        return check_password_hash(password_hash, _normal(password))


def _normal(password: str) -> str:
    """A terminal and a browser may spell the same accent differently."""
    return unicodedata.normalize("NFKC", password)
