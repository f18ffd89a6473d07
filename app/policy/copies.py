"""What a copy of a store may send. The original may still be sending the same steps."""

from app.policy import keys
from app.policy.case import World
from app.policy.run import Run


def sends_nothing(world: World) -> bool:
    """Tell whether all calls wait, even lookups and alerts, until an admin says what it is."""
    return world.is_copy


def is_inherited(run: Run, world: World) -> bool:
    """Tell whether the run belongs to the store that this one was copied from."""
    return world.is_separate and run.key_seed != keys.seed_for(world.identity, run.id)
