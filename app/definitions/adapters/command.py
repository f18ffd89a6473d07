"""The `command` adapter type in the definitions file: its model, schema and validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from marshmallow import fields, validates_schema

from app.definitions.adapters import validation
from app.definitions.adapters.adapter_type import (
    AdapterType,
    CallDefinition,
    QueryType,
)
from app.definitions.expressions.templates import Text, compile_value, names_in
from app.definitions.fields import Part, Value, at, check_texts, mapping_in
from app.definitions.privacy.settings import SETTING_NAMES, CallPart
from app.policy.classify.command import ExitCodes

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_CHOOSES_CODE = re.compile(r"PATH|ENV|BASH_ENV|NODE_OPTIONS|(LD_|DYLD_|PYTHON|PERL5|RUBY).*")
# The first operand of each of these is code, or names the code to run.
_RUNNER = re.compile(r"(ba|da|k|z|fi)?sh|python[\d.]*|node|perl|ruby|php|awk|env|sudo|xargs")
_TAKES_A_SETTING = ("-o", "-u", "-W", "-X")
_INPUT = compile_value("{{ input }}", ("input",))
_BY_EXIT_CODE = "A command's outcome is declared in its `exit_codes`. Remove this."


@dataclass(frozen=True)
class Command(CallDefinition):
    type_name = "command"

    run: list[Any]
    json: Any
    environment: Mapping[str, Any]
    directory: Any
    exit_codes: ExitCodes


def holds_data(tree: Any) -> bool:
    return not names_in(tree) <= {*SETTING_NAMES}


def _field(names: tuple[str, ...]) -> fields.Nested:
    names = (*names, *SETTING_NAMES)

    class CommandSchema(_Checks):
        run = Value(names, required=True)
        json = Value(names)
        environment = Value(names)
        directory = Value(SETTING_NAMES)
        exit_codes = fields.Nested(_ExitCodes)

    return fields.Nested(CommandSchema)


def _build(given: dict[str, Any], _: object) -> Command:
    return Command(
        given["run"],
        given.get("json", _INPUT),
        given.get("environment") or {},
        given.get("directory"),
        ExitCodes(**given.get("exit_codes", {})),
    )


def _check(adapter: dict[str, Any]) -> None:
    validation.refuse(adapter, _BY_EXIT_CODE, *validation.REPLY_TESTS, "rate_limit.when")
    validation.check_mode(adapter)


def _check_query(adapter: dict[str, Any], name: str) -> None:
    validation.refuse(adapter, _BY_EXIT_CODE, f"{name}.succeeded")
    if adapter[name].get("next_page") is not None:
        raise at((name, "next_page"), "A command gives its whole answer at once. Remove this.")


class _Codes(fields.Field[tuple[int, ...]]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> tuple[int, ...]:
        codes = value if isinstance(value, list) else [value]
        if not codes or not all(type(code) is int and 0 <= code <= 255 for code in codes):
            raise at((), "Write a list of exit codes, each from 0 to 255.")
        return tuple(dict.fromkeys(codes))


class _ExitCodes(Part):
    succeeded = _Codes()
    rejected = _Codes()
    retryable = _Codes()
    rate_limited = _Codes()

    @validates_schema
    def _one_meaning_each(self, given: dict[str, Any], **_: Any) -> None:
        meanings: dict[int, str] = {}
        for name, codes in vars(ExitCodes(**given)).items():
            for code in codes:
                if meanings.setdefault(code, name) != name:
                    raise at((name,), f"Exit code {code} already means `{meanings[code]}`.")


class _Checks(CallPart):
    @validates_schema
    def _arguments(self, command: dict[str, Any], **_: Any) -> None:
        run = command["run"]
        if not isinstance(run, list) or not run:
            raise at(("run",), "Write this as a list: [program, argument, …]. There is no shell.")
        for position, argument in enumerate(run):
            if not (isinstance(argument, str | Text) or type(argument) is int):
                raise at(("run", position), "Write this as text, in quotes.")
        for position in _code_positions(run):
            if holds_data(run[position]):
                raise at(
                    ("run", position),
                    "This is run as a program or as code, so it cannot come from data. "
                    "Pass data in `json`, in `environment` or as a later argument.",
                )

    @validates_schema
    def _secrets_only_in_the_environment(self, command: dict[str, Any], **_: Any) -> None:
        for name in ("run", "json", "directory"):
            if "secret" in names_in(command.get(name)):
                raise at((name,), "Others could see a credential here. Put it in `environment`.")

    @validates_schema
    def _environment(self, command: dict[str, Any], **_: Any) -> None:
        check_texts(command, "directory")
        for name, value in mapping_in(command, "environment", "variable").items():
            if not _VARIABLE.fullmatch(name):
                raise at(("environment", name), "A variable's name is letters, digits and `_`.")
            if name in ("COUNTERFOIL_KEY", "COUNTERFOIL_KEY_UUID"):
                raise at(("environment", name), "Counterfoil sets this itself. Remove it.")
            if _CHOOSES_CODE.fullmatch(name) and holds_data(value):
                raise at(("environment", name), "This chooses code, so it cannot come from data.")


def _code_positions(run: list[Any]) -> list[int]:
    """Return the positions of the program and of any code given to a known interpreter."""
    found, wants_code = [], True
    for position, argument in enumerate(run):
        word = argument if isinstance(argument, str) else ""
        if not wants_code:
            # This finds `timeout 5 sh -c …`. Without -c, the word could just be a subcommand.
            wants_code = bool(_RUNNER.fullmatch(PurePath(word).name)) and "-c" in run[position:]
            continue
        found.append(position)
        if PurePath(word).name == "ssh":
            return [*found, *range(position, len(run))]  # The remote shell runs all of them.
        is_option = word.startswith("-") or (position and run[position - 1] in _TAKES_A_SETTING)
        is_assignment = re.fullmatch(r"\w+=\S*", word)
        wants_code = bool(is_option or is_assignment or _RUNNER.fullmatch(PurePath(word).name))
    return found


# A command always gets the key in its environment.
TYPE = AdapterType(
    Command, _field, _build, _check, always_sends_key=True, query=QueryType(_build, _check_query)
)
