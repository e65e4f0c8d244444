"""However the same numbers are passed, the answer is the same."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from spanwood import HDBSCAN


def answer(X, **params):
    model = HDBSCAN(store_centers="both", **params).fit(X)
    names = ["labels_", "probabilities_", "core_distances_", "centroids_", "medoids_"]
    return {name: getattr(model, name).tolist() for name in names}


def unaligned(X):
    copy = np.ndarray(X.shape, X.dtype, bytearray(X.nbytes + 1), offset=1)
    copy[:] = X
    assert not copy.flags.aligned
    return copy


def read_only(X):
    return np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "read-only": read_only,
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "data frame": pd.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 3])
def test_layout_changes_nothing(blobs, layout, dtype, columns):
    X = blobs[:, :columns].astype(dtype)
    assert answer(LAYOUTS[layout](X)) == answer(X)


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float16, np.longdouble, object])
def test_other_types_become_float64(blobs, dtype):
    X = (100 * blobs).astype(dtype)
    assert answer(X) == answer(X.tolist()) == answer(X.astype(np.float64))


def test_float32_is_clustered_as_float32(blobs):
    X = blobs.astype(np.float32)
    assert answer(X)["core_distances_"] != answer(X.astype(np.float64))["core_distances_"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_contiguous_arrays_are_not_copied(order, dtype):
    X = np.random.default_rng(0).random((200, 1000)).astype(dtype, order=order)
    tracemalloc.start()
    try:
        HDBSCAN().fit(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_input_is_not_modified(blobs, metric):
    blobs[7, 1] = np.nan
    before = blobs.copy()
    HDBSCAN(metric=metric, store_centers="both", copy=False).fit(blobs)
    assert_array_equal(blobs, before)


def test_data_frames_give_names_and_missing_values(blobs):
    frame = pd.DataFrame(blobs, columns=["x", "y", "z"]).astype({"y": "Float64"})
    frame.loc[4, "y"] = pd.NA
    model = HDBSCAN().fit(frame)
    assert model.feature_names_in_.tolist() == ["x", "y", "z"]
    assert model.n_features_in_ == 3
    assert model.labels_[4] == -3


@pytest.mark.parametrize(
    "params",
    [
        {"metric": "l2"},
        {"metric": "minkowski"},
        {"metric": "minkowski", "metric_params": {"p": 2.0}},
        {"algorithm": "brute"},
        {"algorithm": "ball_tree", "leaf_size": 3},
        {"n_jobs": 1},
        {"n_jobs": 3},
        {"n_jobs": -1},
        {"n_jobs": -2},
        {"n_jobs": -1000},
        {"min_samples": np.int64(5), "alpha": 1, "allow_single_cluster": np.False_},
        {"max_cluster_size": 10**30},
        {"device": "cpu"},
    ],
    ids=str,
)
def test_other_spellings_of_the_defaults(blobs, params):
    assert answer(blobs, **params) == answer(blobs)


def test_masked_values_are_missing(blobs):
    masked = np.ma.masked_array(blobs)
    masked[0, 1] = np.ma.masked
    assert HDBSCAN().fit_predict(masked).tolist() == [-3, *HDBSCAN().fit_predict(blobs[1:])]
