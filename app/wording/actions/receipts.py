"""The sentences of attach_receipt and retract."""

from app.policy.events import ReceiptKind
from app.wording import retraction
from app.wording.actions.spec import (
    REFERENCE_HELP,
    ActionWording,
    FieldWording,
    reason_field,
    says,
)

ATTACH_RECEIPT = ActionWording(
    label="Attach verified receipt",
    button="Attach receipt",
    other_labels=None,
    past="attached a receipt",
    will_on_step=says(
        "Records, under your name, what you found at the destination. "
        "Nothing is sent again for this step."
    ),
    will_on_run=None,
    fields={
        "finding": FieldWording(
            "What did you find at the destination?",
            "exists or absent",
            options={
                ReceiptKind.EFFECT: "It exists",
                ReceiptKind.ARTIFACT: "The output exists",
                ReceiptKind.WITHDRAWAL: "It was carried out",
                ReceiptKind.BUSINESS_RESULT: "The destination has decided",
                ReceiptKind.ABSENCE: "It is not there",
            },
        ),
        "reference": FieldWording(
            "Reference", REFERENCE_HELP, "The destination\u2019s own name for it."
        ),
        "content_digest": FieldWording(
            "Content digest", "the digest of a computation's output", "The output\u2019s SHA-256."
        ),
        "target": FieldWording("Target", "what a withdrawal targeted", "What it undid."),
        "resulting_state": FieldWording(
            "Resulting state",
            "the state of a withdrawal's target",
            "Such as refunded or cancelled.",
        ),
        "business_result": FieldWording(
            "Business result",
            "done or rejected, for queued work",
            options={"done": "Done", "rejected": "Rejected"},
        ),
        "source": FieldWording(
            "Source of the evidence", "where you saw it", "Such as a dashboard, or a support case."
        ),
        "observed_at": FieldWording(
            "When you saw it",
            "when you saw it, with the time zone",
            "The time is in UTC.",
        ),
        "reason": reason_field("Why this settles it"),
        "limitation": FieldWording("Any doubt that remains", "any doubt that remains"),
        "input_digest": FieldWording(
            "Digest of the input that you compared",
            "the digest that you compared, as `step` shows it",
            "Filled in from this step. Change it if you compared another input.",
        ),
        "result": FieldWording(
            "Result for later steps",
            "the step's result",
            "As JSON, if a later step reads this one\u2019s result.",
        ),
    },
    review=(),
    bulk_headline=None,
)

RETRACT = ActionWording(
    label="Retract a receipt",
    button="Retract receipt",
    other_labels=None,
    past="retracted a receipt",
    will_on_step=retraction.consequences,
    will_on_run=None,
    fields={
        "receipt": FieldWording(
            "Which receipt is wrong?", "the receipt's event id, if the step has several"
        ),
        "reason": reason_field("Why is it wrong?"),
    },
    review=(),
    bulk_headline=None,
)
