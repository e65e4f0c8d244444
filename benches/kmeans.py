"""Time Spanwood's k-means beside its peers.

    python benches/kmeans.py embeddings spikes small           # scikit-learn, and any faiss
    python benches/kmeans.py many                              # any superkmeans
    python benches/kmeans.py embeddings spikes seeding --gpu  # flashlib, with data on the GPU

`embeddings` and `spikes` are 20 iterations from given centres, and `wide` and `most` are 10.
`seeding` and `seeding-many` are k-means++ and one iteration, `many` is k-means++ and 10, and
`small` is a whole fit. Exits with 1 if our inertia is over 1% above a peer's.
"""

import argparse
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.metrics import pairwise_distances_argmin_min

import spanwood
from measure import positive, timed, verdict
from workloads import Points, embeddings, spikes

# A fit gives its centres.
Fit = Callable[[], Any]


@dataclass
class Case:
    make: Callable[..., Points]
    # On the host, and on a GPU.
    rows: tuple[int, int]
    k: int
    iterations: int
    # Whether it starts from the first rows.
    given: bool


CASES = {
    "embeddings": Case(partial(embeddings, d=128), (200_000, 1_000_000), 1024, 20, True),
    "spikes": Case(spikes, (1_000_000, 1_000_000), 200, 20, True),
    "seeding": Case(partial(embeddings, d=128), (50_000, 1_000_000), 1024, 1, False),
    "many": Case(embeddings, (100_000, 1_000_000), 2048, 10, False),
    "wide": Case(embeddings, (50_000, 1_000_000), 1024, 10, True),
    "most": Case(embeddings, (50_000, 1_000_000), 16_384, 10, True),
    "seeding-many": Case(embeddings, (50_000, 1_000_000), 4096, 1, False),
    "small": Case(partial(embeddings, d=100), (1500, 1500), 200, 300, False),
}


def estimator(kind: Any, data: Any, points: Points, case: Case) -> Any:
    start = {"init": points[: case.k], "tol": 0} if case.given else {}
    model = kind(case.k, random_state=0, max_iter=case.iterations, **start).fit(data)
    return model.cluster_centers_


def with_faiss(points: Points, case: Case) -> Any:
    import faiss

    # Left to itself it trains on a sample. It gives no labels, so it makes one pass fewer.
    settings = {"niter": case.iterations, "max_points_per_centroid": len(points)}
    model = faiss.Kmeans(points.shape[1], case.k, **settings)
    model.train(points, init_centroids=points[: case.k])
    return model.centroids


def with_superkmeans(points: Points, case: Case) -> Any:
    from superkmeans import SuperKMeans

    # Left to itself it trains on a sample. It starts from random rows, and gives no labels.
    settings = {"hierarchical": False, "sampling_fraction": 1.0, "early_termination": False}
    return SuperKMeans(case.k, points.shape[1], iters=case.iterations, **settings).train(points)


def with_flashlib(data: Any, case: Case) -> Any:
    import torch
    from flashlib.primitives.kmeans import flash_kmeans

    # It makes one pass fewer too, and leaves its results on the GPU.
    start = data[None, : case.k].clone()
    _, centres, _ = flash_kmeans(data, case.k, max_iters=case.iterations, init_centroids=start)
    torch.cuda.synchronize()
    return centres


def on_host(points: Points, case: Case) -> dict[str, Fit]:
    fits: dict[str, Fit] = {
        "spanwood": partial(
            estimator, partial(spanwood.KMeans, device="cpu"), points, points, case
        ),
    }
    # scikit-learn would take minutes to seed so many centres.
    if case.k <= 1024:
        fits["scikit-learn"] = partial(estimator, cluster.KMeans, points, points, case)
    elif importlib.util.find_spec("superkmeans"):
        fits["superkmeans"] = partial(with_superkmeans, points, case)
    if case.given and importlib.util.find_spec("faiss"):
        fits["faiss"] = partial(with_faiss, points, case)
    return fits


def on_gpu(points: Points, case: Case) -> dict[str, Fit]:
    import torch

    data = torch.tensor(points, device="cuda")
    fits: dict[str, Fit] = {"spanwood": partial(estimator, spanwood.KMeans, data, points, case)}
    if case.given:
        fits["flashlib f32"] = partial(with_flashlib, data, case)
        fits["flashlib f16"] = partial(with_flashlib, data.half(), case)
    for fit in fits.values():
        fit()
    return fits


def inertia(points: Points, centres: Any) -> float:
    """The same measure for every library: scikit-learn's, about the centres that it found."""
    centres = np.array(centres.tolist(), np.float32)
    _, distances = pairwise_distances_argmin_min(points, centres)
    return float(np.square(distances, dtype=np.float64).sum())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", choices=CASES)
    parser.add_argument("--gpu", action="store_true", help="run on CUDA, after one untimed fit")
    parser.add_argument("--repeat", type=positive, default=3, help="fits to time (default: 3)")
    parser.add_argument("--seed", type=int, default=0, help="of the input (default: 0)")
    args = parser.parse_args()
    passed = True
    for name in args.inputs:
        case = CASES[name]
        points = case.make(case.rows[args.gpu], args.seed)
        print(f"{name} {len(points):,} x {points.shape[1]}, k = {case.k}", flush=True)
        results = []
        for label, fit in (on_gpu if args.gpu else on_host)(points, case).items():
            runs = [timed(fit) for _ in range(args.repeat)]
            seconds, spread = median(run[0] for run in runs), inertia(points, runs[0][1])
            results.append((seconds, spread))
            good = results[0][1] <= 1.01 * spread
            passed &= good
            print(
                f"  {label:14}{seconds:8.4f} s   {seconds / results[0][0]:5.2f} x our time,"
                f" inertia {spread:.6g}: {verdict(good)}"
            )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
