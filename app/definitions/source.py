"""Parses the YAML file into plain JSON values, and records the line number of each."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from app import values
from app.errors import CounterfoilError
from app.policy.privacy.redaction import visible

MAX_BYTES = 1024 * 1024
MAX_VALUES = 200_000
_MOST_TEXT = 8 * MAX_BYTES
FieldPath = tuple[str | int, ...]
# Text that is copied from a web page often has no-break spaces, which YAML reads as letters.
_FALSE_SPACE = re.compile(r" *(?:-|[\w-]+:)?\xa0", re.ASCII)
_NO_BREAK = "a no-break space. Type a plain one in its place, or put quotes around the text."
_TAG = "tag:yaml.org,2002:"
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# The library takes 2024_01, 0b11 and 12:30 for numbers, as YAML 1.1 did. In YAML 1.2 they are text.
_OLD_NUMBER = re.compile(r"[_:]|^[-+]?0b")
# A postcode, a telephone number or a hexadecimal id would lose characters as a number.
_NUMBER_OR_TEXT = re.compile(r"\+[0-9]|-?0[0-9xo]")


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    field: str
    message: str


class DefinitionsError(CounterfoilError):
    code = "invalid_definitions"

    def __init__(self, file: Path, problems: Sequence[Problem]) -> None:
        self.file, self.problems = file, sorted(problems)
        lines = (
            ": ".join(filter(None, (f"{file}:{each.line}", each.field, each.message)))
            for each in self.problems
        )
        super().__init__("\n".join(map(visible, lines)))

    def members(self) -> dict[str, Any]:
        return {"file": str(self.file), "problems": [vars(each) for each in self.problems]}


@dataclass
class Source:
    file: Path
    content: Any = None
    lines: dict[FieldPath, int] = field(default_factory=dict)

    def problem(self, path: FieldPath, message: str) -> Problem:
        """Locate an error in the file. A missing field gets the line of its nearest parent."""
        known = (path[:length] for length in range(len(path), 0, -1))
        line = next((self.lines[part] for part in known if part in self.lines), 1)
        return Problem(line, ".".join(map(str, path)), message)


def read(file: Path) -> Source:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise CounterfoilError(f"{file} is larger than the limit of 1 MiB.")
        return parse(file.read_bytes(), file)
    except FileNotFoundError:
        fix = "Run `counterfoil init` to make one, or name yours with --config."
        raise CounterfoilError(f"There is no file {file}. {fix}") from None
    except OSError as error:
        raise CounterfoilError(f"{file} cannot be read: {error.strerror}.") from None


def parse(content: bytes, file: Path) -> Source:
    source, yaml = Source(file), YAML(typ="safe", pure=True)
    try:
        yaml.max_depth = values.MAX_DEPTH + 2
        root = yaml.compose(content)
        source.content = {} if root is None else _Reader(source, yaml).value(root, ())
    except MaxDepthExceededError as error:
        message = f"The file is nested more than {values.MAX_DEPTH} levels deep."
        raise DefinitionsError(file, [Problem(error.problem_mark.line + 1, "", message)]) from None
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        raise DefinitionsError(file, [Problem(line, "", _explain(error, content))]) from None
    except (YAMLError, RecursionError) as error:
        message = f"This is not YAML that can be read ({str(error).splitlines()[0]})."
        raise DefinitionsError(file, [Problem(1, "", f"{message} Save it as UTF-8.")]) from None
    return source


def _explain(error: MarkedYAMLError, content: bytes) -> str:
    found = f"This is not valid YAML: {error.problem}"
    lines = content.decode(json.detect_encoding(content), "replace").splitlines()
    for number, line in enumerate(lines[: (error.problem_mark or error.context_mark).line + 2], 1):
        if _FALSE_SPACE.match(line):
            return f"{found}. Line {number} has {_NO_BREAK}"
    if "'`'" in found:
        return f"{found}. Remove any lines of ```, and quote a value that starts with a backtick."
    if "'\\t'" in found:
        return f"{found}. Indent with spaces, not tabs."
    if error.context and error.context_mark:
        found += f", {error.context} from line {error.context_mark.line + 1}"
    return f"{found}. Check the indentation, and put quotes around a value with {{{{ or a colon."


@dataclass
class _Reader:
    source: Source
    yaml: YAML
    count: int = 0
    size: int = 0

    def refuse(self, node: Node, path: FieldPath, message: str) -> DefinitionsError:
        problem = Problem(node.start_mark.line + 1, ".".join(map(str, path[:8])), message)
        return DefinitionsError(self.source.file, [problem])

    def value(self, node: Node, path: FieldPath) -> Any:
        # Aliases can expand a small file into a huge or an infinite one.
        self.count += 1
        if self.count > MAX_VALUES or self.size > _MOST_TEXT or len(path) > values.MAX_DEPTH:
            limit = f"{MAX_VALUES:,} values, 8 MiB or {values.MAX_DEPTH} levels"
            raise self.refuse(node, path, f"The file expands to more than {limit}.")
        self.source.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self.mapping(node, path)
        if isinstance(node, SequenceNode):
            return [self.value(item, (*path, index)) for index, item in enumerate(node.value)]
        return self.scalar(node, path)

    def mapping(self, node: MappingNode, path: FieldPath) -> dict[str, Any]:
        made: dict[str, Any] = {}
        merged: list[Any] = []
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, path, 'Put quotes around an expression: "{{ … }}".')
            if not key.style and _FALSE_SPACE.match(key.value):
                raise self.refuse(key, path, f"This line has {_NO_BREAK}")
            if key.tag == f"{_TAG}merge":
                merged += item.value if isinstance(item, SequenceNode) else [item]
            elif key.value in made:
                first = self.source.lines[*path, key.value]
                message = f"`{key.value}` is already on line {first}. Remove or rename one of them."
                raise self.refuse(key, path, message)
            else:
                self.source.lines[*path, key.value] = key.start_mark.line + 1
                made[self.text(key, path)] = self.value(item, (*path, key.value))
        for other in merged:
            inherited = self.value(other, (*path, "<<"))
            if not isinstance(inherited, dict):
                raise self.refuse(other, path, "Only a mapping can be merged with <<.")
            made |= {name: item for name, item in inherited.items() if name not in made}
        return made

    def text(self, node: Node, path: FieldPath) -> str:
        self.size += len(node.value)
        if not values.is_text(node.value):
            raise self.refuse(node, path, "Write the character itself, not a surrogate escape.")
        return str(node.value)

    def scalar(self, node: Any, path: FieldPath) -> Any:
        if not node.style and _FALSE_SPACE.match(node.value):
            raise self.refuse(node, path, f"This line has {_NO_BREAK}")
        try:
            match str(node.tag).removeprefix(_TAG):
                case "str" | "timestamp" | "value":
                    return self.text(node, path)
                case "null" | "bool":
                    return self.yaml.constructor.construct_object(node)
                case "int" if _NUMBER.fullmatch(node.value):
                    return int(node.value)
                case "float" if _NUMBER.fullmatch(node.value):
                    if values.zeros_in(Decimal(node.value)) <= values.MAX_ZEROS:
                        return values.exact(node.value)
                    message = "This number is too long to send. If it is text, put it in quotes."
                    raise self.refuse(node, path, message)
                case "int" | "float" if _OLD_NUMBER.search(node.value):
                    return self.text(node, path)
                case "int" | "float" if _NUMBER_OR_TEXT.match(node.value):
                    fix = "Put quotes around text. Write a number with no leading 0, +, 0x or 0o."
                    raise self.refuse(node, path, f"This could be text or a number. {fix}")
        except (ValueError, KeyError, ArithmeticError):
            pass
        raise self.refuse(node, path, "This is not a JSON value. Put quotes around it.")
