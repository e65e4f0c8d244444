"""Every layout of an image file is read as tifffile or Pillow reads it, or refused by name."""

import itertools
import struct
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import COMMAND
from PIL import Image

import spanwood

pytestmark = pytest.mark.filterwarnings("error:::spanwood")
HEIGHT, WIDTH = 37, 45


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(dtype, *shape, bits=None):
    """Return values that fill their type, as far as a 32-bit float holds them."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0, 100, shape).astype(dtype)
    top = 2 ** (bits or min(8 * dtype.itemsize, 24))
    return rng.integers(*((0, top) if dtype.kind == "u" else (-top // 2, top // 2)), shape, dtype)


def read(path="a.tif", **plane):
    return spanwood.assemble([path], [(0, 0)], blend="overlay", **plane)


def assert_read_as_by_tifffile(note=""):
    with tifffile.TiffFile("a.tif") as tiff:
        page = tiff.pages[0]
        expected = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    if expected.dtype not in (np.uint8, np.uint16):
        expected = expected.astype(np.float32)
    np.testing.assert_array_equal(read(), expected, str(note))


def overwrite(tag, value):
    with tifffile.TiffFile("a.tif", mode="r+b") as tiff:
        tiff.pages[0].tags[tag].overwrite(value)


def renumber(old, new):
    """Give a tag of the first page a number that tifffile would not write."""
    with tifffile.TiffFile("a.tif") as tiff:
        offset = tiff.pages[0].tags[old].offset
    with open("a.tif", "r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<H", new))


PIXELS = [
    (1, {"photometric": "minisblack"}),
    (1, {"photometric": "miniswhite"}),
    (3, {"photometric": "rgb"}),
    (4, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    (5, {"photometric": "minisblack"}),
]
CHUNKS = [{}, {"rowsperstrip": 7}, {"tile": (16, 32)}, {"tile": (48, 48), "bigtiff": True}]


def write(dtype, samples, planar, bits=None, **options):
    values = noise(dtype, HEIGHT, WIDTH, samples, bits=bits)
    values = values[..., 0] if samples == 1 else np.moveaxis(values, -1, 0) if planar else values
    config = None if samples == 1 else "separate" if planar else "contig"
    tifffile.imwrite("a.tif", values, planarconfig=config, bitspersample=bits, **options)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "zstd", "packbits"])
def test_every_layout_of_whole_bytes(dtype, compression):
    can_predict = compression in ("lzw", "zlib", "zstd") and dtype != "u8"
    layouts = itertools.product(PIXELS, CHUNKS, [False, True], "<>", {False, can_predict})
    for (samples, pixels), chunks, planar, byteorder, predictor in layouts:
        options = {**pixels, **chunks, "byteorder": byteorder, "predictor": predictor}
        write(dtype, samples, planar, compression=compression, **options)
        assert_read_as_by_tifffile((samples, planar, options))


@pytest.mark.parametrize("bits", [2, 4, 10, 11, 12, 14])
def test_packed_samples(bits):
    for (samples, pixels), chunks, planar in itertools.product(PIXELS, CHUNKS[:2], [False, True]):
        write("u1" if bits < 8 else "u2", samples, planar, bits, **pixels, **chunks)
        assert_read_as_by_tifffile((pixels, chunks, planar))
        np.testing.assert_array_equal(
            read().ravel(), noise(read().dtype, HEIGHT * WIDTH * samples, bits=bits)
        )


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
def test_reversed_fill_order(dtype, compression):
    values = noise(dtype, HEIGHT, WIDTH)
    tifffile.imwrite("a.tif", values, compression=compression, extratags=[(265, "H", 1, 2)])
    renumber(265, 266)
    with tifffile.TiffFile("a.tif") as tiff:
        start, length = tiff.pages[0].dataoffsets[0], tiff.pages[0].databytecounts[0]
    data = np.fromfile("a.tif", np.uint8)
    data[start : start + length] = np.packbits(
        np.unpackbits(data[start : start + length]), bitorder="little"
    )
    data.tofile("a.tif")
    assert_read_as_by_tifffile()
    np.testing.assert_array_equal(read(), values)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_sparse_tiles(compression):
    tiles = [noise("u2", 16, 16), None, None, noise("u2", 16, 16)]
    tifffile.imwrite(
        "a.tif", iter(tiles), shape=(32, 32), dtype="u2", tile=(16, 16), compression=compression
    )
    for tag in ("TileOffsets", "TileByteCounts"):
        with tifffile.TiffFile("a.tif") as tiff:
            first, _, _, last = tiff.pages[0].tags[tag].value
        overwrite(tag, (first, 0, 0, last))
    assert_read_as_by_tifffile()
    assert not read()[:16, 16:].any()


@pytest.mark.parametrize("chunks", [{"rowsperstrip": 16}, {"tile": (16, 32)}])
@pytest.mark.parametrize("samples", [(), (3,)])
def test_jpeg_in_strips_and_tiles(chunks, samples):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    values = (np.dstack([3 * x, 4 * y, x + y]) if samples else 2 * x + 3 * y).astype(np.uint8)
    tifffile.imwrite("a.tif", values, compression="jpeg", **chunks)
    assert np.abs(read().astype(int) - tifffile.imread("a.tif")).mean() < 1


@pytest.mark.parametrize(
    ("compression", "name"),
    [
        ("jpeg2000", "JPEG 2000"),
        ("lzma", "LZMA"),
        ("lerc", "LERC"),
        ("jpegxl", "JPEG XL"),
        ("jpeg", "12-bit JPEG"),
    ],
)
def test_a_refused_codec_is_named(compression, name):
    tifffile.imwrite("a.tif", noise("u2", HEIGHT, WIDTH, bits=12), compression=compression)
    with pytest.raises(ValueError, match=f"a.tif: it is compressed with {name}"):
        read()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((9, 9), np.complex64), {}, "samples have format 6"),
        (np.ones((9, 9, 3), np.uint8), {"photometric": "cielab"}, "photometric interpretation 8"),
        (np.ones((16, 16, 16), np.uint8), {"volumetric": True, "tile": (16, 16, 16)}, "volumes"),
    ],
)
def test_other_layouts_are_refused(values, options, message):
    tifffile.imwrite("a.tif", values, **options)
    with pytest.raises(ValueError, match=message):
        read()


def test_the_fourth_of_four_channels():
    values = noise("u2", 4, HEIGHT, WIDTH)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tifffile.imwrite("a.tif", values, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read(), np.moveaxis(values, 0, -1))
    Image.fromarray(noise("u1", HEIGHT, WIDTH, 4)).save("a.tif")
    with pytest.warns(UserWarning, match="the last channel of a.tif is marked as opacity"):
        assert read().shape == (HEIGHT, WIDTH, 3)


@pytest.mark.parametrize("kind", [{"imagej": True, "metadata": {"axes": "ZYX"}}, {}])
def test_a_stack_with_one_directory(kind):
    values = noise("u2", 5, HEIGHT, WIDTH)
    tifffile.imwrite("a.tif", values, truncate=True, **kind)
    with tifffile.TiffFile("a.tif") as tiff:
        assert len(tiff.pages) == 1
    np.testing.assert_array_equal([read(depth=depth) for depth in range(5)], values)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[: -values[0].nbytes])
    with pytest.raises(ValueError, match="it holds 4 of its 5 planes"):
        read()


def test_a_plane_that_kept_its_stacks_description():
    values = noise("u2", HEIGHT, WIDTH)
    tifffile.imwrite(
        "a.tif", values, description="ImageJ=1.53\nimages=6\nchannels=2\nslices=3\n", metadata=None
    )
    np.testing.assert_array_equal(read(), values)


def test_thumbnail_pages_are_passed_over_and_others_named():
    values = noise("u2", HEIGHT, WIDTH)
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(values[::4, ::4], subfiletype=1)
        tiff.write(values)
        tiff.write(values[::2, ::2])
    np.testing.assert_array_equal(read(), values)
    tifffile.imwrite("a.tif", values[1:], append=True)
    with pytest.warns(UserWarning, match="1 such are left out"):
        read()


@pytest.mark.parametrize("width", [44, 45, 46, 47])
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_bmp(mode, width):
    image = Image.fromarray(noise("u1", HEIGHT, width, 3)).convert(mode)
    image.save("a.bmp")
    expected = image.convert("L" if mode == "L" else "RGB")
    np.testing.assert_array_equal(read("a.bmp"), np.asarray(expected), strict=True)
    # A negative height says that the top row comes first.
    data = bytearray(Path("a.bmp").read_bytes())
    data[22:26] = struct.pack("<i", -HEIGHT)
    Path("a.bmp").write_bytes(data)
    np.testing.assert_array_equal(read("a.bmp"), np.asarray(expected)[::-1])
    Path("a.bmp").write_bytes(data[:-9])
    with pytest.raises(ValueError, match="cut short"):
        read("a.bmp")
    image.convert("1").save("a.bmp")
    with pytest.raises(ValueError, match="BMP of 8, 24 or 32 bits"):
        read("a.bmp")


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "zstd", "packbits"])
def test_damage_gives_an_error_or_an_image(compression):
    tifffile.imwrite(
        "a.tif", noise("u2", 2, 20, 20), compression=compression, ome=True, tile=(16, 16)
    )
    whole, rng, refused = np.fromfile("a.tif", np.uint8), np.random.default_rng(0), 0
    for _ in range(300):
        data = whole.copy()
        data[rng.integers(0, 400, 3)] = rng.integers(0, 256, 3)
        data.tofile("a.tif")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                assert read().ndim in (2, 3)
        except (ValueError, MemoryError):
            refused += 1
    assert 0 < refused < 300


def superpixels(path):
    subprocess.run([COMMAND, "superpixels", path, "-n", "30", "-o", "labels.npy"], check=True)
    return np.load("labels.npy")


def test_a_colour_map_is_a_palette_only_under_photometric_3():
    values, ramp = noise("u2", HEIGHT, WIDTH, bits=12), 257 * np.arange(256)
    table = (319, "H", 768, np.concatenate([0 * ramp, ramp, 0 * ramp]).tolist())
    tifffile.imwrite("a.tif", values, imagej=True, extratags=[table])
    renumber(319, 320)
    np.testing.assert_array_equal(superpixels("a.tif"), spanwood.superpixels(values, 30))


def test_min_is_white_is_inverted_only_where_it_is_shown():
    values = noise("u1", HEIGHT, WIDTH)
    tifffile.imwrite("a.tif", values, photometric="miniswhite")
    np.testing.assert_array_equal(read(), values)
    np.testing.assert_array_equal(superpixels("a.tif"), spanwood.superpixels(255 - values, 30))
