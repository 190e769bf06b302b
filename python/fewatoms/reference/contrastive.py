"""The classifier's default rule, for one layer and a stream of evenly mixed classes under one input map.

The core also refits that map as the stream doubles, lays the cells out on a grid, hands cells to classes that
lack them, and rehearses absent ones.
"""

import numpy as np

from .bidirectional import Array, unit

CONTENDERS = 6
SHARPNESS, MARGIN, SHIFT, SAFE_LEAD = 7, 0.5, 0.2, 2
STEP, MATURITY, LEAST_SLOPE = 2.5, 25, 0.02
HEIGHT = 0.5
LEAST_SAY = np.array([0.01, 0])


def softmax(scores: Array | list[Array]) -> Array:
    powers = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


class ContrastiveLayer:
    """`first_samples` set the map from samples to unit vectors. Their labels add the features' relevance."""

    def __init__(
        self,
        n_cells: int,
        first_samples: Array,
        n_classes: int,
        top_down: float = 0.4,
        first_labels: Array | None = None,
    ) -> None:
        distinct = np.sort(np.unique(first_samples, axis=0, return_index=True)[1])
        first_samples = first_samples[distinct]
        dtype = np.result_type(first_samples, np.float32)
        centre, scales = np.transpose([_extent(column) for column in first_samples.T.astype(float)])
        scales[scales == 0] = _quantile(scales[scales > 0], 0.5)
        scaled = ((first_samples - centre) / scales).clip(-10, 10)
        relevance = (
            np.ones(len(centre)) if first_labels is None else _relevance(scaled, first_labels[distinct])
        )
        self.centre, self.gains = centre.astype(dtype), (relevance / scales).astype(dtype)
        self.height = HEIGHT * _quantile(np.linalg.norm(scaled * relevance, axis=1), 0.5)
        self.weights = np.zeros((n_cells, len(centre) + 1), dtype)
        self.exemplars = np.zeros_like(self.weights)
        self.owners, self.ages = np.zeros((2, n_cells), int)
        self.planes = np.zeros((n_classes, len(centre) + 2), dtype)
        self.plane_ages, self.counts, self.last_seen = np.zeros((3, n_classes), int)
        self.say, self.curvature = np.array([1.0, 0]), np.zeros((2, 2))
        self.alpha = top_down
        self.used, self.n_seen, self.spread, self.n_spreads = 0, 0, 1.0, 0

    @property
    def met(self) -> Array:
        return np.asarray(self.counts > 0)

    def lifted(self, X: Array) -> Array:
        heights = np.full((len(X), 1), self.height, self.weights.dtype)
        return unit(np.hstack([(X - self.centre) * self.gains, heights]))

    def partial_fit(self, X: Array, y: Array) -> None:
        for x, label in zip(self.lifted(X), y, strict=True):
            cosines = self.weights[: self.used] @ x
            is_own = self.owners[: self.used] == label
            own, rivals = (_best(np.flatnonzero(side), cosines) for side in (is_own, ~is_own))
            if len(own):
                self.n_spreads += 1
                distance = 1 - float(self.exemplars[own[0]] @ x)
                self.spread += max(2 / (self.n_spreads + 1), 0.001) * (distance - self.spread)
            if self.counts[label] >= 3 and not self._is_in_a_run():
                self._calibrate(self._evidence(x, cosines), int(self.met[:label].sum()))
            if self.used < len(self.weights):
                self.weights[self.used] = self.exemplars[self.used] = x
                self.owners[self.used], self.ages[self.used] = label, 1
                self.used += 1
            else:
                self._contest(x, np.concatenate([own, rivals]), len(own), cosines)
            self.n_seen += 1
            self.counts[label] += 1
            self.last_seen[label] = self.n_seen
            self._teach_planes(x, label)

    def predict_proba(self, X: Array) -> Array:
        rows = self.lifted(X)
        pairs = zip(rows, rows @ self.weights[: self.used].T, strict=True)
        return np.asarray(softmax([self._evidence(x, cosines) @ self.say for x, cosines in pairs]))

    def predict(self, X: Array) -> Array:
        return np.asarray(np.flatnonzero(self.met)[self.predict_proba(X).argmax(axis=1)])

    def _is_in_a_run(self) -> bool:
        before, latest = np.sort(np.r_[0, self.last_seen])[-2:]
        return bool((self.counts[self.last_seen.argmax()] / self.n_seen) ** (latest - before - 1) < 0.01)

    def _shares(self, cosines: Array, n_own: int) -> tuple[Array, float]:
        """Each cell's share of its side's votes, negative for rivals, and the rivals' odds."""
        votes = np.exp(SHARPNESS / self.spread * (cosines.astype(float) - cosines.max()))
        own, rivals = votes[:n_own].sum(), votes[n_own:].sum()
        shares = np.concatenate([votes[:n_own] / own, -votes[n_own:] / rivals])
        return shares.astype(cosines.dtype), rivals / own

    def _contest(self, x: Array, cells: Array, n_own: int, cosines: Array) -> None:
        winner, rows = cells[0], self.weights[cells]
        shares, odds = self._shares(cosines[cells], n_own)
        if odds > np.exp(-SAFE_LEAD):
            self.exemplars[winner] = x
        if odds <= 1:
            x = unit(x - SHIFT * self.spread**0.5 * unit(shares @ rows))
        cosines = rows @ x
        shares, odds = self._shares(cosines, n_own)
        slopes = shares * odds / (odds + np.exp(-MARGIN))
        slopes = np.sign(slopes) * np.clip(2 * (np.abs(slopes) - LEAST_SLOPE), 0, np.abs(slopes))
        progress = self.n_seen // 48 * 48 / (15 * len(self.weights))
        rate = max(1 / (1 + progress**2), 0.35) * STEP * self.alpha
        steps = rate * slopes / np.sqrt(1 + self.ages[cells] / MATURITY)
        self.weights[cells] = unit(rows + steps[:, None] * (x - cosines[:, None] * rows))
        self.ages[winner] += 1

    def _teach_planes(self, x: Array, label: int) -> None:
        met = np.flatnonzero(self.met)
        if len(met) > 1:
            rates = np.maximum(4 / (1 + self.plane_ages[met] / (4 * len(x))), 0.05)
            x = np.append(x, 0.5)
            slopes = (met == label) - softmax(self.planes[met] @ x)
            self.planes[met] += rates[:, None] * (slopes[:, None] * x - 0.1 / self.n_seen * self.planes[met])
            self.plane_ages[met] += 1

    def _evidence(self, x: Array, cosines: Array) -> Array:
        """For each class met so far: the log of its cells' votes, and its plane's score."""
        voters = _best(np.arange(self.used), cosines)
        votes = np.exp(SHARPNESS / self.spread * (cosines[voters] - cosines[voters[0]]))
        totals = np.bincount(self.owners[voters], votes, len(self.met))[self.met]
        unheard = max(votes[-1] / 4, 0.05) / len(totals)
        return np.column_stack([np.log(totals + unheard), self.planes[self.met] @ np.append(x, 0.5)])

    def _calibrate(self, evidence: Array, truth: int) -> None:
        """One Newton step on the log loss. Where one say stops at its bound, the other goes on alone."""
        chances = softmax(evidence @ self.say)
        centred = evidence - chances @ evidence
        self.curvature = 0.9995 * self.curvature + centred.T * chances @ centred
        curvature = self.curvature + np.eye(2)
        change = np.linalg.solve(curvature, centred[truth])
        for k, other in (0, 1), (1, 0):
            if self.say[k] + change[k] < LEAST_SAY[k]:
                change[k] = LEAST_SAY[k] - self.say[k]
                change[other] = (centred[truth, other] - curvature[0, 1] * change[k]) / curvature[
                    other, other
                ]
        self.say = (self.say + change / max(1, 4 * np.abs(change).max())).clip(LEAST_SAY, 10)


def _best(cells: Array, cosines: Array) -> Array:
    if len(cells) > CONTENDERS:
        cells = cells[np.argpartition(-cosines[cells], CONTENDERS)[:CONTENDERS]]
    return np.asarray(cells[np.argsort(-cosines[cells])])


def _quantile(values: Array, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))])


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


def _relevance(samples: Array, labels: Array) -> Array:
    """Factors under which the samples' neighbours vote for their classes: ten rounds of Rprop."""
    logs, last = np.zeros((2, samples.shape[1]))
    steps = np.full_like(logs, 0.3)
    for _ in range(10):
        X = samples * np.exp(logs / 2)
        distances = np.array([np.square(X - x).sum(axis=1) for x in X])
        distances[distances == 0] = np.inf
        gaps = (X - X[distances.argmin(axis=1)]) ** 2
        sharpness = 3 * len(X) / gaps.sum()
        votes = softmax(-sharpness * distances)
        own = votes * (labels[:, None] == labels)
        right = own.sum(axis=1, keepdims=True)
        pulls = sharpness * (votes * right - own) / (right + 0.05)
        gradient = pulls.sum(axis=0) @ X**2 - 2 * (X * (pulls @ X)).sum(axis=0)
        slopes = gradient - gradient.sum() * gaps.sum(axis=0) / gaps.sum() - 3 * logs
        moving = np.abs(slopes) >= 1e-3
        steps[moving] = np.where(slopes * last < 0, steps / 2, np.minimum(1.2 * steps, 1))[moving]
        logs += moving * np.sign(slopes) * steps
        last[moving] = slopes[moving]
    return np.exp(logs / 2)
