"""The `init` and `check` commands."""

from importlib.resources import files

import click

from app.cli.options import Place, located, output
from app.cli.output import printing
from app.errors import CounterfoilError

_LIST = "list"


@click.command()
@click.option(
    "--recipe",
    metavar="[NAME]",
    is_flag=False,
    flag_value=_LIST,
    shell_complete=lambda _, __, typed: [n for n in _recipes() if n.startswith(typed)],
    help="Start from the definitions for a known service. Without NAME, list them.",
)
@located("config")
def init(place: Place, recipe: str | None) -> None:
    """Write a starter definitions file."""
    from app.definitions.recipes import preface, summary
    from app.definitions.suggestions import suggestion

    recipes = _recipes()
    if recipe == _LIST:
        printing.table(("RECIPE", "DOES"), ((n, summary(text)) for n, text in recipes.items()))
    elif recipe is None:
        _write(place, files("app.definitions").joinpath("starter.yaml").read_text(encoding="utf-8"))
        printing.line(f"For a known service, --recipe NAME writes one of: {', '.join(recipes)}.")
    elif recipe in recipes:
        _write(place, recipes[recipe])
        for line in preface(recipes[recipe]):
            printing.line(line)
    else:
        raise click.UsageError(f"There is no recipe {recipe!r}. {suggestion(recipe, recipes)}")


def _recipes() -> dict[str, str]:
    from app.definitions.recipes import texts

    return texts()


def _write(place: Place, text: str) -> None:
    try:
        with place.config.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise CounterfoilError(
            f"{place.config} exists, and was left as it is. --config names another file."
        ) from None
    except OSError as error:
        raise CounterfoilError(f"{place.config} cannot be written: {error.strerror}.") from None
    printing.line(f"Wrote {place.config}. Edit it, then run `counterfoil check`.")


@click.command()
@output
@located("config")
def check(place: Place, output: str) -> None:
    """Validate the definitions, and say what each contract allows."""
    import os

    from app.adapters.settings import missing_callback_secrets, missing_from
    from app.api.projections.definitions import definitions_view, notifications_view
    from app.definitions.load import load

    definitions = load(place.config)
    view, notifications = definitions_view(definitions), notifications_view(definitions)
    unset = missing_from(os.environ, definitions.adapters.values())
    unset_for_callbacks = missing_callback_secrets(os.environ, definitions.adapters.values())
    if output == "json":
        printing.as_json({**view, **notifications, "unset": sorted({*unset, *unset_for_callbacks})})
        return
    for section, noun in (("adapters", "Adapter"), ("workflows", "Workflow"), ("policy", "Rule")):
        for part in view[section]:
            effect = f": {part['effect']}" if "effect" in part else ""
            heading = f"{noun} {part['name']}{effect} (version {part['version']})"
            printing.section(heading, part["sentences"])
    for section, sentences in notifications.items():
        printing.section(section.capitalize(), sentences)
    printing.section()
    if not notifications["alerts"]:
        printing.line("No alerts are set up, so nobody is told when a step needs a person.")
    printing.line(f"{place.config} is valid.")
    if unset:
        printing.line(f"A worker needs these, which are not set here: {', '.join(unset)}.")
    if unset_for_callbacks:
        names = ", ".join(unset_for_callbacks)
        printing.line(f"`serve` refuses callbacks without these, which are not set here: {names}.")
