"""A callback finds a step of an earlier release by its `key_uuid`."""

from app.adapters.call import key_uuid
from app.storage.runtime import key_uuids
from tests.support.bench import Bench
from tests.support.databases import old_store


def test_migration_indexes_the_keys_of_adapters_that_send_a_uuid(tmp_path):
    said = old_store("0007", tmp_path / "counterfoil.db")
    bench = Bench(tmp_path, URL=said["url"])
    with bench.engine.read_only_unmasked() as uow:
        keys = []
        for run_id in said["runs"]:
            journal = uow.find(run_id)
            contexts = (journal.context(name) for name in journal.run.steps)
            keys += [ctx.key for ctx in contexts if ctx.contract.sends_uuid]
        assert keys
        assert [key_uuids.key_for(uow.conn, key_uuid(key)) for key in keys] == keys
    bench.engine.store.close()
