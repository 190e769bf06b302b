"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import fewatoms as fa

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    for page in PAGES
}
MODULES = [
    found.name
    for found in pkgutil.walk_packages(fa.__path__, "fewatoms.")
    if "__main__" not in found.name and (found.name != "fewatoms.torch" or find_spec("torch"))
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if blocks])
def test_examples_run(page):
    if any("import torch" in block for block in EXAMPLES[page]):
        pytest.importorskip("torch")
    exec(compile("\n".join(EXAMPLES[page]), page, "exec"), {"__name__": "example"})


def test_docstring_examples_print_what_they_show():
    results = [
        doctest.testmod(
            importlib.import_module(name), extraglobs={"fa": fa, "np": np}, optionflags=doctest.ELLIPSIS
        )
        for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
