"""`pause` and `resume`."""

from urllib.parse import quote

import click

from app.cli import printing
from app.cli.options import Place, located

_kind = click.argument("kind", type=click.Choice(["adapter", "workflow"]))


@click.command()
@_kind
@click.argument("name")
@click.option("--reason")
@located("config", "database", "url", "token")
def pause(place: Place, kind: str, name: str, reason: str | None) -> None:
    """Begin no write for an adapter or a workflow. Lookups go on."""
    from app.cli.client import Client

    Client(place).call("PUT", f"/pauses/{kind}/{quote(name, safe='')}", {"reason": reason})
    printing.line(f"The {kind} {name} is paused. A call already in flight may still take effect.")


@click.command()
@_kind
@click.argument("name")
@located("config", "database", "url", "token")
def resume(place: Place, kind: str, name: str) -> None:
    """Let a paused adapter or workflow go on."""
    from app.cli.client import Client

    Client(place).call("DELETE", f"/pauses/{kind}/{quote(name, safe='')}")
    printing.line(f"The {kind} {name} is not paused.")
