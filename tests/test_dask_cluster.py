"""Both estimators on a real cluster: a scheduler, and two worker processes on loopback."""

import gc
import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from test_dask_hdbscan import assert_as_one_machine, clumps, spoil
from test_dask_kmeans import assert_as_one_machine as assert_same_centres

from spanwood.dask import HDBSCAN


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_uneven_chunks_with_repeats_across_them(client):
    X = np.tile(clumps(3000, 3).astype(np.float32), (2, 1))
    model, _ = assert_as_one_machine(X, n_blocks=6, min_cluster_size=20)
    assert model.labels_.chunks == ((0, 1, 2000, 0, 3999, 0),)


@pytest.mark.parametrize("kind", [lambda X: X, dd.from_dask_array])
def test_persisted_input(client, kind):
    X = clumps(3000, 3)
    model, expected = assert_same_centres(
        X, 5, kind(da.from_array(X, (1000, 3))).persist(), init=X[:5], max_iter=2
    )
    labels = model.predict(kind(da.from_array(2 * X, (1000, 3))).persist())
    gc.collect()
    np.testing.assert_array_equal(labels, expected.predict(2 * X))


def test_labels_become_a_column_that_outlives_the_model(client):
    X = clumps(600, 2)
    frame = dd.from_dask_array(da.from_array(X, (200, 2)))
    expected = HDBSCAN().fit_predict(frame).compute()
    labelled = frame.assign(cluster=HDBSCAN().fit_predict(frame))
    gc.collect()
    np.testing.assert_array_equal(labelled.compute()["cluster"], expected)


def test_bad_input_is_raised_on_the_client_alone(client):
    X = da.from_array(spoil(clumps(60, 2).clip(-1, 1), (15, 45), (50, 45)), (10, 2))
    with pytest.raises(ValueError, match=r"row 15 .* looks like degrees"):
        HDBSCAN(metric="haversine").fit(X)
    logs = client.get_worker_logs().values()
    assert not [line for log in logs for level, line in log if level == "ERROR"]


def test_a_worker_that_dies_in_each_fit(client, tmp_path):
    class Crash(WorkerPlugin):
        """Ends the process of the first worker to start each of two steps."""

        def transition(self, key, start, finish, **_):
            for step in ("join", "farthest"):
                if finish == "executing" and f"spanwood-{step}" in str(key):
                    try:
                        (tmp_path / step).touch(exist_ok=False)
                    except FileExistsError:
                        return
                    os._exit(1)

    client.register_plugin(Crash())
    X = clumps(4000, 2).round(2)
    assert_as_one_machine(X, n_blocks=4)
    client.wait_for_workers(2)
    assert_same_centres(X, 3, init=[[0, 0], [1, 1], [1e6, 0]], max_iter=3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["farthest", "join"]
