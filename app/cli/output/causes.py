"""Prints the summary's causes, each with the commands that list it and act on it."""

import shlex
from urllib.parse import parse_qsl

from app.cli.filters import flags_for
from app.cli.output.printing import line, section
from app.values import Json


def causes(view: Json) -> None:
    for cause in view["causes"]:
        section()
        line(f"{cause['headline']} {cause['period']}. {cause['text']}".rstrip())
        flags = [flag for each in parse_qsl(cause["filters"]) for flag in flags_for(*each)]
        commands = [["steps", *flags]]
        for action in cause["actions"]:
            if action["name"] == "reconcile":
                commands.append(["reconcile", cause["adapter"], "FILE"])
            else:
                commands.append(["bulk", action["name"], *flags])
        for words in commands:
            line(f"  counterfoil {shlex.join(words)}")
    if others := view["steps_of_other_causes"]:
        section()
        line(f"Steps with other causes: {others:,}.")
