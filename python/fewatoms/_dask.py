"""Fitting on Dask arrays: the workers measure sufficient statistics, and the caller updates the model.

Every task is a pure function of the model and a block, so Dask can repeat those of a worker that dies.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import dask
import numpy as np
from tqdm.auto import tqdm

from ._estimator import seed_from
from ._lazy import by_rows, for_workers
from ._validation import Array, as_integer

# A round costs a trip through the scheduler, so its batch is larger than a local one, unless X is small.
_ROUND_ROWS = 4096
_MIN_ROUND_ROWS = 256
_MIN_ROUNDS_PER_EPOCH = 16
_PIECES_PER_ROUND = 8
_MAX_PIECE_ROWS = 2048
_WINDOW_BYTES = 2**31
_SUMMED_AT_ONCE = 16
_SAMPLE_ROWS = 4096
_SAMPLED_BLOCKS = 32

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
    blocks: list[Any], sizes: Array, batch: int, random: np.random.Generator | None
) -> Iterator[_Pieces]:
    """All rows of the blocks, about `batch` at a time. Each block is spread evenly over the rounds."""
    piece_rows = min(_MAX_PIECE_ROWS, math.ceil(batch / min(_PIECES_PER_ROUND, len(blocks))))
    pieces: _Pieces = []
    lengths, times = [], []
    for block, size in zip(blocks, sizes, strict=True):
        count = math.ceil(size / piece_rows)
        for i, rows in enumerate(
            np.array_split(random.permutation(size) if random else np.arange(size), count)
        ):
            pieces.append((block, rows))
            lengths.append(len(rows))
            times.append((i + (random.random() if random else 0)) / count)
    order = np.argsort(times, kind="stable")
    rounds = (np.cumsum(np.take(lengths, order)) - 1) * math.ceil(sizes.sum() / batch) // sizes.sum()
    for chosen in np.split(order, np.flatnonzero(np.diff(rounds)) + 1):
        yield [pieces[i] for i in chosen]


def _windows(
    blocks: list[Any], sizes: Array, row_bytes: int, n_epochs: int, random: np.random.Generator | None
) -> Iterator[tuple[list[Any], Array]]:
    """Groups of blocks, each held by the workers while it is in use, so that X need not fit in memory."""
    n_windows = min(math.ceil(int(sizes.sum()) * row_bytes / _WINDOW_BYTES), len(blocks) // _PIECES_PER_ROUND)
    if n_windows <= 1:
        yield from itertools.repeat((list(dask.persist(*blocks)), sizes), n_epochs)
        return
    for _ in range(n_epochs):
        order = random.permutation(len(blocks)) if random else np.arange(len(blocks))
        for window in np.array_split(order, n_windows):
            yield list(dask.persist(*(blocks[i] for i in window))), sizes[window]


class _Plateau:
    """The stopping rule of a local fit, on a sample that the caller keeps."""

    def __init__(self, sample: Array) -> None:
        self._sample = sample
        self._next_check = 4.0 * len(sample)
        self._best = np.full(2, np.inf)
        self._n_level = 0

    def is_reached(self, learner: Any) -> bool:
        if learner.tol == 0 or learner.n_samples_seen_ < self._next_check:
            return False
        self._next_check = math.sqrt(2) * learner.n_samples_seen_
        quiet = for_workers(learner)
        # With an error target the objective hardly moves: it is the codes that get shorter.
        has_target = getattr(learner.coder, "max_squared_error", None) is not None
        nonzeros = np.sum((quiet.transform(self._sample) != 0).sum()) if has_target else 0
        measures = np.array([quiet.objective(self._sample), nonzeros])
        self._n_level = 0 if (measures < (1 - learner.tol) * self._best).any() else self._n_level + 1
        self._best = np.minimum(self._best, measures)
        return self._n_level == 2


def fit_learner(learner: Any, X: Any) -> None:
    blocks, sizes = _blocks(X)
    n_rows = int(sizes.sum())
    n_atoms = X.shape[1] if learner.n_atoms is None else as_integer(learner.n_atoms, "n_atoms")
    random = np.random.default_rng(seed_from(learner.random_state))
    sample = _sample(blocks, sizes, max(_SAMPLE_ROWS, 2 * n_atoms), random)
    learner._start(sample)

    usual = max(_MIN_ROUND_ROWS, n_atoms, min(_ROUND_ROWS, n_rows // _MIN_ROUNDS_PER_EPOCH))
    mixer = random if learner.shuffle else None
    windows = _windows(blocks, sizes, sample[0].nbytes, learner.n_epochs, mixer)
    rounds = (pieces for window in windows for pieces in _deal(*window, learner.batch_size or usual, mixer))
    plateau = _Plateau(sample)
    with tqdm(
        desc="learning atoms", total=learner.n_epochs * n_rows, unit="", disable=not learner.verbose
    ) as bar:
        for pieces in itertools.islice(rounds, learner.max_batches):
            statistics = _summed_statistics(learner, pieces)
            learner._update(statistics, n_rows)
            bar.update(statistics.count)
            if plateau.is_reached(learner):
                model = learner._model
                learner._model = model.from_state(model.state() | {"converged": np.array(True)})
                break
