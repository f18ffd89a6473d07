"""The read-only commands: `runs`, `run`, `steps`, `step` and `summary`."""

from collections.abc import Callable
from typing import Any

import click

from app.cli.client import Client
from app.cli.filters import (
    SORTS,
    batch_and_time_filters,
    choice,
    one_of,
    paged,
    query_of,
    step_filters,
)
from app.cli.options import Place, anywhere, output
from app.cli.output import formatting, printing
from app.cli.targets import Named, Target
from app.policy.model.enums import RunState
from app.values import Json


@click.command()
@click.option("--workflow", metavar="NAME")
@click.option("--state", type=choice(RunState))
@click.option("--initiator", metavar="NAME")
@click.option("--test/--not-test", default=None, help="Labelled as a test.")
@click.option("--handled/--not-handled", default=None, help="Marked as dealt with by the team.")
@batch_and_time_filters
@paged
@output
@anywhere
def runs(place: Place, output: str, **wanted: Any) -> None:
    """List runs, newest first."""
    _show(place, f"/runs?{query_of(wanted)}", output, formatting.runs)


@click.command()
@click.argument("target", metavar="ID", type=Named(runs=True, steps=False))
@output
@anywhere
def run(place: Place, target: Target, output: str) -> None:
    """Show how far a run got, and what keeps it open."""
    _show(place, target.path, output, _print_run)


def _print_run(view: Json) -> None:
    def described(wait: Json) -> str:
        command = f" To send it: counterfoil signal {view['id']} {wait['signal']}"
        return f"{wait['text']}{command if wait['may_signal'] else ''}"

    formatting.run(view)
    printing.section("Waits", map(described, view["waits"]))


@click.command()
@click.option("--sort", default="oldest", **one_of(SORTS))
@paged
@step_filters
@output
@anywhere
def steps(place: Place, output: str, **wanted: Any) -> None:
    """List steps. With --dead, only those that will not move without a person.

    Filters combine. One with fixed values can be repeated.
    """
    _show(place, f"/steps?{query_of(wanted)}", output, formatting.steps)


@click.command()
@click.argument("target", metavar="RUN/STEP", type=Named(runs=False, steps=True))
@output
@anywhere
def step(place: Place, target: Target, output: str) -> None:
    """Show a step's evidence, and what can be done about it."""
    _show(place, target.path, output, formatting.step)


@click.command()
@click.option("--top", type=int, default=5, help="How many top reasons, actors and dispatches.")
@click.option("--trend-window", default="24h", metavar="DURATION")
@click.option("--trend-bucket", default="1h", metavar="DURATION")
@step_filters
@output
@anywhere
def summary(place: Place, output: str, **wanted: Any) -> None:
    """Count all the steps on the worklist that the filters match."""
    _show(place, f"/summary?{query_of(wanted)}", output, formatting.summary)


def _show(place: Place, path: str, style: str, print_table: Callable[[Any], None]) -> None:
    printing.show(Client(place).call("GET", path), style, print_table)
