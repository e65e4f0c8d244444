"""jztree's searches, on a copy of the points on the GPU, where their results stay."""

import os
from collections.abc import Callable
from typing import Any

import jax
from jztree import config, fof, knn, run_with_fixes

from workloads import Points


def nearest(points: Points, k: int) -> Callable[[], Any]:
    """Return a call that gives each row's distances to the others among its k nearest."""
    call = _compiled(knn.knn, config.KNNConfig(), points, k=k)
    return lambda: call()[0][:, 1:]


def friends_of_friends(points: Points, radius: float) -> Callable[[], Any]:
    """Return a call that gives the labels, in jztree's own order of the rows."""
    call = _compiled(fof.fof_labels, config.FofConfig(), points, rlink=radius)
    return lambda: call()[1]


def _compiled(job: Any, settings: Any, points: Points, **arguments: Any) -> Callable[[], Any]:
    # Left to itself, JAX would reserve most of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    data = jax.device_put(points)

    def call(settings: Any) -> Any:
        return jax.block_until_ready(job.jit(data, cfg=settings, **arguments))

    # Its default allocations are too small for some inputs.
    _, sufficient = run_with_fixes(call, settings)
    return lambda: call(sufficient)
