"""Fitting on Dask arrays: the workers measure sufficient statistics, and the caller updates the model.

Every task is a pure function of the model and a block, so Dask can repeat those of a worker that dies.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import dask
import numpy as np
from tqdm.auto import tqdm

from .._core.learning import StoppingRecord
from .._input.validation import Array
from .._runtime.seeds import seed_from
from .blocks import by_rows, for_workers

_FIRST_ROUND_ROWS = 4096
_MIN_ROUND_ROWS = 256
_MIN_ROUNDS_PER_EPOCH = 8
_PIECES_PER_ROUND = 8
_MAX_PIECE_ROWS = 8192
_WINDOW_BYTES = 2**31
_SUMMED_AT_ONCE = 16
_SAMPLE_ROWS = 4096
_SAMPLED_BLOCKS = 32
_HARMLESS_BLANK_SHARE = 0.02  # Too few to be worth a pass over the array.

# Delayed blocks, each with the rows to take from it.
_Pieces: TypeAlias = list[tuple[Any, Array | slice]]


def _blocks(X: Any) -> tuple[list[Any], Array]:
    """The delayed blocks that have rows, and how many each has."""
    X = by_rows(X)
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a 2-D array with at least one row and one column, got shape {X.shape}")
    sizes = np.array(X.chunks[0])
    return list(X.to_delayed().ravel()[sizes > 0]), sizes[sizes > 0]


def _measure(estimator: Any, block: Any, rows: Array | slice) -> Any:
    return estimator._statistics(block[rows])


def _add(*parts: Any) -> Any:
    return functools.reduce(operator.add, parts)


def _summed_statistics(estimator: Any, pieces: _Pieces) -> Any:
    """The statistics of those rows of each block, added in a fixed order."""
    shared = dask.delayed(for_workers(estimator), traverse=False)
    parts = [dask.delayed(_measure)(shared, block, rows) for block, rows in pieces]
    while len(parts) > 1:
        groups = (parts[i : i + _SUMMED_AT_ONCE] for i in range(0, len(parts), _SUMMED_AT_ONCE))
        parts = [dask.delayed(_add)(*group) for group in groups]
    return parts[0].compute()


def fit_whitener(whitener: Any, X: Any) -> None:
    blocks, _ = _blocks(X)
    whitener._start(np.zeros((1, X.shape[1]), X.dtype))
    whitener._update(_summed_statistics(whitener, [(block, slice(None)) for block in blocks]))
    whitener._parts()  # A whitening that cannot be computed is refused now, as in a local fit.


def _sample(blocks: list[Any], sizes: Array, count: int, random: np.random.Generator) -> Array:
    """`count` random rows, or all there are, from as few random blocks as gives a good mix."""
    order = random.permutation(len(blocks))
    order = order[: max(_SAMPLED_BLOCKS, int(np.searchsorted(sizes[order].cumsum(), count)) + 1)]
    share = min(1, count / sizes[order].sum())
    picks = [
        blocks[i][np.sort(random.choice(sizes[i], math.ceil(share * sizes[i]), replace=False))] for i in order
    ]
    return np.concatenate(dask.compute(*picks))


def _deal(
    blocks: list[Any], sizes: Array, round_rows: Callable[[], int], random: np.random.Generator | None
) -> Iterator[_Pieces]:
    """All rows of the blocks, about `round_rows()` at a time. Each block is spread evenly over the rounds."""
    orders = [random.permutation(size) if random else np.arange(size) for size in sizes]
    left = sizes.copy()
    while left.any():
        wanted = _even_share(left.sum(), round_rows())
        piece_rows = min(_MAX_PIECE_ROWS, math.ceil(wanted / min(_PIECES_PER_ROUND, len(blocks))))
        pieces: _Pieces = []
        while left.any() and wanted > (piece_rows / 2 if pieces else 0):
            # The block that is furthest behind, give or take a piece.
            lead = piece_rows * random.random(len(blocks)) if random else 0
            i = np.argmax(np.where(left > 0, (left - lead) / sizes, -np.inf))
            count = _even_share(left[i], piece_rows)
            pieces.append((blocks[i], orders[i][sizes[i] - left[i] :][:count]))
            left[i] -= count
            wanted -= count
        yield pieces


def _even_share(total: int, usual: int) -> int:
    """The size of equal parts of `total` that are nearest to the `usual` size."""
    return math.ceil(total / max(1, round(total / usual)))


def _windows(
    blocks: list[Any], sizes: Array, n_windows: int, n_epochs: int, random: np.random.Generator | None
) -> Iterator[tuple[list[Any], Array]]:
    """Groups of blocks, each held by the workers while it is in use, so that X need not fit in memory."""
    for _ in range(n_epochs):
        order = random.permutation(len(blocks)) if random else np.arange(len(blocks))
        for window in np.array_split(order, n_windows):
            yield list(dask.persist(*(blocks[i] for i in window))), sizes[window]


def _round_rows(learner: Any, n_atoms: int, n_rows: int) -> int:
    """A round costs a trip through the scheduler, so it is as large as the learning can bear.

    The learner remembers about the last 1 / (1 + forgetting) of its rows, and rounds grow with that memory.
    """
    if learner.batch_size is not None:
        return int(learner.batch_size)
    largest = n_rows // _MIN_ROUNDS_PER_EPOCH
    memory = int(learner.n_samples_seen_ / (1 + learner.forgetting))
    return max(_MIN_ROUND_ROWS, n_atoms, min(_FIRST_ROUND_ROWS, largest // 2), min(memory, largest))


def _other_rows(learner: Any, block: Any, floor: float, backgrounds: Array) -> Array:
    rows: Array = block[learner._other_rows(block, floor, backgrounds)]
    return rows


def _without_blank_rows(
    learner: Any, blocks: list[Any], sizes: Array, keep_faint: bool, random: np.random.Generator
) -> tuple[list[Any], Array, float]:
    """What remains of the blocks, and the detail of the faint rows that were left out, or 0.

    Samples say what is blank. One kind of blank row can crowd another out of a sample, so it takes turns.
    """
    least_rows = 2 * len(learner.usage_)
    shared = dask.delayed(for_workers(learner), traverse=False)
    faint_detail = 0.0
    while True:
        sample = _sample(blocks, sizes, max(_SAMPLE_ROWS, least_rows), random)
        floor, detail, backgrounds = learner._find_blank(sample, int(least_rows * len(sample) / sizes.sum()))
        if keep_faint:
            floor = detail = 0.0
        n_blank = len(sample) - len(learner._other_rows(sample, floor, backgrounds))
        if n_blank <= _HARMLESS_BLANK_SHARE * len(sample):
            return blocks, sizes, faint_detail
        rest = [dask.delayed(_other_rows)(shared, block, floor, backgrounds) for block in blocks]
        counts = np.array(dask.compute(*map(dask.delayed(len), rest)))
        if counts.sum() < (least_rows if floor or len(backgrounds) else 1):
            return blocks, sizes, faint_detail
        blocks, sizes = list(itertools.compress(rest, counts)), counts[counts > 0]
        faint_detail = max(faint_detail, detail)


def fit_learner(learner: Any, X: Any) -> None:
    blocks, sizes = _blocks(X)
    learner._start(np.ones((1, X.shape[1]), X.dtype))  # Refuses bad options before any block is computed.
    random = np.random.default_rng(seed_from(learner.random_state))
    row_bytes = X.shape[1] * X.dtype.itemsize
    if _count_windows(sizes, row_bytes) <= 1:
        blocks = list(dask.persist(*blocks))
    for keep_faint in (False, True):
        rest, counts, faint_detail = _without_blank_rows(
            learner, blocks, sizes, keep_faint, random.spawn(1)[0]
        )
        _run_epochs(learner, rest, counts, _count_windows(counts, row_bytes), random)
        if learner._outweighs(faint_detail):
            break


def _count_windows(sizes: Array, row_bytes: int) -> int:
    return min(math.ceil(int(sizes.sum()) * row_bytes / _WINDOW_BYTES), len(sizes) // _PIECES_PER_ROUND)


def _run_epochs(
    learner: Any, blocks: list[Any], sizes: Array, n_windows: int, random: np.random.Generator
) -> None:
    n_rows = int(sizes.sum())
    n_atoms = len(learner.usage_)
    mixer = random if learner.shuffle else None
    windows: Iterator[tuple[list[Any], Array]]
    if n_windows > 1:
        windows = _windows(blocks, sizes, n_windows, learner.n_epochs, mixer)
    else:
        blocks = list(dask.persist(*blocks))
        windows = itertools.repeat((blocks, sizes), learner.n_epochs)
    sample = _sample(blocks, sizes, max(_SAMPLE_ROWS, 2 * n_atoms), random)
    learner._start(sample)

    round_rows = functools.partial(_round_rows, learner, n_atoms, n_rows)
    rounds = (pieces for window in windows for pieces in _deal(*window, round_rows, mixer))
    record = StoppingRecord()
    with tqdm(
        desc="learning atoms",
        total=learner.n_epochs * n_rows,
        unit="",
        disable=None if learner.verbose else True,
    ) as bar:
        for pieces in itertools.islice(rounds, learner.max_batches):
            statistics = _summed_statistics(learner, pieces)
            learner._update(statistics, n_rows)
            bar.update(statistics.count)
            if learner._has_converged(sample, n_rows, record):
                break
