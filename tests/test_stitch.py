import warnings

import numpy as np
import pytest
from scipy import ndimage
from tiles import BRIGHTNESS, errors, scan, texture

import spanwood

pytestmark = pytest.mark.filterwarnings("error")


def stitch_with_warnings(*args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = spanwood.stitch(*args, **options)
    return result, "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("seed", range(3))
def test_a_fifth_of_the_tiles_blank(seed):
    blank = np.random.default_rng(seed).permutation(36)[:7]
    tiles, truth = scan((6, 6), blank=blank, seed=seed)
    result, said = stitch_with_warnings(tiles, (6, 6))
    textured = ~np.isin(np.arange(36), blank)
    error = errors(result.positions, truth, textured)
    assert error[textured].mean() < 0.25
    assert set(result.status[blank]) == {"modelled"}
    assert error[blank].max() < 8
    assert "the stage model placed them" in said
    assert "order" not in said
    assert result.overlap == pytest.approx((15, 15), abs=1)
    assert 3 < result.repeatability < 7


@pytest.mark.parametrize(
    ("size", "overlap"),
    [((200, 160), 0.07), ((200, 160), 0.45), ((200, 160), 0.75), ((640, 520), 0.1)],
)
@pytest.mark.parametrize("hint", [None, 20])
def test_the_overlap_is_found_whatever_the_hint(size, overlap, hint):
    tiles, truth = scan((2, 3), size, overlap)
    assert errors(spanwood.stitch(tiles, (2, 3), hint).positions, truth).max() < 0.25


def test_tiles_cut_from_one_image_are_placed_and_blended_exactly():
    scene = (BRIGHTNESS + texture((230, 280))).astype(np.uint16)
    corners = [(0, 0), (131, 0), (0, 110), (131, 110)]
    result = spanwood.stitch([scene[y : y + 120, x : x + 149] for x, y in corners], (2, 2))
    np.testing.assert_allclose(result.positions, corners, atol=1e-3)
    for blend in ("linear", "average", "overlay"):
        np.testing.assert_array_equal(result.mosaic(blend), scene, strict=True)


@pytest.mark.parametrize("hint", [None, 15, 0.15])
def test_no_good_seam(hint):
    tiles, _ = scan((3, 3), blank=range(9))
    result, said = stitch_with_warnings(tiles, (3, 3), hint)
    assert said.startswith("no tile matches a neighbour" if hint else "the overlap is ambiguous")
    step = np.multiply((200, 160), 0.85 if hint else 1)
    np.testing.assert_allclose(result.positions[8], 2 * step)
    assert set(result.status) == {"modelled"}


def test_one_good_seam_sets_the_step_of_all():
    tiles, truth = scan((3, 3), overlap=0.25, blank=[0, 1, 2, 5, 6, 7, 8])
    result, _ = stitch_with_warnings(tiles, (3, 3))
    assert np.flatnonzero(result.status == "measured").tolist() == [3, 4]
    assert errors(result.positions, truth).max() < 15


def test_a_cameras_stripes_and_dust_are_no_match():
    blank = [0, 1, 3, 4]
    tiles, truth = scan((4, 3), blank=blank, noise=50)
    rng = np.random.default_rng(1)
    pattern = (
        rng.normal(0, 150, (160, 1)) + rng.normal(0, 150, 200) + rng.normal(0, 100, (160, 200))
    )
    result, _ = stitch_with_warnings(tiles + pattern, (4, 3))
    assert set(result.status[blank]) == {"modelled"}
    assert errors(result.positions, truth).max() < 10


def test_shading_without_noise_throws_no_tile_away():
    tiles, truth = scan((4, 4), (300, 260), 0.1, blank=[0, 1, 4, 5, 10], noise=0)
    assert errors(stitch_with_warnings(tiles, (4, 4))[0].positions, truth).max() < 12


def test_a_faint_overlap_beside_bright_cells():
    scene = BRIGHTNESS + texture((160, 400)) / 10
    scene[:, 140:175] += 8 * texture((160, 35), 1)
    result = spanwood.stitch([scene[:-3, :200], scene[3:, 188:388]], (1, 2), 6)
    np.testing.assert_allclose(result.positions[1], (188, 3), atol=0.01)


def test_sparse_beads_throw_no_tile_away():
    def beads(shape, seed):
        spots = np.random.default_rng(seed).random(shape) < 3e-4
        return ndimage.gaussian_filter(2e5 * spots, 2)

    tiles, truth = scan((5, 5), sample=beads, noise=50)
    result, said = stitch_with_warnings(tiles, (5, 5))
    assert "order" not in said
    assert np.median(errors(result.positions, truth)) < 0.5
    assert errors(result.positions, truth).max() < 10


def test_a_confident_but_wrong_seam_is_outvoted():
    tiles, truth = scan((3, 4))
    # Tile 6 starts with a copy of tile 5's edge, 6 pixels from where it belongs.
    dx, dy = np.round(truth[6] - truth[5]).astype(int) + np.array([0, 6])
    tiles[6, 30:130, : 200 - dx] = tiles[5, 30 + dy : 130 + dy, dx:]
    result, said = stitch_with_warnings(tiles, (3, 4))
    dropped = result.seams[result.seams["status"] == "dropped"]
    assert dropped[["source", "target"]].tolist() == [(5, 6)]
    assert "between tile 5 and tile 6" in said
    assert errors(result.positions, truth).max() < 0.25


def test_a_repeating_pattern_with_a_hint():
    def lattice(shape, seed):
        cell = texture((24, 24), seed)
        return np.tile(cell, np.array(shape) // 24 + 1)[: shape[0], : shape[1]] + texture(shape) / 3

    tiles, truth = scan((3, 3), overlap=0.25, sample=lattice)
    assert errors(spanwood.stitch(tiles, (3, 3), 25).positions, truth).max() < 0.25


def test_a_slip_of_the_stage_is_followed():
    scene = BRIGHTNESS + texture((900, 900))
    row, column = np.divmod(np.arange(25), 5)
    truth = np.column_stack([160 * column + 18 * (row == 4), 160 * row])
    tiles = [scene[y : y + 200, x : x + 200] for x, y in truth]
    np.testing.assert_allclose(spanwood.stitch(tiles, (5, 5)).positions, truth, atol=0.01)


def in_order(tiles, order, snake, origin):
    places = np.arange(12).reshape(3, 4)[:: -1 if origin[0] == "l" else 1]
    places = places[:, :: -1 if origin[1] == "r" else 1]
    lines = places.T if order == "columns" else places
    return tiles[
        np.concatenate([line[:: -1 if snake and i % 2 else 1] for i, line in enumerate(lines)])
    ]


@pytest.mark.parametrize("origin", ["ul", "ur", "ll", "lr"])
@pytest.mark.parametrize("snake", [False, True])
@pytest.mark.parametrize("order", ["rows", "columns"])
def test_every_order_is_followed_or_named(order, snake, origin):
    tiles, truth = (in_order(part, order, snake, origin) for part in scan((3, 4), (120, 100), 0.2))
    result = spanwood.stitch(tiles, (3, 4), order=order, snake=snake, origin=origin)
    assert errors(result.positions, truth).max() < 0.25
    if (order, snake, origin) != ("rows", False, "ul"):
        _, said = stitch_with_warnings(tiles, (3, 4))
        assert f"3x4, order {order}, origin {origin}, {'snake' if snake else 'no snake'}" in said


def test_swapped_rows_and_columns_are_named():
    _, said = stitch_with_warnings(scan((3, 4))[0], (4, 3))
    assert "they fit the grid 3x4, order rows, origin ul, no snake" in said


def test_rough_positions_need_no_grid():
    scene = BRIGHTNESS + texture((520, 700))
    truth = np.array([(250, 300), (0, 10), (165, 0), (330, 25), (80, 150), (245, 160), (400, 170)])
    tiles = [scene[y : y + 180, x : x + 200] for x, y in truth]
    rough = truth + np.random.default_rng(0).uniform(-8, 8, truth.shape) - 5000
    np.testing.assert_allclose(spanwood.stitch(tiles, positions=rough).positions, truth, atol=0.01)


def test_a_missing_tile_leaves_a_hole():
    tiles, truth = scan((3, 3))
    result, said = stitch_with_warnings([*tiles[:4], None, *tiles[5:]], (3, 3))
    assert said == "tile 4 is missing, and leaves a hole"
    assert result.status[4] == "missing"
    assert np.delete(errors(result.positions, truth), 4).max() < 0.25
    x, y = result.positions[4].astype(int)
    assert not result.mosaic()[y + 40 : y + 120, x + 40 : x + 160].any()


def test_threads_change_nothing_and_input_is_untouched():
    tiles, _ = scan((4, 4), blank=[5])
    before = tiles.copy()
    one, many = (stitch_with_warnings(tiles, (4, 4), n_jobs=jobs)[0] for jobs in (1, 5))
    np.testing.assert_array_equal(one.positions, many.positions)
    np.testing.assert_array_equal(one.seams, many.seams)
    np.testing.assert_array_equal(one.mosaic(), many.mosaic())
    np.testing.assert_array_equal(tiles, before)


@pytest.mark.parametrize(
    "convert",
    [
        lambda tiles: (tiles // 64).astype(np.uint8),
        lambda tiles: tiles.astype(">u2"),
        lambda tiles: np.asfortranarray(tiles.astype(np.int32) - 9000),
        lambda tiles: tiles * 1e-25,
        lambda tiles: tiles * 1e25,
        lambda tiles: np.where(tiles % 997 == 0, np.nan, tiles),
        lambda tiles: np.stack([tiles, tiles // 2, 0 * tiles], -1),
    ],
)
def test_any_type_of_pixel(convert):
    tiles, truth = scan((2, 2))
    result = spanwood.stitch(convert(tiles), (2, 2))
    assert errors(result.positions, truth).max() < 0.25
    assert result.mosaic().shape[2:] == convert(tiles).shape[3:]


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (40, 3), (12, 12)])
def test_tiles_too_small_to_measure(shape):
    result, said = stitch_with_warnings(np.random.default_rng(0).random((4, *shape)), (2, 2))
    assert "the overlap is ambiguous" in said
    np.testing.assert_allclose(result.positions[3], shape[::-1])


def test_one_tile():
    tile = np.arange(12, dtype=np.uint8).reshape(3, 4)
    np.testing.assert_array_equal(spanwood.stitch([tile], (1, 1)).mosaic(), tile, strict=True)


@pytest.mark.parametrize(
    ("blend", "middle"), [("overlay", [40, 40]), ("average", [25, 25]), ("linear", [20, 30])]
)
def test_blends(blend, middle):
    tiles = np.array([[[10] * 4], [[40] * 4]], np.uint8)
    mosaic = spanwood.assemble(tiles, [(-7.2, 3), (-5.1, 3)], blend=blend)
    assert mosaic.tolist() == [[10, 10, *middle, 40, 40]]


def test_channels_with_different_holes_line_up():
    tile, positions = np.ones((2, 2)), [(0, 0), (3, 1)]
    whole, holed = (spanwood.assemble([first, tile], positions) for first in (0 * tile, None))
    np.testing.assert_array_equal(whole, holed)


STACK = np.zeros((4, 20, 20))


@pytest.mark.parametrize(
    ("tiles", "options", "message"),
    [
        (STACK, {}, "either grid"),
        (STACK, {"grid": (2, 3)}, "number of tiles is 4, but the number of places for them is 6"),
        (STACK, {"grid": (2**40, 2**40)}, "number of tiles is 4"),
        (STACK, {"grid": 4}, r"must be \(rows, columns\)"),
        (STACK, {"grid": (2, 2), "overlap": 100}, "overlap is 100"),
        (STACK, {"grid": (2, 2), "order": "z"}, "rows or columns"),
        (STACK, {"grid": (2, 2), "tolerance": 0}, "tolerance is 0"),
        (STACK, {"positions": np.zeros((4, 3))}, r"a row of \(x, y\)"),
        (STACK, {"positions": np.full((4, 2), np.nan)}, "for tile 0"),
        (STACK, {"positions": np.zeros((4, 2)), "snake": True}, "describe a grid"),
        (STACK.reshape(2, 2, 20, 20), {"grid": (2, 2)}, "tile 0 has the shape"),
        ([*STACK[:3], STACK[3, 1:]], {"grid": (2, 2)}, "tile 3: it has 20 x 19 pixels"),
        ([None] * 4, {"grid": (2, 2)}, "there are no tiles"),
        (STACK.astype(complex), {"grid": (2, 2)}, "real numbers"),
    ],
)
def test_refusals(tiles, options, message):
    with pytest.raises(ValueError, match=message):
        spanwood.stitch(tiles, **options)


def test_positions_that_are_not_in_pixels_exhaust_no_memory():
    tiles, millimetres = [np.zeros((2000, 2000), np.uint16)] * 200, np.arange(400).reshape(-1, 2)
    with pytest.raises(ValueError, match="in one heap"):
        spanwood.assemble(tiles, millimetres / 10)


def test_a_mosaic_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="a mosaic of"):
        spanwood.assemble(STACK[:2], [(0, 0), (1e9, 1e9)])


def test_hot_pixels_do_not_match_each_other():
    blank, rng = [3, 6, 12], np.random.default_rng(1)
    tiles, truth = scan((4, 4), blank=blank, noise=20, sample=lambda *args: texture(*args) / 5)
    tiles[:, rng.integers(0, 160, 40), rng.integers(0, 200, 40)] = 60_000
    with pytest.warns(UserWarning, match="3 tiles match no neighbour"):
        result = spanwood.stitch(tiles, grid=(4, 4))
    textured = np.setdiff1d(np.arange(16), blank)
    assert errors(result.positions, truth, textured)[textured].max() < 0.25


def test_a_mark_in_every_tile_does_not_hide_a_flipped_axis():
    tiles, _ = scan((1, 4), size=(400, 300))
    tiles[:, 250:280] = np.tile(np.random.default_rng(0).integers(4000, 34_000, (30, 30)), 14)[
        :, :400
    ]
    with pytest.warns(UserWarning, match="origin ur"):
        spanwood.stitch(tiles[::-1], grid=(1, 4))


def test_a_very_deep_overlap_is_doubted_unless_it_was_given():
    tiles, truth = scan((2, 2), overlap=0.85)
    with pytest.warns(UserWarning, match="over 80%"):
        spanwood.stitch(tiles, grid=(2, 2))
    assert errors(spanwood.stitch(tiles, grid=(2, 2), overlap=85).positions, truth).max() < 0.25


def nuclei(shape, seed):
    rng = np.random.default_rng(seed)
    centres = rng.random(shape) < 4e-4
    discs = ndimage.gaussian_filter(1.0 * centres, 9) > 1e-3
    return rng.poisson(200 + 8000 * ndimage.gaussian_filter(1.0 * discs, 1.5)).astype(np.uint16)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sample", [nuclei, texture])
@pytest.mark.parametrize(("grid", "side"), [((3, 3), 256), ((1, 2), 520)])
def test_tiles_that_only_touch(grid, side, sample, seed):
    scene = sample((grid[0] * side, grid[1] * side), seed)
    truth = side * np.array([(column, row) for row, column in np.ndindex(grid)])
    tiles = [scene[y : y + side, x : x + side] for x, y in truth]
    for layout in (
        {"grid": grid, "overlap": 0},
        {"positions": truth},
        {"positions": -truth},
        {"grid": grid},
    ):
        result, said = stitch_with_warnings(tiles, **layout)
        np.testing.assert_allclose(result.positions, truth, atol=1e-6)
        assert set(result.status) == {"modelled"}
        assert said.startswith("the tiles touch but") if layout.keys() == {"grid"} else not said


def beads_with_halos(shape, seed):
    """Return a few like beads, whose faint halos correlate at any overlap."""
    rng = np.random.default_rng(seed)
    centres = np.zeros(shape)
    centres[tuple(rng.integers(0, shape, (centres.size // 9000, 2)).T)] = 1
    light = 3e6 * ndimage.gaussian_filter(centres, 3) + 5e5 * ndimage.gaussian_filter(centres, 10)
    return rng.poisson(150 + light).clip(0, 65535).astype(np.uint16)


def cut(scene, grid, size):
    truth = np.array([(column, row) for row, column in np.ndindex(grid)]) * size
    return [scene[y : y + size[1], x : x + size[0]] for x, y in truth], truth


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("grid", "size"), [((2, 3), (200, 170)), ((4, 4), (120, 120))])
def test_touching_tiles_of_a_sparse_sample(grid, size, seed):
    tiles, truth = cut(beads_with_halos((600, 600), seed), grid, size)
    for layout, expected in (
        ({"grid": grid}, "the tiles touch but do not overlap, so they were put edge to edge"),
        ({"grid": grid, "overlap": 0}, ""),
        ({"positions": truth * (1, -1)}, ""),
        ({"positions": -truth[:, ::-1]}, ""),
    ):
        result, said = stitch_with_warnings(tiles, **layout)
        np.testing.assert_allclose(result.positions, truth, atol=1e-6)
        assert (set(result.status), said) == ({"modelled"}, expected)


def test_one_faint_match_leaves_the_overlap_in_doubt():
    rng = np.random.default_rng(0)
    # What the camera adds to each tile repeats after 60 columns.
    pattern = np.tile(rng.normal(0, 12, (300, 60)), 5)
    tiles = rng.normal(BRIGHTNESS, 20, (2, 300, 300)) + pattern
    assert "the overlap is ambiguous" in stitch_with_warnings(tiles, (1, 2))[1]


def test_axes_that_no_seam_shows_are_called_ambiguous():
    scene = np.random.default_rng(0).normal(BRIGHTNESS, 20, (400, 400))
    for y in (50, 250):
        scene[y : y + 100, 150:250] += texture((100, 100), y)
    # The sample crosses only the joins between columns, so x is known and y is not.
    tiles, truth = cut(scene, (2, 2), (200, 200))
    result, said = stitch_with_warnings(tiles, positions=truth * (-1, 1))
    np.testing.assert_allclose(result.positions[:, 0], truth[:, 0], atol=1e-6)
    assert f"as if {result.axes}, but it may be" in said
    assert "x runs left and y runs down" in said
    assert "x runs left and y runs up" in said
    assert "give a grid with its origin" in said
    # In one row, the way that y runs changes nothing.
    assert not stitch_with_warnings(tiles[:2], positions=truth[:2] * (-1, 1))[1]
    blank, truth = scan((2, 2), blank=range(4))
    result, said = stitch_with_warnings(blank, positions=truth)
    assert result.axes == "x runs right and y runs down"
    assert said.startswith("the stage's axes are ambiguous")


def test_blank_tiles_follow_a_stage_whose_errors_add_up():
    scene, rng = BRIGHTNESS + texture((700, 700)), np.random.default_rng(0)
    row, column = np.divmod(np.arange(36), 6)
    truth = np.column_stack([100 * column + 6 * (row > 2), 100 * row])
    tiles = np.array([scene[y : y + 130, x : x + 130] for x, y in truth])
    tiles[7] = rng.normal(BRIGHTNESS, 20, (130, 130))
    assert errors(stitch_with_warnings(tiles, (6, 6))[0].positions, truth).max() < 0.8


def test_an_overlap_is_found_though_the_tiles_are_said_to_touch():
    for grid in (1, 2), (3, 3):
        tiles, truth = scan(grid)
        assert errors(spanwood.stitch(tiles, grid, 0).positions, truth).max() < 0.25


@pytest.mark.parametrize("seed", [0, 2, 4, 5, 16, 19])
def test_dust_over_a_sparse_sample(seed):
    def spots(side, count, depth):
        image = np.zeros((side, side))
        image[tuple(rng.integers(0, side, (2, count)))] = 1
        return 1 - depth * 18 * np.pi * ndimage.gaussian_filter(image, 3)

    rng = np.random.default_rng(seed)
    truth = 340 * np.array(list(np.ndindex(4, 4)))[:, ::-1] + rng.integers(0, 11, (16, 2))
    scene, dust = spots(1744, 150, 0.3), spots(384, 20, 0.1)
    tiles = [scene[y : y + 384, x : x + 384] * dust for x, y in truth]
    tiles = (20000 * rng.normal(tiles, 0.005)).astype(np.uint16)
    result, _ = stitch_with_warnings(tiles, (4, 4))
    measured, error = result.status == "measured", errors(result.positions, truth)
    assert measured.sum() > 10
    # Groups that no seam joins are only as well placed as the stage repeats its steps.
    assert error[measured].max() < 5.6
    used = result.seams[np.isin(result.seams["status"], ["tree", "loop"])]
    offsets = truth[used["target"]] - truth[used["source"]]
    np.testing.assert_allclose(np.column_stack([used["dx"], used["dy"]]), offsets, atol=1)
    assert error.max() < 15


@pytest.mark.parametrize("count", [8, 30])
def test_an_unusual_step_in_a_single_row(count):
    rng = np.random.default_rng(0)
    scene = np.full((600, 360 * count + 400), float(BRIGHTNESS))
    scene[230:330] += texture((100, scene.shape[1]))
    steps = np.add((340, 0), rng.integers(-3, 4, (count, 2)))
    steps[0], steps[5], steps[-1] = (0, 60), (352, 45), (290, -50)
    truth = np.cumsum(steps, 0)
    tiles = [rng.normal(scene[y : y + 400, x : x + 400], 20) for x, y in truth]
    assert errors(spanwood.stitch(tiles, (1, count)).positions, truth).max() < 0.25


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_the_axes_of_given_positions_are_found(signs, swapped):
    tiles, truth = scan((3, 4), blank=[1])
    stage = (truth[:, ::-1] if swapped else truth).round(-1) * signs
    result, _ = stitch_with_warnings(tiles, positions=stage)
    assert np.delete(errors(result.positions, truth), 1).max() < 0.25
    ways = [("left", "right"), ("up", "down")][:: -1 if swapped else 1]
    x, y = (way[sign > 0] for way, sign in zip(ways, signs, strict=True))
    assert result.axes == f"x runs {x} and y runs {y}"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_beads_that_match_by_chance_turn_no_axis(sign, seed):
    def beads(shape, seed):
        return ndimage.gaussian_filter(2e5 * (np.random.default_rng(seed).random(shape) < 3e-4), 2)

    tiles, truth = scan((4, 4), sample=beads, noise=50, seed=seed)
    stage = (truth + np.random.default_rng(0).uniform(-3, 3, truth.shape)) * (1, sign)
    assert errors(stitch_with_warnings(tiles, positions=stage)[0].positions, truth).max() < 8
