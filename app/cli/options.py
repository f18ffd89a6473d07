"""The settings that commands share."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.exits import reported
from app.errors import CounterfoilError

if TYPE_CHECKING:
    from app.engine.core.engine import Engine

View = Callable[..., None]


@dataclass(frozen=True)
class Place:
    """Where a command finds its definitions and its store, or the server that has them."""

    config: Path
    database: str | None = None
    url: str | None = None
    token: str | None = None

    @property
    def store(self) -> str | Path:
        return self.database or self.config.resolve().with_name("counterfoil.db")

    def refuse_url(self, command: str) -> None:
        """Refuse --url in a command that has no API, so that it cannot act on the wrong store."""
        if self.url:
            raise CounterfoilError(
                f"`{command}` opens the database itself. "
                "Leave out --url, and unset COUNTERFOIL_URL."
            )

    def engine(self, create: bool = False) -> "Engine":
        """Open the store.

        It is created only on request, since an empty store in the wrong place could be mistaken for
        the real one.
        """
        from app.engine.core.engine import Engine
        from app.storage.store import Store, existing

        return Engine(Store(self.store) if create else existing(self.store))


def _setting(name: str, text: str, **options: Any) -> Callable[[View], View]:
    variable = f"COUNTERFOIL_{name.upper()}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, help=text, **options)


_SETTINGS = {
    "config": _setting(
        "config",
        "The definitions file.",
        default="counterfoil.yaml",
        type=click.Path(path_type=Path),
    ),
    "database": _setting(
        "database", "A SQLAlchemy URL. Default: counterfoil.db beside --config.", metavar="URL"
    ),
    "url": _setting("url", "A running server to use instead of the database.", metavar="URL"),
    "token": _setting("token", "The token for --url."),
}
output = click.option("--output", type=click.Choice(["table", "json"]), default="table")


def located(*names: str) -> Callable[[View], View]:
    """Add the named settings to a command, pass them to it as a `Place`, and report its errors."""

    def decorate(command: View) -> View:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            place = Place(**{name: arguments.pop(name) for name in names})
            with reported(arguments.get("output", "table")):
                command(place, **arguments)

        wrapped: View = run
        for name in reversed(names):
            wrapped = _SETTINGS[name](wrapped)
        return wrapped

    return decorate


anywhere = located("config", "database", "url", "token")


class Span(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def __init__(self, least: float) -> None:
        self.least = least

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        from app.definitions.durations import seconds

        try:
            total = seconds(f"{value}s" if re.fullmatch(r"[0-9.]+", str(value)) else value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if total < self.least:
            self.fail(f"The minimum is {self.least:g}s.", param, ctx)
        return total
