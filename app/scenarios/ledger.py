"""What the scripted destination really holds, and every request that was aimed at it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Book:
    """One kind of thing that the destination makes, at the path of the same name."""

    noun: str
    prefix: str
    first: int
    queued_for: float = 0.0


BOOKS = {
    "holds": Book("Stock hold", "h", 31),
    "releases": Book("Stock release", "rl", 11),
    "charges": Book("Card charge", "ch", 204),
    "refunds": Book("Refund", "rf", 58),
    "bookings": Book("Delivery booking", "x", 82),
    "cancellations": Book("Delivery cancellation", "cx", 7),
    "purchases": Book("Purchase order", "po", 410),
    "returns": Book("Purchase cancellation", "pc", 19),
    "letters": Book("Letter", "lt", 640, queued_for=6 * 3600),
    "messages": Book("Message", "m", 901),
}


@dataclass(frozen=True)
class Effect:
    reference: str
    book: str
    run: str
    key: str | None
    made_at: float
    undoes: str | None

    @property
    def done_at(self) -> float:
        return self.made_at + BOOKS[self.book].queued_for


@dataclass(frozen=True)
class Exchange:
    at: float
    method: str
    url: str
    key: str  # The attempt's key, whether or not the request carried it.
    account: str  # What became of it, in words.


@dataclass
class Ledger:
    effects: list[Effect] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)

    def make(self, book: str, run: str, key: str | None, now: float, undoes: str | None) -> Effect:
        number = BOOKS[book].first + sum(effect.book == book for effect in self.effects)
        self.effects.append(Effect(f"{BOOKS[book].prefix}-{number}", book, run, key, now, undoes))
        return self.effects[-1]

    def under(self, book: str, key: str) -> list[Effect]:
        return [effect for effect in self.effects if (effect.book, effect.key) == (book, key)]

    def named(self, reference: str) -> Effect | None:
        return next((effect for effect in self.effects if effect.reference == reference), None)

    def undoing(self, effect: Effect) -> Effect | None:
        return next((other for other in self.effects if other.undoes == effect.reference), None)
