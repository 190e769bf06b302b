"""The published rule of Ji et al.: Eqs. 7 to 12, lateral updates, several layers, growth and L > 1."""

from itertools import pairwise, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .coding import omp

Array: TypeAlias = NDArray[Any]
Grid: TypeAlias = tuple[int, int]

FROZEN_SAMPLES = 96


def unit(rows: Array) -> Array:
    """Each row at unit length. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def amnesic_rate(ages: Array, t1: int = 20, t2: int = 200, c: int = 2, r: int = 2000) -> Array:
    """Eqs. 11 and 12."""
    plasticity = np.where(ages <= t2, c * np.maximum(ages - t1, 0) / (t2 - t1), c + (ages - t2) / r)
    return np.asarray(np.minimum((1 + plasticity) / ages, 1))


class BidirectionalLayer:
    """One grid of cells, with bottom-up and top-down weights as rows. The first samples seed the cells."""

    def __init__(
        self, grid: Grid, n_below: int, n_above: int, n_classes: int, alpha: float, dtype: Any
    ) -> None:
        self.grid, self.alpha = grid, alpha
        cells = np.arange(grid[0] * grid[1]).reshape(grid)
        self.around = [
            cells[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2].ravel() for i, j in product(*map(range, grid))
        ]
        self.bottom_up = np.zeros((cells.size, n_below), dtype)
        self.top_down = np.zeros((cells.size, n_above), dtype)
        self.ages = np.zeros(cells.size, int)
        self.updates = np.zeros((cells.size, n_classes), int)
        self.wins = np.zeros_like(self.updates)
        self.used = 0

    @property
    def full(self) -> bool:
        return self.used == len(self.ages)

    def class_probabilities(self) -> Array:
        """Eq. 13."""
        return np.asarray(self.updates / self.updates.sum(axis=1, keepdims=True))

    def entropies(self) -> Array:
        """Eq. 14."""
        p = self.class_probabilities()
        return np.asarray(-(p * np.log(np.where(p > 0, p, 1))).sum(axis=1))

    def compete(self, x: Array, above: int | None = None) -> tuple[int, Array]:
        """The winner and all responses (Eqs. 7 and 8), given the active cell above or the input alone."""
        gain, bias = 1.0, None
        responses = self.bottom_up @ x
        if above is not None and self.alpha > 0:
            gain, bias = 1 - self.alpha, self.alpha * self.top_down[:, above]
            responses = gain * responses + bias
        # BLAS rounds equal rows differently, so near-ties are scored again, and the lowest cell wins.
        close = np.flatnonzero(responses >= responses.max() - 16 * np.finfo(x.dtype).eps)
        if len(close) > 1:
            responses[close] = gain * (self.bottom_up[close] * x).sum(axis=1)
            responses[close] += 0 if bias is None else bias[close]
        return int(close[responses[close].argmax()]), responses

    def move(
        self, winner: int, responses: Any, x: Array, z: Array, label: int | None, rate: float, lateral: float
    ) -> None:
        """Eqs. 9 and 10 for the winner and its neighbours. `responses` is all cells', or one to share."""
        cells = self.around[winner] if lateral > 0 else np.array([winner])
        self.ages[cells] += 1
        if label is not None:
            self.updates[cells, label] += 1
            self.wins[winner, label] += 1
        y = responses[cells, None] if np.ndim(responses) else responses
        rates = (amnesic_rate(self.ages[cells]) * np.where(cells == winner, rate, rate * lateral))[:, None]
        steps = (rates * y / np.maximum(rates * y * y, 1)).astype(x.dtype)  # No step overshoots its target.
        for weights, target in (self.bottom_up, x), (self.top_down, z):
            if target.size:
                rows = weights[cells]
                weights[cells] = unit(rows + steps * (target - y * rows))


class BidirectionalNetwork:
    """The network, learning a stream. Labels are class numbers; with `n_classes` = 0 there are none."""

    def __init__(
        self,
        grids: list[Grid],
        n_features: int,
        n_classes: int = 0,
        *,
        top_down: float | list[float] = 0.0,
        learning_rate: float = 1.0,
        lateral: float = 1.0,
        shared_response: bool = False,
        n_nonzero: int = 1,
        dtype: Any = np.float64,
    ) -> None:
        self.n_features, self.n_classes, self.dtype = n_features, n_classes, dtype
        self.alphas = np.broadcast_to(top_down, len(grids)).tolist()
        self.rates = learning_rate, lateral
        self.shared_response, self.n_nonzero = shared_response, n_nonzero
        self.layers = self._empty_layers(grids)
        self.n_seen = 0
        self.frozen: Array | None = None

    def _empty_layers(self, grids: list[Grid]) -> list[BidirectionalLayer]:
        sizes = [self.n_features, *(rows * cols for rows, cols in grids), self.n_classes]
        return [
            BidirectionalLayer(grid, sizes[i], sizes[i + 2], self.n_classes, self.alphas[i], self.dtype)
            for i, grid in enumerate(grids)
        ]

    def _one_hot(self, active: int | None, size: int) -> Array:
        vector = np.zeros(size, self.dtype)
        if active is not None:
            vector[active] = 1
        return vector

    def partial_fit(self, X: Array, y: Array | None = None) -> Array:
        """Learn the rows in order. Returns each one's first-layer winner, or -1 if it had no single one."""
        winners = np.full(len(X), -1)
        X, labels = unit(X.astype(self.dtype)), [None] * len(X) if y is None else y[: len(X)].tolist()
        codes: dict[int, Array] = {}
        for i, (x, label) in enumerate(zip(X, labels, strict=True)):
            if self.n_seen % FROZEN_SAMPLES == 0:
                self.frozen = None
            end = i + FROZEN_SAMPLES - self.n_seen % FROZEN_SAMPLES
            self.n_seen += 1
            if not x.any():
                continue
            if self.n_nonzero > 1 and self.layers[0].full:
                if i not in codes:
                    codes = dict(enumerate(self._code(X[i:end], labels[i:end]), i))
                self._learn_code(x, label, codes[i])
            else:
                winners[i] = self._learn(x, label)
        return winners

    def _learn(self, x: Array, label: int | None) -> int:
        """Divide and conquer (Sec. III-A): both flows cross the frozen network, then each layer learns."""
        inputs, aboves = [x], [label]
        for layer in self.layers[:-1]:
            active = layer.compete(inputs[-1])[0] if layer.full else layer.used
            inputs.append(self._one_hot(active, len(layer.ages)))
        for layer in self.layers[:0:-1]:
            if label is None:
                aboves.insert(0, None)
            else:
                aboves.insert(0, int(layer.top_down[:, aboves[0]].argmax()) if layer.full else layer.used)

        winners = []
        for layer, below, above in zip(self.layers, inputs, aboves, strict=True):
            z = self._one_hot(above, layer.top_down.shape[1])
            if layer.full:
                winner, responses = layer.compete(below, above)
                y = responses[winner] if self.shared_response else responses
                layer.move(winner, y, below, z, label, *self.rates)
            else:
                winner = -1
                layer.bottom_up[layer.used], layer.top_down[layer.used] = below, z
                layer.updates[layer.used] = self._one_hot(label, self.n_classes)
                layer.used += 1
            winners.append(winner)
        return winners[0]

    def _code(self, X: Array, labels: list[Any]) -> Array:
        """Eq. 1 for L > 1, with the atoms that are frozen for these samples."""
        layer, Z = self.layers[0], np.array([self._one_hot(label, self.n_classes) for label in labels])
        below, above = (1 - layer.alpha) ** 0.5, layer.alpha**0.5
        if self.frozen is None:
            self.frozen = np.hstack([below * layer.bottom_up, above * layer.top_down])
        return omp(np.hstack([below * X, above * Z]), self.frozen, self.n_nonzero, positive=True)

    def _learn_code(self, x: Array, label: int | None, code: Array) -> None:
        """Each active cell learns what the others leave unexplained."""
        layer, z = self.layers[0], self._one_hot(label, self.n_classes)
        active = np.flatnonzero(code)
        parts = code[active, None] * np.hstack([layer.bottom_up[active], layer.top_down[active]])
        for cell, target in zip(active, np.hstack([x, z]) - parts.sum(axis=0) + parts, strict=True):
            layer.move(int(cell), code[cell], target[: len(x)], target[len(x) :], label, *self.rates)

    def grow(self, grids: list[Grid]) -> None:
        """Copy each cell to its neighbourhood on larger grids (Sec. III-B)."""
        small, self.layers = self.layers, self._empty_layers(grids)
        parents = [np.arange(self.n_features)]
        for old, (rows, cols) in zip(small, grids, strict=True):
            down, across = np.arange(rows) * old.grid[0] // rows, np.arange(cols) * old.grid[1] // cols
            parents.append((down[:, None] * old.grid[1] + across).ravel())
        parents.append(np.arange(self.n_classes))
        for i, (old, new) in enumerate(zip(small, self.layers, strict=True)):
            below, own, above = parents[i : i + 3]
            new.bottom_up, new.top_down = (
                unit(old.bottom_up[:, below])[own],
                unit(old.top_down[:, above])[own],
            )
            new.updates, new.used = old.updates[own], len(own)
        self.frozen = None

    def winners(self, X: Array) -> Array:
        """The top layer's winners, from the input alone."""
        weights = self.layers[0].bottom_up
        active = np.concatenate(
            [(X[i : i + 1024] @ weights.T).argmax(axis=1) for i in range(0, len(X), 1024)]
        )
        for layer in self.layers[1:]:
            active = layer.bottom_up.argmax(axis=0)[active]
        return active

    def predict(self, X: Array) -> Array:
        """The class that the active cells' top-down weights favour or, at α = 0, that they have won most."""
        top = self.layers[-1]
        n_wins = top.wins.sum(axis=1, keepdims=True)
        evidence = np.where((top.alpha == 0) & (n_wins > 0), top.wins / np.maximum(n_wins, 1), top.top_down)
        if self.n_nonzero == 1:
            return np.asarray(evidence.argmax(axis=1)[self.winners(X)])
        codes = omp(X.astype(self.dtype), top.bottom_up, self.n_nonzero, positive=True)
        return np.asarray((codes @ evidence).argmax(axis=1))

    def imagine(self, label: int, rng: np.random.Generator) -> Array:
        """Fig. 8: from the label, one random step down per layer."""
        top = self.layers[-1]
        odds = np.maximum(top.top_down[:, label], 0) ** 2 * top.updates[:, label]
        cell = rng.choice(len(odds), p=odds / odds.sum())
        for above, below in pairwise(self.layers[::-1]):
            links = np.maximum(above.bottom_up[cell], 0).astype(float) ** 2
            odds = links * below.wins[:, label] if links @ below.wins[:, label] > 0 else links
            cell = rng.choice(len(odds), p=odds / odds.sum())
        return np.asarray(self.layers[0].bottom_up[cell])
