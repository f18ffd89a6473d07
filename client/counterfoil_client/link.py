"""Sends requests to Counterfoil. Each is safe to repeat, so it is resent if no answer comes."""

import random
import ssl
import time
import urllib.request
from http.client import HTTPException
from urllib.parse import urlsplit

from counterfoil_client import exact_json
from counterfoil_client.call import Json
from counterfoil_client.errors import Refused, Unreachable

_PASSING = (408, 429, 502, 503, 504)
_LONGEST_REQUEST, _SHORTEST_REQUEST = 10.0, 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Link:
    def __init__(self, url: str, token: str, patience: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("Counterfoil's URL is http:// or https:// and a host, with no user.")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("The token contains an invalid character.")
        self._url, self._token, self.patience = url.rstrip("/"), token, patience
        # Build the opener by hand, since the default one would send the token on through a
        # redirect.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.ProxyHandler())
        self._opener.add_handler(urllib.request.HTTPHandler())
        if parts.scheme == "https":
            context = ssl.create_default_context()
            self._opener.add_handler(urllib.request.HTTPSHandler(context=context))

    def ask(
        self, method: str, path: str, body: Json | None = None, patience: float | None = None
    ) -> Json:
        content = None if body is None else exact_json.dumps(body).encode()
        give_up_at = time.monotonic() + (self.patience if patience is None else patience)
        pause = _FIRST_PAUSE
        while True:
            left = give_up_at - time.monotonic()
            try:
                return self._once(method, path, content, left)
            except (OSError, HTTPException) as error:
                if time.monotonic() + pause >= give_up_at:
                    raise Unreachable(f"No answer came from {self._url}: {error}") from error
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _once(self, method: str, path: str, content: bytes | None, seconds: float) -> Json:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        url = f"{self._url}/api/v1{path}"
        request = urllib.request.Request(url, content, headers, method=method)
        timeout = min(max(seconds, _SHORTEST_REQUEST), _LONGEST_REQUEST)
        with self._opener.open(request, timeout=timeout) as reply:
            status, text = reply.status, reply.read()
        try:
            document = exact_json.loads(text)
        except ValueError:
            document = None
        if status in _PASSING or (status >= 500 and not isinstance(document, dict)):
            raise HTTPException(f"the answer was HTTP {status}")
        if not isinstance(document, dict):
            detail = f"{self._url} answered HTTP {status}, but does not seem to be Counterfoil."
            raise Refused.of(status, {"detail": detail})
        if status >= 300:
            raise Refused.of(status, document)
        return document
