"""What is written never replaces an input, and is never more widely readable than what it replaces."""

import os
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import run_command  # noqa: F401
from dataset_files import write_cifar10, write_mnist, write_norb
from fitted_models import IMAGES, LABELS
from PIL import Image

import fewatoms as fa
from fewatoms._io.files import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")
ACCESS_LIST = "system.posix_acl_access"


@pytest.fixture
def inputs(run):
    for name, write in {"mnist": write_mnist, "cifar": write_cifar10, "norb": write_norb}.items():
        Path(name).mkdir()
        write(Path(name))
    for i, folder in enumerate(["photos/train/a", "photos/train/b", "photos/test/a", "photos/val/a", "more"]):
        Path(folder).mkdir(parents=True)
        Image.fromarray(IMAGES[i]).save(f"{folder}/1.png")
    Path("photos/train/b/more").symlink_to("../../../more")
    Path("photos/train/b/up").symlink_to("../../..")
    Path("alias").symlink_to("mnist")
    Path("soft.npy").symlink_to("mnist/t10k-images-idx3-ubyte.gz")
    Path("hard.csv").hardlink_to("photos/test/a/1.png")
    Path("model.npy").symlink_to("model")
    Path("same.png").symlink_to("more/1.png")
    np.save("X.npy", IMAGES)
    np.save("y.npy", LABELS)
    np.save("one.npy", IMAGES[0])
    fa.save(fa.WinnerTakeAllMap((2, 2), random_state=0).fit(IMAGES), "model")


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    "command",
    [
        "train mnist -o mnist/train-labels-idx1-ubyte.gz",
        "train mnist -o alias/t10k-labels-idx1-ubyte.gz",
        "train alias -o soft.npy",
        "train cifar -o cifar/test_batch.bin",
        "train cifar -o photos/../cifar/data_batch_5.bin",
        "train norb -o norb/smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz",
        "train photos -o photos/train/a/1.png",
        "train photos -o photos/val/a/1.png",
        "train photos -o more/1.png",
        "train X.npy --labels y.npy -o y.npy",
        "predict model mnist -o soft.npy",
        "predict model photos -o hard.csv",
        "predict model X.npy -o model.npy",
        "predict model X.npy --labels y.npy -o y.npy",
        "denoise more/1.png -o same.png",
        "denoise one.npy -o one.npy",
    ],
)
def test_an_output_that_is_an_input_is_refused(run, command):
    output = Path(command.split()[-1])
    before = output.read_bytes()
    assert "would overwrite the input" in run(*command.split(), status=1)[1]
    assert output.read_bytes() == before


@pytest.mark.usefixtures("inputs")
def test_an_output_may_lie_among_the_inputs_and_links_to_folders_are_followed_once(run):
    for _ in range(2):
        assert "trained on 3 samples" in run("train", "photos", "-o", "photos/model")[0]
        run("predict", "photos/model", "photos", "-o", "photos/test/labels.csv")


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    "command",
    [
        "denoise more/1.png --sigma 5 -o out.png",
        "denoise more/1.png --sigma 5 -o out.tif",
        "denoise more/1.png --sigma 5 -o out.npy",
        "predict model X.npy -o out.csv",
        "predict model X.npy -o out.npy",
        "predict model X.npy -o out.npz",
        "train X.npy --labels y.npy -o out",
    ],
)
def test_every_command_keeps_its_outputs_mode(run, command):
    output = Path(command.split()[-1])
    output.touch(0o600)
    run(*command.split())
    assert output.stat().st_size > 0
    assert output.stat().st_mode & 0o777 == 0o600


def write_from_python(path):
    with replacing(path) as temporary:
        assert not path.exists() or temporary.stat().st_mode & 0o077 == 0
        temporary.write_bytes(b"new")


@pytest.fixture(params=[write_from_python, lambda path: fa.save(fa.Whitener(), path)], ids=["python", "core"])
def write(request):
    return request.param


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666, 0o755], ids=oct)
def test_a_link_and_its_targets_mode_are_kept(tmp_path, write, mode):
    path, link = tmp_path / "file", tmp_path / "latest"
    path.touch()
    path.chmod(mode)
    link.symlink_to("file")
    write(link)
    assert link.is_symlink()
    assert path.stat().st_size > 0
    assert path.stat().st_mode & 0o777 == mode


def test_a_new_file_has_the_usual_mode_and_may_be_named_by_a_link(tmp_path, write):
    (tmp_path / "usual").touch()
    (tmp_path / "link").symlink_to("new")
    write(tmp_path / "link")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_the_owner_and_group_are_kept(tmp_path, write):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    path = tmp_path / "file"
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == (1234, 5678, 0o640)


@pytest.mark.parametrize("on_folder", [False, True])
def test_an_access_list_is_neither_lost_nor_gained(tmp_path, write, on_folder):
    # (kind, permissions, id) for the owner, user 1234, the group, the mask and all others.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    rules = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    path = tmp_path / "file"
    path.touch(0o640)
    try:
        os.setxattr(*((tmp_path, "system.posix_acl_default") if on_folder else (path, ACCESS_LIST)), rules)
    except (AttributeError, OSError):
        pytest.skip("needs Linux's access lists")
    write(path)
    found = os.getxattr(path, ACCESS_LIST) if ACCESS_LIST in os.listxattr(path) else None
    assert found == (None if on_folder else rules)
