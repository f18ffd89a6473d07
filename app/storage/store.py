"""Opening the database, and its transactions."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, exc, make_url

from app.errors import CounterfoilError
from app.policy.copies import Opened
from app.storage import locations, migrate
from app.storage.backend import Backend, Company, StoreUnavailable

__all__ = ["Company", "Store", "StoreUnavailable"]
T = TypeVar("T")


class Store:
    def __init__(self, url: str | Path) -> None:
        """Creates or migrates the database, and holds it if it turns out to be a copy."""
        self.backend = backend_for(url)
        self.clock: Callable[[], float] = self.backend.clock
        try:
            self._bring_up_to_date()
            self._check_location()
        except BaseException:
            self.close()
            raise

    @property
    def file(self) -> Path | None:
        return self.backend.file

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent snapshot. It holds up no writer."""
        return self._guarded(self.backend.read())

    def glance(self, query: Callable[[Connection], T]) -> T:
        """For one reading statement, which needs no transaction around it."""
        with self._reporting():
            return self.backend.glance(query)

    def write(
        self, company: Company = Company.WORKERS, ring: bool = False
    ) -> AbstractContextManager[Connection]:
        """On disk by the time that the block is left. With `ring`, the workers are then woken."""
        return self._guarded(self.backend.write(company, ring))

    def mark_progress(self) -> None:
        with self._reporting():
            self.backend.mark_progress()

    def empty_log(self) -> None:
        with self._reporting():
            self.backend.empty_log()

    def close(self) -> None:
        self.backend.close()

    def _bring_up_to_date(self) -> None:
        with self.read() as link:
            is_current = migrate.format_of(link) == migrate.FORMATS[-1]
        self.backend.adopt()
        if not is_current:
            with self._guarded(self.backend.migrating()) as link:
                migrate.upgrade(link)

    def _check_location(self) -> None:
        with self.read() as link:
            if locations.compare(link, self.backend.location(link)) is Opened.AT_HOME:
                return
        with self._guarded(self.backend.migrating()) as link:
            here = self.backend.location(link)
            locations.arrive(link, here, self.backend.now(link))
        if here.is_rolled_back:
            self.mark_progress()  # Or it would be held again at each opening.

    @contextmanager
    def _guarded(self, transaction: AbstractContextManager[Connection]) -> Iterator[Connection]:
        with self._reporting(), transaction as link:
            yield link

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise  # Our own fault, which trying again would not mend.
        except (exc.DBAPIError, exc.TimeoutError) as error:
            raise StoreUnavailable.of(self.backend.name, error) from error


def backend_for(url: str | Path) -> Backend:
    try:
        parsed = make_url(url) if isinstance(url, str) else URL.create("sqlite", database=str(url))
    except (exc.ArgumentError, ValueError):
        raise CounterfoilError(
            "The database must be a URL, such as sqlite:///counterfoil.db or postgresql://HOST/NAME."
        ) from None
    kind = parsed.get_backend_name()
    # Imported here, so that neither database's users wait for the other's driver to load.
    if kind == "sqlite":
        from app.storage.sqlite import Sqlite

        return Sqlite(parsed)
    if kind in ("postgresql", "postgres"):
        from app.storage.postgresql import Postgresql

        return Postgresql(parsed)
    raise CounterfoilError(f"Only SQLite and PostgreSQL are supported, not {kind}.")
