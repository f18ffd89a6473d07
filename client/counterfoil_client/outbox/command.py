"""The outbox's command. `python -m counterfoil_client.outbox` and `manage.py` both run it."""

import logging
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from counterfoil_client.client import Counterfoil
from counterfoil_client.outbox import backlog, relay, table
from counterfoil_client.outbox.urls import connector, opened

OK, FAILED, WRONG_USE, NEEDS_ATTENTION = 0, 1, 2, 3
SUMMARY = "Submit the starts in the outbox to Counterfoil, or look after those that it refused."
_PATIENCE = 5.0  # A stop waits for the request in flight, so keep this below the usual grace of 10.
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
Say = Callable[[str], object]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["relay", "status", "retry", "discard", "create-table"])
    add("numbers", nargs="*", type=int, metavar="NUMBER", help="retry, discard: refused starts")
    add("--all", action="store_true", help="retry: every refused start")
    add("--once", action="store_true", help="relay: exit when no start is pending")
    add(
        "--interval",
        type=_seconds,
        default=0.2,
        metavar="SECONDS",
        help="relay: the pause between looks at an empty outbox (default: 0.2)",
    )
    add(
        "--max-wait",
        type=_seconds,
        default=60.0,
        metavar="SECONDS",
        help="status: exit with 3 if a pending start is older than this (default: 60)",
    )


def run(
    options: Namespace, database: Any, say: Say, url: str | None = None, token: str | None = None
) -> tuple[int, str]:
    """Carry out the action. Return the exit status, and the error if there is one."""
    try:
        _check(options)
        if isinstance(database, str):
            connector(database)  # A malformed URL is no outage, so the relay must not wait it out.
        if options.action == "relay":
            return _relay(options, database, Counterfoil(url, token, patience=_PATIENCE)), ""
        return _look_after(options, database, say), ""
    except ValueError as error:
        return WRONG_USE, str(error)
    except Exception as error:  # Each driver and framework has exceptions of its own.
        return FAILED, relay.cause(error)


def _check(options: Namespace) -> None:
    action = options.action
    if options.numbers and action not in ("retry", "discard"):
        raise ValueError(f"`{action}` takes no numbers.")
    if options.all and action != "retry":
        raise ValueError("--all is only for `retry`.")
    if action == "retry" and bool(options.numbers) == options.all:
        raise ValueError("Give either the numbers that `status` shows, or --all.")
    if action == "discard" and not options.numbers:
        raise ValueError("Give the numbers that `status` shows.")


def _relay(options: Namespace, database: Any, counterfoil: Counterfoil) -> int:
    with _logging(), _stop_signals() as stopping:
        if options.once:
            with opened(database) as connection:
                kinds = {*map(type, relay.submit_pending(connection, counterfoil, stopping))}
            return NEEDS_ATTENTION if table.Refusal in kinds else OK
        relay.log.info("The relay has started.")
        relay.keep_relaying(database, counterfoil, options.interval, stopping)
        relay.log.info("The relay has stopped.")
        return OK


def _look_after(options: Namespace, database: Any, say: Say) -> int:
    match options.action:
        case "status":
            return _show(backlog.status(database), options.max_wait, say)
        case "retry":
            say(f"Pending again: {backlog.retry(database, options.numbers or None)}")
        case "discard":
            say(f"Discarded: {backlog.discard(database, options.numbers)}")
        case "create-table":
            with opened(database) as connection:
                for statement in table.schema(connection.dialect):
                    connection.execute_alone(statement)
            say("The table counterfoil_outbox exists.")
    return OK


def _show(status: backlog.Status, max_wait: float, say: Say) -> int:
    waited = f", the oldest for {status.longest_wait:.0f} s" if status.pending else ""
    say(f"Pending: {status.pending}{waited}")
    say(f"Refused: {len(status.refused)}")
    for each in status.refused:
        line = f"{each.number}  {each.workflow}  {each.run_id or '-'}  {each.code}: {each.detail}"
        # The detail may quote the input, which must not be able to control the terminal.
        say("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
    return NEEDS_ATTENTION if status.refused or status.longest_wait > max_wait else OK


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether to stop. A second signal ends the process at once."""
    received = []

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    earlier = {number: signal.signal(number, note) for number in _STOP_SIGNALS}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _logging() -> Iterator[None]:
    """Log to standard error, unless the application has configured logging."""
    handler, level = logging.StreamHandler(sys.stderr), relay.log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    if not relay.log.hasHandlers():
        relay.log.addHandler(handler)
        relay.log.setLevel(logging.INFO)
    try:
        yield
    finally:
        relay.log.removeHandler(handler)
        relay.log.setLevel(level)


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < float("inf"):
        raise ArgumentTypeError("give a number of seconds above 0")
    return seconds
