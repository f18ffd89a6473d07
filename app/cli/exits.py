"""How a command ends when it has not done its work: its exit code, and its error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from app.errors import CounterfoilError
from app.policy.privacy.redaction import visible

NEEDS_A_PERSON, TIMED_OUT, NOT_SENT, CALL_FAILED, FOLLOW_UP_FAILED = 3, 4, 5, 6, 7


@contextmanager
def reported(style: str = "table") -> Iterator[None]:
    """An error that is meant for a person ends the command, with no traceback."""
    try:
        yield
    except CounterfoilError as error:
        report(error, style)
        raise SystemExit(1) from None


def problem_of(error: CounterfoilError) -> dict[str, Any]:
    return {"code": error.code, "detail": str(error), **error.members()}


def report(error: CounterfoilError, style: str = "table") -> None:
    if style == "json":
        click.echo(json.dumps(problem_of(error)))
    else:
        click.echo("\n".join(map(visible, str(error).split("\n"))), err=True)
