"""Hides sensitive values in a stored HTTP request."""

from urllib.parse import parse_qsl, quote

from app.adapters.http.render import origin_of
from app.adapters.masking import MaskedRequest
from app.definitions.adapters.http import Http
from app.policy.privacy.sensitive_paths import MASK, WHOLE, SensitivePaths, under


def mask_request(http: Http, request: MaskedRequest) -> None:
    shown, url = request.shown, request.shown["url"]
    if request.paths_in(http.url):
        origin = origin_of(url)
        shown["url"] = f"{origin}/{request.hide(url[len(origin) :], WHOLE)}"
    else:
        path, separator, query = url.partition("?")
        shown["url"] = path + separator + _fields(request, query, request.paths_in(http.query))
    request.hide_part("headers", request.paths_in(dict(http.headers)))
    if http.json is not None:
        request.hide_in_json_body(request.paths_in(http.json))
    elif http.form is not None:
        shown["body"] = _fields(request, shown["body"], request.paths_in(http.form))
    else:
        request.hide_part("body", request.whole_if_any(http.body))


def _fields(request: MaskedRequest, encoded: str, paths: SensitivePaths) -> str:
    """Mask a query string or a form."""
    if not paths or not encoded:
        return encoded
    pairs = parse_qsl(encoded, keep_blank_values=True)
    if () in paths:
        request.hidden_values += map(list, pairs)
        return MASK
    shown = ((name, request.hide(value, under(paths, name))) for name, value in pairs)
    return "&".join(f"{quote(n, '')}={v if v == MASK else quote(v, '')}" for n, v in shown)
