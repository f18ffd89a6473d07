"""Predicts steps' keys, which is possible because every blank store has the same identity."""

from app.policy.model import keys

IDENTITY = "the same in every test"


def key_of(step, version=1):
    """Return the key of a step, which is named as "RUN/STEP"."""
    run, name = step.split("/")
    return keys.key_for(run, name, version, keys.seed_for(IDENTITY, run))


def step_of(key):
    """Return "RUN/STEP" for a key from any store. The run's id must have no dot."""
    return "/".join(keys.steps_named_by(key)[0])
