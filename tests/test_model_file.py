import json
import pickle
import re
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from fitted_models import (
    CLASSES,
    LABELS,
    LARGE_IMAGES,
    NAMES,
    ROWS,
    VERSION_1_NAMES,
    answers,
    fitted,
    targets,
    unfitted,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fewatoms as fa
from fewatoms._core.model_file import read_state, write_state
from fewatoms._runtime.calls import run_on

VERSION_1 = Path(__file__).parent / "data" / "version1"
VERSION_2 = VERSION_1.with_name("version2")
RUN = run_on(1)
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle.safetensors"


@pytest.fixture(scope="module")
def shared_path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model"


def reloaded(model, path):
    fa.save(model, path)
    return fa.load(path)


def split(content):
    (length,) = struct.unpack_from("<Q", content)
    return json.loads(content[8 : 8 + length]), content[8 + length : -4]


def joined(header, data):
    """A file as docs/reference/model-format.md describes it."""
    text = json.dumps(header).encode()
    body = struct.pack("<Q", len(text)) + text + data
    return body + struct.pack("<I", zlib.crc32(body))


def test_every_estimator_is_covered():
    exported = (getattr(fa, name) for name in fa.__all__)
    estimators = {kind for kind in exported if isinstance(kind, type) and hasattr(kind, "fit")}
    assert {type(unfitted(name)) for name in NAMES} == estimators


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_saving_loading_and_going_on_equals_never_stopping(path, name, dtype):
    model = fitted(name, dtype)
    twin = reloaded(model, path)
    assert vars(twin).keys() == vars(model).keys()
    np.testing.assert_equal(twin.get_params(), model.get_params())
    np.testing.assert_array_equal(answers(twin), answers(model), strict=True)

    files = []
    for each in (model, twin):
        if hasattr(each, "partial_fit"):
            each.partial_fit(ROWS[64:], targets(each)[64:])
        elif hasattr(each, "finetune"):
            each.finetune(ROWS, targets(each), n_epochs=1)
        fa.save(each, path)
        files.append(path.read_bytes())
    assert files[0] == files[1]
    np.testing.assert_array_equal(answers(twin), answers(model), strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_an_unfitted_estimator_keeps_its_parameters(path, name):
    np.testing.assert_equal(reloaded(unfitted(name), path).get_params(), unfitted(name).get_params())


@pytest.mark.parametrize("name", VERSION_1_NAMES)
def test_version_1_files_still_give_their_answers(name):
    with np.load(VERSION_1 / "answers.npz") as saved:
        expected = saved[name]
    found = answers(fa.load(VERSION_1 / f"{name}.safetensors"))
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", [*NAMES, "local", "convolutions"])
def test_version_2_files_still_give_their_answers(name):
    with np.load(VERSION_2 / "answers.npz") as saved:
        expected = saved[name]
    model = fa.load(VERSION_2 / f"{name}.safetensors")
    found = answers(model) if name in NAMES else model.decision_function(LARGE_IMAGES)
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", VERSION_1_NAMES)
def test_version_1_files_get_todays_options_and_go_on_learning(path, name):
    old = fa.load(VERSION_1 / f"{name}.safetensors")
    # Whether to mirror is a choice that the data made.
    fresh = clone(old).set_params(mirror=old.mirror_) if hasattr(old, "mirror_") else clone(old)
    found, expected = (
        {key: value for key, value in model._model.state().items() if key.startswith("options.")}
        for model in (old, fresh.fit(ROWS[:64], targets(old)[:64]))
    )
    np.testing.assert_equal(found, expected)
    assert vars(old).keys() == vars(fitted(name)).keys() - {
        "value_range_",
        "_row_counts",
        "_time_last",
        "_any_length",
    }
    if hasattr(old, "partial_fit"):
        old.partial_fit(ROWS, targets(old))
    elif hasattr(old, "finetune"):
        old.finetune(ROWS, targets(old), n_epochs=1)
    np.testing.assert_array_equal(answers(reloaded(old, path)), answers(old))


def test_what_version_1_held_among_the_attributes_is_kept(path):
    content = (VERSION_1 / "whitener.safetensors").read_bytes()
    description = json.loads(split(content)[0]["__metadata__"]["estimator"])
    description["attributes"] |= {
        "_value_range": {"type": "tuple", "value": [0.0, 249.0]},
        "input_shape_": {"type": "tuple", "value": [6, 6]},
        "_sklearn_output_config": {"type": "dict", "value": [["transform", "pandas"]]},
        "author": "me",
    }
    path.write_bytes(with_metadata(estimator=json.dumps(description), trained_on_image_files="yes")(content))
    old = fa.load(path)
    for model in (old, reloaded(old, path)):
        assert (model.value_range_, model.input_shape_, model.author) == ((0, 249), (6, 6), "me")
        assert model._from_image_files
        assert isinstance(model.transform(ROWS), pd.DataFrame)
    assert old.partial_fit(ROWS + 9.0).value_range_ == (0, 258)
    assert not old.fit(ROWS[:, :9])._from_image_files
    assert not hasattr(old, "input_shape_")


@pytest.mark.parametrize("name", NAMES)
def test_a_file_holds_no_private_name(path, name):
    model = fitted(name)
    fa.save(model.set_output(transform="pandas") if hasattr(model, "set_output") else model, path)
    header, _ = split(path.read_bytes())
    assert header["__metadata__"]["format_version"] == "2"
    del header["__crc32__"]
    text = json.dumps([header.pop("__metadata__"), list(header)])
    assert not re.findall(rf'[".]_\w+|{type(model._model).__name__}', text)


def save_as_cpp(model, path, dtype):
    write_state(model._model.state() | {"precision": np.dtype(dtype).name}, path, RUN)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_a_file_from_cpp_is_the_matching_estimator(path, name, dtype):
    model = fitted(name, dtype)
    if name == "encoder":  # In C++, a dictionary has the precision of its encoder.
        model.set_params(dictionary=model.dictionary.astype(dtype)).fit()
    save_as_cpp(model, path, dtype)
    twin = fa.load(path)
    assert type(twin) is type(model)
    np.testing.assert_array_equal(answers(twin), answers(model), strict=True)
    np.testing.assert_array_equal(answers(reloaded(twin, path)), answers(model), strict=True)
    if is_classifier(model):
        np.testing.assert_array_equal(model.classes_[twin.predict(ROWS)], model.predict(ROWS))

    # Its parameters give the core the same options again.
    found, expected = (
        {key: value for key, value in each._model.state().items() if re.match(r"options\.(?!seed)", key)}
        for each in (clone(twin).fit(ROWS, targets(twin)), model)
    )
    np.testing.assert_equal(found, expected)


def test_a_learner_from_cpp_that_has_not_started_is_unfitted(path):
    save_as_cpp(fa.DictionaryLearner(5).partial_fit(np.ones((3, 36))), path, np.float64)
    learner = fa.load(path)
    with pytest.raises(NotFittedError):
        learner.transform(ROWS)
    assert learner.partial_fit(ROWS).components_.shape == (5, 36)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-3, 7, 2**40]),
        np.array([1, 2, 3], ">i2"),
        np.array([1.0, 2.0, 4.0]),
        np.array([True, False, True]),
        np.array(["007", "né\n", "\udcff"]),
        np.array(["b", "a", "猫"], object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_values_and_kind(path, classes):
    model = unfitted("contrastive").fit(ROWS, classes[CLASSES])
    expected, found = model.predict(ROWS), reloaded(model, path).predict(ROWS)
    assert found.dtype.kind == expected.dtype.kind
    assert found.tolist() == expected.tolist()


def test_the_labels_for_cpp_are_in_the_order_of_the_core(path):
    fa.save(unfitted("contrastive").partial_fit(ROWS, LABELS), path)
    assert json.loads(read_state(path, RUN)["labels"]) == LABELS[:3].tolist()


def test_column_names_and_the_output_container_are_kept(path):
    table = pd.DataFrame(ROWS[:, :3], columns=["a", "é", "c"])
    model = fa.Whitener().set_output(transform="pandas").fit(table)
    pd.testing.assert_frame_equal(reloaded(model, path).transform(table), model.transform(table))
    pd.testing.assert_frame_equal(reloaded(clone(model), path).fit_transform(table), model.transform(table))


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_random_generator_goes_on_where_it_was(path, make):
    model = unfitted("map").set_params(random_state=make(5)).fit(ROWS)
    twin = reloaded(model, path)
    np.testing.assert_array_equal(twin.fit(ROWS).components_, model.fit(ROWS).components_)


plain_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | arrays.arrays(
        arrays.scalar_dtypes().filter(lambda t: t.kind != "c"), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@quick
@given(plain_values)
def test_any_plain_value_comes_back(shared_path, value):
    found = reloaded(fa.DictionaryLearner(init=value), shared_path).init
    assert type(found) is type(value)
    np.testing.assert_equal(found, value)


def test_the_file_is_safetensors_with_a_crc(path):
    model = fitted("online")
    fa.save(model, path)
    tensors, content = safetensors.numpy.load_file(path), path.read_bytes()
    assert tensors["__crc32__"].tobytes() == content[-4:] == struct.pack("<I", zlib.crc32(content[:-4]))
    assert any(np.array_equal(tensor, model.components_) for tensor in tensors.values())
    path.write_bytes(joined(*split(content)))
    np.testing.assert_array_equal(answers(fa.load(path)), answers(model))


def rewrite(path, change=lambda tensors, metadata: None):
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = safetensors.numpy.load(path.read_bytes())
    change(tensors, metadata)
    path.write_bytes(safetensors.numpy.save(tensors, metadata or None))


@pytest.mark.parametrize("name", VERSION_1_NAMES)
def test_a_file_written_again_by_safetensors_loads_whole(path, name):
    original = VERSION_1 / f"{name}.safetensors"
    path.write_bytes(original.read_bytes())
    rewrite(path)
    assert path.read_bytes() != original.read_bytes()
    np.testing.assert_equal(read_state(path, RUN), read_state(original, RUN))


def test_the_checksum_may_lie_among_the_tensors(path):
    state = {"A": np.arange(3, dtype="u1"), "z": np.arange(5, dtype="u1"), "none": np.ones(0), "t": "é\n猫"}
    write_state(state, path, RUN)
    rewrite(path)
    assert path.read_bytes().endswith(state["z"].tobytes())
    np.testing.assert_equal(read_state(path, RUN), state)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tensors, texts: texts.clear(), "but not its metadata"),
        (lambda tensors, texts: texts.update(format="pt"), "but not its metadata"),
        (lambda tensors, texts: tensors.pop("__crc32__"), "has lost its checksum"),
        (lambda tensors, texts: tensors.update(__crc32__=np.zeros(4)), "checksum has 32 bytes"),
        (lambda tensors, texts: texts.update(author="me"), "another program.*changed"),
        (lambda tensors, texts: tensors.pop("dictionary"), "another program.*changed"),
        (
            lambda tensors, texts: tensors.update(dictionary=-tensors["dictionary"]),
            "another program.*changed",
        ),
    ],
)
def test_what_another_program_changed_is_named(path, change, reason):
    fa.save(fitted("online"), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=reason):
        fa.load(path)


def test_damage_to_a_file_written_again_is_caught(path):
    write_state({"values": np.arange(3.0), "bytes": np.arange(3, dtype="u1"), "text": "abc"}, path, RUN)
    rewrite(path)
    content = path.read_bytes()
    for i, byte in enumerate(content):
        path.write_bytes(content[:i] + bytes([byte ^ 1]) + content[i + 1 :])
        with pytest.raises(ValueError, match=path.name):
            read_state(path, RUN)


def with_metadata(**changes):
    def change(content):
        header, data = split(content)
        header["__metadata__"] |= changes
        return joined(header, data)

    return change


def with_a_terabyte(content):
    header, data = split(content)
    start = len(data)
    header["huge"] = {"dtype": "U8", "shape": [2**40], "data_offsets": [start, start + 2**40]}
    header["__crc32__"]["data_offsets"] = [start + 2**40, start + 2**40 + 4]
    return joined(header, data)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:100], "is truncated"),
        (lambda content: content[:-1], "is truncated"),
        (with_a_terabyte, "is truncated"),
        (lambda content: content + b"\0", "is damaged: 1 bytes follow"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum does not match"),
        (lambda content: content.replace(b"pca", b"zca"), "checksum does not match"),
        (lambda content: pickle.dumps(list(range(99))), "is not a fewatoms model file"),
        (lambda content: safetensors.numpy.save({"a": np.ones(2)}), "is not a fewatoms model file"),
        (with_metadata(format_version="3"), "newer format version 3.*upgrade"),
        (with_metadata(model="SparseEncoder"), "a Whitener cannot use its 'SparseEncoder'"),
        (with_metadata(estimator="[" * 10**5), "does not hold a valid model"),
        (with_metadata(estimator='{"type": "estimator", "class": "load"}'), "unknown kind of value 'load'"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(path, change, reason):
    fa.save(fitted("whitener"), path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} .*{reason}"):
        fa.load(path)


def places(value):
    """Every (container, key) in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@quick
@given(st.sampled_from(VERSION_1_NAMES), st.data())
def test_a_changed_description_loads_or_is_refused(shared_path, name, data):
    original = VERSION_1 / f"{name}.safetensors"
    fa.save(fa.load(original), shared_path)
    state = read_state(shared_path if data.draw(st.booleans()) else original, RUN)
    description = json.loads(state["estimator"])
    spots = list(places(description))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = data.draw(
        st.sampled_from([None, -1, 10**30, "", "O", "U999999999", "__class__", [], [[]], {}])
    )
    write_state(state | {"estimator": json.dumps(description)}, shared_path, RUN)
    try:
        model = fa.load(shared_path)
    except ValueError as error:
        assert "does not hold a valid model" in str(error)  # noqa: PT017
    else:
        assert isinstance(model, BaseEstimator)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="got Pipeline"):
        fa.save(make_pipeline(fa.Whitener()), path)
    with pytest.raises(TypeError, match="got str"):
        fa.save(str(path), fa.Whitener())
    with pytest.raises(TypeError, match="init is a range"):
        fa.save(fa.DictionaryLearner(init=range(3)), path)
    assert path.read_bytes() == b"old"


def test_the_systems_refusals_are_os_errors(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        fa.load(path)
    with pytest.raises(FileNotFoundError, match=path.name):
        fa.save(fa.Whitener(), path / "below")
    with pytest.raises(IsADirectoryError):
        fa.save(fa.Whitener(), path.parent)


# What fa.save calls, without the second that scikit-learn takes to import.
WRITER = """
import sys, numpy as np
from fewatoms._core.model_file import write_state
def write(): write_state({"values": np.ones(2**24)}, sys.argv[1], (1, None))
"""


def test_a_process_killed_while_saving_leaves_the_old_file(path):
    model = fitted("online")
    for _ in range(20):  # The kill can come too late on a busy machine.
        fa.save(model, path)
        with subprocess.Popen([sys.executable, "-c", WRITER + "write()", path]) as child:
            while child.poll() is None and not list(path.parent.glob(".fewatoms-*")):
                time.sleep(0.001)
            child.kill()
        if list(path.parent.glob(".fewatoms-*")):
            break
    else:
        pytest.fail("no kill came during the save")
    np.testing.assert_array_equal(answers(fa.load(path)), answers(model))


@posix
def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(path):
    path.write_bytes(b"old")
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)); write()"
    result = subprocess.run([sys.executable, "-c", WRITER + limited, path], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
