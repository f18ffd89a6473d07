"""The `signal` command, which gives a waiting step its signal."""

import sys
import uuid
from typing import Any

import click

from app import values
from app.cli.client import Client, segment
from app.cli.options import Place, anywhere, output
from app.cli.output import printing
from app.cli.targets import Named, Target
from app.values import Json


def _parsed(_: click.Context, __: click.Parameter, text: str) -> Any:
    try:
        data = values.parse(sys.stdin.buffer.read() if text == "-" else text)
    except ValueError as error:
        raise click.BadParameter(f"This is not JSON ({error}).") from None
    for path, flaw in values.flaws(data):
        raise click.BadParameter(f"data{path}: {flaw}")
    return data


@click.command()
@click.argument("target", metavar="RUN", type=Named(runs=True, steps=False))
@click.argument("name")
@click.option("--id", "signal_id", help="A reference to keep with it, such as a ticket's number.")
@click.option(
    "--data",
    metavar="JSON",
    default="{}",
    callback=_parsed,
    help="What later steps read as the step's result. `-` is standard input.",
)
@output
@anywhere
def signal(
    place: Place, target: Target, name: str, signal_id: str | None, data: Any, output: str
) -> None:
    """Send RUN the signal NAME. Sending the same data again changes nothing."""

    def print_result(view: Json) -> None:
        printing.line(f"Run {view['id']} has the signal {name}.")
        printing.line(f"{view['plain']['heading']}. {view['plain']['text']}")

    body = {"id": f"cli-{uuid.uuid4().hex}" if signal_id is None else signal_id, "data": data}
    view = Client(place).call("POST", f"{target.path}/signals/{segment(name)}", body)
    printing.show(view, output, print_result)
