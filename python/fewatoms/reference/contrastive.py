"""The classifier's default rule, for one layer and a stream of evenly mixed classes under one input map.

The core also refits that map as the stream doubles, lays the cells out on a grid, hands cells to classes that
lack them, and rehearses absent ones.
"""

import numpy as np

from .bidirectional import Array, unit
from .input_map import InputMap, softmax

CONTENDERS = 6
SHARPNESS, MARGIN, SHIFT, SAFE_LEAD = 7, 0.5, 0.2, 2
STEP, MATURITY, LEAST_SLOPE = 2.5, 25, 0.02
LEAST_SAY = np.array([0.01, 0])


class ContrastiveLayer:
    """`first_samples` set the map from samples to unit vectors. It needs their labels to weigh features."""

    def __init__(
        self,
        n_cells: int,
        first_samples: Array,
        n_classes: int,
        top_down: float = 0.4,
        first_labels: Array | None = None,
        arrivals: Array | None = None,
    ) -> None:
        self.input_map = InputMap.fitted_to(first_samples, first_labels, arrivals)
        dtype, n_features = np.result_type(first_samples, np.float32), first_samples.shape[1]
        self.weights = np.zeros((n_cells, n_features + 1), dtype)
        self.exemplars = np.zeros_like(self.weights)
        self.owners, self.ages = np.zeros((2, n_cells), int)
        self.planes = np.zeros((n_classes, n_features + 2), dtype)
        self.plane_ages, self.counts, self.last_seen = np.zeros((3, n_classes), int)
        self.say, self.curvature = np.array([1.0, 0]), np.zeros((2, 2))
        self.alpha = top_down
        self.used, self.n_seen, self.spread, self.n_spreads = 0, 0, 1.0, 0

    @property
    def met(self) -> Array:
        return np.asarray(self.counts > 0)

    def lifted(self, X: Array) -> Array:
        return self.input_map.to_unit(X).astype(self.weights.dtype)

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
        winner, rows, ages = cells[0], self.weights[cells], self.ages[cells]
        shares, odds = self._shares(cosines[cells], n_own)
        if odds > np.exp(-SAFE_LEAD):
            self.exemplars[winner] = x
        self.ages[winner] += 1
        if self.ages[winner] == 2:  # Its second sample.
            self.weights[winner] = unit(rows[0] + x)
            return
        if odds <= 1:
            x = unit(x - SHIFT * self.spread**0.5 * unit(shares @ rows))
        cosines = rows @ x
        shares, odds = self._shares(cosines, n_own)
        slopes = shares * odds / (odds + np.exp(-MARGIN))
        slopes = np.sign(slopes) * np.clip(2 * (np.abs(slopes) - LEAST_SLOPE), 0, np.abs(slopes))
        progress = self.n_seen // 48 * 48 / (15 * len(self.weights))
        rate = max(1 / (1 + progress**2), 0.35) * STEP * self.alpha
        steps = (rate * slopes / np.sqrt(1 + ages / MATURITY)).clip(-1, 1)
        self.weights[cells] = unit(rows + steps[:, None] * (x - cosines[:, None] * rows))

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
