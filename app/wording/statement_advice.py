"""What a person can do about a doubt that a statement did not settle."""

from app.policy.statements.model import Why

_BY_HAND = "Look for the step at the destination, and attach a receipt on its page."
_LATER = "Reconcile again with a later statement."
_ADVICE = {
    Why.ROW_LEFT_OUT: "Wait until that row is final, or count its kind of row as an effect.",
    Why.IN_FLIGHT: "Reconcile again when it has ended.",
    Why.NO_INTERVAL: "Preview the file again, and state its interval.",
    Why.NEEDS_ADMIN: "Ask an admin to reconcile with the same file.",
    Why.SENT_BEFORE: "Export a statement that begins earlier.",
    Why.NOT_SETTLED: _LATER,
    Why.CUT_SHORT: "Export the file again.",
    Why.SUCCESS_MISSING: "Find out why the missing steps are not listed, and export it again.",
    Why.OTHER_ACCOUNT: "Check that the statement is of the account that these steps used.",
    Why.REFERENCES_DISAGREE: "Preview the file again with another reference column.",
    # The reason itself says what to do.
    Why.NO_LATER_EFFECT: None,
    Why.NO_EARLIER_EFFECT: None,
    Why.DAMAGED_REFERENCE: None,
}


def advice(why: Why) -> str | None:
    return _ADVICE.get(why, _BY_HAND)
