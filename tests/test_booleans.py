"""NumPy takes every byte other than 0 for True, and so does fewatoms."""

import numpy as np
import pytest
from fitted_models import CLASSES, NAMES, ROWS, dense, targets, unfitted
from numpy.testing import assert_array_equal

import fewatoms as fa

ODD = np.where(ROWS > 30, ROWS, 0).view(bool)
PLAIN = ROWS > 30
VALUES = np.random.default_rng(0).normal(size=ROWS.shape)

CALLS = {
    "X": lambda B: fa.omp(B, VALUES, 3),
    "D": lambda B: fa.lasso(VALUES, B, 0.5),
    "known": lambda B: fa.omp(VALUES, VALUES[:20], 3, known=B),
    "one row of known": lambda B: fa.lasso(VALUES, VALUES[:20], 0.5, known=B[0]),
    "path": lambda B: fa.lasso_path(B[0], B[1:9])[1],
    "encoder": lambda B: fa.SparseEncoder(B[:9]).transform(B),
    "init": lambda B: fa.DictionaryLearner(init=B[:6], n_epochs=1, random_state=0).fit(VALUES).components_,
    "extract": lambda B: fa.patches.extract(B, 4),
    "sample": lambda B: fa.patches.sample(B, 4, 50, random_state=0),
    "regression targets": lambda B: unfitted("deep_regressor").fit(ROWS, B[:, :2]).predict(ROWS),
}


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda B: B[::-1, ::-1]])
@pytest.mark.parametrize("case", CALLS)
def test_functions_read_every_true_as_one(case, layout):
    assert_array_equal(dense(CALLS[case](layout(ODD))), dense(CALLS[case](layout(PLAIN))))


@pytest.mark.parametrize("name", NAMES)
def test_estimators_read_every_true_as_one(name):
    def results(B):
        model = unfitted(name)
        if name in ("online", "encoder"):
            model.set_params(coder__alpha=0.1)
        model.fit(B, targets(model))
        return dense(
            (getattr(model, "predict_proba", None) or getattr(model, "predict", None) or model.transform)(B)
        )

    assert_array_equal(results(ODD), results(PLAIN))


@pytest.mark.parametrize(
    ("name", "method"), [("contrastive", "fit"), ("contrastive", "partial_fit"), ("deep_classifier", "fit")]
)
def test_every_true_is_one_label(name, method, tmp_path):
    odd, plain = (
        getattr(unfitted(name), method)(ROWS, y)
        for y in ((CLASSES * 100).astype("u1").view(bool), CLASSES > 0)
    )
    fa.save(odd, tmp_path / "model")
    for model in (odd, fa.load(tmp_path / "model")):
        assert model.classes_.tolist() == [False, True]
        assert_array_equal(model.predict_proba(ROWS), plain.predict_proba(ROWS))
