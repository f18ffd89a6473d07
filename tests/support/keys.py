"""The keys of a test's store. Every blank one has the same identity, so they can be foretold."""

from app.policy.model import keys

IDENTITY = "the same in every test"


def key_of(step, version=1):
    """`step` is like "RUN/STEP"."""
    run, name = step.split("/")
    return keys.key_for(run, name, version, keys.seed_for(IDENTITY, run))


def step_of(key):
    """The reverse, for a key of any store whose run id has no dot."""
    return "/".join(keys.places_in(key)[0])
