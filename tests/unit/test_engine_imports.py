"""The engine's modules import each other in one direction only."""

from graphlib import TopologicalSorter

import grimp


def test_engine_has_no_import_cycle_even_for_type_checking_or_inside_functions():
    graph = grimp.build_graph("app", cache_dir=None)
    modules = graph.find_descendants("app.engine")
    assert "app.engine.core.journal" in modules
    imports = {name: graph.find_modules_directly_imported_by(name) for name in modules}
    TopologicalSorter(imports).prepare()  # Raises `CycleError`, which names the cycle.
