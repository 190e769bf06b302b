"""Dictionary learning with scikit-learn."""

from sklearn.decomposition import MiniBatchDictionaryLearning


def learner(D, alpha):
    """Coordinate descent is faster here than the default, LARS."""
    return MiniBatchDictionaryLearning(
        len(D), alpha=alpha, dict_init=D.copy(), fit_algorithm="cd", random_state=0
    )


def train(batches, D, alpha):
    model = learner(D, alpha)
    for batch in batches:
        model.partial_fit(batch)
    return model.components_
