"""Reading a request's body, in memory that its limits bound.

As objects, JSON can take forty times its size. So a large body is first cut into its parts, and
a part that cannot be within the limit of an input is never parsed.
"""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec
from flask import Request, g, request
from marshmallow import Schema, fields
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.formparser import FormDataParser

from app import values
from app.api.problems import Problem
from app.api.schemas.runs import MAX_BATCH, BatchedRun
from app.engine.errors import Invalid
from app.storage.store import StoreUnavailable

MAX_BYTES = 16 * 1024 * 1024
MAX_FORM_BYTES = 256 * 1024
_SMALL = 256 * 1024
_MARKS = b',:"[]{}.eE'
_LONGEST_ESCAPE = len(r"\u0041")
_ABSENT = msgspec.Raw()
# Large bodies take turns, or each of the server's threads could hold one as objects.
_turn = threading.Lock()


@dataclass(frozen=True)
class Unparsed:
    """The input of a run in a large batch. It is known to parse."""

    text: bytes

    def value(self) -> Any:
        if g.get("parsed", (None,))[0] is not self:
            g.pop("parsed", None)
            g.parsed = (self, values.parse(self.text))
        return g.parsed[1]


class BoundedRequest(Request):
    """Werkzeug cuts a chunked body off at the limit, and reads what is left as if it were whole."""

    def make_form_data_parser(self) -> FormDataParser:
        if self.content_length is None and len(self.get_data()) >= MAX_FORM_BYTES:
            raise RequestEntityTooLarge
        return super().make_form_data_parser()


def content(most: int, what: str) -> bytes:
    request.max_content_length = most + 1
    length = request.content_length
    if length is not None and length <= _SMALL:
        return request.get_data()
    # It waits on disk, so that neither a slow sender nor a queue for the turn holds memory.
    with SpooledTemporaryFile(_SMALL) as waiting:
        try:
            if (length or 0) <= most:
                shutil.copyfileobj(request.stream, waiting)
                waiting.flush()
        except RequestEntityTooLarge:
            pass
        except OSError as error:
            detail = f"The body cannot be held ({error.strerror}). Send the same request again."
            raise Problem(503, StoreUnavailable.code, detail) from None
        if max(length or 0, waiting.tell()) > most:
            raise Problem(413, "body_too_large", f"{what} is limited to {most // 2**20} MiB.")
        if waiting.tell() > _SMALL:
            g.has_turn = _turn.acquire()
        waiting.seek(0)
        return waiting.read()


def parse(body: bytes, schema: Schema) -> Any:
    with _naming("body"):
        if not _is_past_any_input(body):
            return values.parse(body)
        if (encoding := json.detect_encoding(body)) != "utf-8":
            body = body.decode(encoding).encode()
        return _in_parts(body, schema, "")


def end_turn(_: BaseException | None) -> None:
    if g.pop("has_turn", False):
        g.pop("parsed", None)
        _turn.release()


def _is_past_any_input(text: bytes) -> bool:
    """However it is spelt: each of the marks takes a byte in the shortest spelling too."""
    return len(text) > values.MAX_BYTES and (
        len(text) > _LONGEST_ESCAPE * values.MAX_BYTES
        or sum(map(text.count, _MARKS)) > values.MAX_BYTES
    )


def _in_parts(text: bytes | msgspec.Raw, schema: Schema, path: str) -> dict[str, Any]:
    parts = msgspec.structs.asdict(_splitter(*schema.load_fields).decode(text))
    return {
        name: _part(part, schema.load_fields[name], path + name)
        for name, part in parts.items()
        if part is not _ABSENT
    }


def _part(part: msgspec.Raw, field: fields.Field[Any], path: str) -> Any:
    with _naming(path):
        if path == "runs":
            return _runs(part)
        text = msgspec.json.format(part, indent=-1)
        is_free = isinstance(field, fields.Raw)
        if _is_past_any_input(text):
            if is_free:
                return msgspec.Raw(text)  # For `values.flaws` to judge, as it does any other.
            raise Invalid({path: [f"Is {len(text):,} bytes as JSON. The limit is 1 MiB."]})
        value = values.parse(text)
        if is_free and path.startswith("runs.") and value is not None:
            return Unparsed(text)
        if isinstance(value, dict | list) and not (is_free or isinstance(field, fields.Dict)):
            raise Invalid({path: ["This cannot be a list or an object."]})
        return value


def _runs(part: msgspec.Raw) -> list[dict[str, Any]]:
    first = msgspec.structs.astuple(_first_of_a_list().decode(part))
    if first[MAX_BATCH] is not _ABSENT:
        raise Invalid({"runs": [f"A batch holds 1 to {MAX_BATCH:,} runs, and this has more."]})
    schema, runs = BatchedRun(), []
    for index, run in enumerate(each for each in first if each is not _ABSENT):
        with _naming(f"runs.{index}"):
            runs.append(_in_parts(run, schema, f"runs.{index}."))
    return runs


@cache
def _splitter(*names: str) -> msgspec.json.Decoder[Any]:
    parts = [(name, msgspec.Raw, _ABSENT) for name in names]
    return msgspec.json.Decoder(msgspec.defstruct("Parts", parts, forbid_unknown_fields=True))


@cache
def _first_of_a_list() -> msgspec.json.Decoder[Any]:
    """One more than a batch may hold. Any others are skipped, and take no memory."""
    parts = [(f"run{index}", msgspec.Raw, _ABSENT) for index in range(MAX_BATCH + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Runs", parts, array_like=True))


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        why = values.TOO_DEEP if isinstance(error, RecursionError) else str(error)[:200]
        raise Invalid({path: [f"This cannot be read as JSON: {why}."]}) from None
