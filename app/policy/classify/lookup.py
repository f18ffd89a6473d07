"""Decides whether a lookup's answer is complete, and how old it could be (evidence rule 5)."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from app.policy.classify.bodies import Integrity
from app.policy.classify.named_times import http_date
from app.policy.model.attempt import Observation
from app.policy.model.frozen import frozen, replace

MAX_PAGES = 1000
MAX_FOUND = 100
_NEXT_LINK = re.compile(r""";\s*rel\s*=\s*(["'][^"']{0,200}?\b)?next\b""", re.IGNORECASE)
_ENCODED_SLASH = re.compile(r"%2F|%5C", re.IGNORECASE)
# The usual names of a field that announces another page, in lower case and without punctuation.
_MORE_FIELDS = re.compile(
    r"has(more|next|nextpage)|(odata)?next(page|cursor|records)?(token|link|url|uri)?"
    r"|(is)?(incomplete|truncated)(results)?"
)
_MORE_HEADERS = ("X-Next-Page", "X-Next-Cursor", "Next-Page")
_LIFETIME_HEADERS = ("Cache-Control", "CDN-Cache-Control", "Surrogate-Control")
_CACHE_STATUS_HEADERS = (
    *("Cache-Status", "CF-Cache-Status", "X-Cache", "X-Cache-Status"),
    *("X-Proxy-Cache", "X-Vercel-Cache", "X-Varnish-Cache"),
)
_FROM_A_CACHE = re.compile(r"(?<![a-z])(hit|stale|updating)\b", re.IGNORECASE)
_LONGEST = 2.0**31


@frozen
class HttpAnswer:
    """The parts of one answered HTTP page that bear on whether the whole answer is complete."""

    url: str
    status: int
    headers: Mapping[str, str]
    unpaged_json: object  # The body if the definition says nothing about pages, otherwise None.


@frozen
class Pages:
    """What the pages of a lookup have shown so far."""

    found: tuple[str, ...] = ()
    age: float = 0.0
    flaw: str | None = None  # The first reason why the answer cannot be complete.


def add_page(
    pages: Pages, page: Observation, http: HttpAnswer | None, has_next: bool, asked_at: float
) -> Pages:
    """Add one page. References from earlier pages are kept even if this page failed."""
    found = tuple(dict.fromkeys((*pages.found, *page.references)))
    if http is None:
        return Pages(found, pages.age, pages.flaw)
    flaw = pages.flaw or why_incomplete(http.status, http.headers, http.url)
    if page.complete and not has_next:
        flaw = flaw or why_not_the_last_page(http.headers, http.unpaged_json)
    return Pages(found, max(pages.age, age_of(http.headers, asked_at)), flaw)


def ends_paging(complete: bool, is_declared: bool) -> bool:
    """A declared `complete` test ends the paging. Without one, only a missing next page does."""
    return complete and is_declared


def may_read_page(pages: Pages, url: str, urls_read: Collection[str]) -> bool:
    """Decide whether to read the next page. A lookup stops at its limits and if it would loop."""
    return url not in urls_read and len(urls_read) < MAX_PAGES and len(pages.found) <= MAX_FOUND


def combine_pages(pages: Pages, last: Observation, has_next: bool) -> Observation:
    """Make the observation of a whole lookup. It is complete only if nothing was left out."""
    return replace(
        last,
        references=pages.found[:MAX_FOUND],
        complete=last.complete and not (has_next or pages.flaw or len(pages.found) > MAX_FOUND),
        detail=last.detail or pages.flaw,
        age=pages.age,
    )


def integrity_for_absence(integrity: Integrity) -> Integrity:
    """Treat a body whose end is not marked as cut. It can show an effect, but not an absence."""
    return Integrity.MAY_BE_CUT if integrity is Integrity.UNMARKED else integrity


def why_incomplete(status: int, headers: Mapping[str, str], url: str) -> str | None:
    """Say why any page of an answer cannot show what is absent, whatever the definition says."""
    if status in (202, 206):
        return f"A reply with status {status} does not hold the whole answer."
    if status >= 300 and _ENCODED_SLASH.search(urlsplit(url).path):
        return (
            f"The lookup's path holds an encoded slash. Many servers answer that with a {status} "
            "whether or not the effect exists."
        )
    is_cached = _FROM_A_CACHE.search(_joined(headers, _CACHE_STATUS_HEADERS))
    if is_cached and _stated_age(headers) is None:
        return "The answer came from a cache that does not say how old it is."
    return None


def why_not_the_last_page(headers: Mapping[str, str], unpaged_json: object) -> str | None:
    """Say what announces a page after the one at which the definition stopped.

    `unpaged_json` is the body if the definition says nothing about pages, and otherwise None.
    """
    if _NEXT_LINK.search(headers.get("Link", "")):
        return "The Link header names a next page, which the lookup did not read."
    if _joined(headers, _MORE_HEADERS).strip(", "):
        return "A header names a next page, which the lookup did not read."
    outer = unpaged_json if isinstance(unpaged_json, dict) else {}
    # Many services put these one level down, as in `links.next` or `meta.next_cursor`.
    objects = (outer, *(inner for inner in outer.values() if isinstance(inner, dict)))
    for name, value in (field for each in objects for field in each.items()):
        if value and _MORE_FIELDS.fullmatch(re.sub(r"[@._-]", "", name.lower())):
            return f"The field {name} announces a next page. Declare `complete` or `next_page`."
    return None


def under_both_keys(answer: Observation, second: Observation) -> Observation:
    """Combine the answer for one key with what the lookup of a second key gave."""
    return replace(
        second,
        references=tuple(dict.fromkeys((*answer.references, *second.references))),
        complete=answer.complete and second.complete,
        age=max(answer.age, second.age),
    )


def age_of(headers: Mapping[str, str], asked_at: float) -> float:
    """Return how many seconds before `asked_at` the destination could have made this answer."""
    date = http_date(headers.get("Date", ""))
    # A date is rounded down to the second.
    by_date = 0.0 if date is None else asked_at - date - 1
    return max(_stated_age(headers) or 0.0, by_date, 0.0)


def _stated_age(headers: Mapping[str, str]) -> float | None:
    """Return the Age, or else the longest that a cache may serve the answer."""
    ages = [part.strip() for part in headers.get("Age", "").split(",")]
    if all(age.isascii() and age.isdigit() for age in ages):
        return min(max(map(float, ages)), _LONGEST)
    directives = _joined(headers, _LIFETIME_HEADERS)
    if "no-store" in directives.lower():
        return None
    fresh = _seconds(directives, "max-age|s-maxage")
    expires, date = (http_date(headers.get(name, "")) for name in ("Expires", "Date"))
    if expires is not None and date is not None:
        fresh.append(max(expires - date, 0.0))
    stale = _seconds(directives, "stale-while-revalidate|stale-if-error")
    return max(fresh, default=0.0) + max(stale, default=0.0) if fresh or stale else None


def _seconds(directives: str, names: str) -> list[float]:
    found = re.findall(rf'\b(?:{names})\s*=\s*"?([0-9]+)', directives, re.IGNORECASE)
    return [min(float(number), _LONGEST) for number in found]


def _joined(headers: Mapping[str, str], names: tuple[str, ...]) -> str:
    return ", ".join(headers.get(name, "") for name in names)
