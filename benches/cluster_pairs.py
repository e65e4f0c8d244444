"""Time medoids and DBCV beside the fit, in CPU seconds on one thread, where clusters are large.

    python benches/cluster_pairs.py

Each input is two clusters of one size. Each time is the least of five calls.
"""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import spanwood


def rings(rows: int) -> Any:
    angles = np.linspace(0, 2 * np.pi, rows // 2, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    return np.r_[ring, ring + 10]


def blobs(rows: int, columns: int) -> Any:
    noise = np.random.default_rng(0).normal(size=(rows, columns))
    return (noise + 20 * (np.arange(rows) % 2)[:, None]).astype(np.float32)


def seconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, repeat=5, number=1))


def main() -> None:
    print(f"{'':34}{'fit':>8}{'medoids':>8}{'DBCV':>8}")
    inputs: list[tuple[str, Any, Any]] = [
        ("rings", rings(16_000), "euclidean"),
        ("blobs", blobs(16_000, 2), "euclidean"),
        ("blobs", blobs(100_000, 2), "euclidean"),
        ("blobs", blobs(4000, 384), "euclidean"),
        ("blobs", blobs(4000, 384), "manhattan"),
    ]
    for name, points, metric in inputs:
        options: dict[str, Any] = {"metric": metric, "n_jobs": 1, "device": "cpu"}
        model = spanwood.HDBSCAN(len(points) // 4, 5, **options).fit(points)
        jobs: list[Callable[[], object]] = [
            partial(model.fit, points),
            partial(model.recut, store_centers="medoid"),
            partial(spanwood.dbcv, points, model.labels_, **options),
        ]
        title = f"{name} {len(points):,} x {points.shape[1]}, {metric}"
        print(f"{title:34}" + "".join(f"{seconds(job):8.3f}" for job in jobs), flush=True)


if __name__ == "__main__":
    main()
