import gzip
import hashlib
import struct
import tarfile
import threading
import tracemalloc
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from dataset_files import idx_bytes, norb_bytes, write_cifar10, write_mnist, write_norb
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fewatoms as fa
from fewatoms.datasets import _fetch
from fewatoms.datasets._formats import read_idx, read_norb_matrix

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
shapes = arrays.array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=4)
parsed = st.one_of(
    st.tuples(
        st.just((idx_bytes, read_idx)),
        arrays.arrays(st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]), shapes),
    ),
    st.tuples(st.just((norb_bytes, read_norb_matrix)), arrays.arrays(st.sampled_from(["u1", "i4"]), shapes)),
)
WRITERS = {"mnist": write_mnist, "cifar10": write_cifar10, "norb": write_norb}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(content, name="file"):
        (folder / name).write_bytes(content)
        return folder / name

    return write


def assert_same(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)
        assert actual.flags.c_contiguous


@quick
@given(parsed, st.booleans())
def test_any_array_is_read_back(store, case, zipped):
    (to_bytes, read), array = case
    path = store(gzip.compress(to_bytes(array)), "file.gz") if zipped else store(to_bytes(array))
    np.testing.assert_array_equal(read(path), array, strict=True)


@quick
@given(parsed, st.booleans(), st.data())
def test_a_file_of_the_wrong_length_is_refused(store, case, zipped, data):
    (to_bytes, read), array = case
    content = gzip.compress(to_bytes(array)) if zipped else to_bytes(array)
    with pytest.raises(ValueError, match="cannot read"):
        read(store(content[: data.draw(st.integers(0, len(content) - 1))], "file.gz" if zipped else "file"))
    with pytest.raises(ValueError, match="longer than its shape"):
        read(store(to_bytes(array) + b"\0"))


@quick
@given(parsed, st.integers(0, 23), st.integers(0, 255))
def test_a_changed_header_is_refused_or_still_describes_the_file(store, case, position, byte):
    (to_bytes, read), array = case
    content = bytearray(to_bytes(array))
    content[position % len(content)] = byte
    try:
        found = read(store(content))
    except ValueError as error:
        assert "cannot read" in str(error)  # noqa: PT017
    else:
        assert len(to_bytes(found)) == len(content)


def test_a_header_that_claims_terabytes_costs_no_memory(store):
    path = store(struct.pack(">4B3I", 0, 0, 8, 3, 10**6, 10**3, 10**3) + bytes(100))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="truncated"):
            read_idx(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", WRITERS)
def test_folders_are_read(tmp_path, name):
    expected = WRITERS[name](tmp_path)
    load = getattr(fa.datasets, f"load_{name}")
    assert_same(load(str(tmp_path)), expected)
    for path in tmp_path.glob("*.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.rename(path.with_name(f"._{path.stem}"))
    assert_same(load(tmp_path), expected)


@pytest.mark.parametrize("name", WRITERS)
def test_what_is_missing_is_named(tmp_path, name):
    load = getattr(fa.datasets, f"load_{name}")
    with pytest.raises(FileNotFoundError, match="absent is not a folder"):
        load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="has no file named"):
        load(tmp_path)


def test_labels_must_match_their_images(tmp_path):
    write_mnist(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx_bytes(np.zeros(3, np.uint8)))
    with pytest.raises(ValueError, match=r"t10k-images.* their labels"):
        fa.datasets.load_mnist(tmp_path)


@pytest.mark.parametrize(("content", "reason"), [(bytes(3072), "whole records"), (b"\x80" * 3073, "label")])
def test_a_bad_cifar_batch_is_named(tmp_path, content, reason):
    write_cifar10(tmp_path)
    (tmp_path / "data_batch_3.bin").write_bytes(content)
    with pytest.raises(ValueError, match=f"data_batch_3.*{reason}"):
        fa.datasets.load_cifar10(tmp_path)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a new folder on the loopback address, and lists the requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{http.server_port}", requests
        http.shutdown()


def publish(name, server, monkeypatch):
    """Put a small data set in the place of the published one."""
    folder, url, _ = server
    expected = WRITERS[name](folder)
    if name == "cifar10":
        with tarfile.open(folder / "cifar-10-binary.tar.gz", "w:gz") as archive:
            for path in folder.glob("*.bin"):
                archive.add(path, f"cifar-10-batches-bin/{path.name}")
        monkeypatch.setattr(_fetch, "_CIFAR_BATCH_BYTES", path.stat().st_size)
    sums = {f: hashlib.sha256((folder / f).read_bytes()).hexdigest() for f in _fetch._SOURCES[name].sha256}
    monkeypatch.setitem(_fetch._SOURCES, name, _fetch._Source(url, sums))
    return expected


@pytest.mark.parametrize("name", WRITERS)
def test_fetching_downloads_once(tmp_path, monkeypatch, server, name):
    expected = publish(name, server, monkeypatch)
    for _ in range(2):
        assert_same(getattr(fa.datasets, f"fetch_{name}")(tmp_path / "cache"), expected)
    assert len(server[2]) == len(_fetch._SOURCES[name].sha256)


@pytest.mark.parametrize("size", [None, 0, 5000, 2 * 3073], ids=["absent", "empty", "cut", "whole records"])
@pytest.mark.parametrize("batch", ["data_batch_2.bin", "test_batch.bin"])
def test_a_batch_that_was_cut_short_is_unpacked_again(tmp_path, monkeypatch, server, batch, size):
    expected = publish("cifar10", server, monkeypatch)
    fa.datasets.fetch_cifar10(tmp_path / "cache")
    path, other = (tmp_path / "cache/cifar-10-batches-bin" / name for name in (batch, "data_batch_1.bin"))
    untouched = other.stat().st_ino
    path.unlink() if size is None else path.write_bytes(path.read_bytes()[:size])
    assert_same(fa.datasets.fetch_cifar10(tmp_path / "cache"), expected)
    assert other.stat().st_ino == untouched
    assert len(server[2]) == 1


def test_an_interrupted_unpacking_leaves_no_part_of_a_batch(tmp_path, monkeypatch, server):
    def copy_a_little(source, target):
        target.write(source.read(3073))
        raise KeyboardInterrupt

    expected = publish("cifar10", server, monkeypatch)
    with monkeypatch.context() as patch:
        patch.setattr(_fetch, "shutil", SimpleNamespace(copyfileobj=copy_a_little))
        with pytest.raises(KeyboardInterrupt):
            fa.datasets.fetch_cifar10(tmp_path / "cache")
    assert not list((tmp_path / "cache/cifar-10-batches-bin").iterdir())
    assert_same(fa.datasets.fetch_cifar10(tmp_path / "cache"), expected)


def test_a_download_without_the_published_checksum_is_not_kept(tmp_path, server):
    folder, url, _ = server
    write_mnist(folder)
    with pytest.raises(ValueError, match="does not match the known hash"):
        fa.datasets.fetch_mnist(tmp_path / "cache", mirror=url)
    assert not list((tmp_path / "cache").iterdir())
