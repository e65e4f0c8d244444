"""Time Spanwood's k-means beside scikit-learn's, and faiss's if it is installed.

    python benches/kmeans.py embeddings spikes small

`embeddings` and `spikes` are 20 iterations from given centres, and `small` is a whole fit with its
seeding. Exits with 1 if our inertia is over 1% above a peer's.
"""

import argparse
import importlib.util
import sys
from collections.abc import Callable
from statistics import median
from typing import Any

from sklearn import cluster

import spanwood
from measure import positive, timed, verdict
from workloads import Points, embeddings, spikes

ITERATIONS = 20
# Each has its points, its clusters, and whether it starts from the first rows.
CASES: dict[str, tuple[Callable[[], Points], int, bool]] = {
    "embeddings": (lambda: embeddings(200_000, d=128), 1024, True),
    "spikes": (lambda: spikes(1_000_000), 200, True),
    "small": (lambda: embeddings(1500, d=100), 200, False),
}


def estimator(kind: Any, points: Points, k: int, given: bool) -> float:
    settings = {"init": points[:k], "max_iter": ITERATIONS, "tol": 0} if given else {}
    return float(kind(k, random_state=0, **settings).fit(points).inertia_)


def with_faiss(points: Points, k: int, given: bool) -> float:
    import faiss

    # Left to itself it trains on a sample. It gives no labels, so it makes one pass fewer.
    model = faiss.Kmeans(points.shape[1], k, niter=ITERATIONS, max_points_per_centroid=len(points))
    return float(model.train(points, init_centroids=points[:k]))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", choices=CASES)
    parser.add_argument("--repeat", type=positive, default=3, help="fits to time (default: 3)")
    args = parser.parse_args()
    passed = True
    for name in args.inputs:
        make, k, given = CASES[name]
        points = make()
        print(f"{name} {len(points):,} x {points.shape[1]}, k = {k}", flush=True)
        fits: dict[str, Callable[..., float]] = {
            "spanwood": lambda *args: estimator(spanwood.KMeans, *args),
            "scikit-learn": lambda *args: estimator(cluster.KMeans, *args),
        }
        if given and importlib.util.find_spec("faiss"):
            fits["faiss"] = with_faiss
        results = []
        for label, fit in fits.items():
            runs = [timed(fit, points, k, given) for _ in range(args.repeat)]
            seconds, inertia = median(run[0] for run in runs), runs[0][1]
            results.append((seconds, inertia))
            good = results[0][1] <= 1.01 * inertia
            passed &= good
            print(
                f"  {label:14}{seconds:8.3f} s   {seconds / results[0][0]:4.1f} x our time,"
                f" inertia {inertia:.6g}: {verdict(good)}"
            )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
