"""The endpoint for the audit list, which only admins may read."""

from app.api.context import Blueprint, actor, engine
from app.api.schemas.audit import AuditPage, AuditQuery
from app.api.schemas.fields import page
from app.policy.access import AUDITS
from app.storage.accounts import audit
from app.values import Json
from app.wording import audit as words

blueprint = Blueprint("audit", __name__, description="Who signed in, and who changed what.")


@blueprint.get("/audit")
@blueprint.arguments(AuditQuery, location="query")
@blueprint.response(200, AuditPage)
def index(query: Json) -> Json:
    """List sign-ins and changes to accounts, tokens, pauses and definitions, newest first."""
    actor(AUDITS)
    offset, limit = query.pop("offset"), query.pop("limit")
    wanted = audit.AuditFilter(**query)
    with engine().store.read() as conn:
        found, total = audit.entries(conn, wanted, offset, limit), audit.count(conn, wanted)
    return page([_view(entry) for entry in found], total, offset, limit)


def _view(entry: audit.Entry) -> Json:
    text = words.text_of(entry.kind, entry.subject, entry.detail)
    return {**vars(entry), "label": words.KINDS[entry.kind], "text": text}
