"""Sparse rows give what the same rows do dense, whose results other tests hold to references."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

import spanwood
from spanwood import DBSCAN, HDBSCAN, KMeans, NearestNeighbors, Topics

MODELS = Path(__file__).with_name("models")
pytestmark = pytest.mark.filterwarnings("ignore:.*identical rows")


def documents(rows, columns=400, seed=0):
    """Counts of words on six subjects, with common words, many ties, and some repeated rows."""
    rng = np.random.default_rng(seed)
    subjects = np.random.default_rng(0).integers(0, columns, (6, 12))
    counts = np.zeros((rows, columns))
    for row, subject in zip(counts, subjects[rng.integers(0, 6, rows)], strict=True):
        words = [*subject[rng.random(12) < 0.8], *(rng.zipf(1.5, rng.integers(1, 6)) % columns)]
        np.add.at(row, words, 1)
    counts[rng.integers(0, rows, rows // 10)] = counts[rng.integers(0, 9, rows // 10)]
    return counts


def _weighted(X):
    return X * np.random.default_rng(1).normal(size=X.shape[1])


KINDS = {
    "counts": lambda X: X,
    "signed": _weighted,
    "signed f32": lambda X: _weighted(X).astype(np.float32),
    "with years": lambda X: np.c_[X, 2000 + X[:, :5].sum(axis=1) % 3].astype(np.float32),
    "tiny": lambda X: _weighted(X) * 1e-200,
    "one word each": lambda X: np.eye(X.shape[1], dtype=np.float32)[
        (X @ np.arange(X.shape[1])).astype(int) % 90
    ],
}


@pytest.fixture(params=KINDS)
def tables(request):
    """Fitted rows and new ones, some of which are fitted and one of which is far away."""
    X, new = (KINDS[request.param](documents(*size)) for size in [(300,), (40, 400, 1)])
    return X, np.r_[new, X[:5], new[:1] * 2**20]


@pytest.fixture(params=["euclidean", "cosine"])
def metric(request):
    return request.param


def both(model, X, **options):
    return [clone(model).fit(form(X), **options) for form in (sparse.csr_array, np.asarray)]


def assert_alike(models, *names):
    for name in names:
        assert_array_equal(*(getattr(model, name) for model in models), name)


def assert_answer_alike(models, new, *methods):
    """Either model takes either form of new rows."""
    for method in methods:
        expected = getattr(models[1], method)(new)
        for model, form in zip(
            [*models, models[0]], [sparse.coo_array] * 2 + [np.asarray], strict=True
        ):
            assert_array_equal(getattr(model, method)(form(new)), expected, method)


def test_neighbours(tables, metric):
    X, new = tables
    models = both(NearestNeighbors(n_neighbors=20, metric=metric), X)
    assert_array_equal(*(model.kneighbors() for model in models))
    assert_answer_alike(models, new, "kneighbors")
    radius = np.median(models[1].kneighbors()[0])
    found, expected = (model.radius_neighbors_graph(None, radius, "distance") for model in models)
    assert_alike([found, expected], "indptr", "indices", "data")


def test_neighbours_in_many_blocks_are_the_nearest(metric):
    X = _weighted(documents(3000, 200))
    found, _ = (
        NearestNeighbors(n_neighbors=50, metric=metric).fit(sparse.csr_array(X)).kneighbors(X[:200])
    )
    assert_allclose(found, np.sort(cdist(X[:200], X, metric))[:, :50], atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"min_samples": 4}, {"min_samples": 25, "alpha": 0.7}], ids=str
)
def test_hdbscan(tables, metric, options):
    X, new = tables
    weights = np.arange(len(X)) % 3 if "alpha" in options else None
    models = both(HDBSCAN(10, metric=metric, **options), X, sample_weight=weights)
    assert_alike(models, "labels_", "probabilities_", "core_distances_", "outlier_scores_")
    assert_array_equal(*(model.spanning_tree_[:, 2] for model in models))
    assert_answer_alike(
        models, new, "predict", "predict_outlier_scores", "assign_noise", "membership"
    )


@pytest.mark.parametrize("weight", [None, 0.75])
def test_dbscan(tables, metric, weight):
    X, new = tables
    cores = NearestNeighbors(metric=metric).fit(X).kneighbors()[0][:, -1]
    eps = cores[cores <= np.quantile(cores, 0.2)].max() or 1e-3
    models = both(DBSCAN(eps, min_samples=6, metric=metric), X, sample_weight=weight)
    assert 0 < len(models[0].core_sample_indices_) < len(X)
    assert_alike(models, "labels_", "core_sample_indices_")
    assert_answer_alike(models, new, "predict")


@pytest.mark.parametrize("clusters", [None, 2])
def test_topics(tables, metric, clusters):
    X, new = tables
    models = both(Topics(clusters, n_neighbors=8, metric=metric), X)
    assert_alike(models, "labels_", "probabilities_", "outlier_scores_")
    assert_answer_alike(models, new, "predict", "membership")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kmeans(metric, init, dtype):
    # Without ties, which rounding could settle either way.
    rng = np.random.default_rng(0)
    X = (documents(300) * rng.uniform(0.5, 1.5, (300, 400))).astype(dtype)
    model = KMeans(11, init=init, n_init=2, metric=metric, random_state=0)
    models, tolerance = (
        both(model, X, sample_weight=rng.integers(0, 4, 300)),
        np.finfo(dtype).eps * 1e3,
    )
    assert_alike(models, "labels_", "n_iter_")
    for name in ("cluster_centers_", "inertia_"):
        assert_allclose(*(getattr(model, name) for model in models), rtol=tolerance, strict=True)
    rows = sparse.csr_array(X)
    assert_allclose(models[1].transform(rows), models[1].transform(X), rtol=tolerance, strict=True)
    one, two = (model.set_params(n_jobs=jobs).fit(rows).cluster_centers_ for jobs in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kmeans_seeds_many_centres_as_for_dense_rows(metric, dtype):
    rng = np.random.default_rng(0)
    X = (documents(900) * rng.uniform(0.5, 1.5, (900, 400))).astype(dtype)
    model = KMeans(300, max_iter=1, metric=metric, random_state=0)
    assert_alike(both(model, X, sample_weight=rng.integers(0, 4, 900)), "labels_")


def test_the_nearest_centre_is_that_of_dense_rows(tables, metric):
    X, new = tables
    for max_iter in (1, 5):
        model = KMeans(9, max_iter=max_iter, metric=metric, random_state=0).fit(sparse.csr_array(X))
        assert_array_equal(model.labels_, model.predict(X))
        # Rows as centres are often exactly as near as each other.
        model.cluster_centers_ = X[:40:3]
        assert_array_equal(model.predict(sparse.csr_array(new)), model.predict(new))


def test_a_cluster_that_empties_takes_the_farthest_row():
    X = documents(100)
    models = both(KMeans(3, init=np.r_[X[:2], X[:1] + 99]), _weighted(X))
    assert_alike(models, "labels_", "n_iter_")
    assert set(models[0].labels_) == {0, 1, 2}


ESTIMATORS = [
    HDBSCAN(10, metric="cosine"),
    DBSCAN(0.12, metric="cosine"),
    Topics(),
    KMeans(6, metric="cosine", random_state=0),
]


def name_of(model):
    return type(model).__name__


@pytest.mark.parametrize("columns", [14, 400])
@pytest.mark.parametrize("model", ESTIMATORS, ids=name_of)
def test_an_empty_document_is_noise_and_changes_nothing(model, columns, tmp_path):
    X = sparse.csr_array(documents(200, columns))
    # One stores nothing, and one a zero.
    empty = sparse.csr_array(([0.0], [3], [0, 0, 1]), (2, columns))
    mixed = sparse.vstack([empty, X, empty])
    found, expected = clone(model).fit(mixed), clone(model).fit(X).labels_
    assert expected.max() > 0
    assert found.labels_.tolist() == [-1, -1, *expected, -1, -1]
    found.save(tmp_path / "model")
    for opened in (found, spanwood.load(tmp_path / "model"), pickle.loads(pickle.dumps(found))):
        assert_array_equal(opened.labels_, found.labels_)
        assert_array_equal(opened.predict(mixed), found.labels_)
        assert opened.predict(empty).tolist() == [-1, -1]
    assert found.describe(mixed)["size"].sum() == np.sum(expected >= 0)
    found.plot(mixed).save(tmp_path / "plot.png")
    with pytest.raises(ValueError, match="all zeros"):
        clone(model).fit(mixed.toarray())


def test_only_empty_documents():
    X = sparse.csr_array((20, 400))
    assert DBSCAN(metric="cosine").fit_predict(X).tolist() == [-1] * 20
    for model in (HDBSCAN(metric="cosine"), KMeans(metric="cosine")):
        with pytest.raises(ValueError, match="row"):
            model.fit(X)
    for model in (Topics(), spanwood.NeighborMap()):
        with pytest.raises(ValueError, match="with a value other than 0"):
            model.fit(X)


def test_the_scores_of_an_empty_document_are_finite():
    X = sparse.csr_array(np.r_[documents(200), np.zeros((1, 400))])
    model = HDBSCAN(10, metric="cosine").fit(X)
    scores = model.probabilities_, model.outlier_scores_, model.core_distances_
    assert [values[-1] for values in scores] == [0, 1, 1]
    assert model.recut(n_clusters=2).labels_[-1] == model.dbscan_clustering(2, 1)[-1] == -1
    assert (model.assign_noise()[0] < 0).nonzero()[0].tolist() == [200]
    assert not model.membership()[-1].any()
    assert KMeans(2, metric="cosine").fit(X).transform(X)[-1].tolist() == [1, 1]


@pytest.mark.parametrize("fitted_rows", [30, 32], ids=["among the queries", "fitted too"])
def test_an_empty_document_is_at_distance_one(fitted_rows):
    X = np.r_[documents(30), np.zeros((2, 400))]
    expected = np.nan_to_num(cdist(X, X, "cosine"), nan=1)
    expected[30:, 30:] = 0
    model = NearestNeighbors(n_neighbors=fitted_rows, metric="cosine").fit(
        sparse.csr_array(X[:fitted_rows])
    )
    for opened in (model, pickle.loads(pickle.dumps(model))):
        found = opened.kneighbors_graph(sparse.csr_array(X), mode="distance")
        assert_allclose(found.toarray(), expected[:, :fitted_rows], atol=1e-12)


@pytest.mark.parametrize("model", ESTIMATORS, ids=name_of)
def test_hashed_columns_are_fitted_and_saved(model, tmp_path):
    narrow = sparse.csr_array(documents(200).astype(np.float32))
    # Each column stays in its chain of the sum. Only k-means holds anything as wide as the table.
    step = 1 + 16 * (12 if isinstance(model, KMeans) else 300_000)
    X = sparse.csr_array((narrow.data, narrow.indices * step, narrow.indptr), (200, 400 * step))
    found = clone(model).fit(X)
    assert_array_equal(found.labels_, clone(model).fit(narrow).labels_)
    found.save(tmp_path / "model")
    for opened in (spanwood.load(tmp_path / "model"), pickle.loads(pickle.dumps(found))):
        assert_array_equal(opened.predict(X), found.labels_)


@pytest.mark.parametrize("model", ESTIMATORS[:3], ids=name_of)
def test_rows_that_are_not_finite_are_set_aside(model):
    X = documents(200)
    X[3, 7], X[5, 9] = np.nan, -np.inf
    models = both(model, X)
    assert models[0].labels_[[3, 5]].tolist() == [-3, -2]
    assert_alike(models, "labels_")
    assert_answer_alike(models, X, "predict")


def test_a_job_that_cannot_set_a_row_aside_names_it():
    X = documents(50)
    X[2], X[7, 7] = 0, np.nan
    for model in (KMeans(2, metric="cosine"), NearestNeighbors(metric="cosine")):
        with pytest.raises(ValueError, match="row 7 "):
            model.fit(sparse.csr_array(X))


def test_centres(metric):
    X, weights = _weighted(documents(200)), np.arange(200) % 3
    models = both(HDBSCAN(10, metric=metric, store_centers="both"), X, sample_weight=weights)
    assert len(models[0].medoids_) > 1
    assert_alike(models, "medoids_")
    assert_allclose(*(model.centroids_ for model in models), atol=1e-12)


def test_a_placeholder_among_float32_values_is_measured_in_float64():
    X = documents(200).astype(np.float32) * np.float32(1e-6)
    X[9, 9] = -3e38
    assert_alike(both(HDBSCAN(10), X), "labels_", "core_distances_")
    assert_alike(both(KMeans(4, init=X[8:12]), X), "labels_")


def test_other_metrics_make_the_rows_dense():
    X = documents(100, 60)
    for model in (
        HDBSCAN(metric="l1"),
        Topics(metric="l1"),
        DBSCAN(4, metric="l1"),
        DBSCAN(2, boxsize=[5] + [0] * 59),
    ):
        models = both(model, X)
        assert_alike(models, "labels_")
        assert_answer_alike(models, X + (X > 1), "predict")
    assert_answer_alike(both(NearestNeighbors(p=1), X), X, "kneighbors")


def test_unsorted_and_repeated_entries_are_summed():
    X = sparse.csr_array(([1.0, 2, 3, 4], [30, 2, 30, 2], [0, 3, 4]), (2, 40))
    assert NearestNeighbors(n_neighbors=1).fit(X).kneighbors()[0].ravel().tolist() == [20**0.5] * 2


def test_models_of_the_first_version_open():
    X = sparse.csr_array(
        np.eye(3, 40)[[0, 0, 1, 1, 2]] * [[1], [1], [1], [1], [9]] + np.eye(5, 40, 9) / 8
    )
    wide = sparse.csr_array((X.data, X.indices * 2000, X.indptr), (5, 80_000))
    for name, expected in {"hdbscan": [0, 0, 1, 1, -1], "kmeans": [0, 0, 1, 1, 2]}.items():
        model = spanwood.load(MODELS / f"v5-sparse-{name}.safetensors")
        assert model.labels_.tolist() == model.predict(wide).tolist() == expected
    for version in (1, 2):
        for model in pickle.loads((MODELS / f"sparse-{version}.pickle").read_bytes()):
            assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == [0, 0, 1, 1, -1]


def test_too_few_rows_that_are_not_empty_are_counted():
    X = sparse.csr_array(([1.0, 2.0], ([0, 1], [3, 4])), shape=(9, 20))
    with pytest.raises(
        ValueError, match="only 2 of the 9 rows can be clustered, since 7 are empty"
    ):
        HDBSCAN(metric="cosine").fit(X)
