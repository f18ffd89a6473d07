"""The `adopt` command, which is `act adopt` with only the flags that it uses."""

from typing import Any

import click

from app.cli.commands.act import act
from app.policy.model.enums import ActionName

_HELP = """Move a stuck step to the current definitions. It needs an admin, and --reason.

It first shows what the step would become. The exit codes are those of `act`. For many steps, use
`bulk adopt`.
"""
_OTHER_FIELDS = [
    name
    for name in (each.name or "" for each in act.params)
    if name.startswith("field_") and name != "field_reason"
]


def _adopt(**given: Any) -> None:
    assert act.callback is not None
    act.callback(action=ActionName.ADOPT.value, **dict.fromkeys(_OTHER_FIELDS), **given)


adopt = click.Command(
    "adopt",
    callback=_adopt,
    params=[each for each in act.params if each.name not in ("action", *_OTHER_FIELDS)],
    help=_HELP,
)
