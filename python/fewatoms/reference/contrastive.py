"""The classifier's default rule, for one layer and a stream of evenly mixed classes.

The core also lays the cells out on a grid, hands cells to classes that lack them, and rehearses absent ones.
"""

import numpy as np

from .bidirectional import Array, unit

CONTENDERS = 6
SHARPNESS, MARGIN, SHIFT, SAFE_LEAD = 7, 0.5, 0.17, 2
STEP, MATURITY, AVERAGING, LEAST_STEP = 2, 25, 0.1, 0.003


class ContrastiveLayer:
    """`first_samples` set the centre and the height that turn a sample into a unit vector."""

    def __init__(self, n_cells: int, first_samples: Array, n_classes: int, top_down: float = 0.4) -> None:
        self.centre = first_samples.mean(axis=0)
        distances = np.sort(np.linalg.norm(first_samples - self.centre, axis=1))
        self.height = distances[len(distances) // 2] / 2
        self.weights = np.zeros((n_cells, len(self.centre) + 1), first_samples.dtype)
        self.exemplars = np.zeros_like(self.weights)
        self.owners, self.ages = np.zeros((2, n_cells), int)
        self.n_classes, self.alpha = n_classes, top_down
        self.used, self.n_seen, self.spread, self.n_spreads = 0, 0, 1.0, 0

    def lifted(self, X: Array) -> Array:
        return unit(np.hstack([X - self.centre, np.full((len(X), 1), self.height)]))

    def partial_fit(self, X: Array, y: Array) -> None:
        for x, label in zip(self.lifted(X), y, strict=True):
            cosines = self.weights[: self.used] @ x
            is_own = self.owners[: self.used] == label
            own, rivals = (_best(np.flatnonzero(side), cosines) for side in (is_own, ~is_own))
            if len(own):
                self.n_spreads += 1
                distance = 1 - float(self.exemplars[own[0]] @ x)
                self.spread += max(2 / (self.n_spreads + 1), 0.001) * (distance - self.spread)
            if self.used < len(self.weights):
                self.weights[self.used] = self.exemplars[self.used] = x
                self.owners[self.used], self.ages[self.used] = label, 1
                self.used += 1
            else:
                self._contest(x, np.concatenate([own, rivals]), len(own), cosines)
            self.n_seen += 1

    def _shares(self, cosines: Array, n_own: int) -> tuple[Array, float]:
        """Each cell's share of its side's votes, negative for rivals, and the rivals' odds."""
        votes = np.exp(SHARPNESS / self.spread * (cosines.astype(float) - 1))
        own, rivals = votes[:n_own].sum(), votes[n_own:].sum()
        return np.concatenate([votes[:n_own] / own, -votes[n_own:] / rivals]).astype(
            cosines.dtype
        ), rivals / own

    def _contest(self, x: Array, cells: Array, n_own: int, cosines: Array) -> None:
        winner, rows = cells[0], self.weights[cells]
        shares, odds = self._shares(cosines[cells], n_own)
        if odds > np.exp(-SAFE_LEAD):
            self.exemplars[winner] = x
        x = unit(x - SHIFT * self.spread**0.5 * unit(shares @ rows))
        cosines = rows @ x
        shares, odds = self._shares(cosines, n_own)
        loss_slope = odds / (odds + np.exp(-MARGIN))
        steps = STEP * self.alpha * loss_slope * shares / np.sqrt(1 + self.ages[cells] / MATURITY)
        self.ages[winner] += 1
        steps[0] += AVERAGING / self.ages[winner]
        progress = self.n_seen // 48 * 48 / (15 * len(self.weights))
        steps *= max(1 / (1 + progress**2), 0.35)
        steps[1:] *= np.abs(steps[1:]) >= LEAST_STEP
        self.weights[cells] = unit(rows + steps[:, None] * (x - cosines[:, None] * rows))

    def predict(self, X: Array) -> Array:
        cosines = self.lifted(X) @ self.weights.T
        voters = np.argpartition(-cosines, CONTENDERS, axis=1)[:, :CONTENDERS]
        votes = np.exp(SHARPNESS / self.spread * (np.take_along_axis(cosines, voters, axis=1) - 1))
        ballots = self.owners[voters, None] == np.arange(self.n_classes)
        return np.asarray((votes[..., None] * ballots).sum(axis=1).argmax(axis=1))


def _best(cells: Array, cosines: Array) -> Array:
    if len(cells) > CONTENDERS:
        cells = cells[np.argpartition(-cosines[cells], CONTENDERS)[:CONTENDERS]]
    return np.asarray(cells[np.argsort(-cosines[cells])])
