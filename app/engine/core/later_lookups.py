"""Check the references that a later lookup found against those of other steps."""

from app.engine.core.journal import Journal
from app.policy.model.attempt import Observation
from app.policy.rules.edits import later_lookups
from app.storage.runtime import runs


def checked(journal: Journal, name: str, observation: Observation) -> Observation:
    """Return the observation, or a refusal of it if another step has one of its references."""
    conn, adapter = journal.uow.conn, journal.run.steps[name].adapter
    holders = (runs.holders(conn, adapter, reference) for reference in observation.references)
    is_held = any(holder != (journal.number, name) for found in holders for holder in found)
    return later_lookups.held_elsewhere(observation) if is_held else observation
