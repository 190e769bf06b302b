"""OMP and the lasso as PyTorch programs write them: batched calls, with autograd for the gradient."""

import torch


def omp(X, D, n_nonzero):
    """The table method finds the supports of unit atoms, and one batched solve gives differentiable codes."""
    rows = torch.arange(len(X))
    with torch.no_grad():
        gram, correlations = D @ D.T, X @ D.T
        table = X.new_empty(len(X), n_nonzero, len(D))
        support = rows.new_empty(len(X), n_nonzero)
        for step in range(n_nonzero):
            support[:, step] = best = correlations.abs().argmax(dim=1)
            earlier = table[rows, :step, best]
            fresh = torch.baddbmm(gram[best, None], earlier[:, None], table[:, :step], alpha=-1)[:, 0]
            scale = fresh[rows, best, None].rsqrt()
            torch.mul(fresh, scale, out=table[:, step])
            correlations.addcmul_(table[:, step], correlations[rows, best, None] * scale, value=-1)
    atoms = torch.nn.functional.embedding(support, D)
    values = torch.linalg.solve(atoms @ atoms.mT, atoms @ X[..., None])[..., 0]
    return X.new_zeros(len(X), len(D)).scatter(1, support, values)


def fista(X, D, alpha, step, n_steps, positive=False):
    """`step` is one over the Gram matrix's largest eigenvalue. The gradient is the unrolled loop's."""
    codes = ahead = X.new_zeros(len(X), len(D))
    momentum, scaled = 1.0, step * D.T
    for _ in range(n_steps):
        moved = torch.addmm(ahead, torch.addmm(X, ahead, D, alpha=-1), scaled)
        last = codes
        codes = (
            (moved - step * alpha).relu() if positive else torch.nn.functional.softshrink(moved, step * alpha)
        )
        momentum, before = (1 + (1 + 4 * momentum**2) ** 0.5) / 2, momentum
        ahead = torch.lerp(last, codes, 1 + (before - 1) / momentum)
    return codes
