"""What is refused in a workflow's lists, conditions and waits, and how `check` describes them."""

import pytest

from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.wording.contracts import course
from tests.support.flows import APPROVAL, PAY, RESERVE, flow

SECRET = {"input": {"properties": {"card": {}}}, "sensitive": ["card"]}


@pytest.mark.parametrize(
    ("steps", "workflow", "said"),
    [
        ({"a": {**PAY, "input": "{{ item }}"}}, {}, "`item` is known only in a step that has"),
        ({"a": {**PAY, "for_each": "lines"}}, {}, "Write an expression"),
        ({"a": {**PAY, "for_each": "a {{ input.b }}"}}, {}, "This gives text"),
        ({"a": {**PAY, "for_each": [0] * 1001}}, {}, "at most 1,000 items"),
        ({f"s{n}": RESERVE for n in range(11)}, {}, "At most 10 steps"),
        ({"a": RESERVE, "b": {**PAY, "input": "{{ steps.a.reference }}"}}, {}, "`references`"),
        ({"a": {**PAY, "when": "{{ steps.b.result }}"}, "b": PAY}, {}, "not a step that this one"),
        ({"a": {**PAY, "when": "input.gift"}}, {}, "A test is one expression"),
        ({"a": {"delay": "1d"}}, {}, "Put `delay` on the step that should wait"),
        ({"a": {**APPROVAL, **PAY}}, {}, "only waits"),
        ({"a": APPROVAL, "b": APPROVAL}, {}, "Step a waits for this signal too"),
        ({"a": {"wait_for": {"signal": "a/b"}}}, {}, "A name is 1 to 64"),
        ({"a": {**PAY, "from": "initiator"}}, {}, "it needs `wait_for`"),
        ({"a": PAY}, {"on_rejected": "withdrew"}, "withdraw"),
        ({"a": PAY}, {"id": "order"}, "Make the id from the input"),
        ({"a": PAY}, {**SECRET, "id": "o-{{ input.card[-4:] }}"}, "cannot read a sensitive field"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(steps, workflow, said):
    with pytest.raises(DefinitionsError, match=said):
        from_text(flow(steps, workflow))


def test_check_says_what_each_will_do():
    mail = {"adapter": "notify", "delay": "3d", "when": "{{ input.mail }}"}
    workflow = {
        "id": "o-{{ input.n }}",
        "one_at_a_time": "{{ input.c }}",
        "on_rejected": "withdraw",
    }
    text = flow({"reserve": RESERVE, "approval": APPROVAL, "mail": mail}, workflow)
    said = " ".join(course(from_text(text).workflows["w"].plan))
    for words in (
        "calls hold for each item of {{ input.lines }} and can be withdrawn by unhold",
        "waits after reserve for the signal “approved” from an operator. After 7 days",
        "needed only if {{ input.mail }} is true",
        "It is sent 3 days after",
        "A run's id is o-{{ input.n }}",
        "the same value of {{ input.c }}",
        "withdraws its earlier effects, the last first",
    ):
        assert words in said
