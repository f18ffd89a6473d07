"""The log of `serve` and `worker`, on standard error: text, or one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

import click

from app.cli.options import View


def logged(command: View) -> View:
    level = click.option(
        "--log-level",
        type=click.Choice(["info", "warning", "error"]),
        envvar="COUNTERFOIL_LOG_LEVEL",
        show_envvar=True,
        help="info adds a line for each attempt. Default: info for json, warning for text.",
    )
    style = click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        envvar="COUNTERFOIL_LOG_FORMAT",
        show_envvar=True,
    )
    return style(level(command))


def begin(style: str = "text", level: str | None = None) -> None:
    """Set up logging, unless it is already set up."""
    if logging.root.handlers:
        return
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_Json() if style == "json" else text)
    level = level or ("info" if style == "json" else "warning")
    # Keep libraries at WARNING, since at lower levels they may log what they send.
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING")
    logging.getLogger("counterfoil").setLevel(level.upper())
    # APScheduler warns whenever it skips a job because the previous one still waits for the store.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.captureWarnings(True)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "about", {}),
        }
        if record.exc_info and record.exc_info[1]:
            from app.adapters.call import trace_of

            line["trace"] = trace_of(record.exc_info[1])
        return json.dumps(line)
