"""The `apply` command, which publishes the definitions file."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from app.cli import consent
from app.cli.local import local_name
from app.cli.options import Place, anywhere, output
from app.cli.output import printing

if TYPE_CHECKING:
    from app.definitions.model import Definitions
    from app.engine.commands.publish import Preview

_MOST_NAMED = 5


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. All checks still apply.")
@output
@anywhere
def apply(place: Place, dry_run: bool, yes: bool, output: str) -> None:
    """Publish the definitions file to all running processes.

    It first shows what changes, and what becomes of the steps that are stuck.
    This is the only way back to a version that the store has replaced.
    """
    from app.definitions.load import load
    from app.engine.commands import publish

    place.refuse_url("apply")
    definitions = load(place.config)
    with closing((engine := place.engine()).store):
        preview = publish.preview(engine, definitions)
        view = _view(preview, definitions)
        is_current = preview.current_version == definitions.version
        if not is_current and (output != "json" or not (yes or dry_run)):
            _show(place, view, aside=output == "json")
        if not dry_run:
            consent.ask("Apply these definitions?", yes or is_current)
            publish.apply(engine, definitions, preview, local_name())
    if output == "json":
        printing.as_json({**view, "applied": not (dry_run or is_current)})
    elif is_current:
        printing.line(f"{place.config} is already in use (version {definitions.version}).")
    elif dry_run:
        printing.line("Nothing was changed.")
    else:
        printing.line(f"Version {definitions.version} is now in use. No process needs a restart.")


def _view(preview: "Preview", definitions: "Definitions") -> dict[str, Any]:
    from app.definitions.differences import settings_added
    from app.policy.rules.publishing import AtStart

    return {
        **preview.differences,
        "replaces": preview.current_version,
        "goes_back": preview.at_start is AtStart.REPLACED,
        "new_settings": settings_added(preview.current, definitions),
        "stuck": [
            {**change._asdict(), "count": len(steps), "examples": steps[:_MOST_NAMED]}
            for change, steps in preview.stuck.items()
        ],
    }


def _show(place: Place, view: dict[str, Any], aside: bool) -> None:
    before = view["replaces"] or "none"
    printing.line(f"{place.config} is version {view['version']}. In use: {before}.", aside)
    if view["goes_back"]:
        printing.line("This goes back to a version that the store has replaced.", aside)
    for heading in ("added", "changed", "removed"):
        printing.section(heading.capitalize(), view[heading], aside)
    needed = "Newly needed. A process that was started without them must be restarted"
    printing.section(needed, view["new_settings"], aside)
    stuck = [*map(_sentence, view["stuck"])] or ["None."]
    printing.section("Stuck steps that are affected", stuck, aside)
    printing.section(aside=aside)


def _sentence(group: dict[str, Any]) -> str:
    if group["becomes"] is None:
        fate = "cannot be read"
    elif group["moves_on"]:
        fate = f"will be {group['becomes']} and go on without a person"
    else:
        fate = f"will be {group['becomes']} and still need a person"
    more = group["count"] - len(group["examples"])
    names = ", ".join(group["examples"]) + (f" and {more:,} more" if more else "")
    return f"{group['count']:,} {group['state']} on {group['adapter']} {fate}: {names}"
