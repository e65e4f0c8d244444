"""Time DBSCAN, beside the `dbscan` package and jztree if they are installed.

python benches/density.py halos:1000000 --eps 0.002
python benches/density.py topics:1000000 --eps 0.15
python benches/density.py halos:10000000 --eps 0.00093 --device cuda --repeat 9

On CUDA the rows are a PyTorch tensor on the GPU, unless --from-host is given. On any GPU the labels
are checked against the CPU's. The first read of `core_sample_indices_` is timed apart. jztree finds
only friends-of-friends, so it runs on CUDA with --min-samples 1.
"""

import argparse
from importlib.util import find_spec
from statistics import median
from typing import Any

import numpy as np

import spanwood
from measure import median_time, positive, sized, timed, verdict
from workloads import POINT_SETS, Points


def time_fits(model: spanwood.DBSCAN, rows: Any, repeat: int) -> float:
    """Print the medians of the fit and of its stages, after one fit to warm up."""
    model.fit(rows)
    runs = []
    for _ in range(repeat):
        whole, stages = timed(model.fit, rows)[0], model._stage_seconds
        runs.append({"whole": whole, **stages, "other": whole - sum(stages.values())})
    medians = {stage: median(run[stage] for run in runs) for stage in runs[0]}
    whole = medians.pop("whole")
    listing, cores = timed(lambda: model.core_sample_indices_)
    print(f"spanwood {whole:8.3f} s  on {model.device_}, {model.labels_.max() + 1} clusters")
    print("  ms:", ", ".join(f"{stage} {1000 * time:.1f}" for stage, time in medians.items()))
    print(f"  then {1000 * listing:.1f} ms to list the {len(cores)} core rows")
    return whole


def on_gpu(points: Points, device: str) -> Any:
    import torch

    return torch.tensor(points, device=device)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("input", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--eps", type=float, required=True)
    parser.add_argument("--min-samples", type=positive, default=10, help="(default: 10)")
    parser.add_argument("--device", default="cpu", help="(default: cpu)")
    parser.add_argument("--repeat", type=positive, default=3, help="fits to time (default: 3)")
    parser.add_argument("--from-host", action="store_true", help="time the upload too")
    args = parser.parse_args()
    points = POINT_SETS[args.input[0]](args.input[1])
    stays = args.from_host or not args.device.startswith("cuda")
    model = spanwood.DBSCAN(args.eps, min_samples=args.min_samples, device=args.device)
    ours = time_fits(model, points if stays else on_gpu(points, args.device), args.repeat)

    if model.device_ != "cpu":
        expected = spanwood.DBSCAN(args.eps, min_samples=args.min_samples, device="cpu")
        seconds = timed(expected.fit, points)[0]
        names = "labels_", "core_sample_indices_"
        same = all(np.array_equal(getattr(model, name), getattr(expected, name)) for name in names)
        print(f"its CPU  {seconds:8.3f} s  the same labels and core rows: {verdict(same)}")

    if not stays and args.min_samples == 1 and find_spec("jztree"):
        import jztree_peer

        call = jztree_peer.friends_of_friends(points, args.eps)
        theirs, labels = median_time(args.repeat, call)
        groups = len(np.unique(labels))
        print(f"jztree   {theirs:8.3f} s  {theirs / ours:.2f} x ours; {groups} clusters")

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
