"""The `external` part of an adapter: a write that the user's own job makes, inside a guard."""

from dataclasses import dataclass

from app.definitions.fields import Duration, Part


@dataclass(frozen=True)
class External:
    expected_within: float = 900.0  # How long a due write waits for its job before a person must.


class ExternalSchema(Part):
    expected_within = Duration()
