"""The table of adapter types: how each is rendered, masked and sent.

`app.definitions.adapters.registry` has the matching table of how each is defined.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from app.adapters.auth.render import with_credentials
from app.adapters.command.mask import mask_command
from app.adapters.command.render import render_command
from app.adapters.external.mask import mask_job
from app.adapters.http.mask import mask_request
from app.adapters.http.render import render_request
from app.adapters.masking import MaskedRequest
from app.adapters.record.mask import mask_record
from app.adapters.rendering import Rendered
from app.adapters.smtp.mask import mask_mail
from app.adapters.smtp.render import render_mail
from app.definitions.adapters.adapter_type import CallDefinition
from app.definitions.adapters.command import Command
from app.definitions.adapters.external import External
from app.definitions.adapters.http import Http
from app.definitions.adapters.record import Record
from app.definitions.adapters.smtp import Smtp
from app.definitions.expressions.templates import RenderError, Scope
from app.definitions.model import Adapter
from app.policy.model.enums import Kind
from app.policy.privacy.sensitive_paths import SensitivePaths

D = TypeVar("D", bound=CallDefinition)


@dataclass(frozen=True)
class Implementation(Generic[D]):
    """`render` and `client` are None for a type whose calls no worker sends."""

    model: type[D]
    render: Callable[[D, Scope], Rendered] | None
    mask: Callable[[D, MaskedRequest], None]
    # A `sender.Client`, as "module:Class". It is named and not imported, so that only a process
    # that sends loads any code that can open a connection or start a program.
    client: str | None


_ROWS = (
    Implementation(Http, render_request, mask_request, "app.adapters.http.client:HttpClient"),
    Implementation(Smtp, render_mail, mask_mail, "app.adapters.smtp.client:SmtpClient"),
    Implementation(
        Command, render_command, mask_command, "app.adapters.command.runner:CommandRunner"
    ),
    Implementation(External, None, mask_job, None),  # The user's own job makes the call.
    Implementation(Record, None, mask_record, None),  # The engine stores it when it is claimed.
)
IMPLEMENTATIONS: dict[str, Implementation[Any]] = {row.model.type_name: row for row in _ROWS}
_FIELD_PREFIXES = {Kind.WRITE: "", Kind.LOOKUP: "lookup.", Kind.POLL: "progress."}


def definition_for(adapter: Adapter, kind: Kind) -> CallDefinition:
    """Return the part of an adapter that describes its write, its lookup or its poll."""
    if kind is Kind.WRITE:
        return adapter.call
    query = adapter.lookup if kind is Kind.LOOKUP else adapter.progress
    assert query is not None
    return query.call


def prepare(adapter: Adapter, kind: Kind, scope: Scope) -> Rendered:
    """Render the request for one attempt."""
    definition = definition_for(adapter, kind)
    render = IMPLEMENTATIONS[definition.type_name].render
    assert render is not None
    try:
        rendered = render(definition, scope)
    except RenderError as error:
        raise error.within(_FIELD_PREFIXES[kind] + definition.type_name) from None
    return with_credentials(rendered, adapter.auth, definition, scope) if adapter.auth else rendered


def masked_request(
    stored: Mapping[str, Any], adapter: Adapter, kind: Kind, scope: SensitivePaths
) -> MaskedRequest:
    """Hide each part of a stored request that was rendered from a sensitive path in `scope`."""
    definition, request = definition_for(adapter, kind), MaskedRequest(stored, scope)
    IMPLEMENTATIONS[definition.type_name].mask(definition, request)
    return request
