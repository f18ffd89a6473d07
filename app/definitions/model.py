"""The loaded definitions that the engine uses. A field typed `Any` is a compiled value or None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jsonschema.protocols import Validator

from app import values
from app.definitions.adapters.adapter_type import CallDefinition
from app.definitions.adapters.auth import Auth
from app.definitions.adapters.callback import Callback
from app.definitions.adapters.http import Http
from app.policy.alerts import Subscriptions
from app.policy.model.contract import Contract
from app.policy.model.plan import Plan
from app.policy.statements.model import Layout


@dataclass(frozen=True)
class LookupQuery:
    call: CallDefinition
    references: Any
    succeeded: Any = None
    complete: Any = True
    next_page: Any = None


@dataclass(frozen=True)
class ProgressQuery:
    call: CallDefinition
    done: Any
    succeeded: Any = None
    rejected: Any = None
    reason: Any = None
    result: Any = None


@dataclass(frozen=True)
class Adapter:
    contract: Contract
    document: Mapping[str, Any]
    call: CallDefinition
    variables: tuple[str, ...]
    secrets: tuple[str, ...]
    names: frozenset[str]
    succeeded: Any = None
    reference: Any = None
    result: Any = None
    rejected: Any = None
    reason: Any = None
    rate_limited: Any = None
    limited_until: Any = None
    replayed: Any = None
    lookup: LookupQuery | None = None
    progress: ProgressQuery | None = None
    callback: Callback | None = None
    filename: str | None = None
    inspect: Any = None
    retryable: Any = None
    auth: Auth | None = None
    health: Http | None = None
    account: str | None = None
    account_secrets: frozenset[str] = frozenset()  # Those of `secrets` that identify the account.
    lookup_variables: frozenset[str] = frozenset()  # Those of `variables` that only it reads.
    sends_traceparent: bool = True


@dataclass(frozen=True)
class StepInputs:
    """A step's expressions.

    None means the run's input for `forward`, and the step's input for a withdrawal or a release.
    """

    forward: Any = None
    withdrawal: Any = None
    release: Any = None
    when: Any = None
    for_each: Any = None


@dataclass(frozen=True)
class Workflow:
    plan: Plan
    document: Mapping[str, Any]
    inputs: Mapping[str, StepInputs]
    outcome: Any = None
    validator: Validator | None = None
    sensitive: frozenset[tuple[str, ...]] = frozenset()
    id: Any = None
    one_at_a_time: Any = None


@dataclass(frozen=True)
class Rule:
    name: str
    version: str
    document: Mapping[str, Any]
    adapter: str
    when: Any
    deny: bool


@dataclass(frozen=True)
class Definitions:
    document: Mapping[str, Any]
    adapters: Mapping[str, Adapter]
    workflows: Mapping[str, Workflow]
    rules: Mapping[str, Rule]
    # The workflows that send alerts and callbacks. They are separate, so that no user can start
    # one.
    own_workflows: Mapping[str, Workflow] = field(default_factory=dict)
    subscriptions: Subscriptions | None = None
    retention: float | None = None  # For how long a closed run keeps its users' data.
    statements: Mapping[str, Layout] = field(default_factory=dict)  # By adapter.

    @cached_property
    def version(self) -> str:
        return version_of("", self.document)

    @cached_property
    def contracts(self) -> dict[str, Contract]:
        return {name: adapter.contract for name, adapter in self.adapters.items()}

    @cached_property
    def plans(self) -> dict[str, Plan]:
        return {name: workflow.plan for name, workflow in self.workflows.items()}

    @cached_property
    def rule_versions(self) -> dict[str, str]:
        """Map each adapter's name to one version that covers all of its rules."""
        by_adapter: dict[str, list[str]] = {}
        for rule in self.rules.values():
            by_adapter.setdefault(rule.adapter, []).append(rule.version)
        return {name: version_of(name, sorted(found)) for name, found in by_adapter.items()}


def version_of(name: str, document: Any) -> str:
    """Digest a definition. Key order matters, since it fixes the order of steps and of a body."""
    return values.digest_of_bytes(values.encode([name, document])).removeprefix("sha256:")[:20]
