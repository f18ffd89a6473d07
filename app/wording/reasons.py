"""One sentence for each reason, gap and flaw that policy can name. terms.py fills the braces."""

from app.policy.gaps import Gap
from app.policy.reasons import Why
from app.policy.receipts import Flaw

REASONS = {
    Why.UNCONFIRMED: "The run is a proposal that {initiator} has not confirmed.",
    Why.STOPPED: "Remaining work was stopped, so nothing more is sent.",
    Why.OVERDUE: "The run's deadline passed at {deadline}, so nothing more is sent.",
    Why.NEEDS: "It needs step {needed}, which has no effect that stands.",
    Why.NO_INPUT: "The step's input has not been built.",
    Why.ADAPTER_DELETED: "The adapter {adapter} is no longer defined.",
    Why.ADAPTER_PAUSED: "The adapter {adapter} is paused.",
    Why.WORKFLOW_PAUSED: "The workflow {workflow} is paused.",
    Why.INITIATOR_DISABLED: "The account of its initiator, {initiator}, is disabled.",
    Why.UNSCREENED: "The policy has changed, and this input is about to be checked against it.",
    Why.RULE_FAILED: "A policy rule cannot be evaluated on this input, so it blocks ({faults}).",
    Why.DENIED: "Policy denies this input ({denials}).",
    Why.NEEDS_APPROVAL: "Policy requires an admin's approval of this input ({rules}).",
    Why.APPROVAL_STALE: (
        "The last approval was for another input or another version of the policy, "
        "so a new one is required ({rules})."
    ),
    Why.SECRET_CHANGED: (
        "A secret has changed since the doubt arose. Repeats and evidence of absence wait "
        "until an admin approves it as belonging to the same account."
    ),
    Why.LONG_WAIT: "The destination asked for a wait until {wait_until}, over a day from now.",
    Why.WAITING: "The destination is rate limiting, so nothing is sent before {wait_until}.",
    Why.NO_KEY: "The destination does not recognise a repeat, so one could duplicate {the_effect}.",
    Why.KEY_EXPIRED: (
        "The key holds only until {key_ends}, and a repeat could not be sure to end by then. "
        "It could duplicate {the_effect}."
    ),
    Why.OTHER_REQUEST: "The doubt is about an earlier request, which has since been replaced.",
    Why.ENDED: "The step has ended.",
    Why.IN_FLIGHT: "An attempt is in flight. Its result comes first.",
    Why.ALREADY_DUE: "It is already due to be sent.",
    Why.ALREADY_ASKED: "An earlier request has yet to be carried out.",
    Why.OVERTAKEN: "The evidence changed after this was asked for. Ask again to send.",
    Why.EFFECT_EXISTS: "{The_effect} exists as {references}.",
    Why.IN_DOUBT: "{The_effect} may exist, and no receipt settles that.",
    Why.NO_DOUBT: "Nothing about this step is in doubt.",
    Why.NO_LOOKUP: "The contract has no lookup, so Counterfoil cannot ask the destination.",
    Why.NO_PROGRESS: "The contract under which it was sent has no progress query.",
    Why.NOTHING_TO_LEARN: "The destination has nothing to add to what is known.",
    Why.QUERY_WAITING: "The destination asked not to be queried before {query_until}.",
    Why.NO_WINDOW: "No rate window holds this step back.",
    Why.NOT_REVISABLE: "The workflow lists no field of this step as revisable.",
    Why.NOTHING_TO_APPROVE: "Nothing is waiting for an approval.",
    Why.NO_GAP: "No evidence is missing that a person could supply.",
    Why.NO_REFERENCE: "There is no reference for a withdrawal to target.",
    Why.NO_WITHDRAWAL: "The workflow declares no withdrawal for this step.",
    Why.ALL_WITHDRAWN: "Each reference already has its withdrawal or release.",
    Why.SAFE_PATH_LEFT: "A safe way to settle this is still open, and comes first.",
    Why.NOTHING_UNMET: "There is no unmet requirement to set aside.",
    Why.WAIVE_THE_LINK: "What is unmet is {open_links}. It can be waived on its own page.",
    Why.NOTHING_TO_STOP: "No step of the run is left to be sent.",
    Why.NOT_PROPOSED: "The run is not waiting for a confirmation.",
    Why.ALREADY_HANDLED: "The run is already marked as handled.",
    Why.JOB_MAY_SEND: "Your own job may already send it. To retry, deliver that job again.",
    Why.NO_JOB: "Your own job did not come in time to send it. Ask again when it can.",
    Why.RETRY_NEEDED: "Nothing more is sent unless a person asks.",
    Why.STORE_COPIED: (
        "This store was copied or moved. It sends nothing until an admin says which it was."
    ),
    Why.INHERITED: (
        "The run belongs to the store that this one was copied from, so nothing is sent for it."
    ),
    Why.RESTORED: "The store was restored, and all writes are paused until an admin resumes them.",
    Why.LOST_INTERVAL: (
        "The store was restored, and knows nothing from {lost_since} to {lost_until}. "
        "It may have been sent in that time."
    ),
    Why.MAY_HAVE_OTHER_KEY: (
        "In the time that the restore lost it may have been sent under another key, or with "
        "other input. A repeat or an empty lookup of {key} would not show that."
    ),
    Why.CHANGED_SINCE_BACKUP: (
        "The adapter {adapter} is not as it was in the backup, so a lost write may have gone "
        "where a repeat or a lookup would not meet it."
    ),
    Why.EITHER_KEY: (
        "The backup is from before an upgrade, so it may have been sent under {doubted_key}. "
        "A repeat under one key could duplicate {the_effect} under the other."
    ),
    Why.REQUEST_CHANGED: (
        "This release would write the request differently from the one that is in doubt. "
        "A repeat could duplicate {the_effect}, and an empty lookup would prove nothing."
    ),
    Why.PURGED: "Retention has removed this step's input, so it cannot be sent or revised.",
    Why.CAN_LOOK_UP: "The destination can be asked about key {key}. Asking changes nothing there.",
    Why.CAN_POLL: "The destination can be asked how {references} stands.",
    Why.NO_EFFECT: "The evidence shows that {the_effect} was not made, so an attempt is safe.",
    Why.HARMLESS: "This call changes nothing outside, so it is safe to repeat.",
    Why.KEY_LIVE: "Until {key_ends} the destination answers a repeat with the first result.",
    Why.REVISABLE: "No effect exists and none is in doubt, so you may change {revisable}.",
    Why.GAP_OPEN: "Evidence is missing that a person could find at the destination.",
    Why.WITHDRAWABLE: "{The_effect} has a reference, and the workflow declares a withdrawal.",
    Why.RELEASABLE: "{The_effect} is still held, and can be released before the run ends.",
    Why.NO_PATH_LEFT: "The outcome is unknown, and nothing automatic is left that could settle it.",
    Why.STEP_UNMET: "The step has not done its work, and nothing about it is in doubt.",
    Why.DUPLICATE_STAYS: "There are several effects, and an admin may let them all stay.",
    Why.DECISION_OWED: "The run stopped short, and an admin may let {the_effect} stay.",
    Why.WORK_REMAINS: "The run has steps that could still be sent.",
    Why.PROPOSED: "Nothing is sent until its initiator confirms it.",
    Why.UNHANDLED: "The mark says that the team has dealt with the run. It proves no effect.",
}

GAPS = {
    Gap.EFFECT: "Nothing confirms or rules out {effect} under key {doubted_key}.",
    Gap.FURTHER_EFFECT: (
        "{The_effect} exists as {references}. Nothing confirms or rules out "
        "another one under key {doubted_key}."
    ),
    Gap.BUSINESS_RESULT: "The destination queued {queued}, and has not said how it ended.",
    Gap.DUPLICATE_DECISION: "Nobody has decided which of {references} to withdraw or to keep.",
    Gap.LINK_RECEIPT: "There is no receipt yet for {open_links}.",
    Gap.WITHDRAWAL_DECISION: (
        "The run stopped short of its outcome. Nobody has decided whether to withdraw "
        "{the_effect} or let it stay."
    ),
    Gap.OWN_RECEIPT: "Nothing shows that {target} has been withdrawn or released.",
    Gap.OUTPUT: "There is no output yet for input {input_digest}.",
    Gap.INPUT: "The step's input cannot be built ({detail}).",
}

FLAWS = {
    Flaw.REQUIRED: "This kind of receipt needs this field.",
    Flaw.NOT_IN_DOUBT: "Nothing is in doubt here, so there is no absence to record.",
    Flaw.OTHER_INPUT: "This is not the digest of the step's input, which is {input_digest}.",
    Flaw.IN_FUTURE: "This time is in the future. Check its time zone.",
    Flaw.TOO_EARLY: "The request could still land until {absent_from}. Look again after that.",
    Flaw.STILL_SENDING: "An attempt is in flight and could still land. Look again after it ends.",
    Flaw.ABSENT_WITH_REFERENCE: "Something that is absent has no reference. Leave this empty.",
    Flaw.NOT_A_DIGEST: "Give a SHA-256 digest: 64 hexadecimal digits.",
    Flaw.OTHER_TARGET: "This step targets {target}.",
    Flaw.ALREADY_KNOWN: (
        "This reference is already recorded. If there is no other, record the finding `absent`."
    ),
    Flaw.NOT_QUEUED: "The result that is open is that of {queued}.",
    Flaw.HELD_ELSEWHERE: "This reference belongs to step {holder}.",
    Flaw.NOT_WITHDRAWABLE: "Choose a reference that has no withdrawal yet: {withdrawable}.",
    Flaw.NOT_REVISABLE: "You may change only {revisable}.",
    Flaw.UNCHANGED: "This is the same as the current input. To send it again, use Retry.",
}
