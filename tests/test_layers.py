"""Dependencies point one way, as docs/internals/architecture.md says."""

import ast
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "cpp/src"
# Each subject may include those before it.
SUBJECTS = [
    *("runtime", "simd", "io", "input", "linalg", "coding", "search"),
    *("preprocessing", "learning", "restoration", "networks"),
]


def includes(folder):
    found = [
        (path.relative_to(folder), header)
        for path in folder.rglob("*.?pp")
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(encoding="utf-8"), re.M)
    ]
    assert found
    return found


def test_every_folder_is_a_subject():
    assert sorted(path.name for path in SOURCE.iterdir()) == sorted(SUBJECTS)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_includes_point_down(subject):
    above = tuple(f"{name}/" for name in SUBJECTS[SUBJECTS.index(subject) + 1 :])
    assert [found for found in includes(SOURCE / subject) if found[1].startswith(above)] == []


def test_only_the_list_of_coders_knows_them():
    for path, header in includes(SOURCE):
        if re.match(r"coding/\w+/", header):
            assert path == Path("coding/methods.cpp") or re.match(r"coding/\w+/", path.as_posix()), path
    tests_of_type = re.compile(r"(get_if|holds_alternative|std::get)<\w+Options>")
    sources = [*SOURCE.rglob("*.?pp"), *(ROOT / "cpp/bindings").glob("*.?pp")]
    found = [(path.name, kind) for path in sources for kind in tests_of_type.findall(path.read_text("utf-8"))]
    assert found == [("coding.cpp", "std::get")]  # lasso_path, which no other coder has


def test_vector_code_stays_in_files_that_say_so():
    for path, header in includes(SOURCE):
        if ".simd." in path.name:
            assert not re.match(r"Eigen/|(vector|string|map|memory|functional)$", header), path
        else:
            assert ".simd." not in header, path


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("cpp/src", r"pybind11|Python\.h"),
        ("cpp/include", rf"({'|'.join(SUBJECTS)}|Eigen|nlohmann|pybind11)/|omp\.h$"),
        ("cpp/bindings", rf"({'|'.join(SUBJECTS)})/"),
    ],
)
def test_the_public_headers_part_the_core_from_its_callers(folder, forbidden):
    assert [found for found in includes(ROOT / folder) if re.match(forbidden, found[1])] == []


def test_openmp_stays_in_the_runtime():
    assert {path.parts[0] for path, header in includes(SOURCE) if header == "omp.h"} == {"runtime"}


def test_the_reference_imports_numpy_alone():
    imported = set()
    for path in (ROOT / "python/fewatoms/reference").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                imported.add("fewatoms" if node.level else node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy"}
