"""The commands, gathered."""

import json
from itertools import pairwise
from typing import Any

import click

from app.cli import (
    acting,
    alerts,
    applying,
    audit,
    bulk,
    definitions,
    demo,
    exporting,
    keeping,
    moving,
    pausing,
    probing,
    reading,
    scenarios,
    serving,
    starting,
    targets,
    tokens,
    users,
)


class _Commands(click.Group):
    """With `--output json`, wrong usage is JSON too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["json"] = "--output=json" in args or ("--output", "json") in pairwise(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if not ctx.meta["json"]:
                raise
            click.echo(json.dumps({"code": "usage", "detail": error.format_message()}))
            raise SystemExit(error.exit_code) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="counterfoil")
def counterfoil() -> None:
    """Runs workflows with outside effects, and claims only what the evidence supports."""


for command in (
    demo.demo,
    definitions.init,
    definitions.check,
    applying.apply,
    probing.probe,
    serving.serve,
    serving.worker,
    starting.start,
    reading.runs,
    reading.run,
    reading.steps,
    reading.step,
    reading.summary,
    acting.act,
    bulk.bulk,
    exporting.export,
    targets.completion,
    tokens.token,
    users.user,
    audit.audit,
    alerts.trial_alert,
    pausing.pause,
    pausing.resume,
    moving.move,
    keeping.backup,
    keeping.restore,
    keeping.verify,
    scenarios.scenarios,
):
    counterfoil.add_command(command)
