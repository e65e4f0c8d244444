"""DBSCAN in blocks gives what one machine does. The tasks run in this process."""

import pickle

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_dask_hdbscan import clumps, uneven

import spanwood
from spanwood.dask import DBSCAN


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_as_one_machine(X, n_blocks=7, **parameters):
    expected = spanwood.DBSCAN(**parameters).fit(X)
    model = DBSCAN(n_blocks=n_blocks, **parameters).fit(uneven(X))
    assert model.labels_.chunks == uneven(X).chunks[:1]
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.core_sample_indices_, expected.core_sample_indices_)
    return model, expected


@pytest.mark.parametrize(
    ("columns", "metric", "dtype"),
    [
        (2, "euclidean", np.float32),
        (3, "manhattan", np.float64),
        (20, "cosine", np.float32),
        (2, "haversine", np.float32),
    ],
)
@pytest.mark.parametrize("min_samples", [1, 25])
def test_clumps(columns, metric, dtype, min_samples):
    X = np.tanh(clumps(900, columns) / 9).astype(dtype)
    X[5], X[70], X[800:820] = np.nan, np.inf, X[:20]
    search = spanwood.NearestNeighbors(n_neighbors=24, metric=metric).fit(X[100:800])
    eps = np.median(search.kneighbors()[0][:, -1])
    _, expected = assert_as_one_machine(X, eps=eps, min_samples=min_samples, metric=metric)
    has_borders = np.sum(expected.labels_ >= 0) > len(expected.core_sample_indices_)
    assert has_borders == (min_samples > 1)


@pytest.mark.parametrize("n_blocks", [1, 13])
def test_a_border_row_between_two_clusters_joins_the_same_one(n_blocks):
    X = np.random.default_rng(0).integers(0, 40, (1300, 2))
    _, expected = assert_as_one_machine(X, n_blocks, eps=1, min_samples=6)
    assert expected.labels_.max() > 20


@pytest.mark.parametrize(
    "parameters", [{"eps": np.inf}, {"eps": 1e-9}, {"min_samples": 999}], ids=str
)
def test_all_rows_or_none_are_core(parameters):
    assert_as_one_machine(clumps(200, 2), **parameters)


def test_no_finite_row():
    assert_as_one_machine(np.full((9, 2), np.nan))


def test_tasks_run_on_a_gpu(gpu):
    X = np.random.default_rng(0).integers(0, 12, (120, 2))
    model = DBSCAN(1, min_samples=6, n_blocks=2, device=gpu).fit(uneven(X))
    assert model.device_.startswith(gpu)
    assert_array_equal(model.labels_, spanwood.DBSCAN(1, min_samples=6).fit_predict(X))


def test_a_fitted_model_is_an_ordinary_one(tmp_path):
    X = clumps(300, 2)
    model, expected = assert_as_one_machine(X, eps=0.1)
    model.save(tmp_path / "model")
    for opened in (model, pickle.loads(pickle.dumps(model)), spanwood.load(tmp_path / "model")):
        assert_array_equal(opened.labels_, expected.labels_)
        assert_array_equal(opened.components_, expected.components_)
        assert_array_equal(opened.predict(X + 0.01), expected.predict(X + 0.01))


def test_what_is_not_supported_is_refused():
    X = uneven(clumps(30, 2))
    for model, name in [(DBSCAN(boxsize=9), "boxsize"), (DBSCAN(metric="canberra"), "metric")]:
        with pytest.raises(ValueError, match=name):
            model.fit(X)
    with pytest.raises(ValueError, match="sample_weight"):
        DBSCAN().fit(X, sample_weight=np.ones(30))
