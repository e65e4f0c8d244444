"""Superpixels as Python users call them. The Rust suite holds the brute-force reference."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score

from spanwood import SuperpixelTree, superpixels

PHOTO = load_sample_image("china.jpg")[::3, ::3].copy()
PHOTO[0, :2] = [[0], [255]]


def assert_regions(labels, count, connectivity=4):
    """Exactly that many, each connected, and numbered by their first pixels."""
    found, firsts = np.unique(labels[labels >= 0], return_index=True)
    assert found.tolist() == list(range(count))
    assert (np.diff(firsts) > 0).all()
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    for label, box in enumerate(ndimage.find_objects(labels + 1)):
        assert ndimage.label(labels[box] == label, structure)[1] == 1


def boundary_share(labels):
    return np.mean((labels[1:, 1:] != labels[:-1, 1:]) | (labels[1:, 1:] != labels[1:, :-1]))


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("linkage", ["ward", "centroid", "minimum", "maximum"])
def test_cuts_are_exact_connected_and_nested(linkage, connectivity):
    settings = {"linkage": linkage, "connectivity": connectivity}
    tree = SuperpixelTree(PHOTO, **settings)
    assert (tree.shape, tree.min_segments, tree.device) == (PHOTO.shape[:2], 1, "cpu")
    finer = tree.cut(tree.max_segments)
    assert finer.ravel().tolist() == list(range(PHOTO.size // 3))
    for count in (3000, 600, 599, 7, 1):
        labels = tree.cut(count)
        assert labels.dtype == np.int32
        assert_regions(labels, count, connectivity)
        assert len(np.unique(finer * np.int64(count) + labels)) == finer.max() + 1
        assert (labels == superpixels(PHOTO, count, n_jobs=3, **settings)).all()
        finer = labels


def test_a_small_image_without_compactness_is_scikit_learns_ward():
    image = np.random.default_rng(0).integers(0, 4081, (14, 17, 2))
    image[0, 0] = 0, 4080
    ward = AgglomerativeClustering(20, connectivity=grid_to_graph(14, 17))
    expected = ward.fit_predict(image.reshape(-1, 2))
    assert adjusted_rand_score(expected, superpixels(image, 20, compactness=0).ravel()) == 1


def test_noisy_shapes_are_not_crossed():
    rng = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(rng.normal(size=(6, 150, 200)), (0, 12, 12)).argmax(0)
    image = rng.uniform(40, 215, (6, 3))[truth] + rng.normal(0, 8, (150, 200, 3))
    overlap = np.zeros((100, 6))
    np.add.at(overlap, (superpixels(image, 100), truth), 1)
    assert overlap.max(1).sum() > 0.99 * truth.size


def test_compactness_and_smoothing_shorten_the_outlines():
    shares = [boundary_share(superpixels(PHOTO, 200, compactness=c)) for c in (0, 4, 30)]
    assert shares[0] > shares[1] > shares[2]
    assert boundary_share(superpixels(PHOTO, 200, sigma=1.5)) < shares[1]


@pytest.mark.parametrize(
    "form",
    [
        lambda image: image.astype(">u2") * 257,
        lambda image: image.astype(np.uint16) * 16 + 100,
        lambda image: image / 255,
        lambda image: (image - 127.5) * 2.0**121,
        lambda image: image.astype(np.int64) - 2**20,
        lambda image: image.astype(np.float16),
        lambda image: image.tolist(),
        np.asfortranarray,
        Image.fromarray,
    ],
)
def test_type_units_and_layout_change_nothing(form):
    assert (superpixels(form(PHOTO), 300) == superpixels(PHOTO, 300)).all()


def test_channels():
    grey = PHOTO[..., 0]
    assert (superpixels(np.dstack([grey] * 3), 300) == superpixels(grey, 300)).all()
    assert (
        superpixels(np.dstack([grey] * 2), 300) == superpixels(grey, 300, lab=False)
    ).mean() > 0.9
    first = np.moveaxis(PHOTO, 2, 0)
    assert (superpixels(first, 300, channel_axis=0) == superpixels(PHOTO, 300)).all()
    indexed = Image.fromarray(PHOTO).quantize(64)
    assert (superpixels(indexed, 300) == superpixels(indexed.convert("RGB"), 300)).all()
    bands = np.zeros((20, 30, 9))
    bands[:, 11:, 8] = 1
    assert (superpixels(bands, 2) == bands[..., 8]).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (70, 90)])
def test_flat_and_thin_images(shape):
    size = shape[0] * shape[1]
    for count in {1, (size + 49) // 50, size}:
        assert_regions(superpixels(np.zeros(shape, bool), count), count)


def test_nothing_outside_a_mask_matters():
    mask = np.ones(PHOTO.shape[:2], bool)
    mask[:, 100:110] = mask[40:60, 20:70] = False
    labels = superpixels(PHOTO, 150, mask=mask, sigma=2)
    assert ((labels == -1) == ~mask).all()
    assert_regions(labels, 150)
    for junk in (np.nan, 1e300):
        spoiled = np.where(mask[..., None], PHOTO, junk)
        assert (superpixels(spoiled, 150, mask=255 * mask, sigma=2) == labels).all()
    hidden = np.ma.masked_equal(spoiled, 1e300)
    assert (superpixels(hidden, 150, sigma=2) == labels).all()
    assert SuperpixelTree(PHOTO, mask=mask).min_segments == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_segments": 0}, "n_segments is 0"),
        ({"n_segments": 2.5}, "positive integer"),
        ({"n_segments": 31}, "n_segments is 31, but it must be from 1 to 30"),
        ({"image": [[0, 1], [np.nan, 2]]}, "row 1, column 0 .* NaN"),
        ({"image": [[0, np.inf]]}, "row 0, column 1 .* infinity"),
        ({"image": np.zeros(9)}, r"shape \(9,\)"),
        ({"image": np.zeros((0, 4))}, "at least one pixel"),
        ({"image": np.zeros((3, 20, 30))}, "channel_axis=0"),
        ({"image": np.zeros((5, 5, 1025))}, "1024 channels"),
        ({"image": "photo.png"}, "array of real numbers"),
        ({"channel_axis": 0}, "channel_axis is 0"),
        ({"mask": np.ones((6, 5))}, r"must be \(5, 6\)"),
        ({"mask": np.zeros((5, 6))}, "leaves out every pixel"),
        ({"image": np.zeros((40, 64, 3)), "channel_axis": None}, "a volume"),
        ({"channel_axis": "last"}, "channel_axis is 'last'"),
        ({"start_label": 2}, "start_label is 2"),
        ({"compactness": -1}, "compactness is -1"),
        ({"sigma": np.nan}, "sigma is NaN"),
        ({"connectivity": 2}, "4 or 8"),
        ({"linkage": "average"}, "ward, centroid, minimum or maximum"),
        ({"device": "tpu"}, "auto, cpu, gpu"),
    ],
)
def test_faults_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        superpixels(**{"image": np.zeros((5, 6)), "n_segments": 2, **arguments})


def test_a_gpu_gives_the_cpus_labels(gpu):
    image = np.where(PHOTO > 250, np.nan, PHOTO / 255)
    settings = {"mask": np.isfinite(image).all(axis=2), "sigma": 0.8}
    expected = superpixels(image, 900, device="cpu", **settings)
    tree = SuperpixelTree(image, device=gpu, **settings)
    assert tree.device.startswith(gpu)
    assert (tree.cut(900) == expected).all()
    assert (superpixels(image, 900, device=gpu, **settings) == expected).all()


def cells():
    """Dim discs in noise, as a 16-bit camera gives them."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:128, :128]
    discs = np.any([np.hypot(x - a, y - b) < 9 for a, b in rng.integers(30, 115, (6, 2))], axis=0)
    return discs, rng.poisson(1100 + 200 * discs).astype(np.uint16)


def overlap(labels, truth):
    """The intersection over union of the truth and the regions that are mostly in it."""
    found = (np.bincount(labels.ravel(), truth.ravel()) / np.bincount(labels.ravel()) > 0.5)[labels]
    return (found & truth).sum() / (found | truth).sum()


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.int64])
def test_hot_and_dead_pixels_do_not_set_the_range(dtype, device):
    discs, image = cells()
    image[0, 0] = image[3, 3] = image[3, 4] = image[70, 127] = 65535
    image[20, 9] = 0
    labels = superpixels(image.astype(dtype), 40, device=device)
    assert overlap(labels, discs) > 0.97
    assert (labels == superpixels(image, 40, device="cpu")).all()


@pytest.mark.parametrize(
    ("offset", "extreme"),
    [(0.0, -1e30), (0.0, 1e50), (1e15, 0.0), (0, -(2**63)), (0, 2**63 - 1), (10**12, 0)],
)
def test_an_extreme_pixel_costs_a_wide_image_no_precision(offset, extreme):
    _, image = cells()
    image += np.uint16(5000)
    wide = image.astype(type(offset)) + offset
    wide[20, 9], image[20, 9] = extreme, 65535 if extreme > offset else 0
    assert (superpixels(wide, 40) == superpixels(image, 40)).all()


@pytest.mark.parametrize("spot", [np.s_[9:11, 9:11], np.s_[5, 3:20], (np.arange(20),) * 2])
def test_a_small_bright_spot_or_a_thin_line_survives(spot):
    _, image = cells()
    bright = np.zeros(image.shape, bool)
    bright[spot] = True
    image[bright], image[100, 3] = 5000, 65535
    assert overlap(superpixels(image, 40, connectivity=8), bright) == 1


def test_labels_may_start_at_1_with_0_outside_the_mask():
    mask = PHOTO[..., 0] >= 0
    mask[:20] = False
    expected = superpixels(PHOTO, 50, mask=mask) + 1
    assert (superpixels(PHOTO, 50, mask=mask, start_label=1) == expected).all()
    assert (SuperpixelTree(PHOTO, mask=mask).cut(50, start_label=1) == expected).all()


def test_a_mask_of_more_parts_than_regions_gives_a_region_for_each(device):
    image, mask = np.zeros((5, 6)), np.eye(5, 6)
    expected = np.where(mask, np.arange(5)[:, None], -1)
    assert (superpixels(image, 2, mask=mask, channel_axis=None, device=device) == expected).all()
    assert (SuperpixelTree(image, mask=mask, device=device).cut(2) == expected).all()
