"""What may change when the same data is presented differently, for every public estimator and function.

TABLE has a row for each, and a cell for each of PROPERTIES. A cell bounds the change, or says in words why
the property does not apply. A new public name fails these tests until it has a row.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import invariance_subjects as subjects
import numpy as np
import pytest
from invariance_changes import PLAIN, PROPERTIES
from invariance_subjects import DIGITS, FEW_DIGITS, ONE_CHANNEL, SERIES, WINE
from sklearn.base import ClassifierMixin

import fewatoms as fa


class Answers(NamedTuple):
    """No answer moves by more than this share of the largest, except in `spared` rows."""

    tolerance: float
    spared: int = 0

    def difference(self, found, expected):
        moves = np.abs(found.answers - expected.answers).reshape(len(expected.answers), -1).max(axis=1)
        return np.sort(moves)[-1 - self.spared] / np.abs(expected.answers).max()


class Score(NamedTuple):
    """The answers may differ, but their score moves by at most this share."""

    tolerance: float

    def difference(self, found, expected):
        return abs(found.score / expected.score - 1)


class Row(NamedTuple):
    run: Callable
    cells: dict


BITS = Answers(0)
ROUNDING = Answers(2e-5)
# Rounding, enlarged by a pedestal or by layers of codes. Or the half level of a result in integers.
NEARLY = Answers(3e-3)

STORAGE = {"dtype": BITS, "layout": BITS}
NO_LABELS = dict.fromkeys(["label_names", "label_order"], "it takes no labels")
LABELS = dict.fromkeys(["label_names", "label_order"], BITS)
NO_STREAM = dict.fromkeys(["cuts", "sorted_stream"], "it has no partial_fit")
FUNCTION = STORAGE | NO_LABELS | NO_STREAM
ROW_BY_ROW = dict.fromkeys(["row_order", "blank_rows", "repeated_rows"], BITS)
EUCLIDEAN = {
    "feature_units": "the squared error weighs features by their units",
    "offset": "a constant is part of the signal",
}


def scaling(bound, on_pedestal=None):
    return {"units": bound, "precision": bound, "precision_on_pedestal": on_pedestal or bound}


def training_rows(bound):
    """Other rows, or another order, draw another start, as another seed would."""
    return dict.fromkeys(["row_order", "blank_rows", "repeated_rows"], bound)


# Nearly equal atoms can trade places, so codes are judged by their objective.
CODER = FUNCTION | ROW_BY_ROW | EUCLIDEAN | scaling(Score(1e-5), on_pedestal=Score(1e-2))
LEARNER = STORAGE | NO_LABELS | EUCLIDEAN | scaling(Score(0.05), Score(0.15)) | training_rows(Score(0.05))
LEARNER |= {"blank_rows": BITS, "sorted_stream": Score(0.1)}
COPYING = (
    FUNCTION | ROW_BY_ROW | scaling(BITS) | {"units": ROUNDING, "feature_units": ROUNDING, "offset": BITS}
)
# Where two cells all but tie for a row's last vote, rounding picks the voter.
VOTES = Answers(3e-3, spared=2)
CELLS = STORAGE | LABELS | scaling(VOTES) | {"offset": VOTES, "cuts": BITS}
# Whether the neighbourhood narrows depends on the topographic error, which these few rows measure roughly.
MAP = STORAGE | NO_LABELS | scaling(ROUNDING, Score(0.005)) | training_rows(Score(0.12))
MAP |= {"cuts": BITS, "sorted_stream": Score(0.05)}
DEEP = STORAGE | NO_STREAM | scaling(NEARLY) | {"offset": NEARLY}
PIXELS = {"feature_units": "the pixels of an image, like the steps of a series, share one unit"}

SERIES_LAYERS = [fa.Layer((8,), 48, fa.OMPCoder(2), whiten="zca", pool=25, n_windows=1000)]
IMAGE_LAYERS = [fa.Layer((4, 4), 32, contrast_floor=0.1, whiten="zca", pool=2, n_windows=1000)]

# A row's name is the public name, and after a comma what sets it apart from other rows of that name.
TABLE = {
    "omp": Row(subjects.coder(lambda X, D, _: fa.omp(X, D, 8, n_threads=1)), CODER),
    "lasso": Row(subjects.coder(functools.partial(fa.lasso, n_threads=1), alpha=2000), CODER),
    "lasso, bounded": Row(subjects.coder(lambda X, D, _: fa.lasso(X, D, max_l1=1.5, n_threads=1)), CODER),
    "nnls": Row(subjects.coder(lambda X, D, _: fa.nnls(X, D, n_threads=1)), CODER),
    "nnls, on the simplex": Row(subjects.coder(lambda X, D, _: fa.nnls(X, D, True, n_threads=1)), CODER),
    "lasso_path": Row(subjects.coder(subjects.ends_of_paths, alpha=2000), CODER | scaling(ROUNDING)),
    "SparseEncoder": Row(
        subjects.coder(lambda X, D, _: fa.SparseEncoder(D, n_threads=1).transform(X)), CODER
    ),
    "OMPCoder": "holds the options of omp",
    "NNLSCoder": "holds the options of nnls",
    "LassoCoder": "holds the options of lasso",
    # Each call of partial_fit ends a batch, so a short stream gains from being cut into more updates.
    "DictionaryLearner": Row(subjects.learner(fa.DictionaryLearner()), LEARNER | {"cuts": Score(0.2)}),
    "DictionaryLearner, K-SVD": Row(
        subjects.learner(fa.DictionaryLearner(method="ksvd")), LEARNER | {"cuts": Score(0.3)}
    ),
    "Whitener": Row(
        subjects.whitener(fa.Whitener()),
        STORAGE
        | NO_LABELS
        | scaling(ROUNDING, on_pedestal=NEARLY)
        | dict.fromkeys(["feature_units", "row_order", "cuts", "sorted_stream"], ROUNDING)
        | {
            "offset": NEARLY,
            "blank_rows": "they are samples, and count in the mean and the covariance",
            "repeated_rows": Answers(0.006),  # The covariance of n = 100 rows is divided by n - 1.
        },
    ),
    "WinnerTakeAllMap": Row(
        subjects.cell_map(fa.WinnerTakeAllMap((6, 6))),
        MAP
        | dict.fromkeys(["feature_units", "offset"], "they change the directions, by which cells compete"),
    ),
    "WinnerTakeAllMap, Euclidean": Row(
        subjects.euclidean_map(fa.WinnerTakeAllMap((6, 6), metric="euclidean")),
        MAP | EUCLIDEAN | {"offset": NEARLY, "blank_rows": "they are samples, at the origin"},
    ),
    "WinnerTakeAllMap, given radius": Row(
        subjects.cell_map(fa.WinnerTakeAllMap((6, 6), radius=1)),
        MAP
        | training_rows(Score(0.02))
        | dict.fromkeys(["feature_units", "offset"], "they change the directions, by which cells compete"),
    ),
    "WinnerTakeAllMap, published": Row(
        subjects.cell_map(fa.WinnerTakeAllMap.paper((6, 6))),
        STORAGE
        | NO_LABELS
        | scaling(ROUNDING, Score(0.05))  # One winner that rounding changes leads to another map.
        | training_rows(Score(0.05))
        | dict.fromkeys(["feature_units", "offset"], "they change the directions, by which cells compete")
        | {"cuts": BITS, "sorted_stream": Score(0.05)},
    ),
    "BidirectionalClassifier": Row(
        subjects.classifier(fa.BidirectionalClassifier(), DIGITS),
        CELLS | PIXELS | training_rows(Score(0.02)) | {"sorted_stream": Score(0.02)},
    ),
    "BidirectionalClassifier, small grid": Row(
        subjects.classifier(fa.BidirectionalClassifier([(6, 6)]), DIGITS),
        CELLS | PIXELS | training_rows(Score(0.02)) | {"sorted_stream": Score(0.02)},
    ),
    "BidirectionalClassifier, table": Row(
        subjects.classifier(fa.BidirectionalClassifier(), WINE),
        CELLS
        | training_rows(Score(0.07))
        | {
            "feature_units": Score(0.02),
            "sorted_stream": Score(0.07),
        },
    ),
    "DeepSparseEncoder": Row(
        subjects.encoder(fa.DeepSparseEncoder(IMAGE_LAYERS), FEW_DIGITS),
        DEEP | NO_LABELS | PIXELS | training_rows(Score(0.08)),
    ),
    "DeepSparseClassifier": Row(
        subjects.classifier(fa.DeepSparseClassifier(), FEW_DIGITS),
        DEEP | LABELS | PIXELS | training_rows(Score(0.04)),
    ),
    "DeepSparseClassifier, series": Row(
        subjects.classifier(fa.DeepSparseClassifier(SERIES_LAYERS), SERIES),
        DEEP | LABELS | training_rows(Score(0.1)) | {"feature_units": NEARLY},
    ),
    "DeepSparseClassifier, finetuned": Row(
        subjects.classifier(fa.DeepSparseClassifier(IMAGE_LAYERS), FEW_DIGITS, finetune=True),
        DEEP | LABELS | PIXELS | training_rows(Score(0.08)),
    ),
    "DeepSparseRegressor": Row(
        subjects.regressor(fa.DeepSparseRegressor(), ONE_CHANNEL),
        DEEP | NO_LABELS | PIXELS | training_rows(Score(0.03)),
    ),
    "Layer": "holds the options of the deep networks",
    "denoise": Row(
        subjects.denoised,
        FUNCTION
        | scaling(ROUNDING)
        | dict.fromkeys(["row_order", "repeated_rows"], "other rows are another picture")
        | {
            "units": Score(0.01),  # Rounding changes which atoms and patches are chosen.
            "feature_units": "one sigma serves all channels",
            "offset": ROUNDING,
            "dtype": NEARLY,
            "blank_rows": Score(0.05),
        },
    ),
    "inpaint": Row(
        subjects.inpainted,
        FUNCTION
        | scaling(Score(0.01))
        | dict.fromkeys(["row_order", "repeated_rows", "blank_rows"], "other rows are another picture")
        | {"feature_units": "its features are pixels", "offset": Score(0.01), "dtype": NEARLY},
    ),
    "patches.extract": Row(subjects.extracted, COPYING),
    "patches.sample": Row(
        subjects.sampled, COPYING | training_rows("they change which patches a seed draws")
    ),
    "patches.rebuild": Row(
        subjects.rebuilt, COPYING | {"feature_units": "it averages different features where patches overlap"}
    ),
    "patches.normalize_contrast": Row(
        subjects.normalized, FUNCTION | ROW_BY_ROW | PIXELS | scaling(ROUNDING, NEARLY) | {"offset": NEARLY}
    ),
    "patches": "has a row for each of its functions",
    "reference": "is compared with the core, by the tests of each algorithm",
    "plot": "draws models",
    **dict.fromkeys(["datasets", "load", "save"], "reads or writes files"),
    **dict.fromkeys(["get_config", "show_config"], "takes no data"),
}
ROWS = {name: row for name, row in TABLE.items() if isinstance(row, Row)}


@functools.cache
def outcome(name, change):
    return ROWS[name].run(change)


def cases():
    for name, row in ROWS.items():
        for column, cell in row.cells.items():
            if not isinstance(cell, str):
                yield pytest.param(name, column, cell, id=f"{name}-{column}")


@pytest.mark.parametrize(("name", "column", "bound"), list(cases()))
def test_the_change_stays_within_its_bound(name, column, bound):
    first, others = PROPERTIES[column]
    for change in others:
        assert bound.difference(outcome(name, change), outcome(name, first)) <= bound.tolerance, change


def test_every_public_name_has_a_row():
    public = {*fa.__all__, *(f"patches.{name}" for name in fa.patches.__all__)}
    assert {name.partition(",")[0] for name in TABLE} == public
    assert [name for name in fa.__all__ if hasattr(getattr(fa, name), "fit") and name not in ROWS] == []


@pytest.mark.parametrize("name", ROWS)
def test_a_row_has_every_cell_that_applies(name):
    cells, public = ROWS[name].cells, getattr(fa, name.partition(",")[0], None)
    assert cells.keys() == PROPERTIES.keys()
    required = ["units", "precision", *STORAGE]
    if hasattr(public, "partial_fit"):
        required += NO_STREAM
    if isinstance(public, type) and issubclass(public, ClassifierMixin):
        required += LABELS
    assert [column for column in required if isinstance(cells[column], str)] == []


@pytest.mark.parametrize("name", ROWS)
def test_a_row_is_not_invariant_by_learning_nothing(name):
    answers, score = outcome(name, PLAIN)
    assert np.ptp(answers, axis=0).max() > 0
    if name.startswith(("Deep", "Bidirectional")):
        assert score > 0.8
