"""The rules of docs/contributing.md."""

import ast
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import fbbs_generate

ROOT = Path(__file__).parents[1]
LAYERS = [
    "data", "models", "grading", "answering", "writing", "beliefs", "training", "patch", "scope", "config", "trainer",
    "evaluation", "run", "serving", "study", "cli",
]  # fmt: skip


def imports(path):
    """Each imported name in full."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*start, *(node.module.split(".") if node.module else ()), a.name] for a in node.names)


def test_imports_point_one_way():
    for path in ROOT.glob("unlearn_trl/**/*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        if own not in ("__init__", "__main__"):
            later = LAYERS[LAYERS.index(own) + 1 :] if own in LAYERS else LAYERS
            assert not [name for name in imports(path) if name[0] == "unlearn_trl" and name[1] in later], path


def test_no_modules_import_each_other_in_a_circle():
    paths = (path for path in ROOT.glob("unlearn_trl/**/*.py") if path.stem != "__init__")
    modules = {path.relative_to(ROOT).with_suffix("").parts: path for path in paths}
    needs = {
        own: {module for name in imports(path) for module in (tuple(name), tuple(name[:-1])) if module in modules}
        for own, path in modules.items()
    }
    assert len(list(TopologicalSorter(needs).static_order())) == len(modules)


def test_only_public_names_of_the_search_are_used_and_it_needs_nothing_of_ours():
    used = {name[1] for p in ROOT.glob("unlearn_trl/**/*.py") for name in imports(p) if name[0] == "fbbs_generate"}
    assert used and used <= set(fbbs_generate.__all__)
    needed = {name[0] for path in ROOT.glob("fbbs_generate/*.py") for name in imports(path)}
    assert needed - sys.stdlib_module_names == {"fbbs_generate", "numpy", "torch", "transformers"}
