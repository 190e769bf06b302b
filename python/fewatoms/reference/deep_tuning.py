"""The two rules that fine-tune a deep network: the paper's putback, and the exact gradient."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .convolutions import deep_convolutions, differentiate_convolutions
from .deep import Array, DeepLayer, Head, deep_head, ends_a_branch, first_map, forward, step_up, unit


def _by_layer(values: Array, features: Sequence[Array]) -> list[Array]:
    return np.split(values, np.cumsum([z.shape[1] for z in features]), axis=1)[:-1]  # The rest are levels.


def _through_pools(
    unpool: Callable[[Array, Array, Array], Array],
    layer: DeepLayer,
    below: Array,
    y: Array,
    from_head: Array,
    from_above: Array | None,
) -> Array:
    """What the head and the layer above hand down to the codes, by way of `unpool`."""
    total = np.zeros_like(y)
    if from_head.size:
        total += unpool(y, layer.shares(below.shape[1:], True), from_head)
    if from_above is not None:
        total += unpool(y, layer.shares(below.shape[1:], False), from_above)
    return total


def deep_putback(
    maps: Array,
    targets: Array,
    layers: Sequence[DeepLayer],
    head: Head,
    ridge: float,
    learning_rate: float,
    head_rate: float,
    given: tuple[Head, Array] | None = None,
) -> tuple[list[DeepLayer], Head]:
    """One round of Algorithm 1. The rates α, β and γ are scaled as in ``DeepSparseClassifier.finetune``.

    For samples other than those of the fit, `given` is the network's head with the gains of its features.
    That head is then corrected, where the paper fits a new one.
    """
    weights, bias = head
    steps = forward(maps, layers)
    features = [z for _, _, z in steps]

    levels = layers[0].levels(maps)

    # Down-propagation.
    alpha = head_rate * len(bias) / np.square(weights).sum()
    correction = alpha * (targets - np.hstack([*features, levels]) @ weights - bias) @ weights.T  # Eq. 3
    by_layer = _by_layer(correction, features)
    differences: list[Array] = []
    from_above = None
    for layer, (below, y, _), from_head in reversed(list(zip(layers, steps, by_layer, strict=True))):
        difference = _through_pools(layer.put_back, layer, below, y, from_head, from_above)
        differences.insert(0, difference)
        from_above = None
        if below is not maps:
            from_above = layer.correct_map(below, (y + difference) @ layer.atoms - layer.signals(below))

    # Up-propagation.
    tuned, features, below = [], [], maps
    for layer, (_, y, _), difference in zip(layers, steps, differences, strict=True):
        residuals = (y + difference) @ layer.atoms - layer.signals(below)
        gradient = np.concatenate(difference).T @ np.concatenate(residuals)  # Eq. 6 and 7
        beta = learning_rate * len(gradient) ** 0.5 / np.linalg.norm(gradient)
        tuned.append(replace(layer, atoms=unit(layer.atoms - beta * gradient)))  # Eq. 5
        is_last = ends_a_branch(layer, layers)
        _, z, above = step_up(tuned[-1], below, is_last)
        below = maps if is_last else above
        features.append(z)
    top = np.hstack([*features, levels])
    if given is None:
        return tuned, deep_head(top, targets, ridge)
    (weights, bias), gain = given
    more_weights, more_bias = deep_head(top, targets - top @ weights - bias, ridge, gain)
    return tuned, (weights + more_weights, bias + more_bias)


def _solve_on_supports(y: Array, g: Array, gram: Array) -> Array:
    """Each row's b, with gram[A, A] b[A] = g[A] on the support A of its code, and zeros elsewhere."""
    width = max(1, np.count_nonzero(y, axis=1).max())
    supports = np.argsort(y == 0, axis=1, kind="stable")[:, :width]
    used = np.take_along_axis(y, supports, axis=1)[:, :, None] != 0
    systems = np.where(
        used & used.swapaxes(1, 2),
        gram[supports[:, :, None], supports[:, None]],
        np.eye(width, dtype=y.dtype),
    )
    solutions = np.linalg.solve(systems, used * np.take_along_axis(g, supports, axis=1)[:, :, None])
    b = np.zeros_like(y)
    np.put_along_axis(b, supports, solutions[:, :, 0], axis=1)
    return b


def deep_gradient(
    maps: Array, targets: Array, layers: Sequence[DeepLayer], head: Head, kernels: Sequence[Array] = ()
) -> tuple[float, list[Array]]:
    """The mean cross-entropy of the logits of `head` and any `kernels`, and its derivative by the atoms."""
    weights, bias = head
    steps = forward(maps, layers)
    features = [z for _, _, z in steps]
    logits = np.hstack([*features, layers[0].levels(maps)]) @ weights + bias
    if kernels:
        logits = logits + deep_convolutions(first_map(maps, layers), kernels)
    log_probabilities = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    by_logits = (np.exp(log_probabilities) - targets) / len(maps)
    by_layer = _by_layer(by_logits @ weights.T, features)

    gradients: list[Array] = []
    from_above = None
    for layer, (below, y, _), from_head in reversed(list(zip(layers, steps, by_layer, strict=True))):
        g = _through_pools(layer.differentiate_pool, layer, below, y, from_head, from_above)
        if kernels and layer is layers[0]:
            by_map, _ = differentiate_convolutions(first_map(maps, layers), kernels, by_logits)
            g += layer.differentiate_pool(y, layer.shares(maps.shape[1:], False), by_map)
        D, x, codes = layer.atoms, np.concatenate(layer.signals(below)), np.concatenate(y)
        gram = D @ D.T + getattr(layer.options.coder, "l2", 0) * np.eye(len(D), dtype=D.dtype)
        b = _solve_on_supports(codes, np.concatenate(g), gram)
        by_x = b @ D
        gradients.insert(0, b.T @ (x - codes @ D) - codes.T @ by_x)
        from_above = None
        if below is not maps:
            from_above = layer.differentiate_signals(below, by_x.reshape(*y.shape[:2], -1))
    return float(-(targets * log_probabilities).sum() / len(maps)), gradients
