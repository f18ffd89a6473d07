"""A raw `body`, in which a value stays one value of the language that Content-Type names."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from app import values
from app.definitions.expressions import Evaluate, RenderError, Text, as_text, render

_JSON_MARK = re.compile(r'\\.|"', re.DOTALL)
_XML_QUOTES = {'"': "&quot;", "'": "&#39;"}


def raw_body(tree: Any, headers: Mapping[str, str], evaluate: Evaluate) -> str:
    """Render the body, and escape each value that its expression does not escape itself."""
    try:
        return _rendered(tree, headers, evaluate)
    except RenderError as error:
        raise error.within("body") from None


def _rendered(tree: Any, headers: Mapping[str, str], evaluate: Evaluate) -> str:
    media_type = next((v for name, v in headers.items() if name.lower() == "content-type"), "")
    language = next((name for name in _LANGUAGES if name in media_type.lower()), None)
    if language is None or not isinstance(tree, Text) or len(tree.parts) == 1:
        return as_text(render(tree, evaluate))
    escaped, own_filters = _LANGUAGES[language]
    body = written = ""  # The latter is without the values, which must not decide what follows.
    for part in tree.parts:
        if isinstance(part, str):
            body, written = body + part, written + part
            continue
        text = as_text(evaluate(part))
        is_data = part.names & {"input", "reference"} and not part.secrets
        body += escaped(text, written) if is_data and not part.filters & own_filters else text
    return body


def _for_json(text: str, before: str) -> str:
    if _JSON_MARK.findall(before).count('"') % 2:
        return json.dumps(text, ensure_ascii=False)[1:-1]
    try:
        values.parse(text)
    except ValueError:
        raise RenderError("text stands outside quotes in a JSON body. Add | tojson") from None
    return text


def _for_xml(text: str, before: str) -> str:
    if before.rfind("<![CDATA[") > before.rfind("]]>"):
        return text.replace("]]>", "]]]]><![CDATA[>")
    is_in_a_tag = before.rfind("<") > before.rfind(">")
    return escape(text, _XML_QUOTES if is_in_a_tag else {})


def _for_a_form(text: str, _: str) -> str:
    return quote(text, safe="/:@,")


# By a word in the media type: how a value is escaped, and the filters that have done so already.
_LANGUAGES: dict[str, tuple[Callable[[str, str], str], set[str]]] = {
    "json": (_for_json, {"safe", "tojson"}),
    "xml": (_for_xml, {"safe", "e", "escape", "forceescape"}),
    "html": (_for_xml, {"safe", "e", "escape", "forceescape"}),
    "x-www-form-urlencoded": (_for_a_form, {"safe", "urlencode"}),
}
