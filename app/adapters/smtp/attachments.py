"""Renders a mail's attachments. Their bytes come from expressions or from the run, never a file."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath

from app import values
from app.adapters.rendering import Parts, scalar
from app.definitions.adapters.attachments import (
    COMPOSITE_TYPES,
    MAX_BYTES,
    Attachment,
    file_name,
    from_base64,
    media_type,
)
from app.definitions.expressions.templates import RenderError

# The scope's entry for the outputs that the engine loaded. No expression can name it. By step, it
# holds a file name and the bytes, or the reason why there are none.
OUTPUTS = "attached outputs"
Outputs = dict[str, tuple[str, bytes] | str]


@dataclass(frozen=True)
class AttachedFile:
    filename: str
    content_type: str
    content: bytes = field(repr=False)


def render_attachments(attachments: Sequence[Attachment], parts: Parts) -> list[AttachedFile]:
    files, size = [], 0
    for index, attachment in enumerate(attachments):
        try:
            files.append(_rendered(attachment, parts))
        except RenderError as error:
            raise error.within(f"attachments.{index}") from None
        if (size := size + len(files[-1].content)) > MAX_BYTES:
            raise RenderError(f"together they are limited to {MAX_BYTES >> 20} MiB", "attachments")
    return files


def recorded_names(index: int) -> tuple[str, str, str]:
    """Return the names under which a stored request has a file's name, its type and its digest.

    They hold a space, so none can be the name of a real header.
    """
    name = f"Attachment {index + 1}"
    return name, f"{name} type", f"{name} content"


def recorded(files: Sequence[AttachedFile]) -> dict[str, str]:
    found: dict[str, str] = {}
    for index, file in enumerate(files):
        content = f"{len(file.content):,} bytes, {values.digest_of_bytes(file.content)}"
        described = (file.filename, file.content_type, content)
        found.update(zip(recorded_names(index), described, strict=True))
    return found


def _rendered(attachment: Attachment, parts: Parts) -> AttachedFile:
    name = attachment.filename
    if attachment.output:
        own_name, content = _output(attachment.output, parts.scope.get(OUTPUTS, {}))
        name = own_name if name is None else name
    elif attachment.base64 is not None:
        content = parts.made("base64", attachment.base64, lambda v: from_base64(scalar(v)))
    else:
        content = parts.made("text", attachment.text, scalar).encode()
    name = parts.made("filename", name, lambda value: file_name(scalar(value)))
    if attachment.content_type is None:
        kind = _usual_types().get(PurePosixPath(name).suffix.lower(), "application/octet-stream")
    else:
        kind = parts.made("content_type", attachment.content_type, lambda v: media_type(scalar(v)))
    return AttachedFile(name, kind if attachment.text is None else _as_utf8(kind), content)


def _output(step: str, outputs: Outputs) -> tuple[str, bytes]:
    found = outputs.get(step, "only a step of a run can attach it")
    if isinstance(found, str):
        raise RenderError(f"the output of step {step} cannot be attached: {found}", "output")
    return found


def _as_utf8(kind: str) -> str:
    plain = kind.lower().replace('"', "")
    if "charset=" in plain and "charset=utf-8" not in plain:
        raise RenderError("`text` is sent as UTF-8. Use `base64` for any other", "content_type")
    is_unlabelled = plain.startswith("text/") and "charset=" not in plain
    return f"{kind}; charset=utf-8" if is_unlabelled else kind


@cache
def _usual_types() -> dict[str, str]:
    """Return Python's own table. The machine's would differ from one worker to another."""
    by_suffix = mimetypes.MimeTypes().types_map[True]
    return {end: kind for end, kind in by_suffix.items() if not kind.startswith(COMPOSITE_TYPES)}
