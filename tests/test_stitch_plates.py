"""Stitching a microscope's folder with no options, and its stacks and shading."""

import csv
import io
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import microscopes
import numpy as np
import pytest
import tifffile
import zarr
from command import COMMAND, WHEEL
from microscopes import CHANNELS, PIXEL, rgba, well
from ome_zarr_models.v05 import HCS, Image
from tiles import errors, scan

import spanwood

pytestmark = pytest.mark.filterwarnings("error:::spanwood")
WELL, OTHER = well(0), well(1, grid=(2, 2))
Y_UP = ((1, 0), (0, -1))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run(args, status=0):
    done = subprocess.run([COMMAND, "stitch", *args.split()], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def read(path):
    """Return the pixels, with the axes time, channel, depth, y and x, and their OME element."""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        assert series.get_axes(False) == "TCZYXS"
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        return series.asarray().reshape(series.get_shape(False))[..., 0], pixels


def assert_holds(path, sample):
    found, pixels = read(path)
    np.testing.assert_array_equal(found, sample, strict=True)
    assert float(pixels.get("PhysicalSizeX")) == pytest.approx(PIXEL, 1e-4)
    channels = [(one.get("Name"), int(one.get("Color"))) for one in pixels.findall("{*}Channel")]
    assert channels == [(name, rgba(colour)) for name, colour in CHANNELS.items()]
    return pixels


def statuses(done):
    return {row["well"]: row["status"] for row in csv.DictReader(io.StringIO(done.stdout))}


@pytest.mark.parametrize(
    "save",
    [
        microscopes.ome_files,
        microscopes.ome_series,
        microscopes.ome_companion,
        lambda *args: microscopes.micro_manager_files(*args, version=1),
        lambda *args: microscopes.micro_manager_files(*args, version=2),
    ],
)
@pytest.mark.parametrize("axes", [np.eye(2), Y_UP])
def test_one_scan_needs_no_options(save, axes):
    save("in", well(axes=axes))
    said = run("in -o out/{well}.ome.tif").stderr
    assert "warning" not in said
    assert ("x runs right and y runs up" in said) == (axes is Y_UP)
    assert_holds("out/in.ome.tif", WELL.sample)
    np.testing.assert_array_equal(spanwood.stitch("in").stack(), WELL.sample, strict=True)


@pytest.mark.parametrize(
    ("save", "names"),
    [
        (lambda folder, wells: microscopes.ome_series(folder, *wells.values()), ["B01", "B02"]),
        (microscopes.micro_manager_stacks, ["B1", "B2"]),
        (lambda *args: microscopes.micro_manager_stacks(*args, finished=False), ["B1", "B2"]),
        (microscopes.image_xpress, ["B01", "B02"]),
    ],
)
def test_a_plate_needs_no_options(save, names):
    wells = dict(zip(names, (WELL, OTHER), strict=True))
    save("in", wells)
    assert statuses(run("in -o out/{well}.ome.tif")) == dict.fromkeys(names, "ok")
    for name, one in wells.items():
        assert_holds(f"out/{name}.ome.tif", one.sample)


def test_micro_manager_without_its_own_metadata_is_read_by_imagejs():
    microscopes.micro_manager_stacks("in", {"A1": WELL}, finished=False, tagged=False)
    run("in --grid 2x3 -o out.ome.tif")
    found, pixels = read("out.ome.tif")
    np.testing.assert_array_equal(found, WELL.sample)
    assert float(pixels.get("PhysicalSizeX")) == pytest.approx(PIXEL, 1e-4)


@pytest.mark.parametrize("save", [microscopes.ome_series, microscopes.ome_companion])
def test_a_grid_takes_series_and_joined_files_as_tiles(save):
    save("in", WELL)
    run("in --grid 2x3 -o out.ome.tif")
    assert_holds("out.ome.tif", WELL.sample)


@pytest.mark.parametrize("name", ["in/positions.txt", "in/positions.csv"])
def test_the_positions_of_series_read_back(name):
    microscopes.ome_series("in", WELL)
    run(f"in --positions {name}")
    run(f"--layout {name} --no-register -o out.ome.tif")
    pixels = assert_holds("out.ome.tif", WELL.sample)
    assert (pixels.get("PhysicalSizeZ"), pixels.get("TimeIncrement")) == ("2.5", "30")


def test_unrelated_files_at_one_site_are_its_channels():
    for site, (tile, (x, y)) in enumerate(zip(WELL.tiles, WELL.stage, strict=True)):
        for channel, (name, colour) in enumerate(CHANNELS.items()):
            own = tile[:, [channel]]
            more = {"Channel": {"Name": [name], "Color": [rgba(colour)]}}
            metadata = microscopes.ome_metadata(own, x + 0.1 * channel, y, **more)
            tifffile.imwrite(
                f"in/{2 * site + channel}.ome.tif", own, photometric="minisblack", metadata=metadata
            )
    run("in -o out.ome.tif")
    assert_holds("out.ome.tif", WELL.sample)


@pytest.mark.parametrize(
    "options", ["", "--grid 2x3 --overlap 0", "--pattern *_s{site}_{channel}.tif"]
)
def test_image_xpress_sites_that_only_touch(options):
    one = well(shape=(1, 2, 1), overlap=0)
    microscopes.image_xpress("in", {"E08": one})
    done = run(f"in -o out/{{well}}.ome.tif {options}")
    assert (statuses(done), "warning" in done.stderr) == ({"E08": "ok"}, False)
    assert_holds("out/E08.ome.tif", one.sample)


def test_image_xpress_projections_and_a_channel_with_no_stack():
    one = well(shape=(1, 2, 3))
    microscopes.image_xpress("in", {"E08": one})
    for path in Path("in").glob("ZStep_*/*_w2*"):
        path.unlink()
    said = run("in -o all.ome.tif").stderr
    assert "is a projection of the depths" in said
    assert "channel GFP lacks some planes, which are left blank; the first is depth 2" in said
    expected, projected = one.sample.copy(), one.sample.max(2, keepdims=True)
    expected[:, 1] = 0
    expected[:, 1, :1] = projected[:, 1]
    assert assert_holds("all.ome.tif", expected).get("PhysicalSizeZ") == "2.5"
    assert "warning" not in run("in --exclude ZStep_[1-9]* -o flat.ome.tif").stderr
    assert_holds("flat.ome.tif", projected)


def test_a_damaged_file_fails_only_its_well():
    microscopes.micro_manager_stacks("in", {"B1": WELL, "B2": OTHER})
    Path("in/run_MMStack_B1-Site_2.ome.tif").write_bytes(b"II*\0")
    done = run("in -o out.ome.zarr", status=1)
    assert statuses(done) == {"B1": "failed", "B2": "ok"}
    assert "B1-Site_2.ome.tif: the image is cut short" in done.stdout
    assert [one["path"] for one in zarr.open("out.ome.zarr").attrs["ome"]["plate"]["wells"]] == [
        "B/2"
    ]
    with pytest.warns(UserWarning, match="well B1 failed"):
        plate = spanwood.stitch_plate("in")
    assert (list(plate), list(plate.failed)) == (["B2"], ["B1"])


def test_positions_without_a_pixel_size():
    for site, (tile, (x, y)) in enumerate(zip(WELL.tiles, WELL.stage, strict=True)):
        metadata = {"Plane": {"PositionX": [x], "PositionY": [y]}}
        tifffile.imwrite(f"in/{site}.ome.tif", tile[0, 0, 0], metadata=metadata)
    assert "but not the size of a pixel" in run("in", status=1).stderr
    run(f"in --pixel-size {PIXEL} -o in/out.ome.tif")
    # The second run finds the first one's mosaic among the tiles.
    assert "warning" not in run(f"in --pixel-size {PIXEL} -o in/out.ome.tif").stderr
    np.testing.assert_array_equal(tifffile.imread("in/out.ome.tif"), WELL.sample[0, 0, 0])
    assert spanwood.stitch("in", pixel_size=PIXEL).pixel_size == (PIXEL, PIXEL)


@pytest.mark.parametrize("name", ["t{}_thumb.tif", "preview{}.tif"])
def test_thumbnails_are_not_stitched(name):
    for site, tile in enumerate(WELL.tiles):
        tifffile.imwrite(f"in/t{site}.tif", tile[0, 0, 0])
        tifffile.imwrite("in/" + name.format(site), tile[0, 0, 0, ::4, ::4])
    run("in --grid 2x3 -o out.tif")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), WELL.sample[0, 0, 0])


def save_planes(one=WELL):
    for site, tile in enumerate(one.tiles):
        for t, c, z in np.ndindex(tile.shape[:3]):
            tifffile.imwrite(f"in/s{site}_w{c}_z{5 * z}_t{t}.tif", tile[t, c, z])
    return "in --grid 2x3 --pattern s{site}_w{channel}_z{z}_t{t}.tif"


@pytest.mark.parametrize("option", ["-o", "--positions"])
def test_no_raw_image_is_replaced(option):
    save_planes()
    raw = Path("in/s1_w1_z0_t0.tif")
    before = raw.read_bytes()
    said = run(f"in --grid 2x3 --pattern s{{site}}_w0_z0_t0.tif {option} {raw}", status=1).stderr
    assert "Spanwood did not write it" in said
    assert raw.read_bytes() == before


def test_depths_and_times_in_names_and_their_projections():
    args = save_planes()
    run(f"{args} -o all.ome.tif")
    np.testing.assert_array_equal(read("all.ome.tif")[0], WELL.sample)
    result = spanwood.stitch("in", (2, 3), pattern=args.split()[-1])
    assert (result.n_times, result.channels, result.n_depths) == (2, ["0", "1"], 3)
    assert result.files[1] == os.path.join("in", "s1_w0_z0_t0.tif")
    for name, project in {"max": np.max, "min": np.min, "mean": np.mean}.items():
        expected = np.round(project(WELL.sample, 2, keepdims=True))
        run(f"{args} --project {name} -o flat.ome.tif")
        np.testing.assert_array_equal(read("flat.ome.tif")[0], expected)
        np.testing.assert_array_equal(result.stack(project=name), expected)
        np.testing.assert_array_equal(
            result.mosaic(channel="1", depth=name, time=1), expected[1, 1, 0]
        )
    run(f"{args} --exclude *_z5_* --exclude *_t0.tif -o some.ome.tif")
    np.testing.assert_array_equal(read("some.ome.tif")[0], WELL.sample[1:, :, ::2])


def test_the_seams_are_measured_on_the_plane_that_is_chosen():
    one = well()
    detail = one.sample[1, 1, 2].copy()
    one.sample[:] = 100
    one.sample[1, 1, 2] = detail
    args = save_planes(one)
    for chosen, count in (
        ("--time 2", 6),
        ("--time 2 --depth 3", 6),
        ("--time 2 --depth 2", 0),
        ("", 0),
    ):
        assert f"{count} by measurement" in run(f"{args} --channel 1 {chosen}").stderr
    result = spanwood.stitch("in", (2, 3), pattern=args.split()[-1], channel=1, depth=2, time=1)
    assert errors(result.positions, one.corners).max() < 0.01


def test_a_missing_plane_is_a_hole_in_that_plane_alone():
    args = save_planes()
    Path("in/s0_w1_z5_t1.tif").unlink()
    assert "channel 1 lacks 1 of its tiles" in run(f"{args} -o out.ome.tif").stderr
    expected = WELL.sample.copy()
    expected[1, 1, 1, :80, :96] = 0
    np.testing.assert_array_equal(read("out.ome.tif")[0], expected)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--depth 4", "there is no depth 4: the tiles have 3 depths"),
        ("--time 3", "there is no time 3"),
        ("-o {channel}.png", "a PNG holds one of the 3 depths"),
        ("-o a.tif --flat-field nowhere.tif", "no such flat field"),
        ("-o notes.zarr", "this is not a Zarr"),
    ],
)
def test_refusals(args, message):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/notes.txt").write_text("mine")
    assert message in run(f"{save_planes()} {args}", status=1).stderr
    assert sorted(os.listdir()) == ["in", "notes.zarr"]
    assert os.listdir("notes.zarr") == ["notes.txt"]


def test_a_plate_as_one_ome_zarr():
    microscopes.image_xpress("in", {"B03": WELL, "AA12": OTHER})
    run("in -o plate.ome.zarr")
    with pytest.warns(UserWarning, match="is a projection"):
        plate = pickle.loads(pickle.dumps(spanwood.stitch_plate("in")))
    plate.save("python.ome.zarr")
    plate["B03"].save("python/{well}.ome.tif")
    assert_holds("python/B03.ome.tif", WELL.sample)
    for name in ("plate", "python"):
        root = zarr.open_group(f"{name}.ome.zarr", mode="r")
        listed = HCS.from_zarr(root).ome_attributes.plate.wells
        assert [(one.path, one.rowIndex, one.columnIndex) for one in listed] == [
            ("AA/12", 26, 11),
            ("B/3", 1, 2),
        ]
        np.testing.assert_array_equal(root["B/3/0/0"], WELL.sample, strict=True)
        np.testing.assert_array_equal(root["AA/12/0/0"], OTHER.sample, strict=True)
        image = Image.from_zarr(root["B/3/0"]).ome_attributes
        assert image.multiscales[0].datasets[0].coordinateTransformations[0].scale == [
            1,
            1,
            2.5,
            PIXEL,
            PIXEL,
        ]
        shown = [
            (one["label"], one["color"]) for one in root["B/3/0"].attrs["ome"]["omero"]["channels"]
        ]
        assert shown == [("DAPI", "0000FF"), ("GFP", "00FF00")]
    with pytest.raises(ValueError, match="holds 2 wells"):
        spanwood.stitch("in")


@pytest.mark.parametrize(("dtype", "colours"), [("u1", (3,)), ("u2", ()), ("f4", ())])
def test_every_level_of_an_ome_zarr_is_the_ome_tiffs(dtype, colours):
    tiles = np.random.default_rng(0).uniform(1, 255, (4, 90, 110, *colours)).astype(dtype)
    places = [(0, 0), (4050, 980), (1000, 1000), (2001, 3)]
    with pytest.warns(UserWarning, match="no two tiles overlap or touch|axes are ambiguous"):
        result = spanwood.stitch(tiles, positions=places)
    # The second replaces the first.
    for name in ("a.ome.zarr", "a.ome.zarr", "a.ome.tif"):
        result.save(name)
    assert sorted(os.listdir()) == ["a.ome.tif", "a.ome.zarr", "in"]
    root = zarr.open_group("a.ome.zarr", mode="r")
    datasets = Image.from_zarr(root).ome_attributes.multiscales[0].datasets
    with tifffile.TiffFile("a.ome.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), result.mosaic())
        for dataset, level in zip(datasets, tiff.series[0].levels, strict=True):
            found = np.moveaxis(root[dataset.path][0, :, 0], 0, -1)
            np.testing.assert_array_equal(found, np.atleast_3d(level.asarray()), strict=True)


def test_a_failed_run_leaves_the_old_zarr():
    args = save_planes() + " -o out.ome.zarr"
    run(args)
    tifffile.imwrite("in/s5_w1_z10_t1.tif", WELL.tiles[0][0, 0, 0, 1:])
    assert "tiles must be alike" in run(args, status=1).stderr
    assert sorted(os.listdir()) == ["in", "out.ome.zarr"]
    np.testing.assert_array_equal(zarr.open("out.ome.zarr")["0"], WELL.sample)


@pytest.mark.parametrize(
    ("command", "name", "wells"),
    [([COMMAND], "SIGINT", "A"), ([COMMAND], "SIGTERM", "AB"), (WHEEL, "SIGINT", "AB")],
)
def test_an_interrupted_run_leaves_the_old_zarr_and_nothing_else(command, name, wells):
    tifffile.imwrite("tile.tif", np.random.default_rng(0).integers(0, 999, (1024, 1024), "u2"))
    for row, site, depth in np.ndindex(len(wells), 2, 100):
        os.link("tile.tif", f"in/{wells[row]}1_s{site}_z{depth}.tif")
    Path("out.zarr").mkdir()
    Path("out.zarr/zarr.json").write_text("old")
    args = "in --grid 1x2 --overlap 0 --no-register --pattern {well}_s{site}_z{z}.tif -o out.zarr"
    number = getattr(signal, name)
    with subprocess.Popen(
        [*command, "stitch", *args.split()],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as child:
        while child.poll() is None and not any(Path().glob(".spanwood-*/new/*")):
            time.sleep(0.005)
        child.send_signal(number)
        assert (child.communicate()[1], child.returncode) == (b"", -number)
    assert sorted(os.listdir()) == ["in", "out.zarr", "tile.tif"]
    assert os.listdir("out.zarr") == ["zarr.json"]


def shaded():
    """Save a scan whose channels are shaded in two ways. Return its sample and those two."""
    one = well(grid=(6, 6), shape=(1, 2, 1))
    y, x = np.ogrid[-1:1:100j, -1:1:120j]
    shading = np.array([np.exp(-0.4 * ((x - 0.2) ** 2 + y**2)), 1 + 0.3 * x + 0 * y])
    shading /= shading.mean((1, 2), keepdims=True)
    one.tiles = [(tile * shading[:, None]).round().astype(np.uint16) for tile in one.tiles]
    microscopes.ome_files("in", one)
    return one, shading.astype(np.float32)


def test_shading_is_estimated_for_each_channel_and_otherwise_kept():
    one, _ = shaded()
    run("in -o raw.ome.tif --blend overlay")
    run("in -o even.ome.tif --flat-field")
    even = read("even.ome.tif")[0]
    assert np.abs(even / one.sample - 1).mean() < 0.02
    assert np.abs(read("raw.ome.tif")[0] / one.sample - 1).mean() > 0.1
    result = spanwood.stitch("in")
    np.testing.assert_array_equal(result.stack(flat_field=True), even)
    np.testing.assert_array_equal(result.stack()[..., :78, :94], one.tiles[0][..., :78, :94])


def test_shading_is_taken_from_an_image():
    one, shading = shaded()
    tifffile.imwrite("both.tif", 1000 * shading, photometric="minisblack")
    for name, image in zip(CHANNELS, shading, strict=True):
        tifffile.imwrite(f"{name}.tif", image)
    for name in ("both.tif", "{channel}.tif"):
        run(f"in -o out.ome.tif --flat-field {name}")
        np.testing.assert_allclose(read("out.ome.tif")[0], one.sample, atol=1)
    result = spanwood.stitch("in")
    for given in (shading, "both.tif"):
        np.testing.assert_allclose(result.stack(flat_field=given), one.sample, atol=1)
    assert "this is the input" in run("in -o both.tif --flat-field both.tif", status=1).stderr
    with pytest.raises(ValueError, match="the flat field has 120 x 99 pixels"):
        result.stack(flat_field=shading[0, 1:])


def test_shading_needs_a_few_tiles():
    tiles, truth = scan((1, 3))
    with pytest.raises(ValueError, match="cannot be estimated from 3 tiles"):
        spanwood.assemble(tiles, truth, flat_field=True)


@pytest.mark.parametrize("output", ["out.ome.zarr", "out.ome.tif --project mean"])
def test_memory_does_not_grow_with_the_depth(output):
    tifffile.imwrite("tile.tif", np.zeros((2048, 2048), np.float32))
    for site, depth in np.ndindex(2, 24):
        os.link("tile.tif", f"in/s{site}_z{depth}.tif")
    # A fresh interpreter has had no other child, so the peak is the command's.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    args = f"in --grid 1x2 --pattern s{{site}}_z{{z}}.tif --blend overlay --threads 2 -o {output}"
    peak = subprocess.check_output([sys.executable, "-c", script, COMMAND, "stitch", *args.split()])
    assert 1024 * int(peak) < 4e8 < 8e8 < 48 * Path("tile.tif").stat().st_size


def test_what_was_pickled_opens_whole():
    """The fixtures' tiles are cut from this sample. Those of the second are in files."""
    sample = np.random.RandomState(0).randint(0, 256, (40, 70)).astype(np.uint8)
    for name, tile in ("a.tif", sample[:, :40]), ("b.tif", sample[:, 30:]):
        tifffile.imwrite(f"in/{name}", tile)
    pickles = sorted(Path(__file__).with_name("models").glob("stitching-*.pickle"))
    assert len(pickles) == 2
    for path in pickles:
        *stitchings, placement = pickle.loads(path.read_bytes())
        assert placement.positions.tolist() == [[0, 0], [30, 1]]
        for result in stitchings:
            result = result[""] if isinstance(result, spanwood.Plate) else result
            np.testing.assert_array_equal(result.mosaic(), sample)
            assert (result.channels, result.status.tolist()) == ([""], ["measured"] * 2)
            assert "x runs right" in repr(result)
            result.save("out.ome.tif")
            np.testing.assert_array_equal(tifffile.imread("out.ome.tif"), sample)
