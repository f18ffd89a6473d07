"""Parses and completes RUN and RUN/STEP arguments, and holds the `completion` command."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from app.cli.client import Client
from app.cli.filters import query_of
from app.cli.options import Place
from app.errors import CounterfoilError
from app.values import ID_PATTERN

_MOST_OFFERED = 200


@dataclass(frozen=True)
class Target:
    run: str
    step: str | None = None

    @property
    def path(self) -> str:
        return f"/runs/{self.run}" + (f"/steps/{self.step}" if self.step else "")

    def __str__(self) -> str:
        return f"{self.run}/{self.step}" if self.step else self.run


class Named(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, runs: bool, steps: bool) -> None:
        self.runs, self.steps = runs, steps
        self.name = " or ".join(["RUN"] * runs + ["RUN/STEP"] * steps)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Target:
        found = re.fullmatch(f"({ID_PATTERN})(?:/({ID_PATTERN}))?", str(value).strip())
        if not found or not (self.steps if found[2] else self.runs):
            self.fail(f"Write {self.name}, as `counterfoil steps` lists them.", param, ctx)
        return Target(found[1], found[2])

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        settings = {name: ctx.params.get(name) for name in ("database", "url", "token")}
        place = Place(Path(ctx.params.get("config") or "counterfoil.yaml"), **settings)
        wanted = {"query": incomplete} if incomplete.strip() else {"dead": True}
        query = query_of({**wanted, "sort": "newest", "limit": _MOST_OFFERED})
        try:
            rows = Client(place).call("GET", f"/steps?{query}")["items"]
        except CounterfoilError:
            return []
        names = (str(Target(row["run"], row["name"] if self.steps else None)) for row in rows)
        return [
            CompletionItem(name) for name in dict.fromkeys(names) if name.startswith(incomplete)
        ]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for Tab completion in SHELL."""
    kind = get_completion_class(shell)
    assert kind is not None
    root = click.get_current_context().find_root().command
    click.echo(kind(root, {}, "counterfoil", "_COUNTERFOIL_COMPLETE").source())
