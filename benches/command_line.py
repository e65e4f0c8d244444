"""Time what the command does around a job, beside the same steps in Polars and SciPy.

    cargo build --release
    python benches/command_line.py table narrow embeddings graph

Exits with 1 if a target is missed. It needs Linux.
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")

ROWS = 1_000_000
# The fit is not what is measured, and repeated rows make it short. Reading gains nothing by them.
DISTINCT_ROWS = 20_000
NODES = 1_000_000
TARGET_SECONDS, TARGET_ARRAYS, TARGET_NARROW_SECONDS = 3.0, 3.0, 0.5
EMBEDDINGS = (200_000, 384)
# The seconds allowed to read them, and the bytes that each value takes once it is read.
EMBEDDING_FORMATS = {"parquet": (1.0, 4), "jsonl": (6.0, 8)}


class Run(NamedTuple):
    seconds: float
    job_seconds: float
    peak_bytes: int
    summary: str


def apart(function: Callable[[Path], T], path: Path) -> T:
    """Call in another process, since a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, [path])


def run(*words: object, refusal: str | None = None) -> Run:
    """Time a command that succeeds, or that stops before its job with the expected `refusal`."""
    start = time.perf_counter()
    with subprocess.Popen([*map(str, words)], stderr=subprocess.PIPE, text=True) as child:
        assert child.stderr
        summary = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status and not (refusal and refusal in summary):
        sys.exit(summary)
    return Run(seconds, 0 if status else figure(summary, "time"), 1024 * usage.ru_maxrss, summary)


def figure(summary: str, name: str) -> float:
    return float(re.findall(rf"^{name} +([\d.]+)", summary, re.MULTILINE)[0])


def write_table(columns: int, path: Path) -> None:
    import numpy as np

    from workloads import embeddings

    rng = np.random.default_rng(0)
    distinct = embeddings(DISTINCT_ROWS, d=columns) * rng.lognormal(3, 2, columns)
    lines = [",".join(map(repr, row)) + "\n" for row in distinct.tolist()]
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(columns)) + "\n")
        file.writelines(lines[row] for row in rng.integers(DISTINCT_ROWS, size=ROWS))


def table_in_polars(scales: bool, path: Path) -> float:
    import polars as pl

    result = pl.read_csv(path.with_name("out.csv"), infer_schema_length=None)
    start = time.perf_counter()
    frame = pl.read_csv(path)
    if scales:
        frame = frame.select((pl.all() - pl.all().mean()) / pl.all().std())
    frame.to_numpy(order="c")
    result.write_csv(path.with_name("peer.csv"))
    return time.perf_counter() - start


def cluster(command: Path, path: Path, *options: object) -> Run:
    sizes = ["--min-cluster-size", 500, "--min-samples", 200]
    output = path.with_name("out.csv")
    return run(command, "hdbscan", path, *sizes, *options, "--device", "cpu", "-o", output)


def table(command: Path, folder: Path, repeat: int) -> bool:
    path, columns = folder / "table.csv", 20
    apart(partial(write_table, columns), path)
    print(f"{ROWS} x {columns} CSV of {path.stat().st_size / 1e6:.0f} MB: read, scale and write")
    met = True
    for name, options in [("spanwood", []), ("with --save", ["--save", folder / "model"])]:
        runs = [cluster(command, path, "--scale", "standard", *options) for _ in range(repeat)]
        seconds = median(run.seconds - run.job_seconds for run in runs)
        arrays = max(run.peak_bytes for run in runs) / (8 * ROWS * columns)
        print(f"  {name:12}{seconds:.2f} s; with the fit, the peak is {arrays:.2f} times the array")
        met &= seconds < TARGET_SECONDS and arrays <= TARGET_ARRAYS
    print(f"  Polars      {apart(partial(table_in_polars, True), path):.2f} s")
    return met


def narrow(command: Path, folder: Path, repeat: int) -> bool:
    path, columns = folder / "narrow.csv", 5
    apart(partial(write_table, columns), path)
    runs = [cluster(command, path) for _ in range(repeat)]
    seconds = median(run.seconds - run.job_seconds for run in runs)
    print(f"{ROWS} x {columns} CSV of {path.stat().st_size / 1e6:.0f} MB: read and write")
    print(f"  spanwood    {seconds:.2f} s")
    print(f"  Polars      {apart(partial(table_in_polars, False), path):.2f} s")
    return seconds < TARGET_NARROW_SECONDS


def write_embeddings(path: Path) -> None:
    import numpy as np
    import pandas as pd

    values = np.random.default_rng(0).standard_normal(EMBEDDINGS, np.float32) / 20
    if path.suffix == ".parquet":
        ids = [f"doc-{row}" for row in range(len(values))]
        pd.DataFrame({"id": ids, "embedding": list(values)}).to_parquet(path)
        return
    # Printing every row would take a minute. These have up to 17 digits, as `tolist` gives them.
    printed = [json.dumps(row) for row in values[:2000].tolist()]
    with path.open("w") as file:
        for row in range(len(values)):
            file.write(f'{{"id": "doc-{row}", "embedding": {printed[row % len(printed)]}}}\n')


def embeddings_in_polars(path: Path) -> float:
    import polars as pl

    start = time.perf_counter()
    frame = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_ndjson(path)
    frame["embedding"].list.to_array(EMBEDDINGS[1]).to_numpy()
    return time.perf_counter() - start


def vectors(command: Path, folder: Path, repeat: int) -> bool:
    met = True
    for suffix, (target, value_bytes) in EMBEDDING_FORMATS.items():
        path = folder / f"embeddings.{suffix}"
        apart(write_embeddings, path)
        # With more clusters than rows, the command stops as soon as it has read them.
        words = [command, "kmeans", path, "-k", EMBEDDINGS[0] + 1, "--device", "cpu"]
        runs = [run(*words, refusal=f"has {EMBEDDINGS[0]} complete rows") for _ in range(repeat)]
        seconds = median(run.seconds for run in runs)
        arrays = max(run.peak_bytes for run in runs) / (value_bytes * math.prod(EMBEDDINGS))
        size = path.stat().st_size / 1e6
        print("{} x {} embeddings".format(*EMBEDDINGS), f"in .{suffix} of {size:.0f} MB: read")
        print(f"  spanwood    {seconds:.2f} s, with a peak of {arrays:.2f} times the array")
        print(f"  Polars      {apart(embeddings_in_polars, path):.2f} s")
        met &= seconds < target and arrays <= 2
    return met


def write_graph(path: Path) -> None:
    from scipy.io import mmwrite
    from scipy.sparse import coo_array

    from workloads import social

    source, target, weight = social(NODES)
    # SciPy takes a weight of zero for no edge.
    mmwrite(path, coo_array((weight + 1, (source, target)), (NODES, NODES)), symmetry="general")


def graph_in_scipy(path: Path) -> tuple[float, float]:
    from scipy.io import mmread, mmwrite
    from scipy.sparse.csgraph import minimum_spanning_tree

    start = time.perf_counter()
    graph = mmread(path, spmatrix=False)
    reading = time.perf_counter() - start
    mmwrite(path.with_name("peer.mtx"), minimum_spanning_tree(graph))
    return time.perf_counter() - start, reading


def graph(command: Path, folder: Path, repeat: int) -> bool:
    path = folder / "graph.mtx"
    apart(write_graph, path)
    words = [command, "mst", path, "--device", "cpu", "-o", folder / "out.csv"]
    runs = [run(*words) for _ in range(repeat)]
    edges = figure(runs[0].summary, "used")
    whole = median(run.seconds for run in runs)
    files = median(run.seconds - run.job_seconds for run in runs)
    peak = max(run.peak_bytes for run in runs)
    print(f"{edges:.0f} edges in Matrix Market: read, find the forest and write")
    print(f"  spanwood  {whole:.2f} s, {files:.2f} s of it on files; {peak / edges:.0f} B an edge")
    print("  SciPy     {:.2f} s, {:.2f} s of it reading".format(*apart(graph_in_scipy, path)))
    return peak <= 32 * (edges + NODES)


def main() -> int:
    benchmarks = {"table": table, "narrow": narrow, "embeddings": vectors, "graph": graph}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--command", type=Path, default=Path("target/release/spanwood"))
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [benchmarks[name](args.command, Path(folder), args.repeat) for name in args.names]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
