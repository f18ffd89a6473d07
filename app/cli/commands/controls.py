"""The `pause`, `resume`, `breakers`, `try-now` and `trial-alert` commands."""

from typing import Any

import click

from app.cli.client import Client, segment
from app.cli.commands import store
from app.cli.options import Place, Span, anywhere, output
from app.cli.output import printing
from app.cli.waiting import Wait


@click.command()
@click.argument("kind", type=click.Choice(["adapter", "workflow"]))
@click.argument("name")
@click.option("--reason")
@anywhere
def pause(place: Place, kind: str, name: str, reason: str | None) -> None:
    """Pause the writes of an adapter or a workflow. Lookups continue."""
    Client(place).call("PUT", f"/pauses/{kind}/{segment(name)}", {"reason": reason})
    printing.line(f"The {kind} {name} is paused. A call already in flight may still take effect.")


@click.command()
@click.argument("kind", type=click.Choice(["adapter", "workflow", "store"]))
@click.argument("name", required=False)
@click.option("--yes", "-y", is_flag=True, help="With `store`: do not ask for confirmation.")
@anywhere
def resume(place: Place, kind: str, name: str | None, yes: bool) -> None:
    """Lift the pause of an adapter, a workflow or the store."""
    if (kind == "store") != (name is None):
        raise click.UsageError("An adapter or a workflow needs its NAME, and `store` takes none.")
    if name is None:
        store.resume_store(place, yes)
        return
    Client(place).call("DELETE", f"/pauses/{kind}/{segment(name)}")
    printing.line(f"The {kind} {name} is not paused.")


@click.command()
@output
@anywhere
def breakers(place: Place, output: str) -> None:
    """List the circuit breakers, and what waits for open ones."""
    printing.show(Client(place).call("GET", "/breakers"), output, _print_breakers)


@click.command("try-now")
@click.argument("adapter")
@output
@anywhere
def try_now(place: Place, adapter: str, output: str) -> None:
    """Let an open breaker's next trial go without the usual wait."""
    found = Client(place).call("POST", f"/breakers/{segment(adapter)}/trials")
    if output == "json":
        printing.as_json(found)
    elif found["state"] == "open":
        printing.line(f"A trial of {adapter} is requested. Next trial: {_next_trial(found)}.")
    else:
        printing.line(f"The breaker of {adapter} is closed, so it needs no trial.")


def _print_breakers(found: dict[str, Any]) -> None:
    rows = (
        (
            each["adapter"],
            each["state"] + ", needs a person" * each["needs_person"],
            printing.moment(each["since"]),
            *((each["waiting"], _next_trial(each)) if each["since"] else ("", "")),
        )
        for each in found["items"]
    )
    printing.table(("ADAPTER", "BREAKER", "SINCE", "WAITING", "NEXT TRIAL"), rows)


def _next_trial(breaker: dict[str, Any]) -> str:
    if breaker["trial_in_flight"]:
        return "in flight"
    return printing.moment(breaker["next_trial_at"]) or "the next write"


@click.command("trial-alert")
@click.option("--timeout", type=Span(0), default="30s", help="How long to wait for the answers.")
@output
@anywhere
def trial_alert(place: Place, timeout: float, output: str) -> None:
    """Send a trial alert to every receiver. Exits with 1 unless all accept it."""
    client = Client(place)
    run, wait = client.call("POST", "/trial-alerts"), Wait(client, timeout)
    while any(map(_is_untried, run["steps"])) and wait.goes_on():
        run = client.call("GET", f"/runs/{run['id']}")
    if output == "json":
        printing.as_json(run)
    else:
        for each in run["steps"]:
            printing.section(f"{run['id']}/{each['name']}", [each["text"]])
    if not run["fulfilled"]:
        raise SystemExit(1)


def _is_untried(step: dict[str, Any]) -> bool:
    """Return whether a first attempt has yet to end. Later retries could go on for hours."""
    return step["state"] in ("ready", "running")
