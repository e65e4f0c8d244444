"""Stitching from files to files, with tifffile and Pillow on the other side."""

import csv
import functools
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from command import COMMAND
from PIL import Image
from tiles import errors, scan

import spanwood

STITCH = [COMMAND, "stitch"]
TILES, TRUTH = scan((2, 3))
BYTES = (TILES // 64).astype(np.uint8)
COLOUR = np.stack([BYTES, BYTES // 2, 255 - BYTES // 3], -1)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run(args, status=0):
    done = subprocess.run(STITCH + args.split(), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def save(tiles, name="in/t{}.tif", **options):
    """Number the files from 8, so that their natural order is not their alphabetical one."""
    paths = [Path(name.format(8 + tile)) for tile in range(len(tiles))]
    for path, tile in zip(paths, tiles, strict=True):
        if path.suffix == ".tif":
            tifffile.imwrite(path, tile, **options)
        else:
            Image.fromarray(tile).save(path, **options)
    return paths


def positions(text):
    return np.array([(row["x"], row["y"]) for row in csv.DictReader(io.StringIO(text))], float)


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("tiles", "name", "options"),
    [
        (TILES, "in/t{}.tif", {"byteorder": ">", "bigtiff": True}),
        (TILES, "in/t{}.tif", {"compression": "zlib", "predictor": True, "tile": (64, 64)}),
        (TILES.astype(np.float32) / 7, "in/t{}.tif", {}),
        (TILES.astype(np.int16) - 6000, "in/t{}.tif", {}),
        (BYTES, "in/t{}.tif", {"colormap": np.zeros((3, 256), np.uint16)}),
        (COLOUR, "in/t{}.tif", {"photometric": "rgb"}),
        (BYTES, "in/t{}.tiff", {"compression": "tiff_lzw"}),
        (TILES, "in/t{}.tiff", {"compression": "packbits"}),
        (TILES, "in/t{}.png", {}),
        (COLOUR, "in/t{}.PNG", {}),
    ],
)
def test_files_give_what_their_pixels_give(tiles, name, options):
    paths = save(tiles, name, **options)
    expected = spanwood.stitch(tiles, (2, 3))
    np.testing.assert_array_equal(spanwood.stitch(paths, (2, 3)).positions, expected.positions)
    np.testing.assert_array_equal(spanwood.stitch("in", (2, 3)).mosaic(), expected.mosaic())
    run("in --grid 2x3 -o out.ome.tif")
    np.testing.assert_array_equal(tifffile.imread("out.ome.tif"), expected.mosaic(), strict=True)


def test_planes_of_colour_and_transparency():
    tifffile.imwrite("a.tif", COLOUR[0].transpose(2, 0, 1), photometric="rgb", planarconfig=2)
    for name in ("b.png", "c.tif"):
        Image.fromarray(COLOUR[0]).convert("RGBA").save(name)
    for name in ("a.tif", "b.png", "c.tif"):
        np.testing.assert_array_equal(spanwood.assemble([name], [(0, 0)]), COLOUR[0])


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr"])
@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.tif", {"compression": "jpeg"})])
def test_jpeg(mode, name, options):
    Image.fromarray(COLOUR[0]).convert(mode).save(name, **options)
    expected = np.asarray(Image.open(name).convert("L" if mode == "L" else "RGB"), int)
    assert np.abs(spanwood.assemble([name], [(0, 0)]) - expected).mean() < 1


def test_positions_report_and_png():
    save(TILES)
    done = run("in --grid 2x3 --report seams.svg")
    assert errors(positions(done.stdout), TRUTH).max() < 0.25
    assert "6 by measurement, 0 by the model" in done.stderr
    # Each of the two panels has the seven seams, and the legend four lines.
    assert len(ElementTree.parse("seams.svg").findall("{*}path")) == 2 * 7 + 4

    run("in --grid 2x3 --positions in/fiji.txt -o first.png --report seams.png --blend overlay")
    run("--layout in/fiji.txt --no-register -o second.png --blend overlay")
    expected = spanwood.assemble(TILES, positions(done.stdout), blend="overlay")
    np.testing.assert_array_equal(Image.open("first.png"), expected)
    np.testing.assert_array_equal(Image.open("second.png"), expected)
    assert errors(positions(run("--layout in/fiji.txt").stdout), TRUTH).max() < 0.25


def test_the_pyramid_of_a_mosaic_of_several_blocks():
    places = [(0, 0), (4000, 4040), (4501, 0), (10, 4303), (2000, 2000), (4100, 4100)]
    lines = [f"{path},{x},{y}\n" for path, (x, y) in zip(save(BYTES), places, strict=True)]
    Path("layout.csv").write_text("file,x,y\n" + "".join(lines))
    run("--layout layout.csv --no-register -o out.ome.tif")
    expected = spanwood.assemble(BYTES, places)
    with tifffile.TiffFile("out.ome.tif") as tiff:
        assert (tiff.is_bigtiff, tiff.is_ome, tiff.pages[0].is_tiled) == (True, True, True)
        assert len(tiff.series[0].levels) == 5
        for level in tiff.series[0].levels:
            np.testing.assert_array_equal(level.asarray(), expected)
            even = np.pad(expected, [(0, side % 2) for side in expected.shape], "edge").astype("u2")
            expected = (
                even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2
            ) // 4


# Its bytes are all alike, so it is quick to compress.
PLAIN = np.frombuffer(b"????", np.float32)[0]


def large_scan(side):
    tifffile.imwrite("tile.tif", np.full((2304, 2304), PLAIN))
    for tile in range(side**2):
        os.link("tile.tif", f"in/t{tile}.tif")
    return f"in --grid {side}x{side} --overlap 1 --no-register --blend overlay -o out.tif".split()


def test_memory_does_not_grow_with_the_mosaic():
    # A fresh interpreter has had no other child, so the peak is the command's.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, *STITCH, *large_scan(8), "--threads", "2"]
    peak = 1024 * int(subprocess.check_output(command))
    with tifffile.TiffFile("out.tif") as tiff:
        assert peak < 1e9 < 1.3e9 < tiff.pages[0].nbytes
        assert tiff.series[0].levels[-1].asarray().min() == PLAIN


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_ended_while_it_writes_leaves_only_the_old_file(ending):
    args = large_scan(20)
    Path("out.tif").write_text("old")
    before = files()
    # A test run in the background would pass on its wish to ignore Ctrl-C.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(STITCH + args, preexec_fn=heed) as child:
        while child.poll() is None and not has_written(child):
            time.sleep(0.01)
        child.send_signal(ending)
        assert child.wait() == -ending
    assert files() == before
    assert Path("out.tif").read_text() == "old"


def has_written(child):
    return "\nwchar: 0\n" not in Path(f"/proc/{child.pid}/io").read_text()


def ome(path):
    with tifffile.TiffFile(path) as tiff:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
    return pixels, [channel.get("Name") for channel in pixels.findall("{*}Channel")]


def test_channels_and_pixel_size_are_kept():
    names = ['<δ & "β">', "DAPI"]
    size = {"PhysicalSizeX": 325, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.325}
    metadata = {"axes": "CYX", "Channel": {"Name": ["first", "DAPI"]}, **size}
    for path in save(np.stack([0 * TILES + 9, TILES], 1), "in/t{}.ome.tif", metadata=metadata):
        text = tifffile.tiffcomment(path).replace("first", "&lt;δ &amp; &quot;β&quot;&gt;")
        tifffile.tiffcomment(path, text.encode())
    run("in --grid 2x3 --channel dapi -o out.ome.tif")
    pixels, found = ome("out.ome.tif")
    assert found == names
    assert [float(pixels.get(f"PhysicalSize{axis}")) for axis in "XY"] == pytest.approx([0.325] * 2)
    flat, textured = tifffile.imread("out.ome.tif")
    np.testing.assert_array_equal(textured, spanwood.stitch(TILES, (2, 3)).mosaic())
    np.testing.assert_array_equal(flat, 9 * (textured > 0))


def test_imagej_calibration_and_a_stack():
    metadata = {"unit": "um", "axes": "ZYX", "spacing": 1.5}
    save(
        np.stack([TILES // 3, TILES, TILES // 2], 1),
        imagej=True,
        resolution=(4, 4),
        metadata=metadata,
    )
    run("in --grid 2x3 -o out.tif")
    assert [ome("out.tif")[0].get(f"PhysicalSize{axis}") for axis in "XZ"] == ["0.25", "1.5"]
    np.testing.assert_array_equal(
        tifffile.imread("out.tif")[1], spanwood.stitch(TILES, (2, 3)).mosaic()
    )
    with pytest.warns(UserWarning, match="hold 3 depths, of which only one"):
        np.testing.assert_array_equal(
            spanwood.stitch("in", (2, 3)).mosaic(), tifffile.imread("out.tif")[0]
        )


def test_each_file_with_the_whole_experiments_metadata():
    images = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYCZT" Type="uint16"'
        ' SizeX="200" SizeY="160" SizeC="2" SizeZ="1" SizeT="1">'
        '<Channel Name="DAPI"/><Channel Name="GFP"/>'
        f'<TiffData FirstC="0"><UUID FileName="other{n}.ome.tif">urn:uuid:a{n}</UUID></TiffData>'
        f'<TiffData FirstC="1"><UUID FileName="t{n}.ome.tif">urn:uuid:b{n}</UUID></TiffData>'
        "</Pixels></Image>"
        for n in range(8, 14)
    )
    text = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">{images}</OME>'
    save(TILES, "in/t{}.ome.tif", description=text, metadata=None)
    run("in --grid 2x3 -o out.tif")
    assert ome("out.tif")[1] == ["GFP"]
    np.testing.assert_array_equal(
        tifffile.imread("out.tif"), spanwood.stitch(TILES, (2, 3)).mosaic()
    )


def test_a_plate_shares_its_model_and_survives_a_failed_well():
    wells = {"A1": (), "A2": range(4), "=A3": (), "A10": ()}
    truths = {}
    for seed, (well, blank) in enumerate(wells.items()):
        tiles, truths[well] = scan((2, 2), overlap=0.25, blank=blank, seed=seed)
        save(tiles, f"in/{well}_s{{}}_w2.tif")
        save(0 * tiles + 7, f"in/{well}_s{{}}_w1.tif")
    Path("in/=A3_s9_w1.tif").write_bytes(b"II*\0")
    args = "in --grid 2x2 --pattern {well}_s{site}_{channel}.tif --channel w2"
    done = run(args + " -o {well}.ome.tif --positions {well}.csv", status=1)

    table = {row["well"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    statuses = [(well, row["status"], row["measured"]) for well, row in table.items()]
    assert statuses == [
        ("'=A3", "failed", ""),
        ("A1", "ok", "4"),
        ("A2", "warning", "0"),
        ("A10", "ok", "4"),
    ]
    assert "=A3_s9_w1.tif" in table["'=A3"]["message"]
    assert not [name for name in files() if name.startswith(("=A3", "."))]
    assert errors(positions(Path("A2.csv").read_text()), truths["A2"]).max() < 8
    assert ome("A1.ome.tif")[1] == ["w1", "w2"]
    assert "put {well} in the name" in run(args + " -o all.tif", status=1).stderr


def test_a_missing_file_leaves_a_hole():
    save(TILES)[1].unlink()
    done = run("in --grid 2x3")
    assert "the tile with number 9 is missing" in done.stderr
    assert errors(positions(done.stdout), np.delete(TRUTH, 1, 0)).max() < 0.25
    assert "lacks 1 of its tiles" in run("in --grid 2x3 --overlap 15 --no-register").stderr


def test_the_wrong_order_is_named_in_options():
    save(TILES[::-1])
    assert "they fit --grid 2x3 --order rows --origin lr\n" in run("in --grid 2x3").stderr


@pytest.mark.parametrize("ending", ["tif", "png", "jpg"])
@pytest.mark.parametrize("keep", [0, 0.002, 0.6])
def test_a_truncated_tile_is_named_and_nothing_is_written(ending, keep):
    path = save(BYTES, "in/t{}." + ending)[4]
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    before = files()
    for register in ("", "--no-register --overlap 15"):
        said = run(f"in --grid 2x3 -o out.tif --positions out.csv {register}", status=1).stderr
        assert said.startswith(f"error: {path}: the {'image is cut' if keep else 'file is empty'}")
    assert files() == before


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("in --grid 2x3 -o in/t9.tif", "this is the input"),
        ("in --grid 2x3 -o a.png --report a.png", "two outputs"),
        ("in --grid 2x3 -o a.jpg", "must end in .ome.tif"),
        ("in --grid 2x2", "6 images for a grid of 4"),
        ("in --grid 2x3 --no-register", "overlap is not given"),
        ("in --grid 2x3 --channel 2", "no channel"),
        ("in --grid 2x3 --pattern x{site}.tif", "no file matches"),
        ("in --pattern t{site}.tif", "give a grid"),
        ("nowhere --grid 2x3", "nowhere: "),
    ],
)
def test_refusals(args, message):
    save(TILES)
    before = files()
    assert message in run(args, status=1).stderr
    assert files() == before


def test_a_tile_of_another_size_is_named():
    save([*TILES[:5], TILES[5, 1:]])
    said = run("in --grid 2x3", status=1).stderr
    assert "in/t13.tif: it has 200 x 159 pixels of 16-bit grey, but in/t8.tif has 200 x 160" in said


def test_every_channel_is_kept_when_depths_come_first():
    stacks = [np.stack([[tile, tile // 3, tile // 5], [tile // 2] * 3]) for tile in TILES]
    save(stacks, ome=True, photometric="minisblack", metadata={"axes": "CZYX"})
    run("in --grid 2x3 -o out.tif --blend overlay")
    assert ome("out.tif")[1] == ["1", "2"]
    mosaic = tifffile.imread("out.tif")
    np.testing.assert_array_equal(
        mosaic, mosaic[0, 0] // np.reshape([1, 3, 5, 2, 2, 2], (2, 3, 1, 1))
    )


def test_a_stray_image_that_makes_up_the_count_is_named():
    save(TILES)[-1].rename("in/z_overview.tif")
    assert "z_overview.tif is not named as the other tiles are" in run("in --grid 2x3").stderr
