"""Reads and parses a request's body with bounded memory.

Parsed JSON can take forty times the size of its text. So a large body is first split into its
fields, and a field that is certain to exceed the size limit of an input is never parsed.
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
_PUNCTUATION = b',:"[]{}.eE'
_LONGEST_ESCAPE = len(r"\u0041")
_ABSENT = msgspec.Raw()
# Large bodies are handled one at a time. Otherwise every thread could hold a parsed one.
_large_body_lock = threading.Lock()


@dataclass(frozen=True)
class Unparsed:
    """The JSON text of one run's input in a large batch. It is valid, and is parsed on demand."""

    text: bytes

    def value(self) -> Any:
        if g.get("parsed", (None,))[0] is not self:
            g.pop("parsed", None)
            g.parsed = (self, values.parse(self.text))
        return g.parsed[1]


class BoundedRequest(Request):
    """Refuses a chunked form that reaches the size limit.

    Werkzeug would cut it off there, and parse the remainder as if it were the whole form.
    """

    def make_form_data_parser(self) -> FormDataParser:
        if self.content_length is None and len(self.get_data()) >= MAX_FORM_BYTES:
            raise RequestEntityTooLarge
        return super().make_form_data_parser()


def content(most: int, what: str) -> bytes:
    request.max_content_length = most + 1
    length = request.content_length
    if length is not None and length <= _SMALL:
        return request.get_data()
    # Spool to disk, so that neither a slow sender nor the wait for the lock holds memory.
    with SpooledTemporaryFile(_SMALL) as spool:
        try:
            if (length or 0) <= most:
                shutil.copyfileobj(request.stream, spool)
                spool.flush()
        except RequestEntityTooLarge:
            pass
        except OSError as error:
            detail = f"The body cannot be buffered ({error.strerror}). Send the same request again."
            raise Problem(503, StoreUnavailable.code, detail) from None
        if max(length or 0, spool.tell()) > most:
            raise Problem(413, "body_too_large", f"{what} is limited to {most // 2**20} MiB.")
        if spool.tell() > _SMALL:
            g.holds_lock = _large_body_lock.acquire()
        spool.seek(0)
        return spool.read()


def parse(body: bytes, schema: Schema) -> Any:
    with _reporting_errors_at("body"):
        if not _exceeds_input_limit(body):
            return values.parse(body)
        if (encoding := json.detect_encoding(body)) != "utf-8":
            body = body.decode(encoding).encode()
        return _in_parts(body, schema, "")


def release_lock(_: BaseException | None) -> None:
    if g.pop("holds_lock", False):
        g.pop("parsed", None)
        _large_body_lock.release()


def _exceeds_input_limit(text: bytes) -> bool:
    """Return whether the JSON exceeds an input's size limit even in its shortest form.

    Each punctuation character takes a byte in that form too.
    """
    return len(text) > values.MAX_BYTES and (
        len(text) > _LONGEST_ESCAPE * values.MAX_BYTES
        or sum(map(text.count, _PUNCTUATION)) > values.MAX_BYTES
    )


def _in_parts(text: bytes | msgspec.Raw, schema: Schema, path: str) -> dict[str, Any]:
    parts = msgspec.structs.asdict(_splitter(*schema.load_fields).decode(text))
    return {
        name: _part(part, schema.load_fields[name], path + name)
        for name, part in parts.items()
        if part is not _ABSENT
    }


def _part(part: msgspec.Raw, field: fields.Field[Any], path: str) -> Any:
    with _reporting_errors_at(path):
        if path == "runs":
            return _runs(part)
        text = msgspec.json.format(part, indent=-1)
        is_raw = isinstance(field, fields.Raw)
        if _exceeds_input_limit(text):
            if is_raw:
                return msgspec.Raw(text)  # `values.flaws` refuses it later, like any other input.
            raise Invalid({path: [f"Is {len(text):,} bytes as JSON. The limit is 1 MiB."]})
        value = values.parse(text)
        if is_raw and path.startswith("runs.") and value is not None:
            return Unparsed(text)
        if isinstance(value, dict | list) and not (is_raw or isinstance(field, fields.Dict)):
            raise Invalid({path: ["This cannot be a list or an object."]})
        return value


def _runs(part: msgspec.Raw) -> list[dict[str, Any]]:
    first = msgspec.structs.astuple(_batch_decoder().decode(part))
    if first[MAX_BATCH] is not _ABSENT:
        raise Invalid({"runs": [f"A batch holds 1 to {MAX_BATCH:,} runs, and this has more."]})
    schema, runs = BatchedRun(), []
    for index, run in enumerate(each for each in first if each is not _ABSENT):
        with _reporting_errors_at(f"runs.{index}"):
            runs.append(_in_parts(run, schema, f"runs.{index}."))
    return runs


@cache
def _splitter(*names: str) -> msgspec.json.Decoder[Any]:
    parts = [(name, msgspec.Raw, _ABSENT) for name in names]
    return msgspec.json.Decoder(msgspec.defstruct("Parts", parts, forbid_unknown_fields=True))


@cache
def _batch_decoder() -> msgspec.json.Decoder[Any]:
    """Return a decoder that keeps one run more than a batch may hold, and skips the rest.

    The skipped runs take no memory.
    """
    parts = [(f"run{index}", msgspec.Raw, _ABSENT) for index in range(MAX_BATCH + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Runs", parts, array_like=True))


@contextmanager
def _reporting_errors_at(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        why = values.TOO_DEEP if isinstance(error, RecursionError) else str(error)[:200]
        raise Invalid({path: [f"This cannot be read as JSON: {why}."]}) from None
