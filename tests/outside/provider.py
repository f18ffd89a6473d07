"""oidc-provider-mock on loopback. Its pages load styles from outside, so no browser opens one."""

from contextlib import contextmanager

import requests
import trustme

from tests.outside.environment import free_port, program, running

# Its own command cannot serve TLS.
OVER_TLS = """
import sys
from oidc_provider_mock import app
app().run("127.0.0.1", int(sys.argv[1]), ssl_context=("server.pem", "server.pem"))
"""


class MockProvider:
    def __init__(self, port, ca_file=None):
        self.issuer = f"{'https' if ca_file else 'http'}://127.0.0.1:{port}"
        self._http = requests.Session()
        self._http.trust_env, self._http.verify = False, ca_file or True

    def register(self, redirect_uri):
        """A client's id and secret."""
        body = {"redirect_uris": [redirect_uri]}
        made = self._http.post(f"{self.issuer}/oauth2/clients", json=body).json()
        return made["client_id"], made["client_secret"]

    def knows(self, subject, **claims):
        """Its addresses are verified, unless a test says otherwise. None leaves a claim out."""
        claims = {"email_verified": True, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        self._http.put(f"{self.issuer}/users/{subject}", json=claims).raise_for_status()

    def answer(self, asked, **form):
        """Submits its sign-in form, and returns where it then sends the browser."""
        assert asked.startswith(f"{self.issuer}/")
        return self._http.post(asked, data=form, allow_redirects=False).headers["Location"]


@contextmanager
def mock_provider(folder):
    port = free_port()
    strictly = ["--require-registration", "true", "--require-nonce", "true"]
    with running([program("oidc-provider-mock"), "--port", str(port), *strictly], folder, port):
        yield MockProvider(port)


@contextmanager
def private_provider(folder):
    """Served over TLS, under an authority of its own that is written to `ca.pem` in the folder."""
    port, authority = free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    with running([program(), "-c", OVER_TLS, str(port)], folder, port):
        yield MockProvider(port, str(folder / "ca.pem"))
