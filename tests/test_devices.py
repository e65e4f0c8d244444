"""A GPU gives the CPU's answer. SPANWOOD_TEST_DEVICE names it; a missing one is a failure."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import spanwood
from spanwood import HDBSCAN


@pytest.mark.parametrize(("algorithm", "columns"), [("kd_tree", 3), ("brute", 20)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gpu_equals_cpu(algorithm, columns, dtype, gpu):
    # Small integers, whose distances are exact whether or not a driver fuses multiply-adds.
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 60, (4, columns))
    X = (centres.repeat(75, axis=0) + rng.integers(0, 8, (300, columns))).astype(dtype)
    gpu, cpu = (HDBSCAN(10, algorithm=algorithm, device=name).fit(X) for name in (gpu, "cpu"))

    assert cpu.labels_.max() > 0
    assert gpu.device_ != "cpu"
    assert gpu.device_ in spanwood.devices()
    assert_array_equal(gpu.core_distances_, cpu.core_distances_)
    assert_array_equal(gpu.spanning_tree_[:, 2], cpu.spanning_tree_[:, 2])
    assert_array_equal(gpu.labels_, cpu.labels_)
    assert_array_equal(gpu.probabilities_, cpu.probabilities_)


def test_small_inputs_run_on_the_cpu(blobs):
    assert HDBSCAN().fit(blobs).device_ == "cpu"
    assert "cpu" in spanwood.devices()


def test_the_environment_replaces_only_auto(blobs, monkeypatch):
    monkeypatch.setenv("SPANWOOD_DEVICE", "cuda:99")
    assert HDBSCAN(device="cpu").fit(blobs).device_ == "cpu"
    with pytest.raises(ValueError, match="cuda:99"):
        HDBSCAN().fit(blobs)


def test_a_named_gpu_leaves_sparse_rows_to_the_cpu(gpu):
    X = sparse.random_array((100, 500), density=0.02, format="csr", rng=0)
    with pytest.warns(UserWarning, match="only the CPU has sparse rows"):
        assert HDBSCAN(10, device=gpu).fit(X).device_ == "cpu"
