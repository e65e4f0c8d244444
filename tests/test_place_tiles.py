import numpy as np
import pytest

import spanwood


def lattice(side, seed=0, noise=0.0):
    """Return the true positions, and the arguments of `place_tiles`."""
    rng = np.random.default_rng(seed)
    tiles = np.arange(side**2).reshape(side, side)
    truth = 100.0 * np.column_stack(np.divmod(tiles.ravel(), side)) + rng.normal(0, 3, (side**2, 2))
    source = np.concatenate([tiles[:, :-1].ravel(), tiles[:-1].ravel()])
    target = np.concatenate([tiles[:, 1:].ravel(), tiles[1:].ravel()])
    dx, dy = (truth[target] - truth[source] + rng.normal(0, noise, (len(source), 2))).T
    return truth - truth.min(0), [source, target, dx, dy, rng.uniform(0.4, 0.9, len(source))]


def test_the_fit_is_that_of_weighted_least_squares():
    _, (source, target, dx, dy, quality) = lattice(7, noise=0.2)
    rows = (np.eye(49)[target] - np.eye(49)[source]) * np.sqrt(quality)[:, None]
    best = np.linalg.lstsq(rows, np.column_stack([dx, dy]) * np.sqrt(quality)[:, None])[0]
    placement = spanwood.place_tiles(source, target, dx, dy, quality)
    np.testing.assert_allclose(placement.positions, best - best.min(0), atol=1e-6)
    assert set(placement.seams["status"]) == {"tree", "loop"}


@pytest.mark.parametrize("seed", range(10))
def test_confident_but_wrong_seams_are_outvoted(seed):
    truth, (source, target, dx, dy, quality) = lattice(12, seed)
    rng = np.random.default_rng(seed)
    # Each wrong seam has tiles of its own, away from the rim, so the sound ones are a majority.
    row, column = np.divmod([source, target], 12)
    inner = np.flatnonzero(((row % 11 > 0) & (column % 11 > 0)).all(0))
    wrong = []
    for seam in rng.permutation(inner):
        ends = [source[wrong], target[wrong]]
        if len(wrong) < 10 and not np.isin([source[seam], target[seam]], ends).any():
            wrong.append(seam)
    dx[wrong] += 6 * np.arange(1, 11)
    dy[wrong] -= rng.uniform(0, 60, 10)
    quality[wrong] = 1
    placement = spanwood.place_tiles(source, target, dx, dy, quality)
    np.testing.assert_allclose(placement.positions, truth, atol=1e-6)
    assert set(np.flatnonzero(placement.seams["status"] == "dropped")) == set(wrong)
    assert (placement.seams["status"] == "tree").sum() == 143


def test_long_loops_outvote_a_seam():
    # Three chains of five seams join tiles 0 and 1, and so no loop is short.
    chains = [[0, *range(2 + 4 * chain, 6 + 4 * chain), 1] for chain in range(3)]
    source, target = (np.ravel([chain[k : k + 5] for chain in chains]) for k in (0, 1))
    dx, quality = np.full(15, 100.0), np.repeat([1, 0.5, 0.5], 5)
    dx[2] += 40
    placement = spanwood.place_tiles(source, target, dx, 0 * dx, quality)
    assert placement.positions[1, 0] == pytest.approx(500)


def test_the_plain_tree_follows_the_best_seams():
    placement = spanwood.place_tiles(
        [0, 2, 0], [1, 1, 2], [10, -10, 50], [0] * 3, [9, 8, 1], solve="tree"
    )
    assert placement.positions[:, 0].tolist() == [0, 10, 20]
    assert placement.seams[["status", "residual"]].tolist() == [
        ("tree", 0),
        ("tree", 0),
        ("dropped", 30),
    ]


def test_groups_that_no_seam_joins():
    placement = spanwood.place_tiles(
        [0, 1, 3], [1, 2, 2], [5, 5, 5], [1, 1, 1], [1, 0, 1], n_tiles=5
    )
    assert placement.groups.tolist() == [0, 0, 1, 1, 2]
    assert placement.positions.tolist() == [[0, 0], [5, 1], [5, 1], [0, 0], [0, 0]]
    assert placement.seams["status"].tolist() == ["tree", "unmeasured", "tree"]


def test_no_seams_and_a_seam_to_itself():
    assert spanwood.place_tiles([], [], [], [], []).positions.shape == (0, 2)
    placement = spanwood.place_tiles([0, 1], [1, 1], [5, 9], [0, 0], [1, 1])
    assert placement.seams["status"].tolist() == ["tree", "dropped"]


def test_a_long_strip():
    tiles = np.arange(100_000)
    ones = np.ones(len(tiles))
    assert spanwood.place_tiles(tiles, tiles + 1, ones, ones, ones).positions[-1, 0] == len(tiles)


@pytest.mark.parametrize(
    ("seam", "message"),
    [
        (([0], [-1], [1], [1], [1]), "seam 0 .* names tile -1"),
        (([0], [1.5], [1], [1], [1]), "names tile 1.5"),
        (([0], [7], [1], [1], [1]), "names tile 7, but there are only 3"),
        (([0], [1], [np.nan], [1], [1]), "seam 0 .* has the offset"),
        (([0], [1], [1], [1], [np.nan]), "seam 0 .* has the quality NaN"),
        (([0], [1], [1, 2], [1], [1]), r"dx \(2,\)"),
        ((["a"], [1], [1], [1], [1]), "source must hold numbers"),
    ],
)
def test_refusals(seam, message):
    with pytest.raises(ValueError, match=message):
        spanwood.place_tiles(*seam, n_tiles=3)


def test_a_gpu_gives_the_cpus_placement(gpu):
    _, seams = lattice(8, noise=0.2)
    seams[2][40] += 30
    found, expected = (spanwood.place_tiles(*seams, device=name) for name in (gpu, "cpu"))
    assert found.device.startswith(gpu)
    np.testing.assert_array_equal(found.positions, expected.positions)
    np.testing.assert_array_equal(found.seams["status"], expected.seams["status"])
