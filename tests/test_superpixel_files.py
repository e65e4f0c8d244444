"""Superpixels from files to files, with tifffile and Pillow on the other side."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import COMMAND
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

from spanwood import SuperpixelTree, assemble, superpixels

PHOTO = load_sample_image("flower.jpg")[::7, ::7].copy()
GREY = PHOTO[..., 0]
PICTURE = Image.fromarray(PHOTO)
DISC = np.hypot(*np.ogrid[-30:31, -45:47]) < 28


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PICTURE.save("photo.png")


def run(args, status=0):
    command = [COMMAND, "superpixels", *args.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def assert_cut_as(args, image, **settings):
    run(f"{args} -n 40 -o labels.npy")
    np.testing.assert_array_equal(np.load("labels.npy"), superpixels(image, 40, **settings))


@pytest.mark.parametrize(
    ("mode", "name"),
    [(mode, name) for mode in ("1", "L", "LA", "P", "RGB", "RGBA") for name in ("a.png", "a.tif")]
    + [("CMYK", "a.tif")],
)
def test_every_mode_is_read_as_it_is_shown(mode, name):
    PICTURE.convert(mode).save(name)
    assert_cut_as(name, PICTURE.convert(mode).convert("RGB"))


@pytest.mark.parametrize(("mode", "progressive"), [("L", False), ("RGB", True), ("CMYK", False)])
def test_jpeg(mode, progressive):
    PICTURE.convert(mode).save("a.JPG", quality=95, subsampling=0, progressive=progressive)
    run(f"a.JPG -n {GREY.size} --overlay seen.png --mean-colours")
    shown = np.array(Image.open("a.JPG").convert("RGB"), int)
    assert abs(np.array(Image.open("seen.png")) - shown).max() <= 4


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (PHOTO * np.uint16(200), {"compression": "zlib", "tile": (16, 16), "byteorder": ">"}),
        (GREY.astype(np.float32) - 99, {"bigtiff": True}),
        (np.dstack([PHOTO, GREY.T.reshape(GREY.shape), GREY]), {"planarconfig": "contig"}),
    ],
)
def test_deep_and_many_channelled_tiffs(image, options):
    tifffile.imwrite("a.tif", image, **options)
    assert_cut_as("a.tif", image)


def test_a_16_bit_png_keeps_its_low_bits():
    Image.fromarray(GREY + np.uint16(1024)).save("a.png")
    assert_cut_as("a.png", GREY)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
def test_images_are_turned_upright(name):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        Image.fromarray(GREY).save(name, exif=exif, **{"quality": 100} if "jpg" in name else {})
        summary = run(f"{name} -n {GREY.size} --overlay seen.png --mean-colours")
        stored = Image.fromarray(GREY)
        stored.getexif()[0x112] = orientation
        shown = np.array(ImageOps.exif_transpose(stored), int)
        assert abs(np.array(Image.open("seen.png"))[..., 0] - shown).max() <= 2
        assert ("upright" in summary) == (orientation > 1)


def test_masks_and_transparency():
    for name in ("mask.png", "mask.tif"):
        Image.fromarray(DISC).save(name)
        assert_cut_as(f"photo.png --mask {name}", PHOTO, mask=DISC)
    for name in ("cut.png", "cut.tif"):
        Image.fromarray(np.dstack([PHOTO, DISC * np.uint8(9)])).save(name)
        assert_cut_as(name, PHOTO, mask=DISC)
        assert_cut_as(name, Image.open(name))
    Image.fromarray(np.roll(DISC, 9, 1)).save("mask.png")
    assert_cut_as("cut.png --mask mask.png", PHOTO, mask=DISC & np.roll(DISC, 9, 1))
    assert f"{(~DISC).sum()} pixels, masked" in run("cut.png -n 40 -o labels.png")
    assert ((np.array(Image.open("labels.png")) == 65535) == ~DISC).all()


def test_settings_reach_the_engine():
    settings = {"compactness": 1.5, "linkage": "centroid", "connectivity": 8, "sigma": 0.8}
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    assert_cut_as(f"photo.png {options} --no-lab --threads 1", PHOTO, lab=False, **settings)


def test_label_files():
    for name in ("a.png", "a.TIFF"):
        run(f"photo.png -n 300 -o {name}")
        labels = np.array(Image.open(name))
        assert labels.dtype == np.uint16
        assert (labels == superpixels(PHOTO, 300)).all()
    Image.new("L", (300, 300)).save("flat.png")
    assert "at most 65535" in run("flat.png -n 70000 -o many.png", 1)
    run("flat.png -n 70000 -o many.tif")
    assert tifffile.imread("many.tif").max() == 69999


def test_overlays():
    labels = superpixels(PHOTO, 40)
    edge = np.diff(labels, axis=0, append=labels[-1:]) | np.diff(labels, append=labels[:, -1:])
    run("photo.png -n 40 --overlay lines.png")
    assert (
        np.array(Image.open("lines.png")) == np.where(edge[..., None], (255, 255, 0), PHOTO)
    ).all()
    run("photo.png -n 40 --overlay means.tif --mean-colours")
    means = np.array([PHOTO[labels == label].mean(0) for label in range(40)])
    assert abs(tifffile.imread("means.tif") - means[labels]).max() <= 0.5


def test_a_run_of_frames_gives_each_its_own_labels():
    pages = np.stack([np.roll(GREY, 5 * page) for page in range(10)])
    tifffile.imwrite("stack.tif", pages)
    PICTURE.crop((0, 0, 20, 9)).save("small.png")
    assert "12 images" in run("stack.tif small.png photo.png -n 40 -o {name}.npy")
    frames = {f"stack-{page + 1:02}": pages[page] for page in range(10)}
    for name, image in {**frames, "small": PHOTO[:9, :20], "photo": PHOTO}.items():
        assert (np.load(f"{name}.npy") == superpixels(image, 40)).all()


@pytest.mark.parametrize(("kind", "axes"), [("imagej", "TCYX"), ("ome", "TCYX"), ("ome", "CZYX")])
def test_pages_that_are_channels(kind, axes):
    frames = np.stack([np.roll(PHOTO[..., :2], 9 * frame, 0) for frame in range(3)])
    stack = np.moveaxis(frames, 3, axes.index("C"))
    tifffile.imwrite(
        "a.tif", stack, metadata={"axes": axes}, photometric="minisblack", **{kind: True}
    )
    run("a.tif -n 40 -o {name}.npy")
    for frame, image in enumerate(frames):
        assert (np.load(f"a-{frame + 1}.npy") == superpixels(image, 40)).all()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_truncated_file_is_named_and_costs_no_old_output(name):
    PICTURE.save(name)
    Path("old.npy").write_text("old")
    whole = Path(name).read_bytes()
    for length in (30, len(whole) // 2, len(whole) - 40):
        Path(name).write_bytes(whole[:length])
        assert f"{name}: the image is cut short" in run(f"{name} -n 9 -o old.npy", 1)
    assert Path("old.npy").read_text() == "old"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("photo.png -n 9999", "photo.png: -n is 9999, but it must be from 1 to 5612"),
        ("nan.tif -n 2", "nan.tif: the pixel in row 1, column 0"),
        ("absent.png -n 2", "absent.png: "),
        ("photo.png -n 9 -o photo.png", "this is the input"),
        ("photo.png -n 9 -o labels.jpg", "must end in .npy, .png or .tif"),
        ("photo.png -n 9 --overlay a.jpg", "must end in .png or .tif"),
        ("photo.png nan.tif -n 2 -o a.npy", "put {name} in this name"),
        ("photo.png photo.png -n 2 -o {name}.npy", "two outputs would go here"),
        ("photo.png -n 9 --mask nan.tif", "but the mask has 2 x 2"),
        ("photo.png -n 9 --compactness -1", "--compactness is -1"),
        ("photo.png -n 9 --device cuda:99", "cuda:99"),
    ],
)
def test_faults_are_named(args, message):
    tifffile.imwrite("nan.tif", np.array([[0, 1], [np.nan, 2]]))
    assert message in run(args, 1)
    assert sorted(os.listdir()) == ["nan.tif", "photo.png"]


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "f8"])
@pytest.mark.parametrize("size", [(60, 91), (48, 64), (9, 91)])
def test_planar_tiles_that_overhang_the_image(dtype, size):
    image = PHOTO[: size[0], : size[1]]
    planes = np.moveaxis(image, 2, 0).astype(dtype)
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}
    tifffile.imwrite("a.tif", planes, tile=(16, 32), **options)
    assert_cut_as("a.tif", image)
    np.testing.assert_array_equal(assemble(["a.tif"], [(0, 0)]), image)


@pytest.mark.parametrize(
    "image",
    [
        PHOTO + np.int32(10**9),
        PHOTO + np.uint32(4 * 10**9),
        PHOTO + np.int64(-(2**63)),
        PHOTO + np.uint64(2**64 - 256),
        PHOTO + 1e15,
        PHOTO * 2.0**-170,
        PHOTO * 2.0**-1074,
        PHOTO * 2.0**130,
        (PHOTO - 128.0) * 1.5 * 2.0**1016,
    ],
)
def test_wide_types_lose_nothing_to_their_units(image):
    np.testing.assert_array_equal(superpixels(image, 40), superpixels(PHOTO, 40))
    tifffile.imwrite("a.tif", image, photometric="rgb")
    assert_cut_as("a.tif", PHOTO)

    image = np.where(DISC[..., None], image, image.dtype.type(7))
    expected = superpixels(PHOTO, 40, mask=DISC)
    np.testing.assert_array_equal(SuperpixelTree(image, mask=DISC).cut(40), expected)
    upside_down = np.moveaxis(image[::-1, ::-1], 2, 0)
    options = {"ome": True, "metadata": {"axes": "CYX"}, "photometric": "minisblack"}
    if image.dtype in (np.int64, np.uint64):  # OME has no such types.
        options = {"planarconfig": "separate", "photometric": "rgb"}
    tifffile.imwrite("a.tif", upside_down, extratags=[(274, "H", 1, 3, False)], **options)
    tifffile.imwrite("mask.tif", DISC * 1e-50)
    assert_cut_as("a.tif --mask mask.tif", PHOTO, mask=DISC)
