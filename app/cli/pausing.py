"""`pause` and `resume`."""

import click

from app.cli import keeping, printing
from app.cli.client import Client, segment
from app.cli.options import Place, anywhere


@click.command()
@click.argument("kind", type=click.Choice(["adapter", "workflow"]))
@click.argument("name")
@click.option("--reason")
@anywhere
def pause(place: Place, kind: str, name: str, reason: str | None) -> None:
    """Begin no write for an adapter or a workflow. Lookups go on."""
    Client(place).call("PUT", f"/pauses/{kind}/{segment(name)}", {"reason": reason})
    printing.line(f"The {kind} {name} is paused. A call already in flight may still take effect.")


@click.command()
@click.argument("kind", type=click.Choice(["adapter", "workflow", "store"]))
@click.argument("name", required=False)
@click.option("--yes", "-y", is_flag=True, help="Skip the question that `store` asks.")
@anywhere
def resume(place: Place, kind: str, name: str | None, yes: bool) -> None:
    """Lift the pause of an adapter, a workflow or the store."""
    if (kind == "store") != (name is None):
        raise click.UsageError("An adapter or a workflow needs its NAME, and `store` takes none.")
    if name is None:
        keeping.resume_store(place, yes)
        return
    Client(place).call("DELETE", f"/pauses/{kind}/{segment(name)}")
    printing.line(f"The {kind} {name} is not paused.")
