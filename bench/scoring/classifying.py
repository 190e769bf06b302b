"""Both classifiers, the deep encoder and fine-tuning. A problem is a list of splits, to be averaged."""

from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import fewatoms as fa

from . import sources
from .case import Case
from .sources import Split, flat, split_at

CELLS = fa.BidirectionalClassifier(random_state=0, n_threads=1)
DEEP = fa.DeepSparseClassifier(random_state=0, n_threads=1)
ENCODER = fa.DeepSparseEncoder(random_state=0, n_threads=1)
RIDGE = RidgeClassifierCV(np.logspace(-3, 9, 13))
N_GENERATED_TESTS = 10_000


def fit(model, X, y):
    return model.fit(X, y)


def stream_by_class(model, X, y):
    order = np.argsort(y, kind="stable")
    return model.partial_fit(X[order], y[order])


def finetune(model, X, y):
    return model.fit(X, y).finetune(X, y)


def fit_all_but(n_new, model, X, y):
    return model.fit(X[:-n_new], y[:-n_new])


def finetune_on_last(n_new, model, X, y):
    return fit_all_but(n_new, model, X, y).finetune(X[-n_new:], y[-n_new:])


def judge(model, splits, train=fit):
    figures = []
    for X, y, X_test, y_test in splits:
        fitted = train(clone(model), X, y)
        figures.append({"accuracy": np.mean(fitted.predict(X_test) == y_test)})
        if hasattr(fitted, "predict_proba"):
            figures[-1]["log loss"] = log_loss(y_test, fitted.predict_proba(X_test), labels=fitted.classes_)
    return {measure: np.mean([fold[measure] for fold in figures]) for measure in figures[0]}


def on_rows(*steps):
    return partial(judge, make_pipeline(FunctionTransformer(flat), *steps))


def nearest_neighbour(splits):
    """Its probabilities are 0 or 1, so it has no log loss worth the name."""
    return {"accuracy": on_rows(KNeighborsClassifier(1))(splits)["accuracy"]}


LOGISTIC = on_rows(StandardScaler(), LogisticRegression(max_iter=300))
SCALED = {
    "5-NN": on_rows(StandardScaler(), KNeighborsClassifier(5)),
    "logistic": LOGISTIC,
    "RBF SVM": on_rows(StandardScaler(), SVC()),
}
RAW = {"ridge": on_rows(RIDGE), "1-NN": nearest_neighbour, "logistic": LOGISTIC}


def folds(name, data):
    X, y = sources.table(data, name)
    cuts = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    return [Split(X[train], y[train], X[test], y[test]) for train, test in cuts]


def series(name, data):
    return [sources.series(data, name)]


def images(name, n_train, data, step=1):
    return [sources.images(data, name, n_train, 1000, step)]


def gaussians(n_train, gap, units, _):
    """Two classes whose means lie `gap` deviations apart, along the diagonal."""
    y = np.arange(n_train + N_GENERATED_TESTS) % 2
    X = np.random.default_rng(0).normal(size=(len(y), len(units)))
    return [split_at(n_train, (X + (y[:, None] - 0.5) * gap / np.sqrt(len(units))) * units, y)]


def bayes_for_gaussians(gap, units, splits):
    [(_, _, X, y)] = splits
    log_odds = (X / units).sum(axis=1) * gap / np.sqrt(len(units))
    return {"accuracy": np.mean((log_odds > 0) == y), "log loss": log_loss(y, expit(log_odds))}


def gaussian_case(data, n_train, gap, units, model=CELLS):
    load, best = partial(gaussians, n_train, gap, units), partial(bayes_for_gaussians, gap, units)
    baselines = {"Bayes' rule": best, "logistic": LOGISTIC}
    return Case("BidirectionalClassifier", f"Gaussians, {data}", load, partial(judge, model), baselines)


PHASES = np.outer([0.3, 0.45, 0.6], np.arange(100))


def tones(units, _):
    """Three channels of noise. The first also holds one of three tones, at any phase."""
    rng = np.random.default_rng(0)
    y, X = np.arange(600) % 3, rng.normal(size=(600, 100, 3))
    X[:, :, 0] += np.sin(PHASES[y] + rng.uniform(0, 2 * np.pi, (600, 1)))
    return [split_at(200, X * units, y)]


def matched_filter(splits):
    [(_, _, X, y)] = splits
    return {"accuracy": np.mean(abs(X[:, :, 0] @ np.exp(1j * PHASES).T).argmax(axis=1) == y)}


def dark_and_bright(_):
    y = np.arange(300) % 2
    X = np.random.default_rng(0).normal(80 + 80 * y[:, None, None], 20, (300, 16, 16))
    return [split_at(100, X.clip(0, 255).astype(np.uint8), y)]


def spectra_on_baselines(_):
    """One small peak for each class, on a parabola that is sixty times as high."""
    rng, at = np.random.default_rng(0), np.linspace(0, 1, 200)
    y = np.arange(1600) % 4
    peaks = 0.05 * np.exp(-(((at - np.c_[[0.2, 0.4, 0.6, 0.8]]) / 0.015) ** 2))
    baselines = 3 * rng.normal(size=(1600, 3)) @ [at**0, at, at**2]
    return [split_at(600, peaks[y] + baselines + rng.normal(0, 0.02, baselines.shape), y)]


def with_row_numbers(data):
    X, y = sources.table(data, "letter")
    return [split_at(1000, np.column_stack([np.arange(4000), X[:4000]]), y[:4000])]


def with_hot_pixels(data):
    """In one training image of a hundred."""
    [split] = images("MNIST", 1000, data)
    X = split.X_train.astype(np.uint16)
    X[::100, 9, 9] = 65535
    return [split._replace(X_train=X)]


def stream_by_column(model, X, y):
    order = np.argsort(X[:, 0], kind="stable")
    return model.partial_fit(X[order], y[order])


def cells_case(data, load, baselines, train=fit, family=""):
    default = partial(judge, CELLS, train=train)
    return Case("BidirectionalClassifier", data, load, default, baselines, family=family)


def deep_case(data, load, baselines=RAW, family=""):
    return Case("DeepSparseClassifier", data, load, partial(judge, DEEP), baselines, family=family)


def finetune_case(data, load, before=fit, after=finetune):
    controls = {"before": partial(judge, DEEP, train=before)}
    return Case("finetune", data, load, partial(judge, DEEP, train=after), controls=controls)


TONE_BASELINES = {"matched filter": matched_filter, **RAW}
CASES = [
    deep_case("CIFAR-10, 1,000 images", partial(images, "CIFAR-10", 1000)),
    deep_case("MNIST, 1,000 images", partial(images, "MNIST", 1000)),
    deep_case("MNIST, 50 images", partial(images, "MNIST", 50, step=2)),
    *(deep_case(f"series {name}", partial(series, name), family="series") for name in sources.SERIES),
    deep_case("tones in three channels", partial(tones, [1, 1, 1]), TONE_BASELINES),
    deep_case("tones, channels in unlike units", partial(tones, [1, 100, 0.01]), TONE_BASELINES),
    deep_case("dark and bright images", dark_and_bright),
    Case(
        "DeepSparseEncoder",
        "series GunPoint, under ridge",
        partial(series, "GunPoint"),
        partial(judge, make_pipeline(ENCODER, StandardScaler(), RIDGE)),
        RAW,
    ),
    finetune_case("series ArrowHead", partial(series, "ArrowHead")),
    finetune_case("MNIST, the same 500 images", partial(images, "MNIST", 500, step=2)),
    finetune_case(
        "MNIST, 50 new images after 2,000",
        partial(images, "MNIST", 2050, step=2),
        before=partial(fit_all_but, 50),
        after=partial(finetune_on_last, 50),
    ),
    *(cells_case(f"table {name}", partial(folds, name), SCALED, family="tables") for name in sources.TABLES),
    cells_case("CIFAR-10, 3,000 images", partial(images, "CIFAR-10", 3000), RAW),
    cells_case("MNIST, 10,000 images", partial(images, "MNIST", 10_000), RAW),
    cells_case("MNIST, 10,000 streamed by class", partial(images, "MNIST", 10_000), RAW, stream_by_class),
    cells_case("MNIST, 1,000 images with hot pixels", with_hot_pixels, RAW),
    cells_case("spectra on varying baselines", spectra_on_baselines, SCALED | {"ridge": RAW["ridge"]}),
    cells_case("table with row numbers", with_row_numbers, SCALED),
    cells_case("table letter, streamed by a column", partial(folds, "letter"), SCALED, stream_by_column),
    gaussian_case("10 features", 10_000, 1.5, np.ones(10)),
    gaussian_case("50 features", 10_000, 1.0, np.ones(50)),
    gaussian_case("unlike units", 10_000, 3.0, np.logspace(-2, 2, 10)),
    gaussian_case("3×3 grid", 30_000, 1.5, np.ones(10), clone(CELLS).set_params(grids=[(3, 3)])),
]
