"""Time what follows an HDBSCAN fit, beside the hdbscan package if asked.

    python benches/after_fit.py halos:1000000 --steps recut predict noise
    python benches/after_fit.py halos:10000 --peer

A tenth as many rows again are the new points. The peer takes hours at sizes that Spanwood does not.
"""

import argparse
import importlib
import sys
from collections.abc import Callable
from statistics import median

import spanwood
from measure import positive, sized, timed
from workloads import POINT_SETS, Points

Steps = dict[str, Callable[[], object]]
STEPS = ("recut", "predict", "noise", "membership", "top", "dbcv")
MIN_CLUSTER_SIZE, MIN_SAMPLES = 50, 10


def ours(points: Points, new: Points, device: str) -> Steps:
    model = spanwood.HDBSCAN(MIN_CLUSTER_SIZE, min_samples=MIN_SAMPLES, device=device).fit(points)
    # This brings a GPU's hierarchy to the host, which hdbscan.py times.
    print(f"  {len(model.cluster_persistence_):,} clusters", flush=True)
    return {
        "recut": lambda: model.recut(min_cluster_size=20),
        "predict": lambda: model.predict(new),
        "noise": model.assign_noise,
        "membership": model.membership,
        "top": lambda: model.top_membership(k=5),
        "dbcv": lambda: spanwood.dbcv(points, model.labels_, device=device),
    }


def peers(points: Points, new: Points) -> Steps:
    # This folder comes first on the path, and its hdbscan.py would hide the package.
    sys.path.append(sys.path.pop(0))
    hdbscan = importlib.import_module("hdbscan")
    wide = points.astype("float64")
    # Its min_samples does not count the point itself.
    model = hdbscan.HDBSCAN(MIN_CLUSTER_SIZE, MIN_SAMPLES - 1, prediction_data=True).fit(wide)
    return {
        "predict": lambda: hdbscan.approximate_predict(model, new),
        "membership": lambda: hdbscan.all_points_membership_vectors(model),
        "dbcv": lambda: hdbscan.validity_index(wide, model.labels_),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer", action="store_true", help="also time the hdbscan package")
    parser.add_argument("--repeat", type=positive, default=3, help="calls to time (default: 3)")
    args = parser.parse_args()
    for name, rows in args.inputs:
        table = POINT_SETS[name](rows + rows // 10)
        points, new = table[:rows], table[rows:]
        print(f"{name} {rows:,} x {points.shape[1]}", flush=True)
        libraries = {"spanwood": ours(points, new, args.device)}
        if args.peer:
            libraries["hdbscan"] = peers(points, new)
        for step in args.steps:
            for library, steps in libraries.items():
                if step in steps:
                    times = [timed(steps[step])[0] for _ in range(args.repeat)]
                    line = f"  {step:<12}{library:<10}{median(times):9.3f} s"
                    print(f"{line}   the first call {times[0]:.3f} s", flush=True)


if __name__ == "__main__":
    main()
