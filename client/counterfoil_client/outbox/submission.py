"""Sends one row to Counterfoil, and tells a refusal of that row from a fault that affects all."""

from dataclasses import dataclass

from counterfoil_client import exact_json
from counterfoil_client.call import Json
from counterfoil_client.errors import Refused, Unreachable
from counterfoil_client.link import Link
from counterfoil_client.outbox.limits import ID
from counterfoil_client.outbox.table import Refusal, Row

# One start can cause these by itself. Any other status is about the token or the address.
_ABOUT_A_START = (400, 403, 409, 413, 422, 500)
# Counterfoil gives these for what a start says, so a repeat would get the same.
_REASONS = ("invalid", "id_in_use", "forbidden")
_NOT_COUNTERFOIL = "The server's answer is not one that Counterfoil gives. Check the URL."


@dataclass(frozen=True)
class Started:
    run_id: str


@dataclass(frozen=True)
class Named:
    """The workflow gives the run this id. The row must hold it before the run is started.

    A repeat then finds the run, even if the workflow's `id` has been changed in between.
    """

    run_id: str


@dataclass(frozen=True)
class Doubted:
    """An error that may be the row's fault, or may pass: a 500, or a proxy's own refusal."""

    refusal: Refusal


def submit(link: Link, row: Row) -> Started | Named | Doubted | Refusal:
    """Take the row one step further. Raise Unreachable or Refused if no row could be started."""
    try:
        return _advance(link, row)
    except Refused as error:
        if error.status not in _ABOUT_A_START or not _takes_starts(link):
            raise
        code = str(error.code or f"http_{error.status}")
        detail = str(error).removeprefix("runs.0.")
        refusal = Refusal(row.number, row.workflow, row.run_id, code, detail)
        is_final = error.status == 413 or error.code in _REASONS
        return refusal if is_final else Doubted(refusal)


def _advance(link: Link, row: Row) -> Started | Named:
    request = exact_json.loads(row.request)
    if row.run_id is None:
        return _ask_for_id(link, request)
    try:
        run = link.ask("POST", "/runs", {**request, "id": row.run_id}, traceparent=row.traceparent)
    except Refused as error:
        # Counterfoil checks the id only of a run that does not exist. So the workflow's `id` was
        # changed before this one started, and it is safe to take the new id.
        is_outdated = "id" not in request and error.code == "invalid" and "id" in error.errors
        if is_outdated and (named := _ask_for_id(link, request)).run_id != row.run_id:
            return named
        raise
    # The row is deleted on this answer, so a success from some other server must not pass.
    if (run.get("id"), run.get("workflow")) != (row.run_id, row.workflow) or "moving" not in run:
        raise Unreachable(_NOT_COUNTERFOIL)
    return Started(row.run_id)


def _ask_for_id(link: Link, request: Json) -> Named:
    # Unlike a preview, this also refuses an input that has run under an earlier `id`.
    match link.ask("POST", "/run-batches?dry_run=true", {"runs": [request]}):
        case {"ids": [str(run_id)]} if ID.fullmatch(run_id):
            return Named(run_id)
    raise Unreachable(_NOT_COUNTERFOIL)


def _takes_starts(link: Link) -> bool:
    """Tell whether the server is Counterfoil, and lets this token start anything at all.

    The status cannot show that: a viewer's token gets the same 403 as a forbidden workflow. So this
    sends an empty start, which Counterfoil refuses for its missing workflow only in that case.
    """
    try:
        link.ask("POST", "/runs", {})
    except Refused as error:
        return (error.status, error.code) == (422, "invalid") and "workflow" in error.errors
    return False
