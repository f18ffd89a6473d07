"""Exports a destination's ledger as a statement. Every row is true, but rows may be lacking."""

import csv
import io
import math
from dataclasses import dataclass

from app.adapters.call import key_uuid
from tests.simulation.editions import LAG, TIMEOUT
from tests.simulation.stage import START

KINDS = ("complete", "today's", "cut", "early", "later day", "earlier day", "other account")


@dataclass(frozen=True)
class Export:
    kind: str
    adapter: str
    content: bytes
    start: float  # The interval that the admin states, which is wrong for most kinds.
    end: float


def export(story, kind, adapter):
    def sent_at(effect):
        return story.sent_at[effect.reference]

    chance, now = story.chance, story.stage.now
    effects = [e for made in story.destinations.ledger.values() for e in made if e.place]
    effects = sorted((e for e in effects if e.place[2] == adapter), key=sent_at)
    # A file misleads most if it just misses an effect that the engine has not heard of.
    unheard = [each for each in effects if not story.has_heard_of(each)]
    at = min(chance.choice([*map(sent_at, unheard or effects)] or [START]), now - 1)
    before, settled = math.nextafter(at, 0), min(at + LAG + TIMEOUT + 1, now)
    whole, around = (START - 2, now), (at - TIMEOUT - 1, settled)
    stated = chance.choice((whole, around))
    covered, stated = {
        "complete": (whole, whole),
        "today's": ((at, now), (at + 0.05, now)),
        "later day": ((settled, now), around),
        "other account": (whole, stated),
    }.get(kind, ((START - 2, before), (at - 1, now) if kind == "earlier day" else stated))
    routes = sorted({each.place[1] for each in effects} | {story.edition.route})
    route = chance.choice([*routes, "v0"]) if kind == "other account" else story.edition.route
    exported_at = before if kind == "early" else now
    rows = [
        row
        for each in effects
        if each.place[1] == route and covered[0] < sent_at(each) <= covered[1]
        for row in _rows(story, each, exported_at)
    ]
    rows.insert(0, ["rent", "Rent for the office", "booked"])
    if kind in ("complete", "today's") and chance.random() < 0.3:
        rows.append(chance.choice(rows))  # Pages of an export may overlap.
    written = io.StringIO()
    csv.writer(written).writerows([["Id", "Text", "Status"], *rows])
    return Export(kind, adapter, written.getvalue().encode(), *stated)


def _rows(story, effect, now):
    chance, reference = story.chance, effect.reference
    text = f"PAYOUT {chance.choice((str, str.upper, key_uuid))(effect.key)} THANKS"
    if reference in story.returned:
        yield reference, text, "booked"
        if effect.decided_at <= now:
            yield f"return-{reference}", text, "returned"
    elif max(effect.visible_at, effect.decided_at) > now:
        yield reference, text, "pending"
    else:
        yield reference, text, "refused" if effect.refused else "booked"
    if chance.random() < 0.3:
        yield f"fee-{reference}", text, "fee"
