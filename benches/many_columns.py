"""Time many columns: a whole HDBSCAN beside faiss's flat search, and hard inputs.

    python benches/many_columns.py embeddings:20000 spikes:100000 --file texts.npy
    python benches/many_columns.py embeddings:10000 --columns 1536
    python benches/many_columns.py --hard --device cuda

faiss finds only the 16 nearest, and runs only beside the CPU. Each hard input is timed beside an
ordinary one of its size.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import cluster

import spanwood
from measure import median_time, positive, sized
from neighbors import with_faiss
from workloads import POINT_SETS, embeddings

Job = Callable[[], object]


def hdbscan(device: str, points: Any, min_samples: int = 10) -> spanwood.HDBSCAN:
    return spanwood.HDBSCAN(50, min_samples, device=device).fit(points)


def kmeans(device: str, points: Any) -> spanwood.KMeans:
    return spanwood.KMeans(256, init=points[:256], max_iter=10, tol=0, device=device).fit(points)


def one_row_at_a_time(model: Any, points: Any) -> None:
    for row in range(100):
        model.predict(points[row : row + 1])


def hard_inputs(device: str) -> dict[str, tuple[Job, Job]]:
    """Each hard job, and the ordinary one."""
    rng = np.random.default_rng(0)
    cube, noise = rng.random((30_000, 3)), rng.standard_normal((100_000, 32), np.float32)
    step = np.zeros_like(noise)
    step[:, 0] = rng.integers(0, 2, len(step))

    def turned(columns: int) -> Any:
        return (cube @ np.linalg.qr(rng.normal(size=(columns, 3)))[0].T).astype(np.float32)

    near, far = noise + 10 * step, noise + 10_000 * step
    wide = (rng.normal(size=(4000, 384)) + 20 * (np.arange(4000) % 2)[:, None]).astype(np.float32)
    centres = rng.standard_normal((10_000, 128), np.float32)
    ours, theirs = (
        kind(len(centres), init=centres, max_iter=1, n_init=1).fit(centres)
        for kind in (partial(spanwood.KMeans, device=device), cluster.KMeans)
    )
    return {
        "3 dimensions in 17 columns, and in 16": (
            partial(hdbscan, device, turned(17)),
            partial(hdbscan, device, turned(16)),
        ),
        "a column of 0 or 10,000, and of 0 or 10": (
            partial(hdbscan, device, far[:20_000]),
            partial(hdbscan, device, near[:20_000]),
        ),
        "the same for k-means": (partial(kmeans, device, far), partial(kmeans, device, near)),
        "medoids in 384 columns, and the fit": (
            partial(hdbscan(device, wide).recut, store_centers="medoid"),
            partial(hdbscan, device, wide),
        ),
        "100 predictions of a row, and scikit-learn's": (
            partial(one_row_at_a_time, ours, centres),
            partial(one_row_at_a_time, theirs, centres),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("inputs", nargs="*", type=sized(POINT_SETS), metavar="NAME:ROWS")
    add("--file", type=Path, action="append", default=[], help="a .npy table")
    add("--columns", type=positive, default=384, help="of the embeddings (default: 384)")
    add("--hard", action="store_true", help="time the hard inputs")
    add("--device", default="cpu", help="of Spanwood (default: cpu)")
    add("--repeat", type=positive, default=3, help="runs to time (default: 3)")
    args = parser.parse_args()
    makers = POINT_SETS | {"embeddings": partial(embeddings, d=args.columns)}
    inputs = [(name, partial(makers[name], rows)) for name, rows in args.inputs]
    inputs += [(path.name, partial(np.load, path)) for path in args.file]
    for name, make in inputs:
        points = make().astype(np.float32, copy=False)
        print(f"{name} {len(points):,} x {points.shape[1]}", flush=True)
        runs = {f"min_samples {n}": partial(hdbscan, args.device, points, n) for n in (10, 50)}
        if args.device == "cpu":
            runs["faiss, flat"] = partial(with_faiss, points, 16)
        for label, run in runs.items():
            print(f"  {label:18}{median_time(args.repeat, run)[0]:8.3f} s")
    for name, jobs in (hard_inputs(args.device) if args.hard else {}).items():
        hard, ordinary = (median_time(args.repeat, job)[0] for job in jobs)
        print(f"{name:46}{hard:8.3f} s{ordinary:8.3f} s  {hard / ordinary:5.1f} x")


if __name__ == "__main__":
    main()
