import csv
import re
import subprocess
import sys
import sysconfig
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command_line import run_command  # noqa: F401
from dataset_files import write_cifar10, write_mnist, write_norb
from fitted_models import CLASSES, IMAGES, LABELS, ROWS
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

import fewatoms as fa
from fewatoms.cli import _images
from fewatoms.cli._settings import parse_value


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def as_alpha(image, path):
    """Black ink, more or less transparent."""
    Image.fromarray(np.dstack([np.zeros((*image.size[::-1], 3), np.uint8), 255 - np.asarray(image)])).save(
        path
    )


def wide(image, path):
    Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(path)


# Ways to save a grey image, all of which look the same in a viewer.
KINDS = {
    "plain.png": Image.Image.save,
    "UPPER.PNG": Image.Image.save,
    "été à Zürich.jpeg": Image.Image.save,
    "colour.JPG": lambda image, path: image.convert("RGB").save(path),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path),
    "palette.png": lambda image, path: image.convert("RGB").quantize(64).save(path),
    "palette.gif": Image.Image.save,
    "alpha.png": as_alpha,
    "wide.png": wide,
    "wide.tif": wide,
    "turned.jpg": turned,
    "turned.png": turned,
    "turned.tiff": turned,
    "large.jpg": lambda image, path: image.resize((480, 320)).save(path),
    "odd.png": lambda image, path: image.resize((31, 47)).save(path),
}


def picture(label, seed):
    """16 × 24 pixels with one dark blob, whose place depends on the label."""
    rows, columns = np.mgrid[:16, :24] + np.random.default_rng(seed).normal(0, 0.5, (2, 1, 1))
    row, column = [(4, 5), (11, 18), (4, 18)][label]
    blob = np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (12 + 14 * label))
    return Image.fromarray((230 - 200 * blob).astype(np.uint8))


def write_pictures(folder, seed):
    for label, name in enumerate(["chat", unicodedata.normalize("NFD", "éléphant"), "=1+1"]):
        (folder / name / ".thumbnails").mkdir(parents=True)
        for i, (file, save) in enumerate(KINDS.items()):
            save(picture(label, seed + i), folder / name / file)
        for stray in ("Thumbs.db", ".DS_Store", "._plain.png", "notes.txt", ".thumbnails/a.png"):
            (folder / name / stray).write_bytes(b"not an image")
    picture(0, 0).save(folder / "cover.png")


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_image_is_read_as_it_looks(tmp_path, name):
    KINDS[name](picture(0, 0), tmp_path / name)
    found = _images.read_small(tmp_path / name, (16, 24))
    assert np.abs(found - np.asarray(picture(0, 0), int)[..., None]).max() < 12
    assert _images.usual_size([tmp_path / name]) == {"large.jpg": (43, 64), "odd.png": (47, 31)}.get(
        name, (16, 24)
    )


@pytest.mark.parametrize("model", ["bidirectional", "deep"])
def test_train_and_predict_on_folders_of_images(run, model):
    write_pictures(Path("train"), 0)
    write_pictures(Path("new"), 100)
    out, err = run("train", "train", "-o", "model", "--model", model)
    assert "45 samples of shape (16, 24)" in out
    assert "not images: 6" in err
    assert "cover.png" in err

    out, err = run("predict", "model", "new")
    labels = dict(line.split("\t") for line in out.splitlines())
    assert labels.pop(str(Path("new/cover.png"))) == "chat"
    assert len(labels) == 45
    assert all(
        unicodedata.normalize("NFC", Path(file).parent.name) == label for file, label in labels.items()
    )
    assert "accuracy: 100.00% of 45 samples" in err

    assert run("predict", "model", "new/=1+1/turned.jpg", "-o", "labels.csv", "-q") == ("", "")
    with open("labels.csv", encoding="utf-8", newline="") as file:
        assert [row[1] for row in csv.reader(file)] == ["'=1+1"]


@pytest.mark.parametrize("held_out", ["Test", "val"])
def test_a_folder_split_into_train_and_test(run, held_out):
    write_pictures(Path("data/train"), 0)
    for label, name in [(0, "chat"), (2, "=1+1")]:
        Path("data", held_out, name).mkdir(parents=True)
        picture(label, 99).convert("RGB").resize((50, 50)).save(Path("data", held_out, name, "a.png"))
    assert "test accuracy: 100.00% of 2 samples" in run("train", "data", "-o", "model")[0]
    assert [line.split("\t")[1] for line in run("predict", "model", "data")[0].splitlines()] == [
        "=1+1",
        "chat",
    ]
    files = [Path("data", held_out, name, "a.png") for name in ("chat", "=1+1")]
    assert run("predict", "model", *files)[0] == f"{files[0]}\tchat\n{files[1]}\t=1+1\n"


def test_a_class_may_be_called_train(run):
    for label, name in enumerate(["train", "bus"]):
        Path("data", name, "red").mkdir(parents=True)
        picture(label, 0).save(f"data/{name}/red/a.png")
    run("train", "data", "-o", "model")
    assert fa.load("model").classes_.tolist() == ["bus", "train"]


@pytest.mark.parametrize("white", [1.0, 255.0])
def test_image_files_are_put_on_the_scale_of_the_training_arrays(run, white):
    np.savez("data.npz", X=IMAGES * (white / 255), y=LABELS)
    Image.fromarray(IMAGES[0]).save("one.png")
    run("train", "data.npz", "-o", "model", "--model", "dictionary")
    run("predict", "model", "one.png", "-o", "codes.npy")
    model = fa.load("model")
    rows = IMAGES.reshape(len(IMAGES), -1)
    expected = model.transform(rows[:1] * (white / 255)).toarray()
    np.testing.assert_allclose(np.load("codes.npy"), expected, atol=1e-4 * abs(expected).max())

    # A new fit forgets what the command had recorded about the old samples.
    assert not hasattr(model.fit(rows), "input_shape_")
    assert model.value_range_ == (rows.min(), rows.max())


@pytest.mark.parametrize(("white", "in_file"), [(1, 255), (255, 255), (16, 16), (1, 1)])
def test_image_files_suit_a_model_fitted_in_python(run, white, in_file):
    stored = np.rint(IMAGES * (in_file / IMAGES.max())).astype(np.uint8)
    X = stored * (white / in_file)
    model = fa.WinnerTakeAllMap((2, 2), random_state=0).fit(X)
    fa.save(model, "model")
    Image.fromarray(stored[0]).save("one.png")
    run("predict", "model", "one.png", "-o", "codes.npy")
    np.testing.assert_allclose(np.load("codes.npy"), model.transform(X[:1]).toarray(), rtol=1e-5)


@pytest.mark.parametrize("X", [IMAGES / 127.5 - 1, (IMAGES - IMAGES.mean()) / IMAGES.std(), 257.0 * IMAGES])
def test_image_files_are_refused_by_a_model_trained_on_other_values(run, X):
    np.savez("data.npz", X=X, y=LABELS)
    Image.fromarray(IMAGES[0]).save("one.png")
    run("train", "data.npz", "-o", "model")
    assert "not pixels from 0 to 1 or to 255" in run("predict", "model", "one.png", status=1)[1]


def test_colour_is_kept_and_a_grey_file_can_still_be_classified(run):
    for name in ("red", "blue"):
        Path("data", name).mkdir(parents=True)
        for i in range(4):
            Image.new("RGB", (9, 7 + i), name).save(f"data/{name}/{i}.png")
    assert "(4, 6, 3)" in run("train", "data", "-o", "model", "--size", "4x6")[0]
    assert "100.00%" in run("predict", "model", "data")[1]
    picture(0, 0).save("tab\tand\nline.png" if sys.platform != "win32" else "grey.png")
    out, _ = run("predict", "model", next(Path().glob("*.png")))
    assert re.fullmatch(r"[^\t\n]+\t(red|blue)\n", out)


@pytest.mark.parametrize("write", [write_mnist, write_cifar10, write_norb])
def test_data_set_folders_train_on_one_split_and_predict_the_other(run, tmp_path, write):
    *_, y_test = write(tmp_path)
    out, err = run("train", ".", "-o", "model", "--quiet")
    assert f"test accuracy: 100.00% of {len(y_test)} samples" in out
    assert not err
    assert run("predict", "model", ".")[0].split() == [str(label) for label in y_test]


@pytest.mark.parametrize(
    "data", ["named.npz", "unnamed.npz", "split.npz", "mixed.npz", "X.npy --labels y.npy"]
)
def test_arrays_give_what_the_library_gives(run, data):
    np.savez("named.npz", X=IMAGES, y=LABELS)
    np.savez("unnamed.npz", IMAGES, LABELS[:, None])
    np.savez("split.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES, y_test=LABELS)
    np.savez("mixed.npz", train_images=IMAGES, labels=LABELS, notes=None)
    np.save("X.npy", np.asfortranarray(IMAGES))
    np.save("y.npy", LABELS)
    run("train", *data.split(), "-o", "model", "--set", "grids=[(3, 4)]", "--set", "rule=paper", "--seed", 4)
    expected = fa.BidirectionalClassifier([(3, 4)], rule="paper", random_state=4).fit(IMAGES, LABELS)
    np.testing.assert_array_equal(fa.load("model").components_, expected.components_)
    run("predict", "model", *data.split(), "-o", "labels.NPY")
    np.testing.assert_array_equal(np.load("labels.NPY"), expected.predict(IMAGES))


@pytest.mark.parametrize(
    ("model", "setting"), [("dictionary", "coder=OMPCoder(n_nonzero=2)"), ("map", "n_nonzero=2")]
)
def test_models_without_labels_predict_codes(run, model, setting):
    np.save("X.npy", IMAGES)
    run("train", "X.npy", "-o", "model", "--model", model, "--set", setting)
    run("predict", "model", "X.npy", "-o", "codes.npz")
    codes = sparse.load_npz("codes.npz").toarray()
    np.testing.assert_array_equal(codes, fa.load("model").transform(ROWS).toarray())
    assert np.count_nonzero(codes, axis=1).max() == 2
    Image.fromarray(IMAGES[0]).save("one.png")
    printed = run("predict", "model", "one.png")[0].split("\t")[1:]
    np.testing.assert_allclose(np.array(printed, float), codes[0], atol=0.05)


def test_finetuning_and_info(run):
    np.savez("data.npz", X=IMAGES, y=CLASSES)
    layers = "layers=[Layer((3, 3), n_atoms=8, coder=LassoCoder(0.1), pool=2, n_windows=500)]"
    run("train", "data.npz", "-o", "model", "--model", "deep", "--set", layers, "--finetune", 2)
    assert len(fa.load("model").history_["validation_loss"]) == 3
    lines = run("info", "model")[0].splitlines()
    assert {"estimator: DeepSparseClassifier", "precision: float32", "classes: [0, 1, 2]"} <= set(lines)
    assert f"simd: {fa.get_config()['simd']}" in run("info")[0]


@pytest.mark.parametrize(("dtype", "alpha"), [(np.uint8, False), (np.uint8, True), (np.uint16, False)])
def test_denoising_keeps_depth_and_transparency(run, dtype, alpha):
    unit = np.iinfo(dtype).max / 255
    clean = np.kron([[80, 170], [170, 80]], np.ones((20, 24)))
    noisy = ((clean + np.random.default_rng(0).normal(0, 15, clean.shape)) * unit).astype(dtype)
    Image.fromarray(np.dstack([noisy, clean.astype(dtype)]) if alpha else noisy).save("noisy.png")
    run("denoise", "noisy.png", "-o", "clean.png", "--sigma", 15)
    with Image.open("clean.png") as image:
        found = np.atleast_3d(image)
    assert np.sqrt(np.mean((found[..., 0] / unit - clean) ** 2)) < 7
    assert not alpha or np.array_equal(found[..., 1], clean)
    _, err = run("denoise", "noisy.png", "-o", "clean.npy")
    assert 12 < float(err.rpartition("estimated sigma:")[2]) < 18


def test_denoising_takes_the_axis_of_the_channels(run):
    noisy = np.random.default_rng(0).normal(size=(20, 24, 6))
    np.save("bands.npy", noisy)
    command = ("denoise", "bands.npy", "-o", "clean.npy", "--sigma", 0.5)
    assert "--channel-axis 2 or --channel-axis None" in run(*command, status=1)[1]
    for written, axis in (("-1", -1), ("None", None)):
        run(*command, "--channel-axis", written)
        np.testing.assert_array_equal(np.load("clean.npy"), fa.denoise(noisy, 0.5, channel_axis=axis))


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [
        ("", 2, "required: COMMAND"),
        ("train data.npz -o out --size big", 2, "HEIGHTxWIDTH"),
        ("train absent.npz -o out", 1, "absent.npz: No such file"),
        ("train text.json -o out", 1, "text.json as a .npy or .npz file"),
        ("train data.npz -o out --label y", 1, "--label applies to tables"),
        ("train data.npz -o out --folds 1", 1, "at least 2 folds"),
        ("train cut.npz -o out", 1, "cannot read cut.npz"),
        ("train objects.npz -o out", 1, r"cannot read y in objects.npz: .*astype\(str\)"),
        ("train sparse.npz -o out --model map", 1, "sparse.npz holds a sparse matrix"),
        ("train photos.zip -o out", 1, "photos.zip: it is an archive without arrays: unpack it"),
        ("train wrapped -o out", 1, "wrapped has the one class 'photos'"),
        ("predict model wide.png data.npz", 1, "data.npz is not one"),
        ("denoise pages.tif -o out.tif", 1, "it has 2 frames"),
        ("train odd.npz -o out", 1, "no array named X or X_train, only: a, b"),
        ("train nan.npy -o out", 1, "nan.npy has no labels"),
        ("train nan.npy -o out --model map", 1, "NaN"),
        ("train data.npz -o out --labels nan.npy", 1, "96 samples, but their labels"),
        ("train empty -o out", 1, "empty holds no images"),
        ("train broken -o out", 1, "cannot read the image .*cut.png"),
        ("train data.npz -o absent/out", 1, "--output is in absent"),
        ("train data.npz -o data.npz", 1, "would overwrite the input"),
        ("train data.npz -o out --set gird=3", 1, "--set gird: .* grids"),
        ("train data.npz -o out --set top_down=7", 1, "top_down"),
        ("train data.npz -o out --set grids=(90000,90000)", 1, "grid|memory"),
        ("train data.npz -o out --threads 0", 1, "n_threads"),
        ("train data.npz -o out --finetune 2", 1, "needs --model deep"),
        ("predict data.npz data.npz", 1, "data.npz is not a fewatoms model file"),
        ("predict model nan.npy", 1, "X has 3 features"),
        ("predict model wide.png", 1, r"shape \(36,\), not grey or RGB images"),
        ("predict model data.npz -o out.xlsx", 1, "must end in one of .csv, .npy"),
        ("denoise volume.npy -o out.png", 1, "write a .npy file"),
        ("denoise wide.png -o out.jpg", 1, "16 bits"),
        ("denoise wide.png -o out.png --sigma -1", 1, "sigma"),
        ("info text.json", 1, "not a fewatoms model file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, tmp_path, command, status, reason):
    np.savez("data.npz", X=ROWS, y=CLASSES)
    np.savez("objects.npz", X=ROWS, y=LABELS.astype(object))
    np.savez("odd.npz", a=ROWS, b=ROWS)
    np.save("volume.npy", np.zeros((9, 9, 9), np.uint8))
    np.save("nan.npy", np.full((4, 3), np.nan))
    Path("cut.npz").write_bytes(Path("data.npz").read_bytes()[:-40])
    Path("text.json").write_text("1, 2, 3, 4, 5")
    Path("empty").mkdir()
    Path("broken/a").mkdir(parents=True)
    wide(picture(0, 0), "wide.png")
    Path("broken/a/cut.png").write_bytes(Path("wide.png").read_bytes()[:90])
    sparse.save_npz("sparse.npz", sparse.csr_array(ROWS))
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.write("wide.png")
    for label in range(2):
        Path(f"wrapped/photos/{label}").mkdir(parents=True)
        picture(label, 0).save(f"wrapped/photos/{label}/a.png")
    picture(0, 0).save("pages.tif", save_all=True, append_images=[picture(1, 0)])
    fa.save(fa.BidirectionalClassifier([(2, 2)]).fit(ROWS, CLASSES), "model")
    before = sorted(tmp_path.rglob("*"))

    out, err = run(*command.split(), status=status)
    assert not out
    assert re.fullmatch(f"fewatoms: error: .*({reason}).*\n", err)
    assert sorted(tmp_path.rglob("*")) == before


literals = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner),
    max_leaves=5,
)


@settings(deadline=None, derandomize=True, database=None)
@given(literals)
def test_a_setting_is_read_as_python_reads_it(value):
    assert parse_value(repr(value)) == value


def test_a_setting_runs_no_code():
    assert parse_value("print(1)") == "print(1)"
    assert parse_value("[OMPCoder(3, select=residual, positive=true)]") == [
        fa.OMPCoder(3, select="residual", positive=True)
    ]


def test_the_demo_from_a_shell(tmp_path):
    script = Path(sysconfig.get_path("scripts"), "fewatoms")
    command = [script] if script.exists() else [sys.executable, "-m", "fewatoms"]
    out = subprocess.run([*command, "demo"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    accuracies = dict(re.findall(r"^(\w+) +([\d.]+)%", out, re.M))
    assert accuracies.keys() == {"bidirectional", "deep"}
    assert min(map(float, accuracies.values())) > 96
    with Image.open(tmp_path / "fewatoms-demo.png") as image:
        assert np.asarray(image.convert("L")).std() > 30
