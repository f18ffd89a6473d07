"""Renders a raw `body`, escaping each value for the format that Content-Type names."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.sax.saxutils import escape

from app import values
from app.definitions.expressions.templates import (
    Evaluate,
    Expression,
    RenderError,
    Scope,
    Text,
    as_text,
    render,
)
from app.policy.privacy.sensitive_paths import hidden

_JSON_MARK = re.compile(r'\\.|"', re.DOTALL)
_XML_QUOTES = {'"': "&quot;", "'": "&#39;"}
_JSON_TEXT_MARKUP, _JSON_MARKUP = re.compile(r'["\\]'), re.compile(r'["\\,{}\[\]]')
_XML_MARKUP, _FORM_MARKUP = re.compile('[<>&"]'), re.compile("[&=+]")


class _Language(NamedTuple):
    escape: Callable[[str, str], str]  # It is given the text, and the template before it.
    markup: Callable[[str], re.Pattern[str]]  # The characters that have a meaning at that place.
    own_filters: set[str]  # With one of these, the expression's author has done the escaping.


def raw_body(tree: Any, headers: Mapping[str, str], evaluate: Evaluate, scope: Scope) -> str:
    """Render the body, and escape each value that its expression does not escape itself."""
    media_type = next((v for name, v in headers.items() if name.lower() == "content-type"), "")
    language = next((each for name, each in _LANGUAGES.items() if name in media_type.lower()), None)
    try:
        if language is None or not isinstance(tree, Text):
            return as_text(render(tree, evaluate))
        # `written` omits the values, so that they cannot affect later escaping.
        body = written = ""
        for part in tree.parts:
            if isinstance(part, str):
                body, written = body + part, written + part
            else:
                text, is_whole = as_text(evaluate(part)), len(tree.parts) == 1
                body += _safe(text, part, language, written, is_whole, scope)
    except RenderError as error:
        raise error.within("body") from None
    return body


def _safe(
    text: str, part: Expression, language: _Language, before: str, is_whole: bool, scope: Scope
) -> str:
    is_data = part.names & {"input", "reference"} and not part.secrets
    # A filter that `map` applies is named in quotes.
    if not is_data or (part.filters | part.literals) & language.own_filters:
        return text
    markup = language.markup(before)
    if not any(map(markup.search, part.literals)):
        return text if is_whole else language.escape(text, before)
    # The expression writes markup of its own, which escaping would spoil.
    read = [value for _, value in hidden(scope, part.reads)]
    if any(map(markup.search, _texts_in(read))):
        raise RenderError("a value would be read as markup. Escape it inside the expression")
    return text


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _is_in_json_text(before: str) -> bool:
    return _JSON_MARK.findall(before).count('"') % 2 == 1


def _for_json(text: str, before: str) -> str:
    if _is_in_json_text(before):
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


_XML = _Language(_for_xml, lambda _: _XML_MARKUP, {"safe", "e", "escape", "forceescape"})
# Each key is a word to look for in the media type.
_LANGUAGES = {
    "json": _Language(
        _for_json,
        lambda before: _JSON_TEXT_MARKUP if _is_in_json_text(before) else _JSON_MARKUP,
        {"safe", "tojson"},
    ),
    "xml": _XML,
    "html": _XML,
    "x-www-form-urlencoded": _Language(_for_a_form, lambda _: _FORM_MARKUP, {"safe", "urlencode"}),
}
