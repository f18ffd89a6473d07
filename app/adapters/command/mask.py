"""Hides sensitive values in a stored command."""

from app.adapters.masking import MaskedRequest
from app.definitions.adapters.command import Command


def mask_command(command: Command, request: MaskedRequest) -> None:
    request.hide_part("url", request.whole_if_any(command.run, command.directory))
    request.hide_part("headers", request.paths_in(dict(command.environment)))
    request.hide_in_json_body(request.paths_in(command.json))
