"""The `counterfoil` command group, with every command registered."""

import json
from itertools import pairwise
from typing import Any

import click

from app.cli import targets
from app.cli.commands import (
    accounts,
    act,
    adopt,
    apply,
    batches,
    bulk,
    controls,
    definitions,
    demo,
    erase,
    export,
    probe,
    reconcile,
    show,
    signals,
    start,
    store,
)
from app.cli.server import serve
from app.cli.throwaway import command as throwaway


class _Commands(click.Group):
    """A group that reports usage errors as JSON under `--output json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_joined = "--output=json" in args or "--json" in args
        ctx.meta["json"] = is_joined or ("--output", "json") in pairwise(args)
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
    apply.apply,
    probe.probe,
    serve.serve,
    serve.worker,
    start.start,
    signals.signal,
    show.runs,
    show.run,
    show.steps,
    show.step,
    show.summary,
    batches.batches,
    batches.batch,
    act.act,
    reconcile.reconcile,
    adopt.adopt,
    bulk.bulk,
    bulk.bulks,
    export.export,
    targets.completion,
    accounts.token,
    accounts.user,
    accounts.audit,
    controls.trial_alert,
    controls.breakers,
    controls.try_now,
    controls.pause,
    controls.resume,
    store.move,
    store.backup,
    store.restore,
    store.verify,
    erase.erase,
    demo.scenarios,
    throwaway.test_server,
):
    counterfoil.add_command(command)
