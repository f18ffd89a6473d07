"""Hides the parts of a stored request that were rendered from sensitive values."""

from collections.abc import Mapping
from typing import Any

from app import values
from app.definitions.privacy.sensitive import sensitive_paths_of
from app.policy.privacy.sensitive_paths import NONE, WHOLE, SensitivePaths, hidden, hide


class MaskedRequest:
    """A copy of a stored request, which its type's `mask` function changes in place."""

    def __init__(self, request: Mapping[str, Any], scope: SensitivePaths) -> None:
        self.shown = {**request}
        self.hidden_values: list[
            Any
        ] = []  # The hidden values, so that echoes of them are hidden too.
        self.scope = scope  # The sensitive paths among the names that expressions read.

    def paths_in(self, tree: Any) -> SensitivePaths:
        """Return the sensitive paths in what a field of the definition renders to."""
        return sensitive_paths_of(tree, self.scope)

    def whole_if_any(self, *trees: Any) -> SensitivePaths:
        """Mark a whole value as sensitive if any of the fields that it is made from is."""
        return WHOLE if self.paths_in([*trees]) else NONE

    def hide(self, value: Any, paths: SensitivePaths) -> Any:
        self.hidden_values += (each for _, each in hidden(value, paths))
        return hide(value, paths)

    def hide_part(self, name: str, paths: SensitivePaths) -> None:
        self.shown[name] = self.hide(self.shown[name], paths)

    def hide_in_json_body(self, paths: SensitivePaths) -> None:
        if paths:
            self.shown["body"] = values.text(self.hide(values.decode(self.shown["body"]), paths))
