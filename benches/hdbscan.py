"""Time Spanwood's HDBSCAN beside the exact peers, and check its answer against theirs.

    python benches/hdbscan.py --device cpu halos:1000000 spikes:20000
    python benches/hdbscan.py --memory topics:1000000

Exits with 1 if an answer differs or the memory bound is passed.
"""

import argparse
import importlib.util
import json
import sys
from concurrent.futures import BrokenExecutor
from concurrent.futures import TimeoutError as FutureTimeoutError
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import spanwood
from hdbscan_peers import PEERS, SETTINGS, Weights
from measure import in_fresh_process, peak_bytes, positive, sized, timed, verdict
from workloads import POINT_SETS, Points, tables

Report = dict[str, Any]

# The inputs are f32, and each library rounds in its own order.
RELATIVE_TOLERANCE = 1e-5
# A peer's fit is not repeated once its fits have taken this long.
ENOUGH_SECONDS = 10.0


def fit(points: Points, device: str) -> spanwood.HDBSCAN:
    return spanwood.HDBSCAN(**SETTINGS, device=device).fit(points)


def time_spanwood(points: Points, device: str, repeat: int) -> tuple[Report, spanwood.HDBSCAN]:
    totals, stages = [], []
    for _ in range(1 + repeat):
        seconds, model = timed(fit, points, device)
        totals.append(seconds)
        stages.append(
            model._stage_seconds | {"other": seconds - sum(model._stage_seconds.values())}
        )
    report: Report = {
        "device": model.device_,
        "clusters": int(max(model.labels_.max() + 1, 0)),
        "seconds": median(totals[1:]),
        "first_seconds": totals[0],
        "first_read_seconds": timed(getattr, model, "core_distances_")[0],
        "stage_seconds": {name: median(run[name] for run in stages[1:]) for name in stages[-1]},
    }
    print(
        f"  {'spanwood on ' + model.device_:28}{report['seconds']:9.4f} s"
        f"   first fit {totals[0]:.3f} s, {report['clusters']} clusters"
    )
    for name, seconds in report["stage_seconds"].items():
        print(f"    {name:26}{seconds:9.4f} s")
    print(f"  {'then core_distances_':28}{report['first_read_seconds']:9.4f} s")
    return report, model


def time_peer(path: Path, name: str, repeat: int, min_samples: int) -> tuple[float, Weights]:
    SETTINGS["min_samples"] = min_samples
    [points] = np.load(path).values()
    PEERS[name].weights(points[:1000])  # Imports, threads and GPU start-up are not timed.
    totals: list[float] = []
    while len(totals) < repeat and sum(totals) < ENOUGH_SECONDS:
        seconds, weights = timed(PEERS[name].weights, points)
        totals.append(seconds)
    return median(totals), np.sort(weights)


def run_peer(name: str, points: Points, ours: Weights, args: argparse.Namespace) -> Report:
    if importlib.util.find_spec(PEERS[name].module) is None:
        return {"skipped": "not installed"}
    if not PEERS[name].is_feasible(*points.shape):
        return {"skipped": "input too large"}
    try:
        seconds, theirs = in_fresh_process(
            time_peer, [points], name, args.repeat, args.min_samples, limit=args.limit
        )
    except BrokenExecutor:
        return {"skipped": "crashed"}
    except FutureTimeoutError:
        return {"skipped": f"unfinished after {args.limit:g} s"}
    # All minimum spanning trees of a graph have the same sorted weights.
    difference = float(np.max(np.abs(ours - theirs) / np.maximum(theirs, sys.float_info.min)))
    return {"seconds": seconds, "difference": difference, "ok": difference <= RELATIVE_TOLERANCE}


def measure_speed(points: Points, args: argparse.Namespace) -> Report:
    report, model = time_spanwood(points, args.device, args.repeat)
    report |= {"peers": {}, "ok": True}
    for name in args.peers:
        peer = report["peers"][name] = run_peer(name, points, model.spanning_tree_[:, 2], args)
        report["ok"] &= peer.get("ok", True)
        outcome = peer.get("skipped") or (
            f"{peer['seconds']:9.3f} s   {peer['seconds'] / report['seconds']:.1f} x our time,"
            f" weights within {peer['difference']:.1e}: {verdict(peer['ok'])}"
        )
        print(f"  {f'{name} ({PEERS[name].timed})':28}{outcome}")
    if model.device_ != "cpu" and args.cpu_check:
        seconds, cpu = timed(fit, points, "cpu")
        same = all(
            np.array_equal(getattr(model, name), getattr(cpu, name))
            for name in ("labels_", "probabilities_")
        )
        report |= {"cpu_seconds": seconds, "equals_cpu": same, "ok": report["ok"] and same}
        print(f"  {'spanwood on cpu':28}{seconds:9.3f} s   same answer: {verdict(same)}")
    return report


# The code that is paged in, and the threads' working space.
FIXED_BYTES = 15_000_000


def peak_above_input(path: Path, min_samples: int) -> int:
    SETTINGS["min_samples"] = min_samples
    [points] = np.load(path).values()
    return peak_bytes(lambda: fit(points, "cpu"))[0]


def measure_memory(points: Points) -> Report:
    """The bound is twice the input, itself included, plus 400 bytes a row, or more if wide."""
    peak = in_fresh_process(peak_above_input, [points], SETTINGS["min_samples"])
    bound = points.nbytes + (400 if points.shape[1] <= 16 else 500) * len(points) + FIXED_BYTES
    print(
        f"  peak {peak / 1e6:.1f} MB above the input's {points.nbytes / 1e6:.1f} MB,"
        f" of {bound / 1e6:.1f} MB allowed: {verdict(peak <= bound)}"
    )
    return {"input_bytes": points.nbytes, "peak": peak, "bound": bound, "ok": peak <= bound}


def peer_names(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"give 'none' or some of {','.join(PEERS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "inputs", nargs="*", type=sized(POINT_SETS), metavar="NAME:ROWS", help=", ".join(POINT_SETS)
    )
    add("--file", type=Path, action="append", default=[], help="a .npy table")
    add("--min-samples", type=positive, default=SETTINGS["min_samples"])
    add("--device", default="auto", help="where Spanwood runs (default: %(default)s)")
    add("--peers", type=peer_names, default=",".join(PEERS), help="none, or some of %(default)s")
    add("--repeat", type=positive, default=3, help="warm fits to time (default: %(default)s)")
    add("--limit", type=positive, default=150, help="seconds a peer gets (default: %(default)s)")
    add("--no-cpu-check", dest="cpu_check", action="store_false", help="skip the CPU's refit")
    add("--memory", action="store_true", help="measure the CPU fit's memory, not speed (Linux)")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    SETTINGS["min_samples"] = args.min_samples
    reports = []
    for name, points in tables(args.inputs, args.file):
        rows = len(points)
        print(f"{name} {rows:,} x {points.shape[1]}", flush=True)
        report = measure_memory(points) if args.memory else measure_speed(points, args)
        reports.append({"input": name, "rows": rows, "columns": points.shape[1], **report})
        if args.json:  # After each input, so that a run cut short keeps what it measured.
            args.json.write_text(json.dumps(reports, indent=2) + "\n")
    return 0 if all(report["ok"] for report in reports) else 1


if __name__ == "__main__":
    sys.exit(main())
