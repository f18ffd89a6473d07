"""The `init` and `check` commands."""

from importlib.resources import files
from pathlib import Path

import click

from app.cli.options import Place, located, output
from app.cli.output import printing
from app.errors import CounterfoilError

_LIST = "list"
_NEW_FOLDER = "Run this in an empty folder."


@click.command()
@click.option(
    "--recipe",
    metavar="[NAME]",
    is_flag=False,
    flag_value=_LIST,
    shell_complete=lambda _, __, typed: [n for n in _recipes() if n.startswith(typed)],
    help="Start from the definitions for a known service. Without NAME, list them.",
)
@click.option("--sample", is_flag=True, help="Write the quick start's definitions and provider.")
@located("config")
def init(place: Place, recipe: str | None, sample: bool) -> None:
    """Write a starter definitions file."""
    from app.definitions.recipes import preface, summary
    from app.definitions.suggestions import suggestion

    recipes = _recipes()
    if sample and recipe is not None:
        raise click.UsageError("Give either --sample or --recipe.")
    if sample:
        _write_sample(place.config)
    elif recipe == _LIST:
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
    _create(place.config, text)
    printing.line(f"Wrote {place.config}. Edit it, then run `counterfoil check`.")


def _write_sample(config: Path) -> None:
    sample, provider = files("app.demo").joinpath("sample"), config.parent / "provider.py"
    _create(config, sample.joinpath("definitions.yaml").read_text(encoding="utf-8"))
    try:
        _create(provider, sample.joinpath("provider.py").read_text(encoding="utf-8"), _NEW_FOLDER)
    except CounterfoilError:
        config.unlink()  # Left behind, it would make the next try fail too.
        raise
    printing.line(f"Wrote {config} and {provider}.")


def _create(path: Path, text: str, fix: str = "--config names another file.") -> None:
    """Write a new file, and never replace one."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise CounterfoilError(f"{path} exists, and was left as it is. {fix}") from None
    except OSError as error:
        raise CounterfoilError(f"{path} cannot be written: {error.strerror}.") from None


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
