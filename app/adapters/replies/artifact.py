"""Stores the output of a computation with its run, so that a person can download it."""

import base64
import mimetypes
from typing import Any

from app import values
from app.adapters.call import AttemptResult
from app.adapters.replies.reading import Reading
from app.policy.model.frozen import replace
from app.policy.privacy import redaction

_WITHHELD = "Its output was not kept, since it holds a secret."


def with_artifact(attempt_result: AttemptResult, reading: Reading) -> AttemptResult:
    """Attach the mapped result, or else the whole reply. The reference is the digest of it."""
    observation, reply = attempt_result.observation, reading.reply
    content = values.canonical(attempt_result.result) if observation.result else reply.body
    if redaction.output_holds_a_secret(content, reading.call.secrets):
        return replace(attempt_result, observation=replace(observation, detail=_WITHHELD))
    media_type = "application/json" if observation.result else reply.headers.get("Content-Type", "")
    extension = mimetypes.guess_extension(media_type.partition(";")[0].strip()) or ".bin"
    artifact = {
        "filename": reading.call.adapter.filename or f"output{extension}",
        "base64": base64.b64encode(content).decode(),
    }
    observation = replace(
        observation, artifact=values.digest(artifact), artifact_bytes=len(content)
    )
    return replace(attempt_result, observation=observation, artifact=artifact)


def unpacked(artifact: Any) -> tuple[str, bytes]:
    return artifact["filename"], base64.b64decode(artifact["base64"])
