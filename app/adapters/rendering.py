"""Renders the fields of a call twice: with secrets for sending, and without them for storing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from app.definitions.expressions.templates import Expression, RenderError, Scope, as_text, render
from app.policy.model.frozen import frozen

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """A request of any adapter type, in the shape in which all of them are stored."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: str | None = None
    ca_file: str | None = None
    proxy: str | None = None

    def with_headers(self, added: Mapping[str, str]) -> Self:
        return replace(self, headers={**self.headers, **added})


@frozen
class Credentials:
    """What an adapter's `auth` renders to. It is no part of the recorded request."""

    token_request: Request | None = None
    client_cert: str | None = None  # The certificate and its key, as PEM.


@frozen
class Rendered:
    request: Request
    recorded: Request
    secrets: tuple[str, ...]  # Every value computed from a secret, to be redacted from evidence.
    credentials: Credentials = Credentials()
    divisible: bool = False  # As in `Attempt`.


class Parts:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.secrets: list[str] = []  # Every value that was computed from a secret.

    def made(self, field: str, tree: Any, make: Callable[[Any], T]) -> T:
        try:
            return make(render(tree, self.as_sent))
        except RenderError as error:
            raise error.within(field) from None

    def text(self, field: str, tree: Any) -> str | None:
        return None if tree is None else self.made(field, tree, scalar)

    def masked(self, tree: Any) -> str:
        """Render a field for storing. Call `made` first, to check that it renders."""
        return scalar(render(tree, self.as_recorded))

    def as_sent(self, expression: Expression) -> Any:
        if not expression.secrets:
            return expression.evaluate(self.scope)
        try:
            value = expression.evaluate(self.scope)
        except RenderError as error:
            # The error's message could quote any part of the secret.
            raise error if error.is_setting else RenderError("it fails on its secret") from None
        self.secrets.append(as_text(value))
        return value

    def as_recorded(self, expression: Expression) -> Any:
        if expression.secrets:
            return f"[secret {', '.join(expression.secrets)}]"
        return expression.evaluate(self.scope)


def scalar(value: Any) -> str:
    if isinstance(value, dict | list):
        raise RenderError("the value is a list or an object, where text or a number is needed")
    return as_text(value)
