import os

import numpy as np
import pytest

# Without this, set before SciPy is imported, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def _default_device(monkeypatch):
    monkeypatch.delenv("SPANWOOD_DEVICE", raising=False)


@pytest.fixture
def gpu():
    """The GPU under test. A missing one is a failure."""
    return os.environ.get("SPANWOOD_TEST_DEVICE", "wgpu")


@pytest.fixture(params=["cpu", "gpu"])
def device(request, gpu):
    return gpu if request.param == "gpu" else "cpu"


@pytest.fixture
def blobs():
    """Three pairs of neighbouring blobs in noise, shuffled. No two distances are equal."""
    rng = np.random.default_rng(0)
    centres = [(0, 0, 0), (3, 0, 0), (12, 9, 0), (12, 12.5, 1), (-4, 14, 6), (-4, 14, 10)]
    parts = [rng.normal(centre, 0.55, (60 + 5 * i, 3)) for i, centre in enumerate(centres)]
    return rng.permutation(np.concatenate([*parts, rng.uniform(-8, 18, (40, 3))]))
