"""Checks the values of JSON Schema's `format` that are supported. Any other format is ignored."""

import calendar
import ipaddress
import re
from collections.abc import Callable

_DATE = re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])-([0-9]{2})")
_CLOCK = r"([01][0-9]|2[0-3]):([0-5][0-9])"
_TIME = re.compile(rf"{_CLOCK}:([0-5][0-9]|60)(?:\.[0-9]+)?(?:[Zz]|([-+]){_CLOCK})")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\x80-\U0010ffff-]++"
_LABEL = r"(?!-)[A-Za-z0-9\x80-\U0010ffff-]{1,63}+(?<!-)"
_EMAIL = re.compile(
    rf'(?:{_ATOM}(?:\.{_ATOM})*+|"(?:[ !#-\[\]-~]|\\[ -~])*+")'
    rf"@(?:{_LABEL}(?:\.{_LABEL})*+|\[(?:IPv6:(?P<v6>[0-9a-fA-F:.]+)|(?P<v4>[0-9.]+))\])"
)
_LONGEST_EMAIL = 254

_PLAIN = r"[A-Za-z0-9._~!$&'()*+,;=-]|%[0-9a-fA-F]{2}"
_URI = re.compile(
    r"[A-Za-z][A-Za-z0-9+.-]*+:"
    rf"(?://(?:(?:{_PLAIN}|:)*+@)?(?:\[(?P<v6>[0-9a-fA-F:.]++)\]|(?:{_PLAIN})*+)(?::[0-9]*+)?"
    r"(?=[/?#]|\Z)|(?!//))"
    rf"(?:{_PLAIN}|[:@/?])*+(?:#(?:{_PLAIN}|[:@/?])*+)?"
)


def _is_date(text: str) -> bool:
    if not (found := _DATE.fullmatch(text)):
        return False
    year, month, day = map(int, found.groups())
    return 1 <= day <= calendar.monthrange(year, month)[1]


def _is_time(text: str) -> bool:
    if not (found := _TIME.fullmatch(text)):
        return False
    hour, minute, second, sign, hours, minutes = found.groups("0")
    offset = (int(hours) * 60 + int(minutes)) * (-1 if sign == "-" else 1)
    # A leap second follows 23:59:59 in UTC.
    return second != "60" or (int(hour) * 60 + int(minute) - offset + 1) % (24 * 60) == 0


def _is_date_time(text: str) -> bool:
    return _is_date(text[:10]) and text[10:11] in ("T", "t") and _is_time(text[11:])


def _is_email(text: str) -> bool:
    """Check an address. Letters of any script are allowed, as in RFC 6531 and in real use."""
    is_plausible = len(text) <= _LONGEST_EMAIL and text.isprintable()
    return is_plausible and _has_valid_address(_EMAIL.fullmatch(text))


def _has_valid_address(found: re.Match[str] | None) -> bool:
    """Return whether there is a match, and any IP address in it is valid."""
    if found is None:
        return False
    try:
        for name, kind in (("v4", ipaddress.IPv4Address), ("v6", ipaddress.IPv6Address)):
            if address := found.groupdict().get(name):
                kind(address)
    except ValueError:
        return False
    return True


# Each format has a check, and a description of a valid value for the error message.
FORMATS: dict[str, tuple[Callable[[str], object], str]] = {
    "date": (_is_date, "a date, such as 2030-01-31"),
    "date-time": (_is_date_time, "a date and time with its zone, such as 2030-01-31T14:05:00Z"),
    "time": (_is_time, "a time with its zone, such as 14:05:00Z or 15:05:00+01:00"),
    "email": (_is_email, "an email address, such as name@example.com"),
    "uri": (
        lambda text: _has_valid_address(_URI.fullmatch(text)),
        "a URI with its scheme, such as https://example.com/a%20b",
    ),
    "uuid": (_UUID.fullmatch, "a UUID, such as 123e4567-e89b-42d3-a456-426614174000"),
}
