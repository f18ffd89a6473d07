"""Errors that are meant for the person who runs a command."""

from typing import Any


class CounterfoilError(Exception):
    """Its message names the cause, so the command line prints it without a traceback."""

    code = "error"

    def members(self) -> dict[str, Any]:
        """What its JSON form has besides `code` and `detail`."""
        return {}
