"""Masks the state and events of a run with sensitive fields, so that anyone may see them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, assert_never

from app.policy.events import Event
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import replace
from app.policy.model.stored import Holds, StoredField, with_text_replaced
from app.policy.privacy.leak_filter import DIGEST

T = TypeVar("T")


@dataclass(frozen=True)
class Masker:
    words: Callable[[str, ErrorCode | None], str]
    stand_in: Callable[[str], str]
    is_hidden: Callable[[str], bool]  # Tells whether a reference must be masked.

    def over(self, value: T) -> T:
        """Mask a run or a step. Policy derives the same from the copy as from the original."""
        return with_text_replaced(value, self._text)

    def over_event(self, event: Event) -> Event:
        return replace(event, data=self.over(event.data))

    def _text(self, text: str, field: StoredField, owner: Any) -> str:
        match holds := field.holds:
            case Holds.REPLY:
                return self.words(text, getattr(owner, "code", getattr(owner, "error", None)))
            case Holds.RULE_ERROR:
                return self.words(text, ErrorCode.REQUEST_INVALID)
            case Holds.DIGEST:
                return self.stand_in(text) if text.startswith(DIGEST) else text
            case Holds.REFERENCE:
                return self.stand_in(text) if self.is_hidden(text) else text
            case Holds.OURS | Holds.FREE_TEXT | Holds.REASON | None:
                return text
            case _:
                assert_never(holds)


def bare_reason(reason: str | None) -> str | None:
    """Return a reason's code without its detail.

    Lists filter and count by the reason, so it must not hold any of a destination's text.
    """
    return reason and reason.partition(": ")[0]
