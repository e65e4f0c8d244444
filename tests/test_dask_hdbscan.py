"""HDBSCAN in blocks gives what one machine does. The tasks run in this process."""

import pickle
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import spanwood
from spanwood import _native
from spanwood.dask import HDBSCAN
from spanwood.dask._blocks import count_blocks


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def clumps(rows, columns, seed=0):
    """Clumps of very different sizes, widths and distances, in noise."""
    rng = np.random.default_rng(seed)
    clump = rng.zipf(1.6, rows) % 12
    centres = rng.normal(size=(12, columns)) * rng.lognormal(0, 1.5, (12, 1))
    widths = rng.lognormal(-2, 1, (12, 1))[clump] * np.where(rng.random((rows, 1)) < 0.05, 20, 1)
    return centres[clump] + widths * rng.normal(size=(rows, columns))


def uneven(X):
    third = len(X) // 3
    return da.from_array(X, chunks=((0, 1, third, 0, len(X) - third - 1, 0), -1))


def fitted(model, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return model.fit(X), [str(warning.message) for warning in caught]


def assert_as_one_machine(X, chunked=None, n_blocks=7, **parameters):
    expected, expected_warnings = fitted(spanwood.HDBSCAN(**parameters), X)
    chunked = uneven(X) if chunked is None else chunked
    model, found_warnings = fitted(HDBSCAN(n_blocks=n_blocks, **parameters), chunked)
    for name in ("core_distances_", "labels_", "probabilities_", "outlier_scores_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(expected, name), name)
    np.testing.assert_array_equal(model.spanning_tree_[:, 2], expected.spanning_tree_[:, 2])
    assert found_warnings == expected_warnings
    return model, expected


@pytest.mark.parametrize(
    ("columns", "metric", "min_samples"),
    [(2, "euclidean", 5), (2, "manhattan", 40), (18, "euclidean", 5)],
)
def test_tasks_run_on_a_gpu(gpu, columns, metric, min_samples):
    # Squares of small whole numbers are exact on any driver.
    X = (8 * clumps(900, columns)).clip(-300, 300).round().astype(np.float32)
    settings = {"metric": metric, "min_samples": min_samples, "min_cluster_size": 15}
    model, _ = assert_as_one_machine(X, n_blocks=3, device=gpu, **settings)
    assert model.device_.startswith(gpu)
    on_cpu, _ = fitted(spanwood.HDBSCAN(device="cpu", **settings), X)
    np.testing.assert_array_equal(model.labels_, on_cpu.labels_)


@pytest.mark.parametrize("seed", range(24))
def test_random_settings(seed):
    rng = np.random.default_rng(seed)
    X = clumps(rng.integers(300, 1500), rng.choice([1, 2, 2, 3, 3, 5, 18]), seed)
    X = X.round(1) + 0.05 if seed % 3 == 0 else X
    assert_as_one_machine(
        X.astype(rng.choice([np.float32, np.float64])),
        n_blocks=int(rng.integers(1, 14)),
        min_samples=int(rng.choice([1, 2, 5, 30])),
        alpha=float(rng.choice([1, 1, 0.3, 4])),
        metric=["euclidean", "manhattan", "euclidean", "chebyshev", "cosine"][seed % 5],
        algorithm=["auto", "brute"][seed % 2],
    )


def test_a_lattice_with_repeats_across_chunks():
    X = np.random.default_rng(0).integers(0, 14, (2000, 2))
    assert_as_one_machine(X, da.from_array(X, chunks=(90, 1)), n_blocks=11, min_samples=16)


def test_identical_rows_and_more_blocks_than_rows():
    assert_as_one_machine(np.ones((50, 3)))
    assert_as_one_machine(clumps(9, 2), n_blocks=100, min_cluster_size=2)


def test_min_samples_above_a_block_and_in_waves():
    assert_as_one_machine(clumps(600, 2), min_samples=400)
    assert_as_one_machine(clumps(3000, 2), n_blocks=2, min_samples=1400)


def test_rows_that_are_not_finite():
    X = clumps(600, 3)
    X[[0, 5, 599], 1], X[[7, 300], 0] = np.nan, np.inf
    model, _ = assert_as_one_machine(X)
    assert model.labels_[[0, 7]].compute().tolist() == [-3, -2]


@pytest.mark.parametrize("scale", [2.0**-70, 2.0**70])
def test_one_scale_for_all_blocks(scale):
    X = clumps(600, 2) * scale
    X[17] *= 1e12
    assert_as_one_machine(X.astype(np.float32))


def test_f32_gives_way_to_f64_as_on_one_machine():
    X = clumps(600, 2).astype(np.float32)
    X[400] = 3e38
    assert_as_one_machine(X)
    X[400], X[401] = 1e-38, 2e-38
    assert_as_one_machine(X)


def test_haversine_and_its_warning():
    X = clumps(600, 2).clip(-1.5, 1.5).astype(np.float32)
    X[444, 0] = 1.6
    assert_as_one_machine(X, metric="haversine")


def test_a_data_frame_with_an_empty_partition():
    frame = pd.DataFrame(clumps(600, 3), columns=list("abc")).astype({"c": "Float64"})
    frame.loc[300, "c"] = pd.NA
    keep = ~frame.index.isin(range(150))
    chunked = dd.from_pandas(frame.assign(keep=keep), npartitions=4).query("keep")[list("abc")]
    model, _ = assert_as_one_machine(frame[keep], chunked, n_blocks=None)
    assert model.labels_.chunks == ((0, 150, 150, 150),)
    assert model.feature_names_in_.tolist() == list("abc")
    assert chunked.assign(label=model.labels_).compute().label[300] == -3


def test_arrays_of_unknown_length_and_plain_ones():
    X = clumps(600, 2)
    chunked = da.from_array(X, chunks=(100, 2))
    assert_as_one_machine(X[X[:, 0] > 0], chunked[chunked[:, 0] > 0])
    assert_as_one_machine(X, X.tolist())


def test_the_result_is_an_ordinary_model(tmp_path):
    X = np.repeat(clumps(300, 2), 2, axis=0)[np.random.default_rng(0).permutation(600)]
    model, expected = assert_as_one_machine(X, store_centers="both")
    np.testing.assert_array_equal(model.centroids_, expected.centroids_)
    recut = model.recut(min_cluster_size=30)
    assert recut.labels_.chunks == model.labels_.chunks == uneven(X).chunks[:1]
    np.testing.assert_array_equal(recut.labels_, expected.recut(min_cluster_size=30).labels_)
    model.save(tmp_path / "model")
    for copy in (model, spanwood.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.labels_, expected.labels_)
        np.testing.assert_array_equal(copy.predict(X + 0.01), expected.predict(X + 0.01))
    assert clone(model).get_params() == expected.get_params() | {"n_blocks": 7}


@pytest.fixture
def sizes(monkeypatch):
    """The bytes that each task took and gave, by its step."""
    sizes, run_step = {}, _native.run_step

    def watched(name, order, inputs, chunk):
        parts = run_step(name, order, inputs, chunk)
        sizes.setdefault(name, []).append([sum(p.nbytes for p in ps) for ps in (inputs, parts)])
        return parts

    monkeypatch.setattr(_native, "run_step", watched)
    return sizes


def test_the_tasks_do_not_depend_on_small_chunks(sizes):
    X, tasks = clumps(12_800, 40), []
    for chunks in (4, 100):
        with dask.config.set(scheduler="threads", num_workers=2):
            chunked = da.from_array(X, (len(X) // chunks, -1))
            model, expected = assert_as_one_machine(X, chunked, n_blocks=None)
            np.testing.assert_array_equal(model.exemplars_[0], expected.exemplars_[0])
        tasks.append({step: len(runs) for step, runs in sizes.items()})
        sizes.clear()
    assert tasks[0] == tasks[1]
    assert tasks[0]["points"] == tasks[0]["gather"] == 2


@pytest.mark.parametrize(
    ("rows", "columns", "threads", "task_bytes", "blocks"),
    [
        (1000, 3, 64, 2**29, 1),
        (200_000, 2, 64, 2**29, 2),
        (10**7, 3, 64, 2**29, 64),
        (10**7, 3, 1, 2**29, 6),
        (10**7, 3, 4, 2**29, 8),
        (10**7, 3, 1, 2**26, 42),
        (10**6, 384, 1, 2**29, 12),
    ],
)
def test_blocks_follow_the_threads_and_the_memory(rows, columns, threads, task_bytes, blocks):
    assert count_blocks(rows, columns, 4, threads, task_bytes) == blocks


def test_tasks_hold_two_blocks_and_most_rows_stay_in_theirs(sizes):
    X = np.random.default_rng(0).random((40_000, 2))
    assert_as_one_machine(X, da.from_array(X, chunks=(2500, 2)), n_blocks=16)
    block = max(given for _, given in sizes["gather"])
    assert block < 1.3 * (X.nbytes + 8 * len(X)) / 16
    assert max(taken for step in sizes.values() for taken, _ in step) < 2.2 * block
    assert len(sizes["join"]) < 60
    assert sum(given for _, given in sizes["halo"]) < X.nbytes


def spoil(X, *cells):
    X = X.astype(object if isinstance(cells[0][1], str) else X.dtype)
    for place, value in cells:
        X[place] = value
    return X


ROWS = clumps(60, 2).clip(-1, 1)


@pytest.mark.parametrize(
    ("X", "parameters"),
    [
        (ROWS, {"min_cluster_size": 1}),
        (ROWS, {"device": "tpu"}),
        (ROWS, {"min_samples": 61}),
        (np.full((60, 2), np.nan), {}),
        (ROWS[:1], {}),
        (ROWS[:, :0], {}),
        (ROWS.astype("datetime64[s]"), {}),
        (spoil(ROWS, (15, 0), (50, 0)), {"metric": "cosine"}),
        (spoil(ROWS, (15, 45), (50, 45)), {"metric": "haversine"}),
        (spoil(ROWS * 1e-160, (50, 1e300)), {}),
        (spoil(ROWS, ((15, 1), "n/a"), ((50, 0), "?")), {}),
    ],
)
def test_errors_are_those_of_one_machine(X, parameters):
    with pytest.raises(ValueError, match=r".") as expected:
        spanwood.HDBSCAN(**parameters).fit(X)
    for n_blocks in (None, 6):
        with pytest.raises(ValueError, match=r".") as found:
            HDBSCAN(**parameters, n_blocks=n_blocks).fit(da.from_array(X, chunks=(10, 2)))
        assert str(found.value) == str(expected.value)


def test_what_only_dask_refuses():
    X = da.from_array(ROWS, chunks=(10, 2))
    with pytest.raises(ValueError, match="on Dask it must be euclidean"):
        HDBSCAN(metric="precomputed").fit(X)
    with pytest.raises(ValueError, match="n_blocks is 0"):
        HDBSCAN(n_blocks=0).fit(X)
    with pytest.raises(ValueError, match="sample_weight"):
        HDBSCAN().fit(X, sample_weight=np.ones(60))
    with pytest.raises(ValueError, match="Expected 2D array"):
        HDBSCAN().fit(X[:, 0])
    with pytest.raises(ValueError, match=r"chunk at row 0 holds \(9, 2\)"):
        HDBSCAN().fit(X.map_blocks(lambda chunk: chunk[1:]))
