"""Leaves an adapter's steps to other workers while this one lacks a secret or a variable."""

import logging

from app.adapters.settings import missing_from
from app.engine.core.transaction import Transaction
from app.engine.worker.leases import WorkerIdentity
from app.policy.rules.traffic import scheduling
from app.storage.runtime import workers

_LEAVES = "This worker lacks %s, so it leaves the steps of adapter %s to other workers."
_NOBODY = "This worker lacks %s, which adapter %s reads, and no live worker is better equipped."
log = logging.getLogger("counterfoil")


def leaves_to_others(uow: Transaction, worker_identity: WorkerIdentity, name: str) -> bool:
    """Tell whether to leave the adapter's steps alone. A change of the answer is logged."""
    adapter = uow.definitions.adapters.get(name)
    if adapter is None or not (lacking := missing_from(worker_identity.environment, [adapter])):
        worker_identity.logged.pop(name, None)
        return False
    version = uow.stored_state.definitions
    others = workers.lacked_by_others(uow.conn, worker_identity.name, version, uow.now)
    leaves = scheduling.leaves_to_others({*adapter.variables, *adapter.secrets}, lacking, others)
    message = (_LEAVES if leaves else _NOBODY) % (", ".join(lacking), name)
    if others and worker_identity.logged.get(name) != message:
        worker_identity.logged[name] = message
        log.warning("%s", message)
    return leaves
