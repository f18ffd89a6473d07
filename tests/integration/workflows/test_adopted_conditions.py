"""A `when` that could not be evaluated is taken from the corrected workflow by `adopt`."""

import pytest

from tests.support.flows import PAY, flow, states


@pytest.mark.parametrize(("gift", "ending"), [(True, "verified_success"), (False, "not_needed")])
def test_a_typo_in_a_condition_is_fixed_by_adopting(bench, ledger, gift, ending):
    def order(field):
        return flow(
            {"wrap": {"when": f"{{{{ input.{field} }}}}", "adapter": "deliver"}, "pay": PAY}
        )

    bench.define(order("gfit")).start("w", input={"gift": gift})
    bench.define(order("gift")).work()
    assert bench.step("r/wrap")["dead"]
    bench.act("adopt", "r/wrap", reason="A typo.")
    bench.work()
    assert states(bench) == {"wrap": ending, "pay": "verified_success"}
