"""Exit codes, and the reporting of a command's errors."""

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
    """Report a `CounterfoilError` without a traceback, and exit with code 1."""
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
