"""How calls into the core run: threads, progress bars and the build's configuration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from . import _core
from ._validation import as_integer

_MAX_THREADS = 2**16


class Run(NamedTuple):
    """The last argument of every long call into the core."""

    n_threads: int
    report: Callable[[str, int, int], None] | None = None


# Making a Run takes as long as whitening a row.
_USUAL_RUNS = [Run(count) for count in range(65)]


def run_on(n_threads: int | None) -> Run:
    """A silent run. None and -1 both mean every processor that this process may use."""
    if n_threads is None:
        return _USUAL_RUNS[0]
    if type(n_threads) is int and 0 < n_threads < len(_USUAL_RUNS):
        return _USUAL_RUNS[n_threads]
    count = as_integer(n_threads, "n_threads")
    if count < 1 and count != -1:
        raise ValueError(f"n_threads must be at least 1, or None for all processors, got {count}")
    return Run(0 if count == -1 else min(count, _MAX_THREADS))


@contextmanager
def run_with_progress(n_threads: int | None, verbose: bool | int) -> Iterator[Run]:
    """A run that, if `verbose`, draws one bar per stage on standard error."""
    run = run_on(n_threads)
    if not verbose:
        yield run
        return
    from tqdm.auto import tqdm

    bar: Any = None
    current = ("", 0)

    def finish() -> None:
        if bar is not None:
            bar.update(bar.total - bar.n)
            bar.close()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal bar, current
        if total == 0:
            return
        if (stage, total) != current or done < bar.n:
            finish()
            bar, current = tqdm(desc=stage, total=total, unit=""), (stage, total)
        bar.update(min(done, total) - bar.n)

    try:
        yield run._replace(report=report)
        finish()
    finally:
        if bar is not None:
            bar.close()


def get_config() -> dict[str, Any]:
    """Describe the compiled core.

    Returns
    -------
    dict
        ``version``, ``simd`` (the level in use, which the environment variable ``FEWATOMS_SIMD`` can force),
        ``simd_available``, ``openmp``, ``default_threads`` and ``compiler``.
    """
    return _core.configuration()


def show_config() -> None:
    """Print :func:`get_config`, one entry per line."""
    for name, value in get_config().items():
        print(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
