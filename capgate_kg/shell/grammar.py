"""Bash's grammar, from the compiled part of tree-sitter-bash.

The package around it imports `importlib.resources`, for an editor's queries. That brings in
`tempfile`, `shutil` and `random`, and takes half as long as Python does to start.
"""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from tree_sitter import Language


def _language() -> Language:
    package, name = find_spec("tree_sitter_bash"), "tree_sitter_bash._binding"
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    spec.loader.exec_module(binding := module_from_spec(spec))
    return Language(binding.language())


BASH = _language()
