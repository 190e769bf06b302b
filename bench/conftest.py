"""Benchmarks on pytest-benchmark: `pytest bench --data FOLDER`.

A benchmark times one side of one row through the `measure` fixture, and checks its answer. The table printed
at the end compares the sides of each row.
"""

import functools
import json
import time
from pathlib import Path

import pytest
import report
from threadpoolctl import threadpool_info, threadpool_limits

import fewatoms as fa

BEST_KERNELS = {"avx2": ["Haswell", "Zen"], "avx512": ["SkylakeX", "Cooperlake", "SapphireRapids"]}

_results = []


def pytest_addoption(parser):
    parser.addoption(
        "--data", type=Path, help="folder with mnist, cifar-10-batches-bin, natural-images, set12"
    )
    parser.addoption("--rounds", type=int, default=5, help="timings per side; the fastest counts")
    parser.addoption("--results", type=Path, help="also write the rows to this JSON file, for report.py")


@pytest.fixture(scope="session")
def data(request):
    folder = request.config.getoption("--data")
    if folder is None:
        pytest.skip("needs --data")
    return folder


@functools.cache
def require_best_kernels():
    """OpenBLAS falls back to old kernels on processors that it does not know, which halves a peer's speed."""
    best = BEST_KERNELS.get(fa.get_config()["simd"])
    for library in threadpool_info():
        if best and library["internal_api"] == "openblas" and library["architecture"] not in best:
            pytest.exit(f"{library['filepath']} runs slow kernels: set OPENBLAS_CORETYPE={best[0]}")


@pytest.fixture
def measure(benchmark, request):
    """measure(call, table=, row=, side=, items=, threads=1, rounds=None) returns (result, notes).

    `side` is "fewatoms", "reference" or a peer's name. `items` is the work in one call, such as signals, so a
    slow side may do less of it. `threads` limits BLAS and OpenMP. Entries put in `notes` appear in the table.
    """

    require_best_kernels()

    def run(call, *, table, row, side, items, threads=1, rounds=None):
        benchmark.group = f"{table}: {row}"
        if threads > 1:
            time.sleep(0.3)  # Idle BLAS and OpenMP threads of the last side spin for a while, on our cores.
        with threadpool_limits(threads):
            result = benchmark.pedantic(call, rounds=rounds or request.config.getoption("--rounds"))
        notes = benchmark.extra_info
        rate = items / benchmark.stats.stats.min
        request.node.measured = {"table": table, "row": row, "side": side, "rate": rate, "notes": notes}
        return result, notes

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    # A failed check raises here, so the time of a wrong answer is never counted.
    outcome = yield
    if hasattr(item, "measured"):
        _results.append(item.measured)
    return outcome


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(report.tables(_results))
    if path := config.getoption("--results"):
        path.write_text(json.dumps(_results, indent=1))
