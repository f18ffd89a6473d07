"""Turns an unclear reply into a value that is stored with its run, and back (rule 14)."""

from collections.abc import Iterator, Mapping
from typing import Any

from app.adapters.command.render import Exit
from app.adapters.transport import Reply
from app.definitions.expressions.templates import RenderError
from app.policy.classify.bodies import Integrity, Undecodable, text_of
from app.policy.model.attempt import Attempt
from app.policy.privacy import redaction
from app.policy.rules.edits.rereading import KEPT_BYTES


def to_keep(reply: Reply, attempt: Attempt, secrets: tuple[str, ...]) -> dict[str, Any]:
    """Return the reply without its secrets. It names its attempt, so no two steps share one."""

    def redacted(text: str) -> str:
        return redaction.without_secrets(text, secrets, KEPT_BYTES)

    text = reply.rough_text
    headers = {
        redacted(name): redaction.header(name, redacted(value))
        for name, value in reply.headers.items()
    }
    stderr = reply.stderr if isinstance(reply, Exit) else ""
    body, safe_stderr = redacted(text), redacted(stderr)
    is_cut = max(len(reply.body), len(stderr)) > KEPT_BYTES
    return {
        "key": attempt.key,
        "attempt": attempt.lease,
        "status": reply.status,
        "headers": headers,
        "body": body.encode()[:KEPT_BYTES].decode(errors="ignore") if is_cut else body,
        "stderr": safe_stderr,
        "is_command": isinstance(reply, Exit),
        "is_cut": is_cut or reply.integrity is Integrity.UNREADABLE,
        "is_redacted": (body, safe_stderr) != (text, stderr),
        "integrity": (reply.integrity if _is_text(reply) else Integrity.UNREADABLE).name,
        "whole_request_sent": reply.whole_request_sent,
    }


def reply_from(kept: Mapping[str, Any]) -> Reply:
    return Reply(
        kept["status"],
        _KeptHeaders(kept["headers"]),
        _encoded(kept["body"]),
        integrity=Integrity[kept["integrity"]],
        whole_request_sent=kept["whole_request_sent"],
    )


def reply_from_excerpt(status: int, excerpt: str | None) -> Reply:
    """Rebuild a refusal from what is stored of it. A test that needs any more fails."""
    is_whole = len(excerpt or "") <= redaction.EXCERPT_LENGTH and not (excerpt or "").endswith("…")
    integrity = Integrity.WHOLE if is_whole else Integrity.UNREADABLE
    return Reply(status, _KeptHeaders(None), _encoded(excerpt or ""), integrity=integrity)


def as_text(kept: Mapping[str, Any]) -> str:
    """Lay a kept reply out for a person."""
    status = f"{'exit code' if kept['is_command'] else 'HTTP'} {kept['status']}"
    lines = [f"Attempt {kept['attempt']}: {status}" + " (cut short)" * kept["is_cut"]]
    lines += [f"{name}: {value}" for name, value in kept["headers"].items()]
    stderr = ["", "Standard error:", kept["stderr"]] if kept["stderr"] else []
    return "\n".join([*lines, "", kept["body"], *stderr])


def _is_text(reply: Reply) -> bool:
    try:
        text_of(reply.body, reply.headers.get("Content-Type", ""))
    except Undecodable:
        return False
    return True


def _encoded(text: str) -> bytes:
    # The byte order mark overrides the charset in the headers.
    return text.encode("utf-8-sig") if text else b""


class _KeptHeaders(Mapping[str, str]):
    """Headers by name in any case. Reading one that was redacted or not kept is an error."""

    def __init__(self, kept: Mapping[str, str] | None) -> None:
        self._are_kept = kept is not None
        self._values = {name.lower(): value for name, value in (kept or {}).items()}

    def __getitem__(self, name: str) -> str:
        name = str(name).lower()
        if name in ("content-type", "retry-after"):
            return self._values[name]  # Counterfoil asks for these itself, and can do without them.
        if not self._are_kept or redaction.MASK in self._values[name]:
            raise RenderError(f"the header {name} was not kept")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
