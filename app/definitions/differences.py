"""Compares two sets of definitions, and names what was added, changed or removed."""

from typing import Any

from app.definitions.model import Definitions, version_of


def differences(before: Definitions, after: Definitions) -> dict[str, Any]:
    old, new = _versions(before), _versions(after)
    return {
        "version": after.version,
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and old[name] != new[name]],
        "removed": [name for name in old if name not in new],
    }


def adapters_touched(before: Definitions, after: Definitions) -> list[str]:
    """Return the adapters whose own definition or whose rules differ."""

    def versions(definitions: Definitions, name: str) -> tuple[str | None, str | None]:
        contract = definitions.contracts.get(name)
        return contract.version if contract else None, definitions.rule_versions.get(name)

    names = sorted({*before.adapters, *after.adapters})
    return [name for name in names if versions(before, name) != versions(after, name)]


def settings_added(before: Definitions, after: Definitions) -> list[str]:
    """Return the `env()` and `secret()` names that only the later definitions' calls read."""
    old, new = (
        {
            name
            for each in definitions.adapters.values()
            for name in (*each.variables, *each.secrets)
        }
        for definitions in (before, after)
    )
    return sorted(new - old)


def _versions(definitions: Definitions) -> dict[str, str]:
    return {
        **{f"adapter {name}": each.contract.version for name, each in definitions.adapters.items()},
        **{
            f"inspect link of {name}": version_of(name, each["inspect"])
            for name, each in definitions.document.get("adapters", {}).items()
            if "inspect" in each
        },
        **{f"workflow {name}": each.plan.version for name, each in definitions.workflows.items()},
        **{f"rule {name}": each.version for name, each in definitions.rules.items()},
        **{
            f"statement settings of {name}": version_of(name, each)
            for name, each in definitions.statements.items()
        },
        **{
            section: version_of(section, definitions.document[section])
            for section in ("alerts", "callbacks", "retention")
            if definitions.document.get(section)
        },
    }
