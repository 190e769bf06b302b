"""Image files are read as a viewer shows them, and keep their depth."""

import io
import struct
import zlib
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from command_line import run_command  # noqa: F401
from PIL import Image, ImageCms, ImageOps

import fewatoms as fa
from fewatoms.cli import _images

RGBA = np.random.default_rng(0).integers(0, 2**16, (16, 24, 4), np.uint16)
RGB, GREY, GREY_ALPHA = RGBA[..., :3].copy(), RGBA[..., 0].copy(), RGBA[..., 2:].copy()
BYTES = (RGB >> 8).astype(np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(path, pixels, extra=b"", size=None):
    """A 16-bit PNG, written from its specification."""
    height, width, channels = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBB3x", *(size or (width, height)), 16, [0, 4, 2, 6][channels - 1])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    parts = [b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header), extra, chunk(b"IDAT", rows), chunk(b"IEND", b"")]
    Path(path).write_bytes(b"".join(parts))


def tiff(pixels, photometric, **options):
    return partial(tifffile.imwrite, data=pixels, photometric=photometric, **options)


def raw(content):
    return lambda path: Path(path).write_bytes(content)


def with_alpha_where(pixels, hidden):
    return np.dstack([pixels, np.where(hidden, 0, 65535)])


def exif(*entries):
    """Entries of (tag, type, count, four bytes of value)."""
    table = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + table + bytes(4)


def pyramid(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[::4, ::4], photometric="rgb", subfiletype=1)
        file.write(RGB, photometric="rgb")


TURN = (0x0112, 3, 1, b"\6")
FIRST = GREY[0, 0] == GREY
HALF = np.full_like(GREY, 2**15)
COLOUR_MAP = np.random.default_rng(1).integers(0, 2**16, (3, 2**16), np.uint16)
# How each file is written, and what it shows, from 0 to 65535.
DEEP = {
    "colour.tif": (tiff(RGB, "rgb"), RGB),
    "dark.tif": (tiff(RGB >> 4, "rgb"), RGB >> 4),
    "white is zero.tif": (tiff(~GREY, "miniswhite"), GREY),
    "white is zero, big-endian.tif": (tiff(~GREY, "miniswhite", byteorder=">"), GREY),
    "12 bits.tif": (lambda path: packed_tiff(path, GREY >> 4, 12), (GREY >> 4) * (65535 / 4095)),
    "14 bits.tif": (lambda path: packed_tiff(path, GREY >> 2, 14), (GREY >> 2) * (65535 / 16383)),
    "planar.tif": (tiff(np.moveaxis(RGB, 2, 0), "rgb", planarconfig="separate"), RGB),
    "lzw.tif": (tiff(RGB, "rgb", compression="lzw", predictor=True), RGB),
    "tiled.tif": (tiff(RGB, "rgb", compression="zlib", tile=(16, 16), bigtiff=True), RGB),
    "alpha.tif": (tiff(RGBA, "rgb", extrasamples=["unassalpha"]), RGBA),
    "grey alpha.tif": (tiff(GREY_ALPHA, "minisblack", extrasamples=["unassalpha"]), GREY_ALPHA),
    "premultiplied.tif": (
        tiff(np.dstack([RGB // 2, HALF]), "rgb", extrasamples=["assocalpha"]),
        np.dstack([RGB // 2 * (65535 / 2**15), HALF]),
    ),
    "cmyk.tif": (tiff(np.dstack([~RGB, HALF]), "separated"), RGB * (32767 / 65535)),
    "palette.tif": (tiff(GREY, "palette", colormap=COLOUR_MAP), COLOUR_MAP.T[GREY]),
    "preview first.tif": (pyramid, RGB),
    "turned.tif": (tiff(np.rot90(RGB), "rgb", extratags=[(0x0112, "H", 1, 6)]), RGB),
    "a tiff.png": (tiff(RGB, "rgb"), RGB),
    "grey.png": (partial(png, pixels=GREY), GREY),
    "colour.png": (partial(png, pixels=RGB), RGB),
    "alpha.png": (partial(png, pixels=RGBA), RGBA),
    "grey alpha.png": (partial(png, pixels=GREY_ALPHA), GREY_ALPHA),
    "transparent value.png": (
        partial(png, pixels=GREY, extra=chunk(b"tRNS", struct.pack(">H", GREY[0, 0]))),
        with_alpha_where(GREY, FIRST),
    ),
    "transparent colour.png": (
        partial(png, pixels=RGB, extra=chunk(b"tRNS", struct.pack(">3H", *RGB[0, 0]))),
        with_alpha_where(RGB, FIRST),
    ),
    "turned.png": (partial(png, pixels=np.rot90(RGB), extra=chunk(b"eXIf", exif(TURN))), RGB),
    "colour.ppm": (raw(b"P6 24 16 65535\n" + RGB.astype(">u2").tobytes()), RGB),
    "10 bits.pgm": (
        raw(b"P5\n# a comment\n24 16\n1023\n" + (GREY >> 6).astype(">u2").tobytes()),
        (GREY >> 6) * (65535 / 1023),
    ),
    "10 bits.avif": (
        lambda path: path.write_bytes(
            imagecodecs.avif_encode(RGB >> 6, level=100, bitspersample=10, speed=10)
        ),
        (RGB >> 6) * (65535 / 1023),
    ),
}


def packed_tiff(path, pixels, bits):
    """Bytes that hold the packed rows, relabelled."""
    digits = (pixels[..., None] >> np.arange(bits)[::-1]) & 1
    tifffile.imwrite(path, np.packbits(digits.reshape(len(pixels), -1), axis=1), metadata=None)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["ImageWidth"].overwrite(pixels.shape[1])
        file.pages[0].tags["BitsPerSample"].overwrite(bits)


@pytest.mark.parametrize("name", DEEP)
def test_a_deep_file_is_read_with_every_level(tmp_path, name):
    write, shown = DEEP[name]
    shown, path = np.atleast_3d(shown).astype(float), tmp_path / name
    write(path)
    np.testing.assert_allclose(_images.read_whole(path).pixels, shown, atol=0.51)
    assert _images.usual_size([path]) == (16, 24)
    if shown.shape[2] in (2, 4):
        shown = 65535 - (65535 - shown[..., :-1]) * shown[..., -1:] / 65535
    assert np.abs(257 * _images.read_small(path, (16, 24)) - shown).max() < 1.5


@pytest.mark.parametrize(
    ("pixels", "suffix"),
    [
        *(
            (pixels, suffix)
            for pixels in (GREY, GREY_ALPHA, RGB >> 4, RGBA)
            for suffix in ("tif", "png", "npy")
        ),
        (GREY >> 9, "pgm"),
        (RGB, "ppm"),
    ],
)
def test_denoising_gives_what_the_library_gives_at_full_depth(run, pixels, suffix):
    png("noisy.png", pixels)
    run("denoise", "noisy.png", "-o", f"clean.{suffix}", "--sigma", 1, "--threads", 1)
    read = {
        "tif": tifffile.imread,
        "png": lambda path: imagecodecs.png_decode(path.read_bytes()),
        "npy": np.load,
    }.get(
        suffix, lambda path: np.frombuffer(path.read_bytes()[-pixels.nbytes :], ">u2").reshape(pixels.shape)
    )
    np.testing.assert_array_equal(read(Path(f"clean.{suffix}")), fa.denoise(pixels, 257, n_threads=1))


@pytest.mark.parametrize("white", [15, 255, 4095])
def test_classes_that_differ_by_less_than_an_8_bit_level_are_told_apart(run, white):
    for label in range(2):
        Path(f"data/{label}").mkdir(parents=True)
        for i in range(4):
            pixels = np.full((6, 6), white - 12, np.uint16)
            pixels[3 * label : 3 * label + 2] += 9 + i
            png(f"data/{label}/{i}.png", pixels)
    run("train", "data", "-o", "model")
    assert "100.00% of 8" in run("predict", "model", "data")[1]
    run("train", "data", "-o", "model", "--model", "map", "--set", "grid=(2,2)")
    run("predict", "model", "data/1/3.png", "-o", "codes.npy")
    expected = fa.load("model").transform(pixels[None] / 257).toarray()
    np.testing.assert_allclose(np.load("codes.npy"), expected, rtol=1e-4)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif"])
@pytest.mark.parametrize("pixels", [BYTES, BYTES[..., [0, 0, 0]]], ids=["colour", "grey"])
def test_denoising_keeps_the_colour_profile(run, suffix, pixels):
    Image.fromarray(pixels).save(f"noisy.{suffix}", icc_profile=PROFILE)
    run("denoise", f"noisy.{suffix}", "-o", f"clean.{suffix}", "--sigma", 5)
    with Image.open(f"clean.{suffix}") as image:
        assert (image.mode, image.info["icc_profile"]) == ("RGB", PROFILE)


def test_a_deep_png_keeps_the_colour_profile(run):
    tifffile.imwrite("noisy.tif", RGB, photometric="rgb", iccprofile=PROFILE)
    run("denoise", "noisy.tif", "-o", "clean.png", "--sigma", 5)
    with Image.open("clean.png") as image:
        assert image.info["icc_profile"] == PROFILE


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    ("suffix", "mode"), [("jpg", "RGB"), ("tif", "RGB"), ("tif", "P"), ("webp", "RGB"), ("png", "L")]
)
def test_every_orientation_is_undone(tmp_path, suffix, mode, orientation):
    image, path = Image.fromarray(BYTES).convert(mode), tmp_path / f"turned.{suffix}"
    image.save(plain := tmp_path / f"plain.{suffix}")
    tags = Image.Exif()
    tags[0x0112] = orientation
    image.save(path, exif=tags)
    with Image.open(plain) as stored:
        shown = stored.convert("RGB")
    shown.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(shown))
    assert _images.usual_size([path]) == expected.shape[:2]
    np.testing.assert_array_equal(_images.read_small(path, expected.shape[:2]), expected)


GPS = struct.pack("<HHHII4x2i", 1, 6, 10, 1, 56, -5, 1)  # A signed altitude, for a table at byte 38.


@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File Read")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("block", "turns"),
    [
        (exif(TURN, (0x8825, 4, 1, b"\x26")) + GPS, -1),
        (exif(TURN, (0x011A, 2, 3, b"72")), -1),
        (exif((0x010F, 11, 1, b"abcd"), TURN), -1),
        (exif(TURN, (0x8769, 4, 1, b"\xff\xff")), -1),
        (exif((0x0112, 4, 1, b"\6")), -1),
        (exif((0x0112, 2, 4, b"top")), 0),
        (b"not a table of tags", 0),
        (b"II*\0", 0),
    ],
    ids=["altitude", "resolution", "maker", "lost table", "long", "word", "rubbish", "cut"],
)
def test_faults_in_exif_do_not_matter(tmp_path, suffix, block, turns):
    plain, tagged = tmp_path / f"plain.{suffix}", tmp_path / f"tagged.{suffix}"
    Image.fromarray(BYTES).save(plain)
    Image.fromarray(BYTES).save(tagged, exif=b"Exif\0\0" + block)
    expected = np.rot90(_images.read_whole(plain).pixels, turns)
    np.testing.assert_array_equal(_images.read_whole(tagged).pixels, expected)
    assert _images.usual_size([tagged]) == expected.shape[:2]


def large_jpeg(height, width):
    """A flat grey of 128, whose blocks all have the same few bits."""
    file = io.BytesIO()
    Image.new("L", (32, 8), 128).save(file, "JPEG")
    content = file.getvalue()
    size_at, scan_at = content.index(b"\xff\xc0") + 5, content.index(b"\xff\xda") + 10
    header = content[:size_at] + struct.pack(">HH", height, width) + content[size_at + 4 : scan_at]
    return header + content[scan_at:-2] * (height * width // 256) + content[-2:]


@pytest.mark.parametrize("size", [(12240, 16320), (9000, 12000), (4096, 60000)])
def test_a_huge_jpeg_is_read_at_a_reduced_size(run, size):
    for name in "ab":
        Path("data", name).mkdir(parents=True)
    Path("data/a/phone.jpg").write_bytes(large_jpeg(*size))
    Image.fromarray(BYTES).save("data/b/small.png")
    limit = Image.MAX_IMAGE_PIXELS
    assert "warning" not in run("train", "data", "-o", "model")[1]
    assert (_images.read_small(Path("data/a/phone.jpg"), (4, 4)) == 128).all()
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (partial(png, pixels=GREY, size=(90000, 90000)), "90000 x 90000 pixels are more than"),
        (tiff(GREY.astype(np.float32), "minisblack"), "no fixed range"),
        (tiff(GREY.astype(np.int16), "minisblack"), "no fixed range"),
        (tiff(RGB, "cielab"), "colour space is CIELAB"),
        (tiff(RGB, "minisblack", planarconfig="contig"), "3 frames or layers"),
        (tiff(np.stack([GREY, GREY]), "minisblack"), "2 frames or layers"),
        (raw(b"II*\0\xff\0\0\0"), "truncated"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_in_one_line(run, write, reason):
    write("image.tif")
    (line,) = run("denoise", "image.tif", "-o", "clean.tif", status=1)[1].splitlines()
    assert "cannot read the image image.tif" in line
    assert reason in line


@pytest.mark.parametrize("name", ["colour.tif", "lzw.tif", "tiled.tif", "colour.png", "colour.ppm"])
def test_a_truncated_deep_file_is_refused(tmp_path, name):
    path = tmp_path / name
    DEEP[name][0](path)
    content = path.read_bytes()
    for size in range(0, len(content) - 30, 97):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="cannot read the image"):
            _images.read_whole(path)
