"""Time the search for the nearest rows of every row, beside its peers.

    python benches/neighbors.py halos:1000000 embeddings:20000  # any quitefastmst or faiss
    python benches/neighbors.py --file texts.npy
    python benches/neighbors.py halos:10000000 --gpu            # any jztree or flashlib

Every time includes building the index. With --gpu, the data and the result are on the GPU. Exits
with 1 if our distances of some sampled rows differ from those that SciPy measures in float64.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import spanwood
from measure import positive, sized, timed, verdict
from workloads import POINT_SETS, Points, tables

SAMPLED = 20

# By library. Each gives the distances.
Searches = dict[str, Callable[[], Any]]


def with_spanwood(data: Any, k: int, device: str) -> Any:
    return spanwood.NearestNeighbors(k, device=device).fit(data).kneighbors()[0]


def with_quitefastmst(points: Points, k: int) -> Any:
    import quitefastmst

    # Its k-d tree is faster than those of pykdtree, nanoflann and SciPy.
    return quitefastmst.knn_euclid(points, k)[0]


def with_faiss(points: Points, k: int) -> Any:
    import faiss

    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return np.sqrt(index.search(points, k + 1)[0][:, 1:])


def with_flashlib(data: Any, k: int) -> Any:
    import torch
    from flashlib import flash_knn

    distances = flash_knn(data, data, k)[0][:, 1:].sqrt()
    torch.cuda.synchronize()
    return distances


def on_host(points: Points, k: int) -> Searches:
    found: Searches = {"spanwood": partial(with_spanwood, points, k, "cpu")}
    is_narrow = points.shape[1] <= 16
    name, peer = ("quitefastmst", with_quitefastmst) if is_narrow else ("faiss", with_faiss)
    if find_spec(name):
        found[name] = partial(peer, points, k)
    return found


def on_gpu(points: Points, k: int) -> Searches:
    import torch

    data = torch.tensor(points, device="cuda")
    found: Searches = {"spanwood": partial(with_spanwood, data, k, "cuda")}
    # The peers count a row among its own k nearest. One more could send them to a slower kernel.
    if points.shape[1] <= 3 and find_spec("jztree"):
        import jztree_peer

        found["jztree"] = jztree_peer.nearest(points, k)
    if points.shape[1] > 16 and find_spec("flashlib"):
        found["flashlib f16"] = partial(with_flashlib, data.half(), k)
    for search in found.values():
        search()
    return found


def is_right(points: Points, distances: Any) -> bool:
    rows = np.linspace(0, len(points) - 1, SAMPLED).astype(int)
    found = np.array(distances[rows].tolist())
    pieces = np.array_split(points, len(points) // 100_000 + 1)
    expected = np.sort(np.hstack([cdist(points[rows], piece) for piece in pieces]), axis=1)
    return bool(np.allclose(found, expected[:, 1 : found.shape[1] + 1], rtol=1e-5, atol=0))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="*", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--file", type=Path, action="append", default=[], help="a .npy table")
    parser.add_argument("-k", type=positive, default=16, help="neighbours (default: 16)")
    parser.add_argument("--gpu", action="store_true", help="run on CUDA, after one untimed search")
    parser.add_argument("--repeat", type=positive, default=3, help="searches to time (default: 3)")
    args = parser.parse_args()
    passed = True
    for name, points in tables(args.inputs, args.file):
        print(f"{name} {len(points):,} x {points.shape[1]}, k = {args.k}", flush=True)
        ours = None
        for label, search in (on_gpu if args.gpu else on_host)(points, args.k).items():
            first, distances = timed(search)
            exact = is_right(points, distances)
            del distances
            seconds = median([first, *(timed(search)[0] for _ in range(args.repeat - 1))])
            passed &= exact or ours is not None
            ours = ours or seconds
            outcome = verdict(exact) if label == "spanwood" or exact else "not exact"
            print(f"  {label:12}{seconds:8.4f} s  {seconds / ours:5.2f} x ours  {outcome}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
