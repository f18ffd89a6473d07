"""Which names a server answers to, whose headers it believes, and the settings for both."""

from ipaddress import ip_network

import click
import pytest
from click.testing import CliRunner
from flask import Flask, request

from app.cli.server.settings import with_server_settings
from app.policy.model.enums import Role
from app.storage.store import Store
from app.web import hosts, proxy

SSO = ("--oidc-issuer", "https://id.invalid", "--oidc-client-id", "c")


def echo():
    app = Flask(__name__)
    app.get("/")(lambda: f"{request.remote_addr} {request.url}")
    return app


def settings(*flags, **environment):
    """Return the settings that `serve` would get, or its error."""
    given = []
    command = click.command("serve")(
        with_server_settings(lambda server_settings: given.append(server_settings))
    )
    variables = {f"COUNTERFOIL_{name}": value for name, value in environment.items()}
    done = CliRunner().invoke(command, flags, env=variables, catch_exceptions=False)
    return given[0] if given else done.output


@pytest.mark.parametrize(
    ("is_ours", "names"),
    [
        (True, ["localhost", "LOCALHOST:1", "127.0.0.1:8420", "[::1]:8420", "192.0.2.7"]),
        (True, ["ops.invalid", "Ops.Invalid.:443", "inside:8420"]),
        (
            False,
            ["other.invalid", "ops.invalid.other.invalid", "a.ops.invalid", "localhost.invalid"],
        ),
        (
            False,
            [
                "127.0.0.1.invalid",
                "",
                "localhost@a.invalid",
                "localhost,a",
                "<b>",
                "[::1",
                "a" * 9000,
            ],
        ),
    ],
)
def test_only_our_names_are_answered_even_under_a_public_url(is_ours, names):
    app, parsed = (
        echo(),
        settings("--public-url", "https://ops.invalid:8443/", ALLOW_HOST="inside b"),
    )
    proxy.use_public_url(app, parsed.public_url)
    hosts.register(app, parsed.hosts)
    for name in names:
        answer = app.test_client(use_cookies=False).get("/", environ_overrides={"HTTP_HOST": name})
        assert answer.status_code == (200 if is_ours else 400), name
        assert is_ours or answer.json["code"] == "unexpected_host"


@pytest.mark.parametrize(
    ("flags", "peer", "forwarded", "visitor"),
    [
        ((), "127.0.0.1", "192.0.2.7", "127.0.0.1"),
        (("--public-url", "http://a"), "127.0.0.1", "192.0.2.6, 192.0.2.7", "192.0.2.7"),
        (("--public-url", "http://a"), "::ffff:127.0.0.1", "2001:db8::7", "2001:db8::7"),
        (("--public-url", "http://a"), "127.0.0.1", "192.0.2.7, <b>", "127.0.0.1"),
        (("--public-url", "http://a"), "127.0.0.1", "2001:db8::7%<b>", "2001:db8::7"),
        (("--public-url", "http://a"), "192.0.2.9", "192.0.2.7", "192.0.2.9"),
        (("--trusted-proxy", "10.0.0.0/24"), "10.0.0.2", "192.0.2.7, 10.0.0.1", "192.0.2.7"),
        (("--trusted-proxy", "10.0.0.0/24"), "127.0.0.1", "192.0.2.7", "127.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_names_the_visitor_and_nobody_the_url(flags, peer, forwarded, visitor):
    app = echo()
    proxy.trust(app, settings(*flags).proxies)
    headers = {"For": forwarded, "Host": "other.invalid", "Proto": "https", "Prefix": "/other"}
    answer = app.test_client().get(
        "/",
        headers={f"X-Forwarded-{name}": value for name, value in headers.items()},
        environ_base={"REMOTE_ADDR": peer},
    )
    assert answer.text == f"{visitor} http://localhost/"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--public-url", "ops.invalid"), "Write it like https://"),
        (("--allow-host", "*"), "one whole name"),
        (("--trusted-proxy", "nginx"), "does not appear to be an IPv4 or IPv6 network"),
        (("--oidc-issuer", "http://id.invalid"), "Only this machine may use http"),
        (SSO, "also needs --oidc-role"),
        ((*SSO, "--oidc-role", "boss=staff"), "ROLE is one of"),
        ((*SSO, "--oidc-role", "admin="), "ROLE=GROUP"),
    ],
)
def test_bad_setting_is_named(flags, said):
    assert said in settings(*flags)


def test_provider_is_read_from_variables_and_a_file_as_people_save_it(tmp_path):
    given = {
        "OIDC_ROLE": "admin=cn=Team Leads,ou=staff; viewer=finance;viewer=audit;",
        "OIDC_CLIENT_SECRET_FILE": str(tmp_path / "secret"),
        "TRUSTED_PROXY": "10.0.0.1 ::1",
    }
    assert "names no readable file" in settings(*SSO, **given)
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfhush\r\n")
    parsed = settings(*SSO, "--oidc-scope", "email groups", **given)
    assert parsed.provider.groups[Role.ADMIN] == ["cn=Team Leads,ou=staff"]
    assert parsed.provider.groups[Role.VIEWER] == ["finance", "audit"]
    assert (parsed.provider.client_secret, parsed.provider.scope) == (
        "hush",
        "openid email groups",
    )
    assert parsed.proxies == (ip_network("10.0.0.1"), ip_network("::1"))
    assert "hush" not in repr(parsed)


def test_database_that_others_could_read_is_narrowed_with_its_side_files(tmp_path):
    first = Store(tmp_path / "a.db")
    files = sorted(tmp_path.glob("a.db*"))
    assert [file.name for file in files] == ["a.db", "a.db-shm", "a.db-wal"]
    for file in files:
        file.chmod(0o664)
    Store(tmp_path / "a.db").close()
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    first.close()
