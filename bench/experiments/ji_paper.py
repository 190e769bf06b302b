"""Table I and Figs. 5 to 8 of Ji et al., from a folder that holds mnist and natural-images."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import fewatoms as fa

PUBLISHED_ERROR = 2.64
PUBLISHED_IMPROVEMENT = 5.82


def grouping(model):
    """The share of adjacent cells that have the same class."""
    classes = model.class_map()
    return np.r_[(classes[1:] == classes[:-1]).ravel(), (classes[:, 1:] == classes[:, :-1]).ravel()].mean()


def table(mnist, n_seeds, n_threads):
    """Print the table, and return the last model of each row."""
    X, y, X_test, y_test = mnist
    rows = {
        "published rule": (fa.BidirectionalClassifier.paper("mnist"), PUBLISHED_ERROR),
        "published rule, α = 0": (
            fa.BidirectionalClassifier.paper("mnist", top_down=0),
            PUBLISHED_ERROR + PUBLISHED_IMPROVEMENT,
        ),
        "default": (fa.BidirectionalClassifier([(50, 50)], local=False), None),
        "default, α = 0": (fa.BidirectionalClassifier([(50, 50)], local=False, top_down=0, n_epochs=3), None),
    }
    print("| | test error, % | each seed | published | neighbours alike, % | mean entropy | processor s |")
    print("|---" * 7 + "|")
    for name, (model, published) in rows.items():
        results = []
        for seed in range(n_seeds):
            start = time.process_time()
            model.set_params(random_state=seed, n_threads=n_threads).fit(X, y)
            seconds = time.process_time() - start
            error = 100 * (1 - model.score(X_test, y_test))
            results.append((error, 100 * grouping(model), model.entropy_map().mean(), seconds))
        error, alike, entropy, seconds = np.mean(results, axis=0)
        each = ", ".join(f"{result[0]:.2f}" for result in results)
        quoted = "" if published is None else f"{published:.2f}"
        print(f"| {name} | {error:.2f} | {each} | {quoted} | {alike:.0f} | {entropy:.3f} | {seconds:.1f} |")
    return {name: model for name, (model, _) in rows.items()}


def natural_filters(folder, n_threads):
    """256 cells on 500,000 whitened 16×16 patches."""
    paths = sorted(folder.glob("*.tif*"))
    if not paths:
        raise SystemExit(f"{folder} has no TIFF images")
    counts = [len(part) for part in np.array_split(np.arange(500_000), len(paths))]
    images = [np.asarray(Image.open(path).convert("L"))[None] for path in paths]
    patches = np.vstack(
        [fa.patches.sample(images[i], (16, 16), count, random_state=i) for i, count in enumerate(counts)]
    )
    patches -= patches.mean(axis=1, keepdims=True)
    white = fa.Whitener(regularization=0.1, n_threads=n_threads).fit_transform(patches)
    # At unit length a white patch has cosines near 0.3, where the steps of Eq. 9 all but vanish.
    options = {"learning_rate": 30, "random_state": 0, "n_threads": n_threads}
    return {
        "winner alone (Algorithm 1)": fa.WinnerTakeAllMap.paper((16, 16), lateral=0, **options).fit(white),
        "with the lateral update": fa.WinnerTakeAllMap.paper((16, 16), **options).fit(white),
    }


def save_figure(path, plot, models):
    figure = Figure(figsize=(5.5 * len(models), 5), layout="constrained")
    for ax, (title, model) in zip(
        figure.subplots(1, len(models), squeeze=False)[0], models.items(), strict=True
    ):
        plot(model, ax=ax).set_title(title)
    figure.savefig(path, dpi=120)
    print("wrote", path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for the figures")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    filters = natural_filters(args.data / "natural-images", args.threads)
    models = table(fa.datasets.load_mnist(args.data / "mnist"), args.seeds, args.threads)
    save_figure(
        args.out / "fig5-filters.png",
        lambda model, ax: fa.plot.cells(model, order="updates", ax=ax),
        filters,
    )
    save_figure(args.out / "fig6-classes.png", fa.plot.class_map, models)
    save_figure(args.out / "fig7-entropy.png", fa.plot.entropy_map, models)
    save_figure(
        args.out / "fig8-imagined.png",
        lambda model, ax: fa.plot.imagined(model, random_state=0, ax=ax),
        models,
    )


if __name__ == "__main__":
    main()
