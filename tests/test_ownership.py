"""A fitted model stands alone, a refused fit changes nothing, and no job changes its input."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import kneighbors_graph

import spanwood
import spanwood.dask
from spanwood import HDBSCAN, KMeans
from spanwood.compat import hdbscan
from spanwood.csgraph import minimum_spanning_tree


def answers(model, new):
    found = [*model.predict(new, return_strengths=True), *model.assign_noise(), model.membership()]
    return found + [rows.toarray() if sparse.issparse(rows) else rows for rows in model.exemplars_]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs)


def mapped(X, path):
    np.save(path / "X.npy", X)
    return np.load(path / "X.npy", mmap_mode="r+")


def wide(X):
    return sparse.csr_array(np.pad(X, [(0, 0), (0, len(X))]))


@pytest.mark.parametrize(
    ("form", "metric"),
    [
        (lambda X, _: X, "euclidean"),
        (lambda X, _: np.asfortranarray(X, np.float32), "cosine"),
        (lambda X, _: pd.DataFrame(X, copy=False), "manhattan"),
        (mapped, "euclidean"),
        (lambda X, _: X, "canberra"),
        (lambda X, _: wide(X), "euclidean"),
    ],
    ids=["array", "fortran", "frame", "memory map", "pairwise", "sparse"],
)
def test_nothing_done_to_the_input_reaches_the_model(blobs, tmp_path, form, metric):
    X = form(blobs, tmp_path)
    new = X[:40] * 1.01
    expected = answers(HDBSCAN(12, metric=metric).fit(X.copy()), new)
    model = HDBSCAN(12, metric=metric).fit(X)
    buffer = X.data if sparse.issparse(X) else blobs if isinstance(X, pd.DataFrame) else X
    buffer[...] = secret = buffer.dtype.type(1234.5678)

    pickled = pickle.dumps(model)
    assert secret.tobytes() not in pickled
    assert_same(answers(model, new), expected)
    assert_same(answers(pickle.loads(pickled), new), expected)
    if not sparse.issparse(X):
        model.save(tmp_path / "model")
        assert_same(answers(spanwood.load(tmp_path / "model"), new), expected)


def test_nor_does_a_change_to_the_metrics_arguments(blobs):
    variances = np.array([1.0, 2, 3])
    model = HDBSCAN(12, metric="seuclidean", metric_params={"V": variances}).fit(blobs)
    expected = answers(model, blobs + 0.1)
    variances[0] = 1e-4
    assert_same(answers(model, blobs + 0.1), expected)
    assert_same(answers(pickle.loads(pickle.dumps(model)), blobs + 0.1), expected)


def test_the_drop_in_has_its_own_rows_too(blobs):
    clusterer, before = hdbscan.HDBSCAN(12).fit(blobs), blobs.copy()
    blobs[:] = 0
    clusterer.generate_prediction_data()
    assert_array_equal(hdbscan.approximate_predict(clusterer, before)[0], clusterer.labels_)
    assert_array_equal(clusterer.prediction_data_.raw_data, before)
    assert not clusterer.prediction_data_.raw_data.flags.writeable


def test_on_dask_a_change_to_any_value_is_noticed(blobs, tmp_path):
    def fit():
        np.save(tmp_path / "X.npy", blobs)
        return spanwood.dask.HDBSCAN(12).fit(da.map_blocks(load, chunks=chunks, meta=blobs))

    def load(block_id):
        loads.append(block_id)
        return np.load(tmp_path / "X.npy")[95 * block_id[0] :][:95]

    def change(row):
        changed = blobs.copy()
        changed[row, 1] = np.nextafter(changed[row, 1], 0)
        np.save(tmp_path / "X.npy", changed)

    chunks, loads = ((95,) * 5, (3,)), []
    for row in (1, 222, 474):
        loads.clear()
        model = fit()
        assert len(loads) == 5
        change(row)
        model.recut(min_cluster_size=20)
        for needs_rows in (model.membership, lambda: pickle.dumps(model)):  # noqa: B023
            with pytest.raises(ValueError, match=f"chunk at row {row // 95 * 95} has changed"):
                needs_rows()
    # Once it has fetched them, they are its own.
    model = fit()
    expected = answers(model, blobs + 0.1)
    change(1)
    assert_same(answers(model, blobs + 0.1), expected)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (KMeans(3), {"n_clusters": 9999}),
        (HDBSCAN(), {"min_samples": 9999}),
        (HDBSCAN(), {"metric": "haversine"}),
        (spanwood.dask.KMeans(3), {"n_clusters": 9999}),
        (spanwood.dask.HDBSCAN(), {"min_samples": 9999}),
        (hdbscan.HDBSCAN(), {"prediction_data": True, "alpha": -1.0}),
    ],
    ids=lambda value: type(value).__module__ if hasattr(value, "fit") else "-".join(value),
)
def test_a_refused_fit_leaves_the_estimator_as_it_was(blobs, model, change):
    model.fit(pd.DataFrame(blobs[:, :2], columns=["a", "b"]))
    before = dict(vars(model.set_params(**change)))
    with pytest.raises(ValueError, match=r"9999|haversine|alpha"):
        model.fit(pd.DataFrame(blobs, columns=["c", "b", "a"]))
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def documents():
    rng = np.random.default_rng(0)
    words = (
        np.r_[rng.integers(0, 12, 10) + at % 3 * 99, rng.integers(0, 9000, 4)] for at in range(90)
    )
    return TfidfVectorizer().fit_transform(" ".join(f"w{word}" for word in row) for row in words)


def graph(dtype):
    points = np.random.default_rng(0).random((90, 2))
    found = kneighbors_graph(points, 20, mode="distance")
    found.data = (1 + 99 * found.data).astype(dtype)
    return found


@pytest.mark.parametrize(
    ("make", "job"),
    [
        (documents, lambda X: HDBSCAN(10, metric="cosine").fit(X).predict(X)),
        (documents, lambda X: HDBSCAN(10, metric="l1").fit(X).membership(X)),
        (documents, lambda X: hdbscan.HDBSCAN(10, metric="cosine").fit(X)),
        (documents, lambda X: spanwood.dbcv(X, np.arange(90) % 3)),
        (lambda: graph(int), lambda X: HDBSCAN(metric="precomputed").fit(X).predict(X)),
        (lambda: graph(np.float32), minimum_spanning_tree),
        (lambda: graph(np.float64), minimum_spanning_tree),
    ],
)
def test_no_job_reorders_a_sparse_matrix(make, job):
    X, untouched = make(), make()
    assert not untouched.has_sorted_indices
    job(X)
    assert_array_equal(X.indices, untouched.indices)
    assert_array_equal(X.data, untouched.data, strict=True)


def test_documents_get_their_own_labels():
    model = HDBSCAN(10, metric="cosine").fit(X := documents())
    assert model.predict(X).tolist() == model.labels_.tolist() == [0, 1, 2] * 30
