"""The samples in deploy/ work with real nginx, a provider and a browser."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import trustme
from playwright.sync_api import expect

from a11y import audit
from tests.e2e.shop import DEFINITIONS, HOSTILE, REFUSED, Shop
from tests.outside.environment import free_port, running
from tests.outside.provider import mock_provider
from tests.support.destination import Destination
from tests.support.stack import COMMAND, Stack, until

pytestmark = pytest.mark.xdist_group("deployment")
DEPLOY = Path(__file__).parents[2] / "deploy"
PREFIX = "/ops/recovery"
_KINDS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def sample(name, changes):
    text = (DEPLOY / name).read_text(encoding="utf-8")
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def installed(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert found, f"These tests need {name}."
    return found


def nginx(folder, port, upstream):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/certs/ops.example.com.pem": f"{folder}/tls",
        "/etc/ssl/private/ops.example.com.key": f"{folder}/tls",
        "127.0.0.1:8420": f"127.0.0.1:{upstream}",
    }
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in _KINDS)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log access.log; {scratch}\n{sample('nginx.conf', changes)}}}"
    )
    return running(
        [installed("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, port
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """It starts with no worker."""
    folder, port, destination = tmp_path_factory.mktemp("site"), free_port(), Destination()
    base = f"https://127.0.0.1:{port}{PREFIX}"
    with ExitStack() as ending:
        ending.callback(destination.close)
        provider = ending.enter_context(mock_provider(folder))
        client_id, secret = provider.register(f"{base}/oidc/callback")
        unit = sample(
            "counterfoil.service",
            {"/etc/counterfoil": str(folder), "/var/lib/counterfoil": str(folder)},
        )
        stack = Stack(
            folder,
            **dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.MULTILINE)),
            URL=destination.url,
            COUNTERFOIL_PUBLIC_URL=f"{base}/",
            COUNTERFOIL_OIDC_ISSUER=provider.issuer,
            COUNTERFOIL_OIDC_CLIENT_ID=client_id,
            COUNTERFOIL_OIDC_CLIENT_SECRET=secret,
            COUNTERFOIL_OIDC_ROLE="admin=leads;viewer=finance",
        )
        ending.callback(stack.close)
        stack.define(DEFINITIONS).serve("--no-worker")
        ending.enter_context(nginx(folder, port, stack.port))
        made = Shop(stack, destination)
        made.base, made.provider = base, provider
        yield made


def sign_in(site, tab, group):
    site.provider.knows(group, email=f"{group}@example.com", groups=[group])
    link = tab.link("Sign in with your organisation").evaluate("link => link.href")
    asked = tab.page.request.get(link, max_redirects=0).headers["location"]
    tab.page.goto(site.provider.answer(asked, sub=group))


def check(tab, name):
    assert audit.run(tab.page)["faults"] == [], name


def test_case_13_console_behind_nginx_from_sign_in_to_the_audit_list(site, visit):
    stack, tab = site.stack, visit(site.stack, who=None, base=site.base, ignore_https_errors=True)
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.go("/destinations")
    check(tab, "sign-in")
    sign_in(site, tab, "strangers")
    expect(tab.main).to_contain_text("Your sign-in was refused")
    check(tab, "refused")
    tab.go("/destinations")
    sign_in(site, tab, "leads")
    expect(tab.page).to_have_url(f"{site.base}/destinations")
    [cookie] = tab.page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, PREFIX)
    assert tab.page.request.put(f"{site.base}/api/v1/pauses/adapter/pausable").status == 403

    tab.open("Pause adapter pausable")
    tab.dialog.get_by_label("Reason").fill(HOSTILE)
    tab.press("Pause adapter pausable")
    tab.hears("is paused")
    tab.page.get_by_role("link", name="Audit").click()
    expect(tab.main.get_by_role("row").nth(1)).to_contain_text("<b id=hostile>{{ 7*7 }}</b>")
    expect(tab.main).to_contain_text("leads@example.com signed in through the provider")
    expect(tab.main).to_contain_text("strangers@example.com was refused")
    tab.hears("No worker is alive")
    expect(tab.page.locator("#unattended")).to_be_visible()
    check(tab, "audit")
    until(lambda: stack.request("GET", "/readyz").json["code"] == "no_worker")

    worker = stack.spawn("worker")
    tab.hears("A worker is alive again")
    expect(tab.page.locator("#unattended")).to_have_count(0)
    assert len(tab.spoken()) == 2
    assert stack.request("GET", "/readyz").status == 200
    run = site.stuck("order", REFUSED, state="rejected", memo="private")
    doubted = site.stuck("keyed")
    stack.act("stop", run)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert stack.request("GET", "/readyz").json["code"] == "no_worker"
    bearer = {"Authorization": f"Bearer {stack.token('viewer')}"}
    scraped = tab.page.request.get(f"{site.base}/metrics", headers=bearer).text()
    assert 'attempts_total{adapter="opaque",kind="write",outcome="rejected"} 1.0' in scraped
    lines = [json.loads(line) for line in stack.log().splitlines()]
    ended = [(each["run"], each["step"], each["attempt"]) for each in lines if "run" in each]
    assert ended == [(run, "pay", 1), (run, "book", 1), (doubted, "book", 1)]
    assert "private" not in stack.log()

    pages = {
        f"/runs/{doubted}/steps/book": "Retry with the same key",
        f"/runs/{doubted}": "Stop remaining work",
        f"/runs/{run}/recovery": "Request withdrawal",
        f"/requests/{doubted}": "Stop remaining work",
        "/worklist": "bulk retry",
        "/destinations": "Pause adapter keyed",
    }
    for path, offer in pages.items():
        tab.go(path)
        expect(offers(tab).filter(has_text=offer)).to_have_count(1)
    tab.press("Sign out")
    sign_in(site, tab, "finance")
    for path in pages:
        tab.go(path)
        shown = "#state, .definition, .destination"
        content = ".steps li" if path.endswith("/recovery") else shown
        expect(tab.main.locator(content).first).to_be_visible()
        expect(offers(tab)).to_have_count(0)
    assert [url for url in asked if not url.startswith(f"{site.base}/")] == []


def offers(tab):
    """Return the controls that lead to a change."""
    return tab.main.locator(
        "button.button:not(.filters *), textarea, a[href*='/bulk/'], a[href*='/start/']"
    ).filter(visible=True)


def test_case_13_nginx_passes_on_what_a_server_must_judge_and_nothing_forged(site):
    http = requests.Session()
    http.trust_env, http.verify = False, str(site.stack.folder / "ca.pem")
    assert http.get(site.base).url == f"{site.base}/sign-in"
    token = re.search(r'name="csrf_token" value="(.*?)"', http.get(f"{site.base}/sign-in").text)[1]
    forged = {"X-Forwarded-For": "192.0.2.7", "X-Forwarded-Prefix": "/other", "SCRIPT_NAME": "/o"}
    assert http.post(f"{site.base}/sign-in", {"name": "x"}).status_code == 403
    page = http.post(f"{site.base}/sign-in", {"csrf_token": token, "name": "x"}, headers=forged)
    assert f'data-root="{PREFIX}"' in page.text
    assert (
        site.stack.get("/audit?kind=sign_in_refused")["items"][0]["detail"]["address"]
        == "127.0.0.1"
    )

    stranger = http.get(f"{site.base}/sign-in", headers={"Host": "other.invalid"})
    assert stranger.status_code == 400
    assert "--allow-host other.invalid" in stranger.json()["detail"]
    bearer = {"Authorization": f"Bearer {site.stack.token('admin')}"}
    large = http.post(f"{site.base}/api/v1/runs", b" " * 2**21, headers=bearer)
    assert large.json()["code"] == "invalid"
    assert f"{PREFIX}/" not in (site.stack.folder / "access.log").read_text()


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "counterfoil.service"
    unit.write_text(sample(unit.name, {"/opt/counterfoil/bin/counterfoil": COMMAND}))
    done = subprocess.run(
        [installed("systemd-analyze"), "verify", unit], capture_output=True, text=True
    )
    # It only warns of a misspelt setting.
    assert (done.returncode, "counterfoil" in done.stderr) == (0, False), done.stderr
