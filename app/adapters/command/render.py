"""Renders a command for running and for storing, and describes how it exited."""

import shlex
import signal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from app import values
from app.adapters.rendering import Parts, Rendered, Request, scalar
from app.adapters.transport import Reply
from app.definitions.adapters.command import Command, holds_data
from app.definitions.expressions.templates import RenderError, Scope, Text
from app.policy.classify.command import ExitCodes
from app.policy.privacy import redaction

METHOD = "COMMAND"
_SIGNALS = {known.value: known.name for known in signal.Signals}
_MAX_STDERR_QUOTE = 300


@dataclass(frozen=True)
class Invocation(Request):
    """A command to run. `headers` is its environment, `body` its input and `url` is for display."""

    arguments: tuple[str, ...] = ()
    directory: str = "."
    declared: ExitCodes = field(default_factory=ExitCodes)


@dataclass(frozen=True)
class Exit(Reply):
    """A finished command. `status` is its exit code or minus a signal, and `body` its output."""

    stderr: str
    declared: ExitCodes

    def __getitem__(self, name: str) -> Any:
        return self.stderr if name == "stderr" else super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        return iter((*super().__iter__(), "stderr"))

    def __len__(self) -> int:
        return super().__len__() + 1

    def describe(self, secrets: Iterable[str]) -> str:
        """Say how the command ended, and quote the end of stderr, where programs give the cause."""
        ended = f"It exited with code {self.status}."
        if self.status < 0:
            ended = f"It was ended by {_SIGNALS.get(-self.status, f'signal {-self.status}')}."
        # Redact before splitting, because a secret may span lines.
        lines = str(redaction.scrub_value(self.stderr, secrets)).strip().splitlines()
        last = lines[-1:]
        for line in reversed(lines[-3:-1]):
            if sum(map(len, (line, *last))) > _MAX_STDERR_QUOTE:
                break
            last.insert(0, line)
        return f"{ended} It said: {' '.join(map(str.strip, last))}" if last else ended


def render_command(command: Command, scope: Scope) -> Rendered:
    parts = Parts(scope)
    arguments: list[str] = []
    options_ended = False
    for position, tree in enumerate(command.run):
        # Only data right after `--` is safe: in `sudo -- tool …`, it ends only sudo's options.
        options_ended = options_ended if holds_data(tree) else tree == "--"
        may_be_option = options_ended or not _begins_with_data(tree)
        arguments += parts.made(f"run.{position}", tree, partial(_arguments, may_be_option))
    if not (arguments and arguments[0]):
        raise RenderError("no program is named", "run", is_setting=True)
    keys = {"COUNTERFOIL_KEY": scope["key"], "COUNTERFOIL_KEY_UUID": scope["key_uuid"]}
    given = command.environment.items()
    environment = {name: parts.made(f"environment.{name}", tree, _word) for name, tree in given}
    shown = {name: parts.masked(tree) for name, tree in given}
    body = None if command.json is None else parts.made("json", command.json, values.text)
    directory = parts.text("directory", command.directory)
    line = shlex.join(arguments) + (f" (in {directory})" if directory else "")
    request = Invocation(
        METHOD,
        line,
        {**keys, **environment},
        body,
        arguments=tuple(arguments),
        directory=directory or ".",
        declared=command.exit_codes,
    )
    return Rendered(request, Request(METHOD, line, {**keys, **shown}, body), tuple(parts.secrets))


def _begins_with_data(tree: Any) -> bool:
    return isinstance(tree, Text) and not isinstance(tree.parts[0], str) and holds_data(tree)


def _arguments(may_be_option: bool, value: Any) -> list[str]:
    words = [_word(item) for item in (value if isinstance(value, list) else [value])]
    if not may_be_option and any(word.startswith("-") for word in words):
        raise RenderError(
            "the value starts with -, so the program would take it for an option. "
            "If that is meant as data, write it as --name=VALUE, or right after --"
        )
    return words


def _word(value: Any) -> str:
    if "\x00" in (text := scalar(value)):
        raise RenderError("an argument or a variable cannot hold a null character")
    return text
