"""From a sample to the unit vector that the classifier's default rule learns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .bidirectional import Array, unit

HOPELESS = 0.05
MOST_AXES, MOST_JUDGED = 64, 512


def softmax(scores: Array | list[Array]) -> Array:
    powers = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


@dataclass
class InputMap:
    center: Array
    gains: Array
    axes: Array
    axis_factors: Array
    relevance: Array
    height: float = 1

    @classmethod
    def fitted_to(cls, X: Array, y: Array | None, arrivals: Array | None = None) -> Self:
        """For samples in random order, which came in that of `arrivals`. Without labels it only scales."""
        distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
        X, y = X[distinct].astype(float), None if y is None else y[distinct]
        center, scales = np.transpose([_extent(column) for column in X.T])
        scales[scales == 0] = _quantile(scales[scales > 0], 0.5)
        whole, mapped = cls._with_scales(X, y, center, scales)
        if y is None or arrivals is None:
            return whole
        counters = np.array([_is_counter(column) for column in X[np.argsort(arrivals[distinct])].T])
        if not 0 < counters.sum() < np.ptp(X, axis=0).astype(bool).sum():
            return whole
        muted, without = cls._with_scales(X, y, center, np.where(counters, 1e4, 1) * scales)
        judged = np.arange(min(len(X), MOST_JUDGED))
        return whole if _lead(_ballot(mapped, y, judged), _ballot(without, y, judged)) > 0 else muted

    @classmethod
    def _with_scales(cls, X: Array, y: Array | None, center: Array, scales: Array) -> tuple[Self, Array]:
        X = ((X - center) / scales).clip(-10, 10)
        axes, factors = (X[:0], np.empty(0)) if y is None else _nuisance(X, y)
        X = _shrunk(X, axes, factors)
        relevance = np.ones(len(center)) if y is None else _relevance(X, y)
        height = 0.5 * _quantile(np.linalg.norm(X * relevance, axis=1), 0.5)
        return cls(center, 1 / scales, axes, factors, relevance, height), X * relevance

    def to_unit(self, X: Array) -> Array:
        X = _shrunk((X - self.center) * self.gains, self.axes, self.axis_factors) * self.relevance
        return unit(np.column_stack([X, np.full(len(X), self.height)]))


def _quantile(values: Array, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))])


def _squared_distances(A: Array, B: Array) -> Array:
    return np.asarray(np.square(A).sum(axis=1)[:, None] + np.square(B).sum(axis=1) - 2 * A @ B.T)


def _extent(values: Array) -> tuple[float, float]:
    """A feature's mean, and its variance over its mean absolute deviation, with wild values drawn in."""
    median = _quantile(values, 0.5)
    values = values - median
    if not values.any():
        return median, 0
    limit = 4 * _quantile(np.abs(values[values != 0]), 0.95)
    values = values.clip(-limit, limit)
    caution = 1 + 12 / np.count_nonzero(values)
    return median + values.mean(), caution * values.var() / np.abs(values - values.mean()).mean()


def _is_counter(values: Array) -> bool:
    """It hardly ever turns back, or its whole numbers never repeat where chance would repeat many."""
    turns = np.sum(np.diff(values) > 0), np.sum(np.diff(values) < 0)
    is_crowded = len(values) * (len(values) - 1) / 2 > 10 * np.ptp(values)
    is_key = is_crowded and (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    return bool(sum(turns) >= 8 + 10 * min(turns) or is_key)


def _ballot(X: Array, y: Array, judged: Array) -> Array:
    """The log loss of the `judged` samples by the votes of all others, a row for each sharpness."""
    distances = _squared_distances(X[judged], X)
    distances[np.arange(len(judged)), judged] = np.inf
    nearest = distances.min(axis=1, keepdims=True)
    log_votes = 1.5 * (nearest - distances) / nearest.mean()
    log_votes[log_votes < -10] = -np.inf
    votes = softmax(2.0 ** np.arange(6)[:, None, None] * log_votes)
    return np.asarray(-np.log((votes * (y[judged, None] == y)).sum(axis=2) + HOPELESS))


def _lead(ours: Array, theirs: Array) -> float:
    """How much lower one ballot's loss is, each at its best sharpness, less two standard errors."""
    leads = theirs[theirs.sum(axis=1).argmin()] - ours[ours.sum(axis=1).argmin()]
    return float(leads.mean() - 2 * leads.std() / np.sqrt(len(leads)))


def _covariance_root(X: Array, y: Array) -> Array:
    """The deviations from the classes' means, scaled so that their squares sum to variances."""
    classes = np.unique(y)
    deviations = np.vstack([X[y == label] - X[y == label].mean(axis=0) for label in classes])
    return np.asarray(deviations / np.sqrt(max(len(X) - len(classes), 1)))


def _axes(root: Array) -> tuple[Array, Array]:
    _, lengths, axes = np.linalg.svd(root, full_matrices=False)
    rank = min(np.count_nonzero(lengths > 1e-6 * lengths[0]), MOST_AXES)
    return axes[:rank], lengths[:rank] ** 2


def _confirmed(axes: Array, variances: Array, other_root: Array) -> tuple[Array, Array]:
    kept = np.logical_and.accumulate(np.square(other_root @ axes.T).sum(axis=0) > variances / 2)
    return axes[kept], variances[kept]


def _capped(axes: Array, variances: Array, cap: float) -> tuple[Array, Array]:
    return axes[variances > cap], np.sqrt(cap / variances[variances > cap])


def _shrunk(X: Array, axes: Array, factors: Array) -> Array:
    return np.asarray(X + X @ axes.T * (factors - 1) @ axes)


def _nuisance(X: Array, y: Array) -> tuple[Array, Array]:
    """Axes along which a class varies, and factors that cap that. Each half tries the other's axes."""
    half = len(X) // 2
    roots = _covariance_root(X[:half], y[:half]), _covariance_root(X[half:], y[half:])
    found = [_axes(roots[1]), _axes(roots[0])]
    if not all(len(axes) for axes, _ in found):
        return X[:0], np.empty(0)
    top, bottom = (max(variances[end] for _, variances in found) for end in (0, -1))
    caps = np.r_[np.inf, top / 4 ** np.arange(1, np.ceil(np.log(top / bottom) / np.log(4)) + 1)]
    found = [_confirmed(*found[k], roots[k]) for k in (0, 1)]
    judged = np.arange(min(half, MOST_JUDGED // 2))
    ballots = [
        np.hstack([_ballot(_shrunk(X, *_capped(*found[k], cap)), y, k * half + judged) for k in (0, 1)])
        for cap in caps
    ]
    gains = [0, *(_lead(ballot, ballots[0]) - 0.005 for ballot in ballots[1:])]
    axes, factors = _capped(*_axes(_covariance_root(X, y)), caps[np.argmax(gains)])
    count = max(len(variances) for _, variances in found)
    return axes[:count], np.maximum(factors[:count], 1e-5)


def _relevance(samples: Array, y: Array) -> Array:
    """Factors under which the samples' neighbors vote for their classes: ten rounds of Rprop."""
    logs, last = np.zeros((2, samples.shape[1] + 1))  # Of the squared factors, and last of the sharpness.
    steps = np.append(np.full(samples.shape[1], 0.3), 0.7)
    for _ in range(10):
        X = samples * np.exp(logs[:-1] / 2)
        distances = _squared_distances(X, X)
        distances[distances <= 1e-5 * np.add.outer(*[np.square(X).sum(axis=1)] * 2)] = np.inf
        gaps = (X - X[distances.argmin(axis=1)]) ** 2
        sharpness = 3 * np.exp(logs[-1]) * len(X) / gaps.sum()
        votes = softmax(-sharpness * distances)
        own = votes * (y[:, None] == y)
        right = own.sum(axis=1, keepdims=True)
        pulls = sharpness * (votes * right - own) / (right + HOPELESS)
        gradient = pulls.sum(axis=0) @ X**2 - 2 * (X * (pulls @ X)).sum(axis=0)
        slopes = (
            np.append(gradient - gradient.sum() * gaps.sum(axis=0) / gaps.sum(), gradient.sum()) - 3 * logs
        )
        moving = np.abs(slopes) >= 1e-3
        steps[moving] = np.where(slopes * last < 0, steps / 2, np.minimum(1.2 * steps, 1))[moving]
        logs += moving * np.sign(slopes) * steps
        logs[-1] = logs[-1].clip(0, 3)
        last[moving] = slopes[moving]
    return np.asarray(np.exp(logs[:-1] / 2))
