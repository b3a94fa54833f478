"""The import graph follows the documented layer order and has no cycle, and importing the package is light."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from forked import run_forked

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "hf_absa"
MODULES = {
    file.relative_to(SOURCE).with_suffix("").as_posix().removesuffix("/__init__").replace("/", "."): file
    for file in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py", *SOURCE.glob("weights/*/*")}
}


def find_imports(file):
    """Return the package's modules that `file` imports, including inside functions and for type checking."""
    imported = set()
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.removeprefix("hf_absa.") for alias in node.names if "hf_absa." in alias.name}
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "hf_absa":
            names = (f"{node.module}.{alias.name}".removeprefix("hf_absa.") for alias in node.names)
            imported |= {name if name in MODULES else name.rpartition(".")[0] for name in names}
    return imported & MODULES.keys()


IMPORTS = {name: find_imports(file) for name, file in MODULES.items()}


def test_imports_follow_layer_order():
    page = (ROOT / "docs" / "adding_a_method.md").read_text(encoding="utf-8")
    layers = re.search("```text\n(errors.*?)```", page, re.DOTALL)[1].split(">")
    level = {name: index for index, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    edges = [(name.split("."), other.split(".")) for name, imported in IMPORTS.items() for other in imported]
    assert [edge for edge in edges if level[edge[1][0]] > level[edge[0][0]]] == []
    assert [
        (name, other) for name, other in edges if other[0] == "models" and other[1:] and name[:2] != other[:2]
    ] == []


def test_imports_have_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == MODULES.keys()


def test_shared_code_names_no_method():
    methods = {name.split(".")[1] for name in MODULES if name.startswith("models.")}
    any_method = re.compile("|".join(name.replace("_", "[-_]?") for name in methods), re.IGNORECASE)
    shared_files = (file for name, file in MODULES.items() if not name.startswith(("models", "inference.methods.")))
    assert methods and [file for file in shared_files if any_method.search(file.read_text(encoding="utf-8"))] == []


def test_package_import_loads_no_model_library():
    code = "import sys, hf_absa; hf_absa.bundled('fast'); assert not {'torch', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("modules", ["transformers, hf_absa", "hf_absa.llm.local", "hf_absa, peft"])
def test_tasks_are_registered_in_any_import_order(modules):
    code = f"import {modules}; from transformers.pipelines import check_task; check_task('aste')"
    run_forked(code)
