"""fewatoms.torch: the NumPy functions' codes, and their exact gradients."""

import functools
import inspect
import subprocess
import sys

import numpy as np
import pytest

import fewatoms as fa

torch = pytest.importorskip("torch")
ft = pytest.importorskip("fewatoms.torch")

LEADING, N_FEATURES, N_ATOMS = (2, 3), 6, 9


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, PyTorch's threads take seconds over these tiny tensors."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).normal(size=shape))


def problem(dtype=torch.float64):
    X, D = normal(*LEADING, N_FEATURES), normal(N_ATOMS, N_FEATURES)
    return X.to(dtype).requires_grad_(), D.to(dtype).requires_grad_()


def gradients(codes, *inputs):
    return torch.autograd.grad((codes * normal(*codes.shape, seed=1).float()).sum(), inputs)


KNOWN = normal(*LEADING, N_FEATURES, seed=2) > -0.8
WEIGHTS = normal(*LEADING, N_ATOMS, seed=3).abs() + 0.2
CALLS = [
    ("omp", {"n_nonzero": 3}),
    ("omp", {"n_nonzero": torch.tensor([[1, 2, 3], [3, 2, 1]]), "select": "residual", "known": KNOWN}),
    ("omp", {"max_squared_error": 1.0, "positive": True, "exclude": torch.arange(6).reshape(LEADING)}),
    ("lasso", {"alpha": 0.5}),
    ("lasso", {"alpha": 0.1, "l2": 2.0, "known": KNOWN}),
    ("lasso", {"alpha": 0.5, "positive": True, "weights": WEIGHTS, "exclude": np.ones((*LEADING, 2), int)}),
    ("lasso", {"alpha": 100.0}),
    ("nnls", {}),
]
WITHOUT_GRADIENT = [
    ("lasso", {"max_l1": 0.5}),
    ("lasso", {"max_squared_error": 1.0}),
    ("lasso", {"n_nonzero": 2}),
    ("nnls", {"sum_to_one": True}),
]


@pytest.mark.parametrize("name", ft.__all__)
def test_the_options_are_those_of_the_twin(name):
    ours, twin = (inspect.signature(getattr(module, name)).parameters.values() for module in (ft, fa))
    assert [(p.name, p.default, p.kind) for p in ours if p.name != "sparse_output"] == [
        (p.name, p.default, p.kind) for p in twin
    ]


@pytest.mark.parametrize(("name", "options"), CALLS + WITHOUT_GRADIENT)
def test_the_codes_are_those_of_the_twin(name, options):
    def rows(value):
        return np.asarray(value).reshape(6, *value.shape[2:]) if hasattr(value, "shape") else value

    X, D = problem()
    with torch.no_grad():
        codes = getattr(ft, name)(X, D, **options)
    expected = getattr(fa, name)(rows(X.detach()), D.detach(), **{k: rows(v) for k, v in options.items()})
    assert not codes.requires_grad
    np.testing.assert_array_equal(codes, expected.toarray().reshape(*LEADING, N_ATOMS))


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_gradcheck(name, options):
    assert torch.autograd.gradcheck(functools.partial(getattr(ft, name), **options), problem())


@pytest.mark.parametrize(
    ("of_alpha", "of_weights"), [((), (N_ATOMS,)), (LEADING, (3, 1)), ((2, 1), (*LEADING, N_ATOMS))]
)
def test_gradcheck_of_the_penalties(of_alpha, of_weights):
    X, D = (tensor.detach() for tensor in problem())
    penalties = [(0.3 + normal(*shape).abs() / 3).requires_grad_() for shape in (of_alpha, of_weights, (1,))]
    assert torch.autograd.gradcheck(lambda a, w, l2: ft.lasso(X, D, a, weights=w, l2=l2), penalties)
    assert torch.autograd.gradcheck(lambda a: ft.lasso(X, D, a, weights=WEIGHTS.numpy()), penalties[0])
    assert torch.autograd.gradcheck(lambda w: ft.lasso(X, D, weights=w), penalties[1])


def test_barred_atoms_and_unknown_values_leave_the_gradients_finite():
    X, D = problem()
    alpha = torch.tensor(0.3, requires_grad=True)
    weights = torch.tensor([0, np.inf, 1] * 3, requires_grad=True)
    damaged = X.detach().where(KNOWN, np.nan).requires_grad_()
    found, expected = (
        gradients(ft.lasso(signals, D, alpha, weights=weights, known=KNOWN), signals, D, alpha, weights)
        for signals in (damaged, X)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not found[0][~KNOWN].any()


def test_a_dictionary_is_trained_end_to_end():
    planted = torch.nn.functional.normalize(normal(8, 16).float())
    X = normal(400, 16).float()
    D = torch.nn.Parameter(planted + 0.25 * normal(8, 16, seed=1).float())

    def likeness():
        return torch.cosine_similarity(D.detach(), planted).min()

    assert likeness() < 0.75
    wanted = ft.lasso(X, planted, 0.1)
    for _ in range(80):
        # The loss sees the atoms through the codes alone.
        loss = (ft.lasso(X, torch.nn.functional.normalize(D), 0.1) - wanted).square().sum(dim=1).mean()
        with torch.no_grad():
            D -= 0.2 * torch.autograd.grad(loss, D)[0]
    assert likeness() > 0.99


@pytest.mark.parametrize(("name", "options"), WITHOUT_GRADIENT)
def test_a_missing_gradient_is_refused(name, options):
    X, D = problem()
    with pytest.raises(NotImplementedError, match=next(iter(options))):
        getattr(ft, name)(X.detach(), D, **options)
    with pytest.raises(NotImplementedError, match="max_l1"):
        ft.lasso(X.detach(), D.detach(), max_l1=torch.tensor(1.0, requires_grad=True))


def test_a_second_derivative_is_refused_even_of_a_linear_loss():
    X, D = problem()
    [slope] = torch.autograd.grad(ft.omp(X, D, 2).sum(), X, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        (slope.square().sum() + D.sum()).backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_short_types_are_coded_in_float32(dtype):
    X, D = problem(dtype)
    alpha = torch.tensor(0.5, dtype=dtype, requires_grad=True)
    codes, wide = ft.lasso(X, D, alpha), ft.lasso(X.float(), D.float(), 0.5)
    assert torch.equal(codes, wide.to(dtype))
    found = torch.autograd.grad(codes.sum(), (X, D, alpha))
    torch.testing.assert_close(found[:2], torch.autograd.grad(wide.sum(), (X, D)), rtol=0, atol=0)
    assert found[2].dtype == dtype


def test_autocast_and_the_default_device_change_nothing():
    X, D = problem(torch.float32)
    alpha = torch.tensor(0.5, requires_grad=True)
    with torch.autocast("cpu"), torch.device("meta"):
        codes = ft.lasso(X, D, alpha)
        sparse = ft.lasso(X, D, alpha, sparse_output=True)
    plain = ft.lasso(X, D, alpha)
    assert torch.equal(codes, plain)
    assert torch.equal(sparse.to_dense(), plain)
    torch.testing.assert_close(gradients(codes, X, D, alpha), gradients(plain, X, D, alpha), rtol=0, atol=0)


def test_any_layout_gives_the_same_bits():
    X, D = problem()
    codes = ft.omp(X, D, 3)
    scattered = ft.omp(X.permute(2, 1, 0).contiguous().permute(2, 1, 0), D.T.contiguous().T, 3)
    assert torch.equal(scattered, codes)
    torch.testing.assert_close(gradients(scattered, X, D), gradients(codes, X, D), rtol=0, atol=0)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("leading", [(), (0,), (2, 0), (1, 2, 2)])
def test_any_leading_axes(leading, sparse):
    X, D = normal(*leading, N_FEATURES).requires_grad_(), problem()[1]
    alpha = torch.full(leading, 0.5, requires_grad=True)
    codes = ft.lasso(X, D, alpha, sparse_output=sparse)
    assert (codes.shape, codes.is_sparse) == ((*leading, N_ATOMS), sparse)
    flat = ft.lasso(X.reshape(-1, N_FEATURES), D, alpha.reshape(-1)).reshape(codes.shape)
    torch.testing.assert_close(gradients(codes.to_dense(), X, D, alpha), gradients(flat, X, D, alpha))


def test_changes_in_place_are_harmless_or_refused():
    X, D = problem()
    expected = gradients(2 * ft.omp(X, D, 3, known=KNOWN), X, D)
    known = KNOWN.clone()
    codes = ft.omp(X, D, 3, known=known).mul_(2)
    known.fill_(True)
    torch.testing.assert_close(gradients(codes, X, D), expected)
    for tensor in (X, D):
        codes = ft.omp(X, D, 3)
        tensor.detach().add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            gradients(codes, X, D)


@pytest.mark.parametrize("hardship", ["repeated", "lengths", "common part"])
def test_float32_gradients_of_hard_atoms_are_those_of_least_squares(hardship):
    X, D = (tensor.detach().float() for tensor in problem())
    D = {
        "repeated": torch.cat([D, D, D[:1] + D[1:2], 0 * D[:1]]),
        "lengths": D * torch.logspace(-15, 15, N_ATOMS)[:, None],
        "common part": D + 1000,
    }[hardship].requires_grad_()
    X = X.flatten(0, 1).requires_grad_()
    codes = ft.omp(X, D, 3)
    expected = torch.zeros(codes.shape, dtype=torch.float64)
    for row, support in enumerate(codes != 0):
        lengths = D[support].detach().double().norm(dim=1)
        expected[row, support] = X[row].double() @ torch.linalg.pinv(D[support] / lengths[:, None]) / lengths
    assert (codes != 0).sum(dim=1).min() == 3
    for found, exact in zip(gradients(codes, X, D), gradients(expected, X, D), strict=True):
        assert ((found - exact).abs() <= 1e-3 * exact.abs().amax(dim=1, keepdim=True)).all()


@pytest.mark.parametrize("length", [1e-160, 1e160])
def test_atoms_whose_products_are_out_of_range_are_refused(length):
    X, D = problem()
    with pytest.raises(ValueError, match="rescale D"):
        gradients(ft.omp(X, D * length, 2), X)


def test_threads_change_no_bit():
    X, D = normal(3000, 48).float().requires_grad_(), normal(64, 48).float().requires_grad_()
    alpha = torch.tensor(8.0, requires_grad=True)
    one, many = (gradients(ft.lasso(X, D, alpha, n_threads=n), X, D, alpha) for n in (1, 5))
    torch.testing.assert_close(many, one, rtol=0, atol=0)
    last = gradients(ft.lasso(X, D, alpha)[-5:], X)[0][-5:]
    torch.testing.assert_close(last, gradients(ft.lasso(X[-5:], D, alpha), X)[0][-5:], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": torch.ones(6, device="meta")}, r"X is on meta.*X\.cpu\(\)"),
        ({"alpha": torch.ones(3, device="meta")}, "alpha is on meta"),
        ({"X": torch.ones(2, 6).to_sparse()}, "X must be a dense tensor"),
        ({"D": torch.ones(9, 6, dtype=torch.complex64)}, "D must be real"),
        ({"D": torch.ones(2, 9, 6)}, r"got \(2, 3, 6\) and \(2, 9, 6\)"),
        ({"D": np.ones((9, 6))}, "D must be a tensor, got ndarray"),
        ({"X": torch.ones(5)}, "5 features"),
        ({"X": torch.full((6,), np.nan)}, "NaN"),
        ({"alpha": torch.ones(2)}, r"alpha has shape \(2,\), which does not broadcast to \(2, 3\)"),
        ({"alpha": torch.tensor(-1.0)}, "alpha must be finite and not negative"),
        ({"l2": torch.ones(2)}, "l2 must be a number"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ft.lasso(**dict(zip("XD", problem(), strict=True)) | change)


def test_the_core_may_start_its_threads_before_pytorch_is_imported():
    program = """
import sys, numpy as np, fewatoms as fa
from fewatoms import *
X = np.random.default_rng(0).normal(size=(2000, 32))
before = fa.omp(X, X[:64], 4, n_threads=2).toarray()
assert "torch" not in sys.modules
import torch
signals = torch.tensor(X, requires_grad=True)
codes = fa.torch.omp(signals, signals[:64], 4, n_threads=2)
(codes @ signals[:64]).sum().backward()
assert (codes.detach().numpy() == before).all() and signals.grad.isfinite().all()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
