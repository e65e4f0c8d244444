"""Time HDBSCAN and k-means on a local Dask cluster beside one process, with memory and traffic.

    python benches/scaling.py halos:4000000 --blocks 4 16 64
    python benches/scaling.py halos:1000000 --chunks 4 100 1000
    python benches/scaling.py spikes:1000000 --blocks 4 --clusters 200

The process has as many threads as the cluster has workers, of one thread each. Every row of the
table has a fresh cluster and a fresh client, and its input is in as many chunks as it has blocks.
With --chunks, the input is in that many and the fit chooses its own blocks.
"""

import argparse
import re
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import spanwood
import spanwood.dask
from measure import in_fresh_process, peak_bytes, positive, sized, timed, verdict
from workloads import POINT_SETS

# HDBSCAN should take at most this many times as long on the cluster as in the process.
BOUND = 3


def estimator(library: Any, X: Any, args: argparse.Namespace, threads: int | None) -> Any:
    shared = {"device": args.device, "n_jobs": threads}
    if args.clusters:
        return library.KMeans(args.clusters, init=X[: args.clusters], max_iter=20, tol=0, **shared)
    return library.HDBSCAN(min_cluster_size=50, min_samples=10, **shared)


def on_one_machine(path: Path, args: argparse.Namespace) -> tuple[float, float, int, Any]:
    X = np.load(path)["arr_0"]
    model, start = estimator(spanwood, X, args, args.workers), time.process_time()
    peak, (seconds, _) = peak_bytes(lambda: timed(model.fit, X))
    return seconds, time.process_time() - start, peak, model.labels_


def usage(dask_worker: Any) -> tuple[float, int, int, int]:
    """A worker's CPU seconds, present and peak resident bytes, and bytes sent to other workers."""
    status = Path("/proc/self/status").read_text()
    peak, present = (1024 * int(kib) for kib in re.findall(r"Vm(?:HWM|RSS):\s+(\d+) kB", status))
    sent = sum(t["total"] for t in dask_worker.transfer_outgoing_log if t["who"])
    return time.process_time(), present, peak, sent


def forget_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def reset(dask_worker: Any) -> None:
    # Dask's own log keeps only the latest transfers.
    dask_worker.transfer_outgoing_log = []
    forget_peak()


def on_a_cluster(path: Path, args: argparse.Namespace, chunks: int) -> dict[str, Any]:
    X = np.load(path)["arr_0"]
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=args.workers, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        parts = np.array_split(X, chunks)
        placed = zip(client.scatter(parts), parts, strict=True)
        chunked = da.concatenate([da.from_delayed(at, p.shape, p.dtype) for at, p in placed])
        wait(chunked := chunked.persist())
        # Each worker imports what it needs.
        client.run(lambda: spanwood.dask.__name__)
        client.run(reset)
        forget_peak()
        before, start = client.run(usage), time.process_time()
        model = estimator(spanwood.dask, X, args, None)
        if not args.clusters and not args.chunks:
            model.set_params(n_blocks=chunks)
        peak, (seconds, _) = peak_bytes(lambda: timed(model.fit, chunked))
        own, after = time.process_time() - start, client.run(usage)
        return {
            "seconds": seconds,
            "cpu": own + sum(after[name][0] - before[name][0] for name in after),
            "client": peak,
            "worker": max(after[name][2] - before[name][1] for name in after),
            "moved": sum(sent for *_, sent in after.values()),
            "labels": model.labels_.compute(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="+", type=sized(POINT_SETS), metavar="NAME:ROWS")
    split = parser.add_mutually_exclusive_group()
    split.add_argument("--blocks", nargs="+", type=positive, default=[4, 16, 64])
    split.add_argument("--chunks", nargs="+", type=positive)
    parser.add_argument("--workers", type=positive, default=2)
    parser.add_argument("--clusters", type=positive, help="run 20 iterations of k-means instead")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    for name, rows in args.workloads:
        X = POINT_SETS[name](rows)
        alone, cpu, peak, labels = in_fresh_process(on_one_machine, [X], args)
        print(f"{name}, {rows:,} x {X.shape[1]}, {X.nbytes / 1e6:.0f} MB")
        print(f"  one process: {alone:6.2f} s, {cpu:6.2f} CPU s; peak {peak / 1e6:.0f} MB")
        for count in args.chunks or args.blocks:
            run = in_fresh_process(on_a_cluster, [X], args, count)
            ratio = run["seconds"] / alone
            bound = "" if args.clusters else f", {verdict(ratio <= BOUND)}"
            client, worker, moved = (run[name] / 1e6 for name in ("client", "worker", "moved"))
            print(
                f"  {count:4} {'chunks' if args.chunks else 'blocks'}:"
                f" {run['seconds']:6.2f} s, {run['cpu']:6.2f} CPU s;"
                f" {ratio:.1f} times as long{bound};"
                f" peaks: worker {worker:.0f} MB, client {client:.0f} MB; moved {moved:.0f} MB;"
                f" same labels, {verdict(np.array_equal(run['labels'], labels))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
