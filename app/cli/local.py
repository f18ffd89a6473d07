"""What the commands that open the database themselves have in common."""

import getpass
import os


def local_name() -> str:
    """Return the name under which a local command is recorded. No account's name has a colon."""
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run under a user id that has no name.
        return f"local:{os.getuid()}"
