"""What may go into a mail, and that it comes out as it went in."""

import email
import email.policy
import random
from email.header import decode_header, make_header

import pytest

from app.adapters import call, registry
from app.adapters.settings import Settings
from app.adapters.smtp.mime import message_of
from app.definitions.expressions.templates import RenderError
from app.definitions.load import adapter_from, from_text
from app.definitions.source import DefinitionsError
from app.policy.model.enums import Kind
from tests.support.definitions import document

SMTP = {
    "host": "{{ env('HOST') }}",
    "from": "shop@example.com",
    "to": "{{ input.to }}",
    "subject": "{{ input.subject }}",
    "text": "{{ input.text }}",
}
PIECES = [*'.\t "\\<>,;:@()=_é漢😀', "=?utf-8?q?=0A?=", "--=_counterfoil", "From ", "x" * 90]


def rendered(adapter=None, key="r/mail-v1", host="mail.example", **given):
    adapter = adapter or adapter_from("mail", {"smtp": SMTP})
    given = {"to": "buyer@example.com", "subject": "Hello", "text": "Hello.", **given}
    scope = call.scope_for(adapter, Settings({"HOST": host}, {}), key, input=given)
    return registry.prepare(adapter, Kind.WRITE, scope).request


def test_case_12_any_text_survives_and_adds_no_header_or_part():
    adapter, chance = adapter_from("m", {"smtp": {**SMTP, "html": "<p>"}}), random.Random(12)

    def some(most, *more):
        return "".join(chance.choices([*PIECES, *more], k=chance.randrange(most)))

    for _ in range(150):
        name, subject, text = some(8)[:200].strip(), some(60).strip(), some(80, *"\n\r\0\x85")
        to = {"name": name, "address": "buyer@example.com"}
        content = message_of(rendered(adapter, to=to, subject=subject, text=text), 0)
        lines = content.split(b"\r\n")
        assert content.isascii()
        assert lines[-1] == b""
        assert all(len(line) < 998 and not {*line} & {*b"\r\n\0"} for line in lines)
        message = email.message_from_bytes(content, policy=email.policy.SMTP)
        assert " ".join(message) == "Date From To Subject Message-ID MIME-Version Content-Type"
        assert [each.addr_spec for each in message["To"].addresses] == ["buyer@example.com"]
        raw = email.message_from_bytes(content)["Subject"]
        assert str(make_header(decode_header(raw))) == subject
        plain, _ = message.iter_parts()
        expected = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
        assert plain.get_content().replace("\r\n", "\n").removesuffix("\n") == expected


@pytest.mark.parametrize("text", ["", "no line break"])
def test_message_ends_its_last_line(text):
    assert message_of(rendered(text=text), 0).endswith(b"\r\n")


def test_message_id_is_made_from_the_key():
    ids = [rendered(key=key).headers["Message-ID"] for key in ("a/m-v1", "a/m-v1", "a/m-v2")]
    assert ids[0] == ids[1] != ids[2]


def test_key_has_a_header_of_its_own_since_servers_may_replace_the_message_id():
    key = f"{'r' * 200}.mail-v1.k7m2q9x4ab"
    message = email.message_from_bytes(message_of(rendered(key=key), 0))
    assert message.get_all("X-Counterfoil-Key") == [key]
    own = adapter_from("mail", {"smtp": {**SMTP, "headers": {"x-counterfoil-key": "mine"}}})
    message = email.message_from_bytes(message_of(rendered(own, key), 0))
    assert message.get_all("X-Counterfoil-Key") == ["mine"]


def test_mail_under_a_key_of_the_old_form_keeps_its_bytes():
    assert message_of(rendered(key="r/mail-v1"), 0).decode().split("\r\n") == [
        "Date: Thu, 01 Jan 1970 00:00:00 +0000",
        "From: shop@example.com",
        "To: buyer@example.com",
        "Subject: Hello",
        "Message-ID: <b5ac2854-1763-5668-881e-c5b3157d6ef3@example.com>",
        "MIME-Version: 1.0",
        'Content-Type: text/plain; charset="utf-8"',
        "Content-Transfer-Encoding: quoted-printable",
        "",
        "Hello.",
        "",
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("subject", "Hi\r\nBcc: x@example.com"),
        ("subject", "Hi\u2028there"),
        ("subject", "x" * 10_001),
        ("subject", None),
        ("text", {"a": 1}),
        ("to", "a@example.com\r\nRCPT TO:<x@example.com>"),
        ("to", "a@example.com> NOTIFY=NEVER"),
        ("to", "a@example.com, b@example.com"),
        ("to", "A <a@example.com>, B <b@example.com>"),
        ("to", "a@example.com, B <b@example.com>"),
        ("to", "=?utf-8?q?x=40other.example?=@example.com"),
        ("to", {"name": "A\nBcc: x@example.com", "address": "a@example.com"}),
        ("to", {"email": "a@example.com"}),
        *(
            ("to", value)
            for value in ("", "buyer", "buyer@", "@example.com", "a@b..c", 7, [], None)
        ),
        ("to", [f"{number}@example.com" for number in range(1001)]),
        ("host", "smtp://mail.example"),
        ("host", "mail.example:587"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_value_is_refused_by_its_field(field, value):
    with pytest.raises(RenderError) as refused:
        rendered(**{field: value})
    assert refused.value.field == f"smtp.{field}"


def test_domain_keeps_its_own_letters():
    assert rendered(to="Buyer <buyer@Straße.example>").recipients == ["buyer@xn--strae-oqa.example"]


@pytest.mark.parametrize(
    ("smtp", "contract", "fix"),
    [
        ({"host": "{{ input.host }}"}, {}, "`input` is not known here"),
        ({"port": 0}, {}, "1 to 65,535"),
        ({"from": "the shop"}, {}, "is not one mail address"),
        ({"to": None}, {}, "needs `to`, `cc` or `bcc`"),
        ({"text": None}, {}, "needs `text`, `html` or both"),
        ({"username": "shop"}, {}, "takes `password` too"),
        ({"username": "shop", "password": "hunter2"}, {}, "This file is stored"),
        ({"username": "a", "password": "{{ secret('P') }}", "tls": "none"}, {}, "needs TLS"),
        ({"text": "{{ env('API_TOKEN') }}"}, {}, "credential can only be"),
        ({"headers": {"bcc": "x@example.com"}}, {}, "sets this header itself"),
        ({"reply-to": "x@example.com"}, {}, "reply_to"),
        ({}, {"mode": "read"}, "always a write"),
        ({}, {"rejected": "{{ true }}"}, "SMTP itself says"),
        ({}, {"http": {"url": "https://example.com/"}}, "makes one call"),
    ],
)
def test_unsound_definition_is_refused_with_its_fix(smtp, contract, fix):
    mail = {"smtp": {**SMTP, **smtp}, **contract}
    with pytest.raises(DefinitionsError, match=fix):
        from_text(document({"mail": mail}, {"mail": {"adapter": "mail"}}))
