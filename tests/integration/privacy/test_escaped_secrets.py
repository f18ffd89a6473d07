"""A secret or a sensitive value stays hidden, however a destination spells its echo."""

import base64
import html
import json
import quopri
import random
import re
import string
from html.entities import html5
from urllib.parse import quote, quote_plus

import pytest

from app.policy.privacy.leak_filter import LeakFilter
from app.policy.privacy.redaction import MASK, excerpt, output_holds_a_secret, scrub_value
from tests.support.definitions import document, one_step
from tests.support.destination import reply

SECRET = "Zq8+Kd2/Wm5&Tx7=Hv3"
NAMED = {text: f"&{name}" for name, text in html5.items() if name.endswith(";")}
ALPHABETS = (
    string.ascii_letters + string.digits + "+/=",
    string.ascii_letters + string.digits + string.punctuation + " ",
    "abnux0125CF%\\&;#=+ ",  # Such a secret seems to hold escapes of its own.
    string.ascii_letters + "äßéЖ中😀 +&",
)


def each_of(spell, always):
    """An escaping of the characters in `always`, and of a random share of the others."""

    def escape(text, chance):
        share, marks_only = chance.choice((0, 0.3, 1)), chance.random() < 0.7
        return "".join(
            spell(each, chance)
            if each in always or (chance.random() < share and not (marks_only and each.isalnum()))
            else each
            for each in text
        )

    return escape


def in_hex(prefix, raw, width, chance):
    digits = chance.choice((str.upper, str.lower))(raw.hex())
    return "".join(prefix + digits[at : at + width] for at in range(0, len(digits), width))


def entity(each, chance):
    return chance.choice((f"&#{ord(each)};", f"&#x{ord(each):X};", NAMED.get(each, each)))


ESCAPINGS = (
    each_of(lambda each, chance: in_hex("%", each.encode(), 2, chance), "%"),
    each_of(lambda each, chance: in_hex("\\u", each.encode("utf-16-be"), 4, chance), '\\"'),
    each_of(lambda each, chance: in_hex("\\x", each.encode(), 2, chance), "\\"),
    each_of(lambda each, _: "".join(f"\\{byte:03o}" for byte in each.encode()), "\\"),
    each_of(entity, "&"),
    lambda text, _: quote(text),
    lambda text, _: quote_plus(text),
    lambda text, _: html.escape(text),
    lambda text, _: json.dumps(text)[1:-1].replace("/", "\\/"),
    lambda text, _: repr(text.encode())[2:-1],
    lambda text, _: quopri.encodestring(text.encode()).decode(),
)


def secret_for(chance):
    return "K" + "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(14, 30))) + "q"


def folded(text, chance):
    width = chance.choice((5, 16, 76))
    line_end = chance.choice(("\n", "\r\n", "\r\n ", "\n\t"))
    return line_end.join(text[at : at + width] for at in range(0, len(text), width))


def escaped(text, chance, most):
    for escape in chance.choices(ESCAPINGS, k=chance.randint(0, most)):
        text = escape(text, chance)
    return text


@pytest.mark.parametrize("seed", range(10))
def test_secret_is_redacted_under_generated_escapings(seed):
    chance = random.Random(seed)
    for _ in range(60):
        secret = secret_for(chance)
        echo = folded(secret, chance) if chance.random() < 0.2 else secret
        text = f"before ({escaped(echo, chance, 3)}) after"
        for kept in (excerpt(text, [secret]), scrub_value(text, [secret])):
            assert kept in (f"before ({MASK}) after", MASK), (secret, text)
        assert output_holds_a_secret(text.encode(), [secret])


@pytest.mark.parametrize("seed", range(3))
def test_secret_is_redacted_when_a_fold_cuts_its_escapes(seed):
    chance = random.Random(seed)
    for _ in range(60):
        secret = secret_for(chance)
        echo = folded(chance.choice(ESCAPINGS[:8])(secret, chance), chance)
        assert excerpt(f"({echo})", [secret]) == f"({MASK})", (secret, echo)


@pytest.mark.parametrize("seed", range(5))
def test_secret_is_redacted_from_base64_at_any_alignment(seed):
    chance = random.Random(seed)
    for _ in range(60):
        secret, before = secret_for(chance), "shop:x"[: chance.randint(0, 6)]
        inner = chance.choice((secret, quote_plus(secret), json.dumps(secret)[1:-1]))
        encode = chance.choice((base64.b64encode, base64.urlsafe_b64encode))
        echo = encode(f"{before}{inner}".encode()).decode()
        text = folded(echo, chance) if chance.random() < 0.5 else echo
        kept = excerpt(chance.choice(ESCAPINGS[5:10])(text, chance), [secret])
        # All that may be left is the code of what stood before the secret, and the padding.
        head, mask, tail = (
            re.sub(r"\s|\\[rnt]|%0[9AD]|%20|%3D|[+=]", "", part) for part in kept.partition(MASK)
        )
        assert (mask, tail, len(head) <= len(before) * 4 // 3) == (MASK, "", True), (secret, kept)


@pytest.mark.parametrize("seed", range(3))
def test_text_without_the_secret_is_left_as_it_is(seed):
    chance = random.Random(seed)
    for _ in range(60):
        text = escaped(secret_for(chance), chance, 2)
        assert scrub_value(text, [SECRET]) == text


@pytest.mark.parametrize("status", [201, 401])
@pytest.mark.parametrize(
    "echo",
    [
        SECRET.replace("+", "\\u002B").replace("&", "\\u0026"),
        quote(SECRET),
        quote(quote(SECRET, safe="")).replace("B", "b"),
        html.escape(SECRET).replace("/", "&#x2F;"),
    ],
)
def test_escaped_echo_of_a_secret_is_neither_stored_nor_shown(bench, destination, status, echo):
    destination.on("POST /book", reply(status, f'{{"id": "x {echo}", "sent": "{echo}"}}'.encode()))
    bench.environment["TOKEN"] = SECRET
    http = {"headers": {"X-Key": "{{ secret('TOKEN') }}"}}
    bench.define(one_step(http=http, result="{{ reply.text }}")).start("w")
    bench.work()
    shown = bench.api("GET", "/runs/r/steps/book", who="viewer").text.encode()
    assert MASK.encode() in shown
    assert not [kept for kept in (shown, bench.stored()) if b"Hv3" in kept and b"Zq8" in kept]


@pytest.mark.parametrize(
    "script",
    [
        f"echo 'refused {quote(SECRET)}' >&2",
        # The line is too long to keep, and is cut in the middle of the secret.
        "(head -c 65536 /dev/zero | tr '\\0' .; sleep .2; printf Zq; sleep .2; "
        f"echo '{SECRET[2:]}') >&2",
    ],
    ids=["escaped", "cut"],
)
def test_errors_of_a_command_keep_no_part_of_a_secret(bench, script):
    bench.environment["TOKEN"] = SECRET
    command = {
        "run": ["sh", "-c", 'eval "$(cat script)"; exit 1'],
        "environment": {"A": "{{ secret('TOKEN') }}"},
    }
    (bench.folder / "script").write_text(script)
    job = {"effect": "a job", "command": command, "reference": "{{ key }}"}
    bench.define(document({"job": job}, {"job": {"adapter": "job"}})).start("w")
    bench.work()
    shown = json.dumps(bench.step("r/job"))
    assert ("code 1" in shown, "Hv3" in shown) == (True, False)


@pytest.mark.parametrize("at", [7990, 65_530, 131_060])
def test_secret_is_found_wherever_a_long_text_is_divided(at):
    text = "." * at + quote(SECRET) + "." * 70_000
    assert scrub_value(text, [SECRET]) == "." * at + MASK + "." * 70_000


def test_excerpt_shows_no_half_of_a_long_secret_that_is_echoed_many_times():
    secret = "".join(random.Random(1).choices(string.ascii_letters, k=1700)) + "/"
    assert excerpt(f"{secret} " * 50, [secret]) == " ".join([MASK] * 5) + "…"


def test_long_text_that_is_dense_with_escapes_loses_its_secret_and_nothing_else():
    link = '<a href="/?u=https%3A%2F%2Fa%2F%253Fb&amp;id=12">Größe &amp;amp; Maß</a>\n'
    page, echo = (json.dumps(json.dumps(text)) for text in (link * 1500, quote(SECRET) + "&"))
    assert (
        scrub_value(page + echo + page, [SECRET]) == page + echo.replace(quote(SECRET), MASK) + page
    )
    assert not output_holds_a_secret(random.Random(1).randbytes(2**20), [SECRET])


def test_text_with_too_many_layers_of_escapes_is_not_kept():
    assert scrub_value("%" + "25" * 30_000, [SECRET]) == MASK


def test_short_secret_is_redacted_from_a_result_where_it_stands_alone():
    result = {"said": "PIN 4711.", "pin": 4711, "id": "x-4711", "sum": 147110}
    kept = {**result, "said": f"PIN {MASK}.", "pin": MASK}
    assert scrub_value(result, ["4711"]) == kept


def test_replaced_secret_is_known_by_its_shape_when_it_is_escaped():
    assert excerpt("sk%5Flive%5F0pen5esame77 is revoked", ["other"]) == f"{MASK} is revoked"


@pytest.mark.parametrize(
    ("value", "echo"),
    [
        ("Δήλδ", "&Delta;&eta;&lambda;&delta;"),
        ("Δήλδ", "&amp;Delta;&amp;eta;&amp;lambda;&amp;delta;"),
        ("Zoë", "Zo%EB"),
        ("Zoë", "Zoe\u0308"),
        ("li", "\\nli"),
        ("Jo", "Sm8"),
    ],
)
def test_escaped_echo_of_a_sensitive_value_is_masked(value, echo):
    assert LeakFilter([value]).text(f"Unknown person: {echo}") == "Unknown person: [sensitive]"


@pytest.mark.parametrize("seed", range(3))
def test_reference_that_holds_an_escaped_sensitive_value_is_hidden(seed):
    chance = random.Random(seed)
    for _ in range(60):
        value = chance.choice(("Ann Lee", "a.b@c.de", "Zoë Öz", "12/34/56"))
        echo = escaped(value, chance, 2)
        assert LeakFilter([value]).is_in(f"for:{echo}"), echo
        assert not LeakFilter([value]).is_in(f"for:{escaped('Tom Gray', chance, 1)}")
