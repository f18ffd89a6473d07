"""The scenarios. Each script drives the real engine, and none writes a row of its own."""

from app.scenarios.scripts import doubts, many, people, refusals, undoing, workflows

GROUPS = {
    "Did it happen?": doubts.SCENARIOS,
    "It has not happened": refusals.SCENARIOS,
    "Undoing what happened": undoing.SCENARIOS,
    "Many at once": many.SCENARIOS,
    "Waits and rollbacks": workflows.SCENARIOS,
    "Working with others": people.SCENARIOS,
}
SCENARIOS = {scenario.name: scenario for group in GROUPS.values() for scenario in group}
