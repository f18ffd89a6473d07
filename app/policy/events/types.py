"""The stored name and the role that every event class declares."""

import re
from dataclasses import dataclass
from functools import cached_property

from app.policy.model.enums import EventRole


@dataclass(frozen=True)
class EventType:
    stored_name: str  # It is in every store and in the API, so it can never change.
    role: EventRole

    @cached_property
    def api_name(self) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", self.stored_name).lower()
