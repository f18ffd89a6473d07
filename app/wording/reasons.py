"""One sentence for each reason, gap and flaw in policy. placeholders.py fills in the braces."""

from app.policy.actions.spec import Flaw
from app.policy.model.reasons import Reason
from app.policy.rules.step_state import Gap
from app.wording.tables import require_complete

REASONS = {
    Reason.UNCONFIRMED: "The run is a proposal that {initiator} has not confirmed.",
    Reason.STOPPED: "Remaining work was stopped, so nothing more is sent.",
    Reason.OVERDUE: "The run's deadline passed at {deadline}, so nothing more is sent.",
    Reason.NEEDS: "{unmet_need}",
    Reason.AWAITS_TURN: "An earlier run with the same `one_at_a_time` value has not closed.",
    Reason.DELAYED: "The step has a delay, so nothing is sent before {flow_until}.",
    Reason.NOT_NEEDED: "The step's condition is false, so nothing is sent.",
    Reason.UNDECIDED: "The step's condition has not been evaluated.",
    Reason.ONLY_WAITS: "This step only waits for a signal, and sends nothing.",
    Reason.ONLY_REPEATS: "This step sends nothing itself. Each item of its list is a step.",
    Reason.UNSURE_AFTER_RESTORE: (
        "The store was restored. In the time that it has no record of, {undecided}."
    ),
    Reason.RUN_REJECTED: "Step {rejected_step} was rejected, which stopped the run.",
    Reason.NO_INPUT: "{no_input}",
    Reason.ADAPTER_DELETED: "The adapter {adapter} is no longer defined.",
    Reason.ADAPTER_PAUSED: "The adapter {adapter} is paused.",
    Reason.WORKFLOW_PAUSED: "The workflow {workflow} is paused.",
    Reason.INITIATOR_DISABLED: "The account of its initiator, {initiator}, is disabled.",
    Reason.UNSCREENED: "The policy has changed, and this input is about to be checked against it.",
    Reason.RULE_FAILED: "Blocked: a policy rule cannot be evaluated on this input ({faults}).",
    Reason.DENIED: "Policy denies this input ({denials}).",
    Reason.NEEDS_APPROVAL: "Policy requires an admin's approval of this input ({rules}).",
    Reason.APPROVAL_STALE: (
        "The last approval was for another input or another version of the policy, "
        "so a new one is required ({rules})."
    ),
    Reason.SECRET_CHANGED: (
        "A secret has changed since the write that is in doubt. The write is not repeated, and an "
        "empty lookup proves nothing, until an admin approves the secret as belonging to the "
        "same account."
    ),
    Reason.LONG_WAIT: "The destination asked to wait until {wait_until}, over a day from now.",
    Reason.WAITING: "The destination is rate limiting, so nothing is sent before {wait_until}.",
    Reason.BREAKER_OPEN: "The destination is not answering, so writes wait until a trial succeeds.",
    Reason.RAMPING_UP: "The destination has just recovered, so only a few writes go at a time.",
    Reason.NO_KEY: (
        "The destination does not recognise a repeat, so a retry could duplicate {the_effect}."
    ),
    Reason.KEY_SPENT: (
        "An effect under key {key} was reversed, and a repeat could be answered with that one."
    ),
    Reason.TARGET_REVERSED: (
        "The destination reversed {target}, so there is nothing left to undo. Waive this step."
    ),
    Reason.REVERSED: (
        "The destination reversed {the_effect}. A retry is a new request, under a new key."
    ),
    Reason.KEY_EXPIRED: (
        "The idempotency key is valid only until {key_ends}, and a repeat cannot be sure to "
        "finish by then. It could duplicate {the_effect}."
    ),
    Reason.OTHER_REQUEST: "The doubt is about an earlier request, which has since been replaced.",
    Reason.ENDED: "The step has ended.",
    Reason.IN_FLIGHT: "An attempt is in flight. Wait for its result.",
    Reason.ALREADY_DUE: "It is already waiting to be sent, so a retry would change nothing.",
    Reason.ALREADY_ASKED: "An action that was requested earlier has not been carried out yet.",
    Reason.OVERTAKEN: "The evidence changed after this was requested. Request it again to send.",
    Reason.EFFECT_EXISTS: "{The_effect} exists as {references}.",
    Reason.IN_DOUBT: "{The_effect} may exist, and no receipt confirms it or rules it out.",
    Reason.NO_DOUBT: "Nothing about this step is in doubt.",
    Reason.NO_LOOKUP: "The contract has no lookup, so Counterfoil cannot ask the destination.",
    Reason.NO_PROGRESS: "The contract under which it was sent has no progress query.",
    Reason.NOTHING_TO_LEARN: "There is no open question that the destination could answer.",
    Reason.QUERY_WAITING: "The destination asked not to be queried before {query_until}.",
    Reason.NO_WINDOW: "This step is not waiting for a rate limit to end.",
    Reason.NOT_REVISABLE: "The workflow lists no field of this step as revisable.",
    Reason.ALREADY_RELIED_ON: (
        "The run has used these fields for its id, its turn, a list or a condition, so they "
        "cannot change. Stop the run, and start another."
    ),
    Reason.NOTHING_NEWER: "The current definitions hold nothing new that this step can take.",
    Reason.NOT_STUCK: "The step is not stuck.",
    Reason.LOOKUP_DISTRUSTED: (
        "The new lookup found something that may not be this step's effect. It is not used again "
        "unless it is corrected, or an admin adopts it."
    ),
    Reason.NOTHING_TO_APPROVE: "Nothing is waiting for an approval.",
    Reason.NO_GAP: "No evidence is missing that a person could supply.",
    Reason.NO_RECEIPT: "The step has no manual receipt to retract.",
    Reason.SHARED_REFERENCE: (
        "Step {holder} of this run has the same reference. Check that it also names {the_effect}."
    ),
    Reason.NO_REFERENCE: "There is no reference for a withdrawal to target.",
    Reason.NO_WITHDRAWAL: "The workflow declares no withdrawal for this step.",
    Reason.ALL_WITHDRAWN: "Each reference already has its withdrawal or release.",
    Reason.SAFE_PATH_LEFT: "A safe way to settle this is still open, and comes first.",
    Reason.NOTHING_UNMET: "There is nothing to waive.",
    Reason.WAIVE_THE_LINK: "This step is waiting for {open_links}. Waive that on its own page.",
    Reason.NOTHING_TO_STOP: "No step of the run is left to be sent.",
    Reason.NOT_PROPOSED: "The run is not waiting for a confirmation.",
    Reason.ALREADY_HANDLED: "The run is already marked as handled.",
    Reason.JOB_MAY_SEND: "Your own job is already allowed to send it. To retry, rerun the job.",
    Reason.NO_JOB: (
        "Your own job did not run in time to send it. Request it again when the job can run."
    ),
    Reason.STILL_QUEUED: "It has been queued for longer than expected. Ask the destination why.",
    Reason.STILL_LIMITED: "It was first sent over a day ago, and is still being rate limited.",
    Reason.RETRY_NEEDED: "Nothing more is sent unless a person asks.",
    Reason.STORE_COPIED: (
        "This store was copied or moved. It sends nothing until an admin says which it was."
    ),
    Reason.INHERITED: (
        "The run belongs to the store that this one was copied from, so nothing is sent for it."
    ),
    Reason.RESTORED: (
        "The store was restored, and all writes are paused until an admin resumes them."
    ),
    Reason.LOST_INTERVAL: (
        "The store was restored, and has no record from {lost_since} to {lost_until}. "
        "This step may have been sent in that time."
    ),
    Reason.MAY_HAVE_OTHER_KEY: (
        "In the period that the restored store has no record of, it may have been sent under "
        "another key or with other input. A repeat or an empty lookup of {key} would not show that."
    ),
    Reason.CHANGED_SINCE_BACKUP: (
        "The adapter {adapter} differs from the one in the backup, so an unrecorded write may have "
        "gone where neither a repeat nor a lookup would find it."
    ),
    Reason.EITHER_KEY: (
        "The backup is from before an upgrade, so it may have been sent under {doubted_key}. "
        "A repeat under one key could duplicate {the_effect} under the other."
    ),
    Reason.REQUEST_CHANGED: (
        "Counterfoil can no longer build exactly the request that is in doubt. "
        "A repeat could duplicate {the_effect}, and an empty lookup would prove nothing."
    ),
    Reason.PURGED: "This step's input has been removed, so it cannot be sent or revised.",
    Reason.CAN_LOOK_UP: (
        "The destination can be asked about key {key}. Asking changes nothing there."
    ),
    Reason.CAN_POLL: "The destination can be asked for the status of {references}.",
    Reason.NO_EFFECT: "The evidence shows that {the_effect} was not made, so an attempt is safe.",
    Reason.HARMLESS: "This call changes nothing outside, so it is safe to repeat.",
    Reason.KEY_LIVE: "Until {key_ends} the destination answers a repeat with the first result.",
    Reason.REVISABLE: "No effect exists and none is in doubt, so you may change {revisable}.",
    Reason.NEWER_DEFINITIONS: "The definitions of this step have changed since it used them.",
    Reason.GAP_OPEN: "Evidence is missing that a person could find at the destination.",
    Reason.HAS_RECEIPT: "If a person's receipt was wrong, an admin can take it back.",
    Reason.WITHDRAWABLE: "{The_effect} has a reference, and the workflow declares a withdrawal.",
    Reason.RELEASABLE: "{The_effect} is still held, and can be released before the run ends.",
    Reason.NO_PATH_LEFT: "The outcome is unknown, and no automatic way to find it out is left.",
    Reason.STEP_UNMET: "The step has not completed, and nothing about it is in doubt.",
    Reason.DUPLICATE_STAYS: "There are several effects, and an admin may let them all stay.",
    Reason.DECISION_OWED: "The run's work stopped early, and an admin may let {the_effect} stay.",
    Reason.WORK_REMAINS: "The run has steps that could still be sent.",
    Reason.PROPOSED: "Nothing is sent until its initiator confirms it.",
    Reason.UNHANDLED: "This records that the team has dealt with the run. It proves no effect.",
}
require_complete(REASONS, Reason)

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
        "The run's work stopped before its outcome. Nobody has decided whether to withdraw "
        "{the_effect} or let it stay."
    ),
    Gap.REVERSAL_DECISION: "{The_effect} was reversed, and nobody has replaced or waived it.",
    Gap.OWN_RECEIPT: "Nothing shows that {target} has been withdrawn or released.",
    Gap.OUTPUT: "There is no output yet for input {input_digest}.",
    Gap.INPUT: "The step's input cannot be built ({detail}).",
}
require_complete(GAPS, Gap)

FLAWS = {
    Flaw.REQUIRED: "This kind of receipt needs this field.",
    Flaw.NOT_IN_DOUBT: "Nothing is in doubt here, so there is no absence to record.",
    Flaw.OTHER_INPUT: "This is not the digest of the step's input, which is {input_digest}.",
    Flaw.IN_FUTURE: "This time is in the future. Check its time zone.",
    Flaw.TOO_EARLY: "The request could take effect until {absent_from}. Look again after that.",
    Flaw.BEFORE_THE_WRITE: "The request was first sent later, at {first_sent}. Check the time.",
    Flaw.WHICH_RECEIPT: "Name the receipt to retract, by its event: {receipts}.",
    Flaw.STILL_SENDING: "An attempt is in flight and could take effect. Look again after it ends.",
    Flaw.ABSENT_WITH_REFERENCE: "Something that is absent has no reference. Leave this empty.",
    Flaw.NOT_A_DIGEST: "Give a SHA-256 digest: 64 hexadecimal digits.",
    Flaw.OTHER_TARGET: "This step targets {target}.",
    Flaw.ALREADY_KNOWN: (
        "This reference is already recorded. If there is no other, record the finding `absent`."
    ),
    Flaw.NOT_QUEUED: "Give a reference that is still queued: {queued}.",
    Flaw.HELD_ELSEWHERE: "This reference belongs to step {holder}.",
    Flaw.NOT_WITHDRAWABLE: "Choose a reference that has no withdrawal yet: {withdrawable}.",
    Flaw.NOT_REVISABLE: "You may change only {revisable}.",
    Flaw.UNCHANGED: "This is the same as the current input. To send it again, use Retry.",
}
require_complete(FLAWS, Flaw)
