"""A recorded request, less each part that was rendered from a sensitive value."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote

from app import values
from app.adapters.call import call_for
from app.adapters.http.render import origin_of
from app.definitions.adapters.external import External
from app.definitions.model import Adapter, Command, Http, Record, Smtp
from app.definitions.privacy.sensitive import marks_of
from app.policy.model.enums import Kind
from app.policy.privacy.sensitive_paths import (
    MASK,
    NONE,
    WHOLE,
    SensitivePaths,
    hidden,
    hide,
    under,
    within,
)


def recorded_marks(record: Record, scope: SensitivePaths) -> SensitivePaths:
    """Of what the `record` adapter keeps."""
    asked = under(scope, "input") if record.request is None else marks_of(record.request, scope)
    return within(asked, "request")


class MaskedRequest:
    def __init__(
        self, request: Mapping[str, Any], adapter: Adapter, kind: Kind, scope: SensitivePaths
    ) -> None:
        self.shown = {**request}
        self.taken_out: list[Any] = []
        self._scope = scope
        if kind is Kind.WRITE and isinstance(adapter.call, Record):
            self._json(recorded_marks(adapter.call, scope))
        elif kind is Kind.WRITE and isinstance(adapter.call, External):
            self._json(under(scope, "input"))
        elif isinstance(call := call_for(adapter, kind), Http):
            self._http(call)
        elif isinstance(call, Smtp):
            self._mail(call)
        else:
            self._command(call)

    def _http(self, http: Http) -> None:
        url = self.shown["url"]
        path, mark, query = url.partition("?")
        if self._any(http.url):
            self.shown["url"] = f"{origin_of(url)}/{self._hide(url[len(origin_of(url)) :], WHOLE)}"
        else:
            self.shown["url"] = path + mark + self._fields(query, self._marks(http.query))
        self._part("headers", self._marks(dict(http.headers)))
        if http.json is not None:
            self._json(self._marks(http.json))
        elif http.form is not None:
            self.shown["body"] = self._fields(self.shown["body"], self._marks(http.form))
        else:
            self._part("body", self._any(http.body))

    def _mail(self, smtp: Smtp) -> None:
        headers = {
            **dict.fromkeys(("From", "Message-ID"), smtp.sender),
            "To": smtp.to,
            "Cc": smtp.cc,
            "Bcc": smtp.bcc,
            "Reply-To": smtp.reply_to,
            "Subject": smtp.subject,
            **smtp.headers,
        }
        self._part("url", self._any(smtp.host, smtp.port, smtp.username))
        self._part("headers", self._marks(headers))
        self._part("body", self._any(smtp.text, smtp.html))

    def _command(self, command: Command) -> None:
        self._part("url", self._any(command.run, command.directory))
        self._part("headers", self._marks(dict(command.environment)))
        self._json(self._marks(command.json))

    def _json(self, marks: SensitivePaths) -> None:
        if marks:
            self.shown["body"] = values.text(self._hide(values.decode(self.shown["body"]), marks))

    def _fields(self, encoded: str, marks: SensitivePaths) -> str:
        if not marks or not encoded:
            return encoded
        pairs = parse_qsl(encoded, keep_blank_values=True)
        if () in marks:
            self.taken_out += map(list, pairs)
            return MASK
        shown = ((name, self._hide(value, under(marks, name))) for name, value in pairs)
        return "&".join(f"{quote(n, '')}={v if v == MASK else quote(v, '')}" for n, v in shown)

    def _part(self, name: str, marks: SensitivePaths) -> None:
        self.shown[name] = self._hide(self.shown[name], marks)

    def _hide(self, value: Any, marks: SensitivePaths) -> Any:
        self.taken_out += (each for _, each in hidden(value, marks))
        return hide(value, marks)

    def _marks(self, tree: Any) -> SensitivePaths:
        return marks_of(tree, self._scope)

    def _any(self, *trees: Any) -> SensitivePaths:
        return WHOLE if self._marks([*trees]) else NONE
