"""However the same numbers are passed, the answer is the same."""

import contextlib
import sys
import tracemalloc
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist, squareform

from spanwood import HDBSCAN, KMeans, _arrays, single_linkage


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
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "Arrow": lambda X: pa.table({str(at): column for at, column in enumerate(X.T)}),
    "Series of vectors": lambda X: pd.Series(list(X)),
    "frame of vectors": lambda X: pd.DataFrame({"vector": list(X)}),
    "polars frame of arrays": lambda X: pl.Series("vector", X).to_frame(),
    "Arrow table of lists": lambda X: pa.table({"vector": list(X)}),
    "polars arrays": pl.Series,
    "polars lists": lambda X: pl.Series(X).arr.to_list(),
    "Arrow lists": lambda X: pa.chunked_array([list(X[:9]), list(X[9:])]),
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
def test_contiguous_arrays_are_copied_once(order, dtype):
    X = np.random.default_rng(0).random((200, 1000)).astype(dtype, order=order)
    tracemalloc.start()
    try:
        HDBSCAN().fit(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


def test_a_matrix_of_distances_is_not_copied():
    distances = squareform(pdist(np.random.default_rng(0).random((1000, 2))))
    tracemalloc.start()
    try:
        HDBSCAN(metric="precomputed").fit(distances)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < distances.nbytes / 4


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
        {"copy": True},
        {"copy": "warn"},
    ],
    ids=str,
)
def test_other_spellings_of_the_defaults(blobs, params):
    assert answer(blobs, **params) == answer(blobs)


def test_masked_values_are_missing(blobs):
    masked = np.ma.masked_array(blobs)
    masked[0, 1] = np.ma.masked
    assert HDBSCAN().fit_predict(masked).tolist() == [-3, *HDBSCAN().fit_predict(blobs[1:])]


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array])
def test_a_missing_vector_is_a_missing_row_and_a_short_one_an_error(blobs, series):
    rows = blobs.tolist()
    assert HDBSCAN().fit_predict(series([None, *rows])).tolist() == [-3, *answer(blobs)["labels_"]]
    with pytest.raises(ValueError, match=r"row 2: its vector has shape \(1,\)"):
        HDBSCAN().fit(series([*rows[:2], [0.0], *rows[2:]]))


def test_an_array_that_dlpack_cannot_describe_is_on_the_host(blobs):
    class LikePyArrow17(list):
        def __dlpack_device__(self):
            raise TypeError("DataType is not compatible with DLPack spec")

    assert answer(LikePyArrow17(blobs.tolist())) == answer(blobs)


def test_a_frame_of_sparse_columns_is_its_values():
    frame = pd.get_dummies(pd.Series(list("aabb")), sparse=True, dtype=float)
    assert KMeans(2, init=np.eye(2)).fit_predict(frame).tolist() == [0, 0, 1, 1]
    assert single_linkage(frame)[:, 2].tolist() == [0, 0, 2**0.5]


def test_a_tensor_is_shared_while_its_own_gpu_is_current(monkeypatch):
    """A stand-in for PyTorch, which refuses otherwise."""
    current = [0]

    class Tensor:
        device, dtype = 1, "torch.float32"

        def detach(self):
            return self

        def __dlpack_device__(self):
            return 2, self.device

        def __dlpack__(self, max_version):
            if current[-1] != self.device:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return "capsule"

    @contextlib.contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    torch = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert (_arrays.lend(Tensor()), current) == ("capsule", [0])
