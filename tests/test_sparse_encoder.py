import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa

rng = np.random.default_rng(0)
X, D = rng.normal(size=(90, 12)), rng.normal(size=(30, 12))


def test_coders_are_values():
    coder = fa.OMPCoder(3, positive=True)
    assert clone(coder) == coder == pickle.loads(pickle.dumps(coder))
    assert hash(clone(coder)) == hash(coder)
    assert coder != fa.OMPCoder(3)
    assert repr(fa.LassoCoder(0.1)) == "LassoCoder(alpha=0.1)"


def test_transform_is_the_function_and_inverts():
    encoder = fa.SparseEncoder(D, fa.LassoCoder(0.5, l2=0.1))
    codes = encoder.transform(X)
    assert_allclose(codes.toarray(), fa.lasso(X, D, 0.5, l2=0.1).toarray(), atol=1e-12)
    assert_allclose(encoder.inverse_transform(codes), codes @ D)
    assert_allclose(encoder.inverse_transform(codes.toarray()), codes @ D)
    assert_array_equal(pickle.loads(pickle.dumps(encoder.fit(X))).transform(X).toarray(), codes.toarray())


def test_changed_parameters_take_effect_at_once():
    encoder = fa.SparseEncoder(D, fa.OMPCoder(2))
    assert encoder.transform(X).nnz == 2 * len(X)
    assert encoder.set_params(coder__n_nonzero=3).transform(X).nnz == 3 * len(X)
    assert fa.SparseEncoder(D).set_params(coder__n_nonzero=4).transform(X).nnz == 4 * len(X)
    assert encoder.set_params(dictionary=D[:5]).transform(X).shape == (len(X), 5)


def test_missing_values_pass_through_fit_transform():
    known = X > -1
    codes = fa.SparseEncoder(D, fa.OMPCoder(3)).fit_transform(np.where(known, X, np.nan), known=known)
    assert_array_equal(codes.toarray(), fa.omp(X, D, 3, known=known).toarray())


def test_a_saved_file_never_holds_an_outdated_dictionary(tmp_path):
    encoder = fa.SparseEncoder(D).fit(X).set_params(dictionary=2 * D)
    fa.save(encoder, tmp_path / "model")
    assert D.tobytes() not in (tmp_path / "model").read_bytes()
    assert_array_equal(fa.load(tmp_path / "model").components_, 2 * D)


def test_grid_search_reaches_the_coder():
    pipeline = make_pipeline(fa.SparseEncoder(D, fa.OMPCoder()), RidgeClassifier())
    search = GridSearchCV(pipeline, {"sparseencoder__coder__n_nonzero": [1, 12]}, cv=3).fit(X, X[:, 0] > 0)
    assert (
        search.best_estimator_[0].transform(X).nnz
        == len(X) * search.best_params_["sparseencoder__coder__n_nonzero"]
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="X has 5 features, but the dictionary has 12"):
        fa.SparseEncoder(D).fit(X[:, :5])
    with pytest.raises(ValueError, match="coder must be"):
        fa.SparseEncoder(D, "omp").transform(X)
    with pytest.raises(ValueError, match="codes has shape"):
        fa.SparseEncoder(D).inverse_transform(X)


def test_estimator_checks_fail_only_on_the_fixed_width():
    for result in check_estimator(fa.SparseEncoder(D[:, :3]), on_fail=None, on_skip=None):
        if result["status"] == "failed":
            error = result["exception"]
            assert "but the dictionary has 3" in f"{error} {error.__cause__}", result["check_name"]


def test_a_large_gram_matrix_waits_until_it_has_paid():
    script = r"""
import re, numpy as np, fewatoms as fa
rng = np.random.default_rng(0)
D, X = rng.standard_normal((7000, 64), np.float32), rng.standard_normal((3000, 64), np.float32)
encoder = fa.SparseEncoder(D, fa.OMPCoder(8))
peaks, errors = [], []
for rows in (X[:0], X[:1], X, X[:1]):
    codes = encoder.transform(rows) if len(rows) else None
    peaks.append(int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) / 1024)
    errors += [np.square(X[0] - codes[[0]] @ D).sum()] if len(rows) else []
assert peaks[1] - peaks[0] < 50 < 150 < peaks[2] - peaks[1], peaks
assert np.allclose(errors, errors[0], rtol=1e-5), errors
"""
    if sys.platform != "linux":
        pytest.skip("reads the peak memory from /proc")
    subprocess.run([sys.executable, "-c", script], check=True)
