"""Tensors come in through DLPack, without a copy, wherever an array does."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fewatoms as fa
from fewatoms._input.validation import as_real_array, as_samples

RNG = np.random.default_rng(0)
# Whole numbers below 256 are the same in every type, bfloat16 included.
IMAGES = RNG.integers(0, 200, (24, 8, 8)).astype(np.float32)
X, D, LABELS = IMAGES.reshape(24, 64), IMAGES.reshape(24, 64)[:9] - 99, np.arange(24) % 2
LAYERS = [fa.Layer((3, 3), 4, n_windows=100)]

CALLS = {
    "omp": lambda t: fa.omp(t(X), t(D), 3, known=t(X > 20)).toarray(),
    "lasso": lambda t: fa.lasso(t(X), t(D), t(X[:, 0] + 1), weights=t(X[:, :9])).toarray(),
    "lasso with one alpha": lambda t: fa.lasso(t(X), t(D), t(np.array(3.0, np.float32))).toarray(),
    "lasso_path": lambda t: fa.lasso_path(t(X[0]), t(D))[0],
    "nnls": lambda t: fa.nnls([t(row) for row in X], t(D)).toarray(),
    "SparseEncoder": lambda t: fa.SparseEncoder(t(D)).fit_transform(t(X)).toarray(),
    "DictionaryLearner": lambda t: (
        fa.DictionaryLearner(init=t(D), n_epochs=2)
        .fit(t(X), known=t(X > 20), sample_weight=t(X[:, 0]))
        .components_
    ),
    "Whitener": lambda t: fa.Whitener().fit(t(X)).transform(t(X)),
    "map": lambda t: fa.WinnerTakeAllMap((2, 2), random_state=0).fit(t(X)).hits(t(np.vstack([X, 0 * X]))),
    "classifier": lambda t: (
        fa.BidirectionalClassifier([(3, 3)], random_state=0)
        .fit(t(IMAGES), t(LABELS))
        .predict_proba(t(IMAGES))
    ),
    "deep": lambda t: (
        fa.DeepSparseRegressor(LAYERS, random_state=0).fit(t(IMAGES), t(X[:, 0])).predict(t(IMAGES))
    ),
    "patches": lambda t: fa.patches.extract(t(IMAGES), (3, 3)),
    "denoise": lambda t: fa.denoise(t(X[:, :24]), sigma=5),
}


class Exported:
    """Offers nothing but DLPack."""

    def __init__(self, array, device=(1, 0)):
        self._array, self._device = array, device

    def __dlpack__(self):
        return self._array.__dlpack__()

    def __dlpack_device__(self):
        return self._device


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def test_any_exporter_is_read_in_place_and_kept_alive():
    source = X.copy()[::2, 1::3]
    view = as_samples(Exported(source), "X")
    assert np.shares_memory(view, source)
    del source
    gc.collect()
    assert_array_equal(view, X[::2, 1::3])
    assert (fa.omp(Exported(X), Exported(D), 3) != fa.omp(X, D, 3)).nnz == 0


def test_another_device_is_refused():
    with pytest.raises(ValueError, match=r"^D is on another device: move it to the CPU"):
        fa.omp(X, Exported(D, device=(2, 0)))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", CALLS)
def test_parameters_give_the_bits_of_arrays(torch, name, dtype):
    def as_parameter(array):
        tensor = torch.tensor(array)
        return torch.nn.Parameter(tensor.to(getattr(torch, dtype))) if tensor.is_floating_point() else tensor

    assert_array_equal(CALLS[name](as_parameter), CALLS[name](np.asarray))


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "int64", "bool"])
def test_a_tensor_is_not_copied(torch, dtype):
    tensor = torch.tensor(X).to(getattr(torch, dtype)).T[1:]
    assert as_samples(tensor, "X").ctypes.data == tensor.data_ptr()
    assert_array_equal(as_real_array(tensor, "X"), tensor.double().numpy())


def test_a_pending_sign_is_applied(torch):
    tensor = torch.complex(torch.zeros(24, 64), torch.tensor(X)).conj().imag
    assert_array_equal(as_samples(tensor, "X"), -X)


def test_tensors_that_cannot_be_read_say_why(torch):
    tensor = torch.tensor(X)
    spoiled = tensor.bfloat16()
    spoiled[3, 0] = torch.inf
    for bad, cause in [
        (tensor.to("meta"), "X is on meta: move it to the CPU"),
        (tensor.to_sparse(), "to_dense"),
        (tensor.to(torch.complex64), "Complex"),
        (spoiled, "infinity in row 3"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            fa.omp(bad, D)
    assert fa.omp(tensor[:0], D).shape == (0, 9)
