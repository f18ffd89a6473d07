"""`init` and `check`."""

from importlib.resources import files

import click

from app.cli import printing
from app.cli.options import Place, located, output
from app.errors import CounterfoilError


@click.command()
@located("config")
def init(place: Place) -> None:
    """Write a starter definitions file."""
    try:
        with place.config.open("xb") as file:
            file.write(files("app.definitions").joinpath("starter.yaml").read_bytes())
    except FileExistsError:
        raise CounterfoilError(f"{place.config} exists, and was left as it is.") from None
    except OSError as error:
        raise CounterfoilError(f"{place.config} cannot be written: {error.strerror}.") from None
    printing.line(f"Wrote {place.config}. Edit it, then run `counterfoil check`.")


@click.command()
@output
@located("config")
def check(place: Place, output: str) -> None:
    """Validate the definitions, and say what each contract allows."""
    import os

    from app.adapters.settings import missing_from
    from app.api.projections.definitions import definitions_view
    from app.definitions.load import load

    definitions = load(place.config)
    view = definitions_view(definitions)
    unset = missing_from(os.environ, definitions.adapters.values())
    if output == "json":
        printing.as_json({**view, "unset": unset})
        return
    for section, noun in (("adapters", "Adapter"), ("workflows", "Workflow"), ("policy", "Rule")):
        for part in view[section]:
            effect = f": {part['effect']}" if "effect" in part else ""
            printing.line(f"{noun} {part['name']}{effect} (version {part['version']})")
            for sentence in part["sentences"]:
                printing.line(f"  {sentence}")
            click.echo()
    printing.line(f"{place.config} is valid.")
    if unset:
        printing.line(f"A worker needs these, which are not set here: {', '.join(unset)}.")
