"""The commands, gathered."""

import click

from app.cli import definitions, demo, pausing, scenarios, serving, starting, tokens, users


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="counterfoil")
def counterfoil() -> None:
    """Runs workflows with outside effects, and claims only what the evidence supports."""


for command in (
    demo.demo,
    definitions.init,
    definitions.check,
    serving.serve,
    serving.worker,
    starting.start,
    tokens.token,
    users.user,
    pausing.pause,
    pausing.resume,
    scenarios.scenarios,
):
    counterfoil.add_command(command)
