"""Builds people's receipts, which are true or, in some seeds, mistaken and then retracted."""

from app.adapters.settings import fingerprint
from tests.simulation.destinations import ACCOUNTS
from tests.simulation.stage import SALT
from tests.simulation.truth import service_of


def receipt(story, run, step):
    """Return the fields of a receipt, and whether it is a guess that may be false."""
    chance, name = story.chance, f"{run.id}/{step.name}"
    effects = story.destinations.ledger[name]
    known = (*step.evidence.references, *step.evidence.refused)
    unknown = [effect for effect in effects if effect.reference not in known]
    queued = [effect for effect in effects if effect.reference in step.evidence.queued]
    fields = {
        "input_digest": step.input or "",
        "source": "The destination's dashboard",
        "observed_at": story.now - chance.choice((0, 0, 0, 8, 45)),
        "reason": "Looked by hand.",
        "target": step.target,
        "resulting_state": "cancelled",
    }
    mode = service_of(step).mode
    if mode != "write":
        output = {"content_digest": "ab" * 32} if mode == "compute" else {"reference": "by-hand"}
        return {**fields, "finding": "exists", **output}, False
    if chance.random() < story.mistakes:
        return {**fields, **_guess(story, step)}, True
    if unknown or (queued and not step.evidence.in_doubt):
        effect = chance.choice(unknown or queued)
        fields |= {"finding": "exists", "reference": effect.reference}
        if service_of(step).queues and effect.decided_at <= story.now:
            verdict = "rejected" if effect.refused else "done"
            fields["business_result"] = chance.choice((verdict, verdict, None))
        return fields, False
    if step.target and not step.evidence.doubts and step.in_flight is None and not effects:
        return {**fields, **_undone_by_hand(name, step)}, False
    return {**fields, "finding": "absent"}, False


def retraction(story, run, step):
    """Return the fields of a retraction, and whether it denies work that was done by hand."""
    own = story.truth.steps[f"{run.id}/{step.name}"]
    wrong = [receipt for receipt in step.receipts if receipt in own.wrong_receipts]
    receipt = story.chance.choice(wrong or step.receipts or (1,))
    reference = getattr(story.record.events[run.id][receipt - 1].data, "reference", None) or ""
    return {"receipt": receipt, "reason": "It was wrong."}, reference.startswith("by-hand-")


def by_hand(story, name, fields):
    """Add to the ledger what a person did by hand, once their receipt is accepted."""
    if fields.get("reference") == f"by-hand-{name}":
        story.destinations.enter_by_hand(name, fields["reference"], fields["target"])


def is_same_account(step):
    """Whether the secret that awaits approval opens the same account as the earlier ones."""
    accounts = {fingerprint({"TOKEN": key}, SALT): it for key, it in ACCOUNTS.items()}
    prints = (step.approvals.other_account, *step.writes.accounts)
    return len({accounts.get(each) for each in prints}) == 1


def _undone_by_hand(name, step):
    result = {"business_result": "done"} if service_of(step).queues else {}
    return {"finding": "exists", "reference": f"by-hand-{name}", **result}


def _guess(story, step):
    chance = story.chance
    if chance.random() < 0.35:
        return {"finding": "absent"}
    reference = chance.choice((*step.evidence.queued, f"imagined-{chance.randrange(100)}"))
    result = chance.choice(("done", "rejected", None))
    return {"finding": "exists", "reference": reference, "business_result": result}
