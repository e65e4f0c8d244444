"""k-means, against scikit-learn and against brute force."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from spanwood import KMeans


def clumps(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 2, (30, columns))[rng.integers(0, 30, rows)] + rng.normal(
        size=(rows, columns)
    )


@parametrize_with_checks(
    [KMeans(n_init=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "as in scikit-learn, the draws differ"
        for form in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:only 4 of the 8 clusters")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("columns", "k"), [(1, 5), (3, 40), (20, 100), (70, 400)])
@pytest.mark.parametrize(("tol", "max_iter"), [(0, 300), (1e-2, 300), (0, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_from_the_same_centres_it_is_scikit_learns(columns, k, tol, max_iter, weighted):
    X, new = clumps(3000, columns), clumps(50, columns, 1)
    weights = np.random.default_rng(2).random(3000) * 7 if weighted else None
    ours, theirs = (
        kind(k, init=X[:k], tol=tol, max_iter=max_iter).fit(X, sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert_allclose(ours.inertia_, theirs.inertia_)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.transform(new), cdist(new, ours.cluster_centers_), rtol=1e-13)
    assert_allclose(ours.score(new, sample_weight=2), theirs.score(new, sample_weight=2))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_iter", [1, 2, 5, 300])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X,
        lambda X: X.round()[:, :4] + 0.5,
        lambda X: X / 100 + 40_000,
        lambda X: np.vstack([X, np.full(20, 1e15)]),
        lambda X: X + 1e4 * np.sign(X[:, :1]),
    ],
    ids=["plain", "ties", "far from zero", "outlier", "far apart"],
)
def test_bounds_and_filter_never_change_a_label(metric, dtype, max_iter, spoil):
    X = spoil(clumps(2000, 20)).astype(dtype)
    model = KMeans(70, metric=metric, max_iter=max_iter, tol=0, random_state=0).fit(X)
    table = model.transform(X)
    assert_array_equal(table[np.arange(len(X)), model.labels_], table.min(axis=1))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_method_runs_on_a_gpu(gpu, dtype):
    X, new = clumps(500, 20).astype(dtype), clumps(50, 20, 1).astype(dtype)
    found, expected = (KMeans(9, random_state=0, device=name).fit(X) for name in (gpu, "cpu"))
    assert found.device_.startswith(gpu)
    assert_array_equal(found.labels_, expected.labels_, strict=True)
    assert_array_equal(found.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(found.predict(new), expected.predict(new))
    assert_allclose(found.transform(new), expected.transform(new), rtol=1e-6)
    assert found.score(new) == pytest.approx(expected.score(new))


def test_ties_go_to_the_first_centre(device):
    model = KMeans(80, init=np.arange(80.0)[:, None], max_iter=1).fit(np.arange(80.0)[:, None])
    model.set_params(device=device).cluster_centers_ = np.tile(np.arange(40.0)[::-1], 2)[:, None]
    assert_array_equal(model.predict(np.arange(39)[:, None] + 0.5), 38 - np.arange(39))


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_seed_gives_one_result_on_any_threads(init, dtype):
    X = clumps(20_000, 9).astype(dtype)
    settings = {"n_clusters": 50, "init": init, "n_init": 2}
    one, many = (KMeans(**settings, random_state=3, n_jobs=n).fit(X) for n in (1, 16))
    assert pickle.dumps((one.cluster_centers_, one.labels_, one.inertia_)) == pickle.dumps(
        (many.cluster_centers_, many.labels_, many.inertia_)
    )
    assert one.cluster_centers_.dtype == dtype
    assert KMeans(**settings, random_state=4).fit(X).inertia_ != one.inertia_


def test_seeding_is_as_good_as_scikit_learns():
    X = clumps(3000, 10)
    ours, theirs = (
        np.mean([kind(30, max_iter=1, random_state=seed).fit(X).inertia_ for seed in range(30)])
        for kind in (KMeans, cluster.KMeans)
    )
    assert ours == pytest.approx(theirs, rel=0.05)


def test_more_starts_are_never_worse():
    X = clumps(1000, 5)
    fits = [[KMeans(20, n_init=n, random_state=seed).fit(X) for n in (1, 5)] for seed in range(9)]
    gains = [one.inertia_ - five.inertia_ for one, five in fits]
    assert min(gains) >= 0 < np.median(gains)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_without_weight_do_not_count(init):
    X = np.vstack([clumps(100, 2), clumps(900, 2) + 1000])
    model = KMeans(10, init=init, random_state=0).fit(X, sample_weight=np.arange(1000) < 100)
    assert abs(model.cluster_centers_).max() < 20


def test_whole_weights_are_repeats():
    X, weights = clumps(500, 4).astype(np.float32), np.random.default_rng(0).integers(1, 5, 500)
    weighted = KMeans(9, init=X[:9], tol=0).fit(X, sample_weight=weights)
    repeated = KMeans(9, init=X[:9], tol=0).fit(X.repeat(weights, axis=0))
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == repeated.inertia_


@pytest.mark.parametrize("power", [-70, 70])
def test_scale_and_outliers_change_nothing_else(power):
    X = clumps(1000, 3).astype(np.float32)
    expected = KMeans(9, init=X[:9], tol=0).fit(X)
    scaled = KMeans(9, init=X[:9] * 2.0**power, tol=0).fit(X * 2.0**power)
    assert_array_equal(scaled.cluster_centers_, expected.cluster_centers_ * 2.0**power)
    assert scaled.inertia_ == expected.inertia_ * 4.0**power
    for outlier in (1e15, 3e38):
        spoilt = np.vstack([X, np.float32([[outlier] * 3])])
        found = KMeans(10, init=spoilt[[*range(9), -1]], tol=0).fit(spoilt)
        assert_array_equal(found.cluster_centers_[:9], expected.cluster_centers_)
        assert_array_equal(found.predict(spoilt), found.labels_)


@pytest.mark.parametrize("columns", [1, 3, 4096])
def test_one_cluster_and_one_for_each_row(columns):
    X = clumps(40, columns)
    assert_allclose(KMeans(1).fit(X).cluster_centers_[0], X.mean(axis=0), atol=1e-14)
    model = KMeans(40).fit(X)
    assert_array_equal(model.cluster_centers_[model.labels_], X)
    assert model.inertia_ == 0


def test_every_one_of_two_million_rows_is_used():
    X = clumps(2_000_000, 2).astype(np.float32)
    model = KMeans(10, max_iter=2, random_state=0).fit(X)
    steps = X.astype(np.float64) - model.cluster_centers_[model.labels_]
    assert model.inertia_ == pytest.approx((steps**2).sum(), rel=1e-7)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_fewer_distinct_rows_than_clusters(init):
    X = np.tile([[0.1, 2.0], [3.0, 0.7], [5.0, 5.0]], (7, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 of the 5 clusters"):
        model = KMeans(5, init=init, tol=0, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_[model.labels_], X)
    assert np.isfinite(model.cluster_centers_).all()
    assert model.n_iter_ < 10


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("clusters", [26, 40])
def test_spare_clusters_do_not_trade_identical_rows_for_ever(metric, dtype, clusters, device):
    X = (np.random.default_rng(0).integers(1, 6, (600, 2)) * 0.1).astype(dtype)
    with pytest.warns(ConvergenceWarning, match="clusters have rows"):
        model = KMeans(clusters, tol=0, metric=metric, random_state=0, device=device).fit(X)
    assert model.n_iter_ < 10
    assert model.inertia_ < 1e-9
    assert_array_equal(model.predict(X), model.labels_)


def test_an_empty_cluster_is_reseeded_as_in_scikit_learn():
    X = clumps(500, 3)
    init = np.vstack([X[:4], [1e3] * 3])
    ours, theirs = (kind(5, init=init).fit(X) for kind in (KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert len(set(ours.labels_)) == 5


def test_cosine_is_spherical():
    X = clumps(1000, 8)
    model = KMeans(12, metric="cosine", tol=0, random_state=0).fit(X * np.arange(1, 1001)[:, None])
    distances, units = (
        cdist(X, model.cluster_centers_, "cosine"),
        X / np.linalg.norm(X, axis=1)[:, None],
    )
    sums = np.array([units[model.labels_ == label].sum(axis=0) for label in range(12)])
    assert_allclose(model.cluster_centers_, sums / np.linalg.norm(sums, axis=1)[:, None])
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(model.transform(X), distances)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())


def test_a_function_gives_each_start():
    X, starts = clumps(100, 2), []

    def init(X, k, random_state):
        starts.append(X[random_state.choice(100, k, replace=False)])
        return starts[-1]

    model = KMeans(6, init=init, n_init=4, random_state=0).fit(X)
    assert model.inertia_ == min(KMeans(6, init=start).fit(X).inertia_ for start in starts[:4])


@pytest.mark.parametrize(
    ("params", "weights", "message"),
    [
        ({"n_clusters": 11}, None, "n_clusters is 11.*n_samples=10"),
        ({"n_clusters": 0}, None, "n_clusters is 0"),
        ({"max_iter": 0}, None, "max_iter is 0"),
        ({"n_init": "many"}, None, "n_init is 'many'"),
        ({"tol": -1}, None, "tol is -1"),
        ({"init": "best"}, None, "init is 'best'"),
        ({"init": np.ones((2, 3))}, None, r"init has shape \(2, 3\)"),
        ({"init": [[0, 1j], [1, 1]]}, None, "init holds complex"),
        ({"init": [[0, 1], [np.nan, 1]]}, None, "centre 1 "),
        ({"metric": "manhattan"}, None, "manhattan"),
        ({}, [1] * 9, "sample_weight has 9 values"),
        ({}, [1] * 9 + [-1], r"sample_weight\[9\] is -1"),
        ({}, [0] * 10, "all zero"),
    ],
    ids=str,
)
def test_bad_arguments(params, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**{"n_clusters": 2} | params).fit(clumps(10, 2), sample_weight=weights)


def test_the_first_row_that_is_not_finite_is_named():
    X = clumps(2000, 2)
    X[700, 0], X[1500, 1] = np.inf, np.nan
    with pytest.raises(ValueError, match="row 700 "):
        KMeans().fit(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("fitted", [np.float32, np.float64])
@pytest.mark.parametrize("asked", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_few_rows_get_the_labels_that_they_get_among_many(metric, fitted, asked, form):
    rng = np.random.default_rng(0)
    # Tenths make near-ties that the precision decides, and some centres are repeated.
    centres = (rng.integers(1, 4, (90, 21)) / 10).astype(fitted)
    centres[60:] = centres[:30]
    model = KMeans(2, metric=metric).fit(centres)
    model.cluster_centers_ = centres
    rows = form((rng.integers(1, 4, (60, 21)) / 10).astype(asked))
    expected = model.predict(rows)
    for size in (1, 3):
        found = [model.predict(rows[start : start + size]) for start in range(0, 60, size)]
        assert_array_equal(np.concatenate(found), expected)
    centres[70, 3] = np.nan
    with pytest.raises(ValueError, match="centre 70"):
        model.predict(rows[:1])
