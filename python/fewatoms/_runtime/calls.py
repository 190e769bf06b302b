"""How calls into the core run: threads, progress bars and the build's configuration."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

from .. import _core
from .._input.validation import as_integer

_MAX_THREADS = 2**16


class Run(NamedTuple):
    """The last argument of every long call into the core."""

    n_threads: int
    report: Callable[[str, int, int], None] | None = None
    # Called in one step with the change of a model.
    publish: Callable[[], None] | None = None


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


class _Progress:
    """On a terminal, a bar for each round of each stage. In a pipe or a file, a line for each stage."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.rounds: Counter[str] = Counter()
        self.latest = ("", 0, 0)

    def report(self, stage: str, done: int, total: int) -> None:
        if total == 0:
            return
        if (stage, total) != self.latest[:2] or done < self.latest[2]:
            self.finish()
            self.begin(stage, total)
        self.latest = stage, total, done
        self.bar.update(min(done, total) - self.bar.n)

    def begin(self, stage: str, total: int) -> None:
        from tqdm.auto import tqdm

        self.rounds[stage] += 1
        count = self.rounds[stage]
        label = stage if count == 1 else f"{stage}, round {count}"
        self.bar = tqdm(desc=label, total=total, unit="", disable=None)
        if self.bar.disable and count == 1:
            tqdm.write(stage, file=sys.stderr)

    def finish(self) -> None:
        if self.bar is not None:
            self.bar.update(self.latest[1] - self.bar.n)
            self.bar.close()


def run_with_progress(
    n_threads: int | None, verbose: bool | int, publish: Callable[[], None] | None = None
) -> AbstractContextManager[Run]:
    """A run that, if `verbose`, shows its progress on standard error."""
    run = Run(run_on(n_threads).n_threads, None, publish)
    return _showing_progress(run) if verbose else nullcontext(run)


@contextmanager
def _showing_progress(run: Run) -> Iterator[Run]:
    progress = _Progress()
    try:
        yield run._replace(report=progress.report)
        progress.finish()
    finally:
        if progress.bar is not None:
            progress.bar.close()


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
