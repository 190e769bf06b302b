"""`fewatoms demo`: both networks on the digits that come with scikit-learn."""

import time
from pathlib import Path
from typing import Any

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fewatoms as fa

from .._io.files import replacing
from .._runtime.extras import import_extra
from ._output import note, require_output, visible


def _draw(figures: Any, cells: Any, deep: Any, images: Any, output: Path) -> None:
    figure = figures.Figure(figsize=(12, 4.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3, gridspec_kw={"wspace": 0.06})
    fa.plot.cells(cells, ax=left).set_title("Bidirectional network\nits grid of cells")
    fa.plot.layer_atoms(deep, n_atoms=36, ax=middle).set_title("Deep network, layer 1\nits atoms")
    fa.plot.layer_examples(deep, images, 1, n_atoms=8, n_examples=8, ax=right).set_title(
        "Deep network, layer 2\npieces of digits that excite an atom"
    )
    for ax in figure.axes:
        ax.set(aspect="auto", box_aspect=1)
    with replacing(output) as path:
        figure.savefig(path, dpi=120)


def demo(*, output: Path, threads: int | None) -> None:
    require_output(output, suffixes=(".png", ".pdf", ".svg"))
    digits = load_digits()
    X_train, X_test, y_train, y_test = train_test_split(
        digits.images.astype("uint8"), digits.target, test_size=0.25, stratify=digits.target, random_state=0
    )
    print(f"Handwritten digits of 8 x 8 pixels: {len(X_train)} to learn from, {len(X_test)} held out.")
    print(f"fewatoms {fa.__version__}, SIMD level {fa.get_config()['simd']}.\n")
    print(f"{'network':<15}{'held-out accuracy':>18}{'training':>12}{'predictions/s':>16}")

    cells = fa.BidirectionalClassifier(random_state=0, n_threads=threads)
    deep = fa.DeepSparseClassifier(random_state=0, n_threads=threads)
    for name, network in (("bidirectional", cells), ("deep", deep)):
        start = time.perf_counter()
        network.fit(X_train, y_train)
        trained = time.perf_counter()
        predicted = network.predict(X_test)
        rate = len(X_test) / (time.perf_counter() - trained)
        print(
            f"{name:<15}{(predicted == y_test).mean():>18.1%}{trained - start:>10.2f} s{rate:>16,.0f}",
            flush=True,
        )

    try:
        figures = import_extra("matplotlib.figure", "plot")
    except ModuleNotFoundError as error:
        note(f"fewatoms: warning: no picture was drawn. {error}")
        return
    _draw(figures, cells, deep, X_test, output)
    print("\nWhat they learned is drawn in", visible(output))
