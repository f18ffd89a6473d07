"""Errors that are meant for the person who runs a command."""

from typing import Any


class CounterfoilError(Exception):
    """An error whose message names the cause. The command line prints it with no traceback."""

    code = "error"

    def members(self) -> dict[str, Any]:
        """Return the fields of the error's JSON form, other than `code` and `detail`."""
        return {}
