"""Time DBSCAN, beside the `dbscan` package if it is installed.

python benches/density.py halos:1000000 --eps 0.002
python benches/density.py topics:1000000 --eps 0.15
"""

import argparse
from importlib.util import find_spec
from statistics import median

import numpy as np

import spanwood
from measure import positive, sized, timed
from workloads import POINT_SETS


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("input", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--eps", type=float, required=True)
    parser.add_argument("--min-samples", type=positive, default=10, help="(default: 10)")
    parser.add_argument("--device", default="cpu", help="(default: cpu)")
    parser.add_argument("--repeat", type=positive, default=3, help="fits to time (default: 3)")
    args = parser.parse_args()
    points = POINT_SETS[args.input[0]](args.input[1])
    model = spanwood.DBSCAN(args.eps, min_samples=args.min_samples, device=args.device).fit(points)
    ours = median(timed(model.fit, points)[0] for _ in range(args.repeat))
    stages = ", ".join(f"{stage} {time:.3f}" for stage, time in model._stage_seconds.items())
    print(f"spanwood {ours:8.3f} s  {model.labels_.max() + 1} clusters; {stages}")

    if find_spec("dbscan"):
        from dbscan import DBSCAN

        doubles = points.astype(np.float64)
        runs = [timed(DBSCAN, doubles, args.eps, args.min_samples) for _ in range(args.repeat)]
        theirs, (labels, are_core) = median(run[0] for run in runs), runs[0][1]
        cores = np.setxor1d(np.flatnonzero(are_core), model.core_sample_indices_)
        noise = np.sum((labels < 0) != (model.labels_ < 0))
        print(f"dbscan   {theirs:8.3f} s  {theirs / ours:.2f} x ours; ", end="")
        print(f"{len(cores)} core rows and {noise} noise rows differ")


if __name__ == "__main__":
    main()
