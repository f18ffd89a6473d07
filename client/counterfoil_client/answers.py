"""Checks that a successful reply holds what its request needs. Anything else proves nothing."""

from typing import Any

_NUMBER, _OPTIONAL = (int, float), (str, type(None))
_RUN = {"fulfilled": bool, "moving": bool, "plain": {"text": str}} | dict.fromkeys(
    ("id", "workflow", "state"), str
)
_ANSWER = {"in_doubt": bool, "reason": _OPTIONAL} | dict.fromkeys(
    ("verdict", "run", "step", "key", "state", "message"), str
)
_CALL = {"key_uuid": str, "input": object} | dict.fromkeys(
    ("attempt", "timeout", "send_within", "notice_in"), _NUMBER
)
_BY_VERDICT = {
    "send": {"call": _CALL},
    "done": {"references": list, "result": object},
    "wait": {"until": str, "wait": _NUMBER},
    "rejected": {"rejection": _OPTIONAL},
}


def is_answer_to(path: str, document: dict[str, Any]) -> bool:
    if path.startswith("/guards/"):
        if path.endswith("/overruns"):
            return _fits(document, {"notice_in": _NUMBER})
        return _fits(document, _ANSWER) and _fits(
            document, _BY_VERDICT.get(document["verdict"], {})
        )
    return path.split("/")[1] != "runs" or _fits(document, _RUN)


def _fits(value: Any, shape: Any) -> bool:
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    return isinstance(value, dict) and all(
        name in value and _fits(value[name], inner) for name, inner in shape.items()
    )
