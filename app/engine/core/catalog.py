"""Load, compile and cache stored definitions. A version never changes, so none goes stale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.definitions import load
from app.definitions.model import Adapter, Definitions, Workflow, version_of
from app.storage.runtime import global_state

T = TypeVar("T")
_NONE = Definitions({}, {}, {}, {})


@dataclass(frozen=True)
class Binding:
    """An adapter version and the env() values of a send. Together they fix its endpoints."""

    adapter: Adapter
    variables: Mapping[str, str]

    @property
    def document(self) -> dict[str, Any]:
        return {"adapter": self.adapter.contract.version, "variables": self.variables}

    @property
    def version(self) -> str:
        return version_of("binding", self.document)

    def moved_to(self, adapter: Adapter) -> "Binding":
        """Keep the env() values for a newer adapter, except those that only its lookup reads."""
        kept = {*adapter.variables} - adapter.lookup_variables
        return Binding(adapter, {n: value for n, value in self.variables.items() if n in kept})


@dataclass(frozen=True)
class Catalog:
    conn: Connection
    compiled: dict[str, Any] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)  # Bindings that this process has committed.

    def definitions(self, version: str | None) -> Definitions:
        if version is None:
            return _NONE
        return self._get(version, lambda _, document: load.from_document(document))

    def workflow(self, version: str) -> Workflow:
        return self._get(version, load.workflow_from)

    def adapter(self, version: str) -> Adapter:
        return self._get(version, load.adapter_from)

    def binding(self, version: str) -> Binding:
        return self._get(version, self._bind)

    def keep(self, definitions: Definitions) -> None:
        documents: dict[str, tuple[str, Any]] = {definitions.version: ("", definitions.document)}
        for name, adapter in definitions.adapters.items():
            documents[adapter.contract.version] = (name, adapter.document)
        for name, workflow in {**definitions.workflows, **definitions.own_workflows}.items():
            documents[workflow.plan.version] = (name, workflow.document)
        global_state.keep_versions(self.conn, documents)

    def keep_binding(self, binding: Binding, once_committed: list[Callable[[], None]]) -> str:
        version = binding.version
        if version not in self.stored:
            global_state.keep_versions(self.conn, {version: ("binding", binding.document)})
            once_committed.append(partial(self.stored.add, version))
        return version

    def _bind(self, _: str, document: Any) -> Binding:
        return Binding(self.adapter(document["adapter"]), document["variables"])

    def _get(self, version: str, build: Callable[[str, Any], T]) -> T:
        if version not in self.compiled:
            self.compiled[version] = build(*global_state.version(self.conn, version))
        found: T = self.compiled[version]
        return found
