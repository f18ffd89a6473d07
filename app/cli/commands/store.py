"""The `verify`, `backup`, `restore`, `resume store` and `move` commands."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli import consent
from app.cli.local import local_name
from app.cli.options import Place, located, output
from app.cli.output import printing
from app.values import timestamp
from app.wording import store as words

if TYPE_CHECKING:
    from app.engine.maintenance.restore import Access, Restored

_DIFFERS = 3  # Exit codes 1 and 2 mean that the check could not be made.


def _moment(text: str) -> float:
    from marshmallow import ValidationError

    from app.api.schemas.fields import Moment

    try:
        return float(Moment().deserialize(text) or 0)
    except ValidationError as error:
        raise click.BadParameter(" ".join(error.messages)) from None


@click.command()
@click.option("--limit", type=click.IntRange(0), default=100, metavar="N", help="List at most N.")
@output
@located("config", "database")
def verify(place: Place, limit: int, output: str) -> None:
    """Rebuild every projection from the events. Exits with 3 if any differs."""
    from app.engine.maintenance.verify import verify

    with closing((engine := place.engine()).store):
        found = verify(engine, limit)
    checked = {name: getattr(found, name) for name in ("runs", "steps", "events", "payloads")}
    if output == "json":
        listed = [each._asdict() for each in found.differences]
        printing.as_json({"checked": checked, "total": found.total, "differences": listed})
    else:
        if found.differences:
            printing.table(("RUN", "STEP", "TABLE", "DIFFERENCE"), found.differences)
        counts = ", ".join(f"{name} {count:,}" for name, count in checked.items())
        printing.line(f"Differences: {found.total:,}. Checked: {counts}.")
    if found.total:
        raise SystemExit(_DIFFERS)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@output
@located("config", "database")
def backup(place: Place, file: Path, output: str) -> None:
    """Copy a snapshot of the store to a new FILE, while it runs."""
    from app.engine.maintenance.restore import back_up

    at, rows = back_up(place.store, file.absolute(), local_name())
    if output == "json":
        printing.as_json({"file": str(file), "at": timestamp(at), "rows": rows})
    else:
        printing.line(f"{file} holds the store as of {printing.moment(timestamp(at))}.")
        printing.line(f"Copied and verified {rows:,} rows.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--in-place", is_flag=True, help="The store was already restored by other means.")
@click.option(
    "--as-new",
    is_flag=True,
    help="With --in-place: it is a separate copy, such as staging. Stops all of its runs for good.",
)
@click.option(
    "--since",
    type=_moment,
    metavar="TIME",
    help="With --in-place: when the copy was made, such as 2030-01-31T14:05:00Z.",
)
@click.option(
    "--keep-access/--revoke-access",
    default=None,
    help="Whether its tokens and passwords work again. Any may have been revoked since.",
)
@output
@located("config", "database")
def restore(
    place: Place,
    file: Path | None,
    in_place: bool,
    as_new: bool,
    since: float | None,
    keep_access: bool | None,
    output: str,
) -> None:
    """Make a new store from a backup, with all writes paused.

    Its unsent steps may have been sent since, and so are put in doubt.
    `counterfoil resume store` lifts the pause.
    """
    from app.engine.maintenance.restore import declare, restore

    if in_place == (file is not None) or (since is not None and not in_place):
        raise click.UsageError(
            "Give either a backup's FILE, or --in-place with or without --since."
        )
    if as_new:
        if not in_place or since is not None:
            raise click.UsageError("--as-new goes with --in-place, and takes no --since.")
        _separate(place, keep_access, output)
        return
    if file is not None:
        done = restore(file.absolute(), place.store, local_name(), keep_access)
    else:
        with closing((engine := place.engine()).store):
            done = declare(engine, local_name(), since, keep_access)
    _report(done, output)
    if output != "json":
        printing.section()
        printing.line(words.NEXT)


def resume_store(place: Place, yes: bool) -> None:
    """Resume a restored or moved store.

    It refuses --url, because a token that was revoked after the backup works again.
    """
    from app.engine.maintenance.restore import declare_moved, lift, pausing

    place.refuse_url("resume store")
    with closing((engine := place.engine()).store):
        with engine.read_only() as uow:
            is_copy = uow.stored_state.is_copy
        if is_copy:
            printing.line(words.HELD)
            printing.line(words.IF_MOVED)
            consent.ask("Was it moved?", yes)
            declare_moved(engine, local_name())
            printing.line(words.MOVED)
        if (held := pausing(engine)) is not None:
            _report(held, "table")
            consent.ask("Let writes go on?", yes)
            lift(engine, local_name())
    printing.line(words.RESUMED if held or is_copy else words.NOT_PAUSED)


def _separate(place: Place, keep_access: bool | None, output: str) -> None:
    from app.engine.maintenance.restore import declare_separate

    with closing((engine := place.engine()).store):
        access = declare_separate(engine, local_name(), keep_access)
    if output == "json":
        printing.as_json({"accounts": access.accounts, "tokens": _tokens(access)})
    else:
        printing.line(words.SEPARATE)
        _list_access(access)


def _report(done: "Restored", output: str) -> None:
    since, until = timestamp(done.since), timestamp(done.until)
    if output == "json":
        printing.as_json({**vars(done), "since": since, "until": until, "tokens": _tokens(done)})
        return
    times = {"since": printing.moment(since), "until": printing.moment(until)}
    printing.line(words.INTERVAL.format(**times, doubts=done.steps_in_doubt))
    _list_access(done)
    printing.section("Before writes go on", words.BEFORE_RESUMING)


def _tokens(done: "Access | Restored") -> list[dict[str, str]]:
    return [{"id": each.id, "account": each.account, "role": each.role} for each in done.tokens]


def _list_access(done: "Access | Restored") -> None:
    printing.section("Accounts that are enabled", done.accounts)
    tokens = ("{id}  {account} as {role}".format(**each) for each in _tokens(done))
    printing.section("Tokens that work", tokens)


@click.command()
@click.option("--to", required=True, metavar="URL", help="An empty PostgreSQL database.")
@output
@located("config", "database")
def move(place: Place, to: str, output: str) -> None:
    """Move a SQLite store to PostgreSQL, and verify every row.

    Stop every `serve` and `worker` first. The SQLite file stays whole, but is not opened again.
    """
    from app.storage.maintenance.move import move

    rows: dict[str, int] = {}

    def copied(table: str, count: int) -> None:
        rows[table] = count
        printing.line(f"{count:>12,}  {table}", aside=True)

    target = move(place.store, to, copied)
    if output == "json":
        printing.as_json({"target": target, "rows": rows})
        return
    if rows:
        printing.line(f"Copied and verified {sum(rows.values()):,} rows.")
    printing.line(f"The store is now at {target}. Name it in COUNTERFOIL_DATABASE or --database.")
    printing.line("The SQLite file is whole, but Counterfoil will not open it again.")
