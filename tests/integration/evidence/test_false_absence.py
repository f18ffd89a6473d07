"""A lookup shows absence only by an answer that is understood, whole, current and about the key."""

import re
import shutil
import socket
import subprocess
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from tests.integration.evidence.sockets import certified, serving
from tests.support.definitions import lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.stack import until

NOW = 1_900_000_000
NOTHING, FOUND = {"data": []}, {"data": [{"id": "x-1"}]}
PAGE = b"<!DOCTYPE html><html><body>Please sign in</body></html>"
BY_TEXT = {"references": "{{ [key] if 'booked' in reply.text else [] }}"}
BY_STATUS = {
    "succeeded": "{{ reply.status < 500 }}",
    "references": "{{ [key] if reply.status == 200 else [] }}",
}
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def in_doubt(bench, destination, *answers, contract=None, **query):
    destination.on("POST /book", hang_up, created("x-2"))
    destination.on("GET /book", *answers)
    bench.define(one_step(lookup=lookup(**query), **(contract or {}))).start("w")
    bench.work()


def writes(destination):
    return len(destination.got("POST /book"))


def with_lines(answer, *lines):
    return answer.replace(b"\r\n\r\n", "\r\n".join(["", *lines, "", ""]).encode(), 1)


def closing(status, body):
    return lambda _: iter([b"HTTP/1.0 %d Status\r\n\r\n" % status + body])


def test_key_in_a_path_is_found_on_a_server_that_decodes_slashes(bench):
    made = []

    def serve(connection, head, body):
        method, target = head.decode().split()[:2]
        if method == "POST":
            made.append(re.search(r"Idempotency-Key: (\S+)", head.decode())[1])
        else:
            _, _, *rest = unquote(target).split("/")
            connection.sendall(reply(200 if rest == made[:1] else 404, Connection="close"))

    with serving(serve) as bench.environment["URL"]:
        http = {"url": "{{ env('URL') }}/book/{{ key }}"}
        bench.define(one_step(lookup=lookup(http=http, **BY_STATUS))).start("w")
        bench.work(600)
    assert (len(made), bench.step("r/book")["ending"]) == (1, "verified_success")


def test_404_for_a_path_with_an_encoded_slash_shows_no_absence(bench, destination):
    destination.on("POST /book", hang_up)
    http = {"url": "{{ env('URL') }}/book/{{ input.invoice }}"}
    bench.define(one_step(lookup=lookup(http=http, **BY_STATUS)))
    bench.start("w", input={"invoice": "2027/17"})
    bench.work(600)
    assert writes(destination) == 1
    assert "encoded slash" in str(bench.step("r/book"))


def test_key_is_not_found_inside_the_key_of_another_run(bench, destination):
    notes = []

    def book(request):
        notes.append({"id": f"x-{len(notes) + 1}", "body": request.headers["Idempotency-Key"]})
        return created(notes[-1]["id"])

    destination.on("POST /book", book, hang_up, book)
    destination.on("GET /book", lambda _: reply(200, notes))
    found = "{{ reply.json | selectattr('body', 'containing', key) | map(attribute='id') | list }}"
    bench.define(one_step(lookup=lookup(references=found)))
    for run in ("117", "17"):
        bench.start("w", run)
        bench.work(600)
    assert [bench.step(f"{run}/book")["references"] for run in ("117", "17")] == [["x-1"], ["x-2"]]


def test_repeated_link_lines_are_joined_so_the_next_page_is_read(bench, destination):
    links = ('Link: </book>; rel="self"', 'Link: </book?page=2>; rel="next"')
    first = with_lines(reply(200, NOTHING), *links)
    in_doubt(
        bench,
        destination,
        lambda request: reply(200, FOUND) if "page" in request.query else first,
        complete="{{ 'rel=\"next\"' not in reply.headers.get('link', '') }}",
        next_page={"page": 2},
    )
    bench.work(600)
    assert (writes(destination), bench.step("r/book")["references"]) == (1, ["x-1"])


NO_PROOF = {
    "ignored link": (reply(200, NOTHING, Link="</book?page=2>; rel=next"), {}),
    "link among others": (reply(200, NOTHING, Link='</2>; REL="last next"'), {}),
    "ignored has_more": (reply(200, {**NOTHING, "has_more": True}), {}),
    "ignored next link": (reply(200, {**NOTHING, "@odata.nextLink": "/2"}), {}),
    "206": (reply(206, NOTHING), {}),
    "202": (reply(202, NOTHING), {}),
    "cache of no known age": (reply(200, NOTHING, X_Cache="Hit from cloudfront"), {}),
    "page": (reply(200, PAGE), BY_TEXT),
    "fragment": (reply(200, b"<h1>Back soon</h1>", Content_Type="text/html"), BY_TEXT),
    "page as 200": (reply(200, PAGE), BY_STATUS),
    "page as 404": (reply(404, PAGE), BY_STATUS),
    "401": (reply(401, {}), BY_STATUS),
    "redirect": (reply(302, Location="/login"), BY_STATUS),
    "429": (reply(429, {}), BY_STATUS),
    "unknown coding": (reply(200, b"\x1b\x05", Content_Encoding="br"), BY_TEXT),
    "undecodable": (reply(200, b"\xff\xff\xff"), BY_TEXT),
    "text with no marked end": (closing(200, b"boo"), BY_TEXT),
}


@pytest.mark.parametrize(("answer", "query"), NO_PROOF.values(), ids=NO_PROOF)
def test_answer_that_may_hide_the_effect_proves_nothing(bench, destination, answer, query):
    in_doubt(bench, destination, answer, **query)
    bench.work(200)
    assert (writes(destination), bench.step("r/book")["state"]) == (1, "unknown")


PROOF = {
    "last page": (reply(200, {**NOTHING, "next": None}, Link='</next>; rel="prev"'), {}),
    "text labelled as html": (reply(200, b"none", Content_Type="text/html"), BY_TEXT),
    "declared page": (reply(200, PAGE), {**BY_TEXT, "succeeded": "{{ 'sign' in reply.text }}"}),
    "404": (reply(404, {"error": "Not found"}), BY_STATUS),
    "404 with no marked end": (closing(404, b"Not found"), BY_STATUS),
    "json with no marked end": (closing(200, b'{"data": []}'), {}),
}


@pytest.mark.parametrize(("answer", "query"), PROOF.values(), ids=PROOF)
def test_answer_that_is_whole_still_shows_absence(bench, destination, answer, query):
    in_doubt(bench, destination, answer, **query)
    bench.work(200)
    assert bench.step("r/book")["references"] == ["x-2"]


def test_text_with_no_marked_end_can_still_find_the_effect(bench, destination):
    in_doubt(bench, destination, closing(200, b"booked"), **BY_TEXT)
    bench.work(200)
    assert (writes(destination), bench.step("r/book")["ending"]) == (1, "verified_success")


@pytest.mark.parametrize(
    ("body", "query", "notifies", "is_absent"),
    [
        (b"boo", BY_TEXT, False, False),
        (b"no", BY_TEXT, True, True),
        (b'{"data":[]}', {}, False, True),
    ],
    ids=["cut text", "whole text", "whole json"],
)
def test_tls_body_without_a_length_needs_close_notify_or_to_mark_its_own_end(
    bench, body, query, notifies, is_absent
):
    methods = []

    def serve(connection, head, _):
        methods.append(head.split()[0])
        if methods[-1] == b"GET":
            connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + body)
            if notifies:
                connection.unwrap()

    with serving(serve, certified(bench.folder)) as bench.environment["URL"]:
        bench.define(one_step(http={"ca_file": "ca.pem"}, lookup=lookup(**query))).start("w")
        bench.work(100)
    assert methods.count(b"POST") == 1 + is_absent


def test_lookups_ask_not_to_be_cached_and_writes_do_not(bench, destination):
    in_doubt(bench, destination, reply(200, FOUND))
    bench.work(10)
    assert [
        (got.headers["Cache-Control"], got.headers["Pragma"]) for got in destination.received
    ] == [
        (None, None),
        ("no-cache", "no-cache"),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["Age: 600", "Cache-Control: max-age=86400"],
        ["Age: 0", "Age: 600"],
        ["Cache-Control: public", "Cache-Control: max-age=600"],
        ["Age: soon", 'Cache-Control: max-age=0, S-MaxAge="600"'],
        ["Cache-Control: max-age=100, stale-while-revalidate=500"],
        [f"Date: {formatdate(NOW + 9000)}", f"Expires: {formatdate(NOW + 9600)}"],
    ],
    ids=" ".join,
)
def test_empty_answer_counts_from_when_it_could_have_been_made(bench, destination, lines):
    in_doubt(bench, destination, with_lines(reply(200, NOTHING), *lines))
    bench.work(659)
    assert writes(destination) == 1
    bench.work(600)
    assert writes(destination) == 2


def test_answer_dated_before_the_write_settled_never_shows_absence(bench, destination):
    in_doubt(bench, destination, reply(200, NOTHING, Date=formatdate(NOW + 1)))
    bench.work(3600)
    assert writes(destination) == 1


def test_answer_is_as_old_as_its_oldest_page(bench, destination):
    first, last = reply(200, {**NOTHING, "next": {"page": 2}}, Age=600), {**NOTHING, "next": None}
    answer = lambda request: reply(200, last) if "page" in request.query else first  # noqa: E731
    in_doubt(bench, destination, answer, next_page="{{ reply.json.next }}")
    bench.work(659)
    assert writes(destination) == 1


@pytest.fixture
def cache(tmp_path, destination):
    """Yield the URL of a real nginx that caches the destination's answers."""
    if not NGINX:
        pytest.skip("nginx is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            proxy_cache_path cache keys_zone=answers:1m;
            server {{
                listen 127.0.0.1:{address[1]};
                location / {{ proxy_pass {destination.url}; proxy_cache answers; }}
            }}
        }}""")
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf"]) as nginx:
        try:
            until(lambda: socket.create_connection(address), "nginx").close()
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            nginx.terminate()


def test_early_empty_lookup_that_nginx_keeps_causes_no_second_write(stack, destination, cache):
    answers = (reply(200, body, Cache_Control="max-age=4") for body in (NOTHING, FOUND))
    destination.on("GET /book", *answers)
    destination.on("POST /book", hang_up, created("x-2"))
    stack.environment["URL"] = cache
    retry = {"backoff": "100ms", "max_backoff": "500ms"}
    stack.define(one_step(lookup=lookup(absent_after="3s", attempts=100), retry=retry)).serve()
    stack.start("w")
    step = stack.wait_for("r/book", state="resolved")
    assert (writes(destination), step["references"]) == (1, ["x-1"])


def test_lookups_wait_for_the_window_that_the_adapters_rate_limit_names(bench, destination):
    limit = {"when": "{{ reply.status == 403 }}", "until": "{{ reply.json.reset }}"}
    answers = reply(403, {"reset": NOW + 3600}), reply(200, FOUND)
    in_doubt(bench, destination, *answers, contract={"rate_limit": limit})
    bench.work(3599)
    assert len(destination.got("GET /book")) == 1
    bench.work(2)
    assert bench.step("r/book")["references"] == ["x-1"]


def test_rate_limit_inside_a_200_is_not_an_empty_answer(bench, destination):
    limit = {"when": "{{ reply.json.error == 'slow' }}"}
    answer = reply(200, {**NOTHING, "error": "slow"})
    in_doubt(bench, destination, answer, contract={"rate_limit": limit})
    bench.work(600)
    assert writes(destination) == 1


def test_rate_limited_lookups_use_up_no_attempts(bench, destination):
    answers = *[reply(429, Retry_After=5)] * 6, reply(200, FOUND)
    in_doubt(bench, destination, *answers, attempts=2)
    bench.work(600)
    assert bench.step("r/book")["references"] == ["x-1"]


def test_effect_on_a_page_before_a_rate_limit_is_kept(bench, destination):
    answers = reply(200, {**FOUND, "next": {"page": 2}}), reply(429, Retry_After=3600)
    in_doubt(bench, destination, *answers, next_page="{{ reply.json.next }}")
    bench.work(10)
    assert bench.step("r/book")["references"] == ["x-1"]


def test_until_that_fails_on_a_lookup_is_shown_on_the_step(bench, destination):
    limit = {"until": "{{ reply.json.reset }}"}
    in_doubt(bench, destination, reply(429, {}), contract={"rate_limit": limit})
    bench.work(10)
    assert "rate_limit.until" in str(bench.step("r/book")["timeline"]).lower()
