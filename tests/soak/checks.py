"""Compares what Counterfoil says of each step with the destination's ledger."""

_SUCCESSES = ("verified_success", "idempotent_retry")


def faults(run_ids, steps, ledger):
    """Yield a sentence for each broken promise. `steps` and `ledger` are keyed by run id."""
    for run in run_ids:
        step, effects = steps.get(run), ledger.get(run, [])
        if step is None:
            yield f"Lost run: {run} was acknowledged, and is not in the store."
            continue
        state = step["ending"] or step["state"]
        facts = f"{run} is {state} with {step['references']}, and the ledger has {effects}."
        if len(effects) > 1:
            yield f"Duplicate effect: {facts}"
        if not {*step["references"]} <= {*effects} or (state in _SUCCESSES and not effects):
            yield f"False success: {facts}"
        # Every other state says that no effect exists.
        if effects and state not in (*_SUCCESSES, "unknown", "duplicated", "running"):
            yield f"False absence: {facts}"
        may_stay_unknown = step["adapter"] == "opaque" and state == "unknown" and step["dead"]
        if state not in (*_SUCCESSES, "rejected") and not may_stay_unknown:
            yield f"Not settled: {facts}"
