"""import-linter keeps the layers in order. This looks between all modules, inside a layer too."""

import graphlib

import grimp


def test_no_modules_import_each_other():
    # It counts the imports inside functions, and those for type checking.
    graph = grimp.build_graph("autocf", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert imports["autocf.jit.cache"]
    graphlib.TopologicalSorter(imports).prepare()
