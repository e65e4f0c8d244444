"""k-means on chunks gives what one machine does. The tasks run in this process."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from test_dask_hdbscan import clumps, spoil, uneven

import spanwood
from spanwood.dask import KMeans


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(model, expected):
    for name in ("cluster_centers_", "labels_", "inertia_", "n_iter_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(expected, name), strict=True)


def assert_as_one_machine(X, clusters, chunked=None, **parameters):
    expected = spanwood.KMeans(clusters, **parameters).fit(X)
    model = KMeans(clusters, **parameters).fit(uneven(X) if chunked is None else chunked)
    assert_same(model, expected)
    return model, expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("columns", "metric"), [(1, "euclidean"), (3, "cosine"), (21, "euclidean")]
)
def test_from_given_centres(dtype, columns, metric):
    X = clumps(900, columns).astype(dtype)
    assert_as_one_machine(X, 9, init=X[:9], metric=metric)


def test_on_each_device(device):
    X = np.random.default_rng(0).integers(0, 50, (300, 3)).astype(np.float32)
    expected = spanwood.KMeans(4, init=X[:4], max_iter=2, device=device).fit(X)
    model = KMeans(4, init=X[:4], max_iter=2, device=device).fit(uneven(X))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    assert model.device_ == expected.device_


def test_the_best_of_random_starts():
    X = clumps(500, 2)
    assert_as_one_machine(X, 6, da.from_array(X, (45, 1)), init="random", n_init=3, random_state=1)


def test_clusters_that_empty_take_the_farthest_rows():
    X = clumps(500, 2).round()
    assert_as_one_machine(X, 6, init=np.array([[0, 0]] * 3 + [[1e4, 0]] * 3), tol=0)


def test_one_scale_for_all_chunks():
    X = clumps(500, 2).astype(np.float32)
    X[:100] *= 1e-33
    assert_as_one_machine(X, 4, da.from_array(X, (100, 2)), init=X[98:102])
    X[:100], X[400] = X[100:200], 3e38
    assert_as_one_machine(X, 4, init=X[98:102])


def test_seeding_finds_every_blob_whatever_the_chunks():
    rng = np.random.default_rng(0)
    blob = rng.zipf(1.3, 4000) % 20
    X = rng.normal(size=(4000, 4)) + 300 * rng.normal(size=(20, 4))[blob]
    model = KMeans(20, random_state=0).fit(uneven(X))
    assert len(set(zip(blob, model.labels_.compute(), strict=True))) == 20
    assert_same(KMeans(20, random_state=0).fit(da.from_array(X, (400, 4))), model)


def test_fewer_distinct_rows_than_clusters():
    X = np.tile([[0.0], [1.0], [5.0]], (10, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 of the 5 clusters"):
        model = KMeans(5, random_state=0).fit(uneven(X))
    assert set(model.cluster_centers_.ravel()) == {0, 1, 5}


def test_a_function_picks_centres_from_the_callers_table():
    X = clumps(200, 2)
    assert_as_one_machine(X, 3, init=lambda X, k, random_state: X[:k], n_init=1)


def test_new_rows_are_answered_lazily_in_their_chunks():
    frame = pd.DataFrame(clumps(300, 3), columns=list("abc"), dtype=np.float32)
    chunked = dd.from_pandas(frame, npartitions=3)
    model, expected = assert_as_one_machine(frame, 4, chunked, init=frame[:4])
    assert model.labels_.chunks == model.predict(chunked).chunks == ((100, 100, 100),)
    np.testing.assert_array_equal(model.predict(chunked * 2), expected.predict(frame * 2))
    np.testing.assert_array_equal(model.transform(chunked), expected.transform(frame), strict=True)
    assert model.score(chunked * 2) == expected.score(frame * 2)
    assert_same(pickle.loads(pickle.dumps(model)), expected)


ROWS = clumps(60, 2)


@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (ROWS, {"n_clusters": 61}),
        (ROWS, {"init": ROWS[:3]}),
        (ROWS[:0], {}),
        (spoil(ROWS, (15, np.inf), (50, np.nan)), {}),
        (spoil(ROWS, (15, 0), (50, 0)), {"metric": "cosine"}),
        (spoil(ROWS * 1e-160, (50, 1e300)), {}),
    ],
)
def test_errors_are_those_of_one_machine(X, parameters):
    with pytest.raises(ValueError, match=r".") as expected:
        spanwood.KMeans(**parameters).fit(X)
    with pytest.raises(ValueError, match=r".") as found:
        KMeans(**parameters).fit(da.from_array(X, chunks=(10, 2)))
    assert str(found.value) == str(expected.value)
