"""Tensors in and out, with and without the backward pass, against PyTorch's own operations on the CPU."""

import functools

import numpy as np
import pytest
import torch
from coding_problems import alpha_giving, objective, signals_and_atoms
from peers import torch_coding

import fewatoms as fa

TABLE = "Tensors, float32, one thread, signals per second"
# Features, atoms, nonzeros, and signals in a batch.
SHAPES = [(64, 256, 10, 512), (128, 4096, 16, 128)]
FISTA_GAP = 1e-4


@functools.cache
def fista_for(data, shape):
    """FISTA is given its step, and the fewest steps that come within FISTA_GAP of the objective."""
    X, D = signals_and_atoms(data, *shape[:2])
    X, alpha = X[:64], alpha_giving(data, *shape[:3])
    best = objective(X, D, fa.lasso(X, D, alpha), alpha)
    solve = functools.partial(torch_coding.fista, alpha=alpha, step=float(np.linalg.norm(D, 2)) ** -2)
    for n_steps in np.geomspace(16, 4096, 33, dtype=int).tolist():
        codes = solve(torch.tensor(X), torch.tensor(D), n_steps=n_steps)
        if objective(X, D, codes.numpy(), alpha) <= (1 + FISTA_GAP) * best:
            return functools.partial(solve, n_steps=n_steps)
    raise AssertionError("FISTA does not converge")


def on_support(X, D, codes, alpha):
    """The same codes, by a formula that autograd can differentiate."""
    result = torch.zeros(codes.shape, dtype=torch.float64)
    for row, signs in enumerate(codes.detach().sign()):
        atoms = D[signs != 0].double()
        slopes = atoms @ X[row].double() - alpha * signs[signs != 0]
        result[row, signs != 0] = torch.linalg.solve(atoms @ atoms.T, slopes)
    return result


@pytest.mark.parametrize("side", ["fewatoms", "PyTorch", "reference"])
@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("method", ["omp", "lasso"])
@pytest.mark.parametrize("shape", SHAPES)
def test_tensors(measure, data, side, backward, method, shape):
    if side == "reference" and backward:
        pytest.skip("it has no gradient through a batch of codes")
    torch.set_num_threads(1)
    X, D = signals_and_atoms(data, *shape[:2])
    X, limit = X[: 16 if side == "reference" else shape[3]], shape[2]
    alpha = alpha_giving(data, *shape[:3]) if method == "lasso" else 0.0
    if side == "PyTorch":
        solve = fista_for(data, shape) if alpha else functools.partial(torch_coding.omp, n_nonzero=limit)
    else:
        module = fa.torch if side == "fewatoms" else fa.reference
        solve = functools.partial(
            getattr(module, method), **{"alpha" if alpha else "n_nonzero": alpha or limit}
        )
    inputs = [torch.tensor(rows, requires_grad=backward) for rows in (X, D)]

    def loss_gradient(codes):
        return torch.autograd.grad(codes.square().sum(), inputs)[1]

    def call():
        codes = torch.as_tensor(solve(X, D) if side == "reference" else solve(*inputs))
        return codes, loss_gradient(codes) if backward else None

    row = f"{'lasso' if alpha else 'OMP'}, {shape[0]} × {shape[1]:,}, {limit}" + backward * ", and backward"
    (codes, gradient), notes = measure(call, table=TABLE, row=row, side=side, items=len(X), rounds=3)
    best = objective(X[:16], D, getattr(fa.reference, method)(X[:16], D, alpha or limit), alpha)
    assert objective(X[:16], D, codes[:16].detach().numpy(), alpha) == pytest.approx(best, rel=1e-3)
    if backward:
        exact = loss_gradient(on_support(*inputs, getattr(fa.torch, method)(*inputs, alpha or limit), alpha))
        notes["gradient off by"] = float((gradient - exact).norm() / exact.norm())
        assert side != "fewatoms" or notes["gradient off by"] < 1e-4


@pytest.mark.parametrize("method", ["omp", "positive lasso"])
def test_activations_get_the_codes_of_pytorchs_solvers(method):
    """The migration page's other rows: bfloat16 with leading axes, on a parameter. Nothing is timed."""
    torch.manual_seed(0)
    X = torch.randn(4, 10, 64).bfloat16()
    D = torch.nn.Parameter(torch.nn.functional.normalize(torch.randn(128, 64)))
    rows = X.flatten(0, 1).float()
    with torch.no_grad():
        if method == "omp":
            ours, theirs = fa.torch.omp(X, D, 8), torch_coding.omp(rows, D, 8)
        else:
            step = float(torch.linalg.matrix_norm(D, 2)) ** -2
            ours = fa.torch.lasso(X, D, 1.0, positive=True)
            theirs = torch_coding.fista(rows, D, 1.0, step, 1000, positive=True)
    assert theirs.any()
    torch.testing.assert_close(ours.flatten(0, 1), theirs, atol=1e-3, rtol=0)
