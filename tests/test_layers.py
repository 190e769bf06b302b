"""Dependencies point one way, as docs/architecture.md says."""

import ast
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PLAIN_TYPES = r"fewatoms/(views|shapes|sparse_codes|state|execution)\.hpp"
# What each folder may not include.
FORBIDDEN = {
    "cpp/src/runtime": rf"(?!{PLAIN_TYPES})(fewatoms|kernels|models|io)/",
    "cpp/src/kernels": rf"(?!{PLAIN_TYPES})(fewatoms|models|io)/|omp\.h$",
    "cpp/src/models": r"io/|kernels/vector/|omp\.h$",
    "cpp/src": r"pybind11|Python\.h",
    "cpp/include": r"(runtime|kernels|models|io|Eigen|nlohmann|pybind11)/|omp\.h$",
    "cpp/bindings": r"(runtime|kernels|models|io)/",
}


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_includes_point_down(folder):
    includes = [
        (path.name, header)
        for path in (ROOT / folder).rglob("*.?pp")
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(encoding="utf-8"), re.M)
    ]
    assert includes
    assert [found for found in includes if re.match(FORBIDDEN[folder], found[1])] == []


def test_the_reference_imports_numpy_alone():
    imported = set()
    for path in (ROOT / "python/fewatoms/reference").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                imported.add("fewatoms" if node.level else node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy"}
