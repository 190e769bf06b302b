"""Values behind a mask are never used, wherever the mask hides. With `known`, the others are coded."""

import collections

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from fitted_models import CLASSES, IMAGES, LABELS, NAMES, ROWS, fitted, targets, unfitted
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa

pytestmark = pytest.mark.filterwarnings("error")  # NumPy warns where it turns np.ma.masked into NaN.

X = ROWS[:12].astype(float)
D = np.random.default_rng(0).normal(size=(9, 36))
KNOWN = np.random.default_rng(1).random(X.shape) < 0.8
KNOWN[:4] = True


@pytest.fixture(autouse=True)
def without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


class Variable:
    """Reads as a masked array, as a netCDF variable does."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Dataset:
    """A sequence by its methods alone."""

    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return self.values[index]


def objects(masked, missing):
    return np.array(
        [[missing if value is np.ma.masked else value for value in row] for row in masked], object
    )


def plain_if_whole(masked):
    return masked if np.ma.is_masked(masked) else masked.data


MASKED = {
    "array": lambda m: m,
    "list of rows": list,
    "tuple of rows": tuple,
    "deque of rows": collections.deque,
    "sequence of rows": Dataset,
    "plain and masked rows": lambda m: [m.data[0].tolist(), *map(plain_if_whole, m[1:])],
    "lists with np.ma.masked": lambda m: [list(row) for row in m],
    "__array__": Variable,
    "rows with __array__": lambda m: [Variable(row) for row in m],
    "masked objects": lambda m: m.astype(object),
    "dask": lambda m: da.from_array(m, chunks=(5, 20)),
    "dask, declared plain": lambda m: da.from_array(m, chunks=(4, 2)).map_blocks(plain_if_whole, meta=m.data),
    "list of dask rows": lambda m: list(da.from_array(m)),
}
MISSING = {
    "objects with np.ma.masked": lambda m: objects(m, np.ma.masked),
    "objects with None": lambda m: objects(m, None),
    "lists with None": lambda m: m.tolist(),
    "lists with NA": lambda m: objects(m, pd.NA).tolist(),
    "nullable floats": lambda m: pd.DataFrame(m).astype("Float64"),
    "nullable integers": lambda m: pd.DataFrame(m).astype("Int16"),
    "some nullable columns": lambda m: pd.DataFrame(m).astype({3: "UInt8", 4: "Float32"}),
}
FORMS = MASKED | MISSING


def hidden(values, known=KNOWN):
    return np.ma.masked_array(values, ~known)


def with_one_hidden(values):
    masked = np.ma.masked_array(values, copy=True)
    masked[(-1,) * masked.ndim] = np.ma.masked
    return masked


def computed(result):
    return dask.compute(result)[0]


@pytest.fixture(scope="module", params=["omp", "lasso", "encoder", "learner"])
def code(request):
    if request.param == "learner":
        return fitted("online", float).transform
    return {
        "omp": lambda signals, known=None: fa.omp(signals, D, 3, known=known),
        "lasso": lambda signals, known=None: fa.lasso(signals, D, 50, known=known),
        "encoder": fa.SparseEncoder(D, fa.OMPCoder(3)).transform,
    }[request.param]


@pytest.mark.parametrize("form", FORMS)
def test_unknown_places_may_be_hidden_and_no_others(code, form):
    signals = FORMS[form](hidden(X))
    assert_allclose(computed(code(signals, KNOWN)).toarray(), code(X, KNOWN).toarray(), atol=1e-9)
    with pytest.raises(ValueError, match="X has masked entries" if form in MASKED else "X contains NaN"):
        computed(code(signals))
    with pytest.raises(ValueError, match="known position"):
        computed(code(signals, np.ones(36, bool)))


@pytest.mark.parametrize("form", FORMS)
def test_a_mask_that_hides_nothing_changes_nothing(form):
    assert_array_equal(fa.omp(FORMS[form](np.ma.masked_array(X)), D, 3).toarray(), fa.omp(X, D, 3).toarray())


@pytest.mark.parametrize("masked", [hidden(X), np.ma.masked_array(X)], ids=["some", "nomask"])
def test_known_may_be_the_inverted_mask(code, masked):
    expected = code(X, ~np.ma.getmaskarray(masked)).toarray()
    assert_array_equal(code(masked, known=~masked.mask).toarray(), expected)
    assert_array_equal(masked.data, X)


def test_known_may_come_from_a_frame_whose_names_are_still_checked():
    frame = pd.DataFrame(hidden(X)).astype("Float64").add_prefix("pixel")
    encoder = fa.SparseEncoder(D, fa.OMPCoder(3))
    expected = fa.omp(X, D, 3, known=KNOWN).toarray()
    assert_allclose(encoder.fit_transform(frame, known=frame.notna()).toarray(), expected, atol=1e-9)
    with pytest.raises(ValueError, match="feature names"):
        encoder.transform(frame.iloc[:, ::-1], known=frame.notna())


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i4", "f2", "f4", "f8"])
def test_a_mask_leaves_the_precision_alone(dtype):
    signals, atoms = X.astype(dtype), D.astype(np.float32)
    codes, expected = (fa.omp(given, atoms, 3, known=KNOWN) for given in (hidden(signals), signals))
    assert codes.dtype == expected.dtype
    assert_array_equal(codes.toarray(), expected.toarray())


def test_a_path_passes_over_hidden_values():
    alphas, _ = fa.lasso_path(hidden(X)[-1], D, known=KNOWN[-1])
    assert_array_equal(alphas, fa.lasso_path(X[-1], D, known=KNOWN[-1])[0])


@pytest.mark.parametrize("form", ["array", "list of rows", "__array__", "dask"])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "ksvd"])  # K-SVD takes no Dask array.
def test_estimators_refuse_masks(name, form):
    rows, model = MASKED[form](with_one_hidden(ROWS)), fitted(name)
    with pytest.raises(ValueError, match="X has masked entries"):
        computed(getattr(model, "predict" if hasattr(model, "predict") else "transform")(rows))
    for method in {"fit", "partial_fit", "finetune"} & set(dir(model)):
        with pytest.raises(ValueError, match="X has masked entries"):
            getattr(model, method)(rows, targets(model))


def test_a_short_fit_does_not_start_from_a_masked_block():
    rows = da.from_array(with_one_hidden(ROWS), chunks=(16, 36))
    with pytest.raises(ValueError, match="X has masked entries"):
        unfitted("online").set_params(max_batches=1, batch_size=2, shuffle=False).fit(rows)


@pytest.mark.parametrize(
    ("name", "values", "call"),
    [
        ("D", D, lambda m: fa.omp(X, m)),
        ("known", KNOWN, lambda m: fa.omp(X, D, known=m)),
        ("known", KNOWN, lambda m: fa.SparseEncoder(D).transform(da.from_array(X), m)),
        ("x", X[0], lambda m: fa.lasso_path(m, D)),
        ("dictionary", D, lambda m: fa.SparseEncoder(m).fit()),
        ("codes", X[:, :9], lambda m: fa.SparseEncoder(D).inverse_transform(m)),
        ("init", D, lambda m: fa.DictionaryLearner(init=m).fit(X)),
        ("image", IMAGES[0], lambda m: fa.denoise(list(m))),
        ("images", IMAGES, lambda m: fa.patches.extract(m, 2)),
        ("images", IMAGES, lambda m: fa.patches.sample([list(image) for image in m], 2, 1)),
        ("patches", X, lambda m: fa.patches.rebuild(m, (12, 6, 6), 6)),
        ("patches", X, fa.patches.normalize_contrast),
        ("y", CLASSES, lambda m: unfitted("deep_regressor").fit(ROWS, m)),
    ],
)
def test_every_other_array_refuses_masks(name, values, call):
    for form in (np.ma.asarray, list):
        with pytest.raises(ValueError, match=f"{name} has masked entries"):
            call(form(with_one_hidden(values)))


@pytest.mark.parametrize("name", ["contrastive", "deep_classifier"])
def test_classifiers_refuse_masked_and_missing_labels(name):
    model = fitted(name)
    go_on = model.partial_fit if name == "contrastive" else model.finetune
    for train in (model.fit, go_on):
        for y in (with_one_hidden(CLASSES), with_one_hidden(LABELS), list(with_one_hidden(LABELS))):
            with pytest.raises(ValueError, match="y has masked entries"):
                train(ROWS, y)
        for y in ([*LABELS[1:], None], pd.array([*LABELS[1:], None], "string")):
            with pytest.raises(ValueError, match="missing labels"):
                train(ROWS, y)


def test_an_encoder_is_fitted_on_masked_signals_with_known():
    codes = fa.SparseEncoder(D, fa.OMPCoder(3)).fit_transform(hidden(X), known=KNOWN)
    assert_allclose(codes.toarray(), fa.omp(X, D, 3, known=KNOWN).toarray(), atol=1e-9)
