"""The self-organizing map: Kohonen's batch rule on a growing grid, for a data set and for a stream."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from .bidirectional import Array, Grid, unit

GROWTH = 1.4
TOLERABLE_DISORDER = 0.04


def _filtered(sheet: Array, down: Array, across: Array) -> Array:
    return np.asarray(across @ np.tensordot(down, sheet, 1))


def _gaussian(side: int, radius: float) -> Array:
    steps = abs(np.arange(side)[:, None] - np.arange(side))
    return np.asarray(np.exp(-((steps / max(radius, 1e-9)) ** 2) / 2) * (steps <= math.ceil(3 * radius)))


def _interpolation(old: int, new: int) -> Array:
    return np.asarray(np.maximum(0, 1 - abs(np.linspace(0, old - 1, new)[:, None] - np.arange(old))))


def _positions(side: int) -> Array:
    return np.linspace(-1, 1, side) * (side > 1)


def _growing(grid: Grid) -> list[Grid]:
    grids, factor = [grid], 1.0
    while max(grids[0]) > 3:
        factor *= GROWTH
        rows, columns = (max(min(side, 2), int(side / factor + 0.5)) for side in grid)
        if (rows, columns) != grids[0]:
            grids.insert(0, (rows, columns))
    return grids


def _principal_plane(points: Array, masses: Array, axes: Array) -> tuple[Array, Array, Array]:
    """The mean, two axes and the deviations along them, by eight steps of subspace iteration from `axes`."""
    step = math.ceil(len(points) / 256)
    points, shares = points[::step], masses[::step] / masses[::step].sum()
    mean = shares @ points
    rows = np.sqrt(shares)[:, None] * (points - mean)
    spread = np.linalg.norm(rows)
    rows, deviations = rows / (spread or 1), np.zeros(2)
    for k in range(2):
        axis, found = axes[k] + 1e-3 * np.cos((k + 1) * np.arange(len(rows)) ** 2) @ rows, axes[:k]
        for _ in range(8):
            axis = rows @ (axis - found @ axis @ found) @ rows
            axis -= found @ axis @ found
            deviations[k], axis = spread * np.linalg.norm(axis) ** 0.5, unit(axis)
        axes[k] = axis
    return mean, axes, deviations


def _misfits(points: Array, sheet: Array) -> Array:
    """The squared distances from the points to the cells, less the points' squared lengths."""
    cells = sheet.reshape(-1, sheet.shape[2])
    return np.asarray((cells**2).sum(axis=1) - 2 * points @ cells.T)


def _disorder(points: Array, sheet: Array) -> float:
    places = np.divmod(np.argsort(_misfits(points, sheet), axis=1)[:, :2], sheet.shape[1])
    return float(np.mean(np.ptp(places, axis=2).max(axis=0) > 1))


def _tally(points: Array, masses: Array, sheet: Array) -> Array:
    """For each cell, the sum of the points that it wins and then their mass."""
    sums = np.zeros((sheet.shape[0] * sheet.shape[1], sheet.shape[2] + 1))
    np.add.at(sums, _misfits(points, sheet).argmin(axis=1), np.c_[masses[:, None] * points, masses])
    return sums.reshape(*sheet.shape[:2], -1)


def _inliers(points: Array, masses: Array) -> Array:
    """Which points lie within a hundred times the distance that holds 99% of the mass."""
    center = np.median(points[(7 * np.arange(5) + 3) * len(points) // 35], axis=0)
    distances = np.linalg.norm(points - center, axis=1)
    order = np.argsort(-distances)
    edge = distances[order][np.cumsum(masses[order]) > 0.01 * masses.sum()][0]
    return np.asarray(distances <= (100 * edge or np.inf))


class SelfOrganizingMap:
    """`sheet` holds the cells, as (rows, columns, n_features)."""

    def __init__(
        self, grid: Grid, n_features: int, *, metric: str = "cosine", radius: float | None = None
    ) -> None:
        self.grid, self.cosine = grid, metric == "cosine"
        self.radius, self.may_sharpen = 1 if radius is None else radius, radius is None
        self.tall, self.enough = grid[0] >= grid[1], max(4096, 4 * math.prod(grid))
        self.sheet, self.radii = np.zeros((*grid, n_features)), np.ones(2)
        self.points = self.waiting = np.zeros((0, n_features))
        self.masses = np.zeros(0)
        self.n_recent = self.n_learned = self.n_ordered = 0

    def fit(self, X: Array, *, first: int = 0, n_epochs: int = 1) -> "SelfOrganizingMap":
        """The sample that orders the map starts at row `first`."""
        step = int(0.6180339887 * len(X))
        while math.gcd(step, len(X)) != 1:
            step += 1
        sample = self._prepared(X[(first + step * np.arange(len(X))) % len(X)])
        sample = sample[: self.enough + 4096]
        kept = _inliers(sample, np.ones(len(sample)))
        self._order(sample[kept], np.ones(kept.sum()), is_sample=True)
        self.points = self._prepared(X)
        self.masses = np.ones(len(self.points))
        self.n_learned = self.n_ordered = len(self.points)
        for epoch in range(n_epochs):
            self._learn(
                merge=epoch == n_epochs - 1, move=epoch > 0 or len(sample) > min(self.enough, kept.sum())
            )
        return self

    def partial_fit(self, X: Array) -> "SelfOrganizingMap":
        largest = max(math.prod(self.grid), 128)
        self.waiting = np.vstack([self.waiting, self._prepared(X)])
        while len(self.waiting) >= (size := min(max(self.n_learned // 8, 1), largest)):
            self.points, self.waiting = np.vstack([self.points, self.waiting[:size]]), self.waiting[size:]
            self.masses = np.r_[self.masses, np.ones(size)]
            self.n_recent += size
            self.n_learned += size
            merge = self.n_recent >= 4 * largest
            grown = self.n_learned - self.n_ordered >= self.n_ordered // 2
            if grown and (merge or self.n_recent >= self.n_learned // 3):
                kept = _inliers(self.points, self.masses)
                self._order(self.points[kept], self.masses[kept], is_sample=False)
                self.n_ordered = self.n_learned
            self._learn(merge=merge)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(_misfits(self._placed(X), self.sheet).argmin(axis=1))

    def _placed(self, rows: Array) -> Array:
        return unit(rows) if self.cosine else rows

    def _prepared(self, X: Array) -> Array:
        return unit(X[X.any(axis=1)]) if self.cosine else X

    def _moved(self, sheet: Array, sums: Array, radii: Array) -> Array:
        """Each cell becomes the mean of what its neighbourhood has won."""
        sums = _filtered(sums, *map(_gaussian, sheet.shape, radii))
        masses = sums[..., -1:]
        return self._placed(np.divide(sums[..., :-1], masses, out=sheet.copy(), where=masses > 1e-30))

    def _settled(self, sheet: Array, radii: Array, points: Array, masses: Array, passes: int = 4) -> Array:
        for _ in range(passes):
            sheet = self._moved(sheet, _tally(points, masses, sheet), radii)
        return sheet

    def _learn(self, *, merge: bool, move: bool = True) -> None:
        sums = _tally(self.points, self.masses, self.sheet)
        if move:
            self.sheet = self._moved(self.sheet, sums, self.radii)
        if merge:
            won = sums[sums[..., -1] > 0]
            self.points, self.masses, self.n_recent = won[:, :-1] / won[:, -1:], won[:, -1], 0

    def _order(self, points: Array, masses: Array, *, is_sample: bool) -> None:
        """A sample's first points serve the small grids, and its last ones only judge the result."""
        most = self.enough

        def first(count: int) -> tuple[Array, Array]:
            return (points[: min(count, most)], masses[: min(count, most)]) if is_sample else (points, masses)

        offsets = (self.sheet - self.sheet[0, 0]) * (self.n_ordered > 8)
        axes = unit(np.array([_positions(self.grid[k]) @ offsets.sum(axis=1 - k) for k in range(2)]))
        mean, axes, deviations = _principal_plane(*first(256), axes if self.tall else axes[::-1])
        grids = _growing(self.grid)
        places: Any = np.meshgrid(*map(_positions, grids[0]), indexing="ij")
        along, across = places if self.tall else places[::-1]
        self.sheet = mean + (np.dstack([along + across / 64, across]) * deviations) @ axes
        distinct = len(np.unique(first(most)[0], axis=0))
        for grid in grids:
            sheet = self._placed(_filtered(self.sheet, *map(_interpolation, self.sheet.shape, grid)))
            count, passes = (most, 5) if grid == self.grid else (max(1024, 4 * math.prod(grid)), 3)
            spacing = max(math.sqrt(math.prod(grid) / distinct), max(grid) / distinct)
            self.radii = np.full(
                2, max(self.radius * (max(grid) / max(self.grid)), min((spacing - 1) / 2, 16), 1)
            )
            self.sheet = self._settled(sheet, self.radii, *first(count), passes)
        if _disorder(judged := points[-4096:], self.sheet) > TOLERABLE_DISORDER:
            self._untangle(*first(most), judged, thin=deviations[1] < deviations[0] / 4)
        elif self.may_sharpen and is_sample and len(points) >= min(16 * math.prod(self.grid), most + 1024):
            self._sharpen(*first(most), judged)
        if self.radius < 1:
            self.radii = self.radii * self.radius
            self.sheet = self._settled(self.sheet, self.radii, *first(most))

    def _sharpen(self, points: Array, masses: Array, judged: Array) -> None:
        """Spend order that is to spare on a narrower neighbourhood."""
        factor = max((_disorder(judged, self.sheet) / 0.025) ** (1 / 3), 0.6)
        if factor <= 0.9:
            sheet = self._settled(self.sheet, self.radii * factor, points, masses, 2)
            if _disorder(judged, sheet) <= TOLERABLE_DISORDER:
                self.sheet, self.radii = sheet, self.radii * factor

    def _untangle(self, points: Array, masses: Array, judged: Array, *, thin: bool) -> None:
        """Widen the neighbourhood or, on thin data, stretch it along the shorter side. Keep the best."""
        start, radii, least = self.sheet, self.radii, _disorder(judged, self.sheet)

        def try_each(factors: Iterable[float], powers: Array) -> None:
            nonlocal least
            sheet = start
            for factor in factors:
                if least <= TOLERABLE_DISORDER:
                    return
                sheet = self._settled(sheet, radii * factor**powers, points, masses)
                if (found := _disorder(judged, sheet)) < least:
                    self.sheet, self.radii, least = sheet, radii * factor**powers, found

        line = min(self.grid)
        if not thin or line == 1:
            try_each([1.07, 1.15, 1.3, 1.6], np.ones(2))
        if line > 1 and (thin or least > 3 * TOLERABLE_DISORDER):
            try_each(
                GROWTH ** np.arange(1, math.log(max(line, 4), GROWTH)),
                np.array([-1, 1] if self.tall else [1, -1]),
            )
