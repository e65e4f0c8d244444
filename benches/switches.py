"""Time every way to fit HDBSCAN over dimensions and sizes, and set `auto` beside the best.

    python benches/switches.py --device cuda
    python benches/switches.py --device cpu --rows 1000 10000 100000

Each line gives warm milliseconds by device and search. Exits with 1 if `auto` takes over 1.5 times
as long as the best of them.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

import spanwood
from hdbscan_peers import SETTINGS
from measure import positive, timed, verdict
from workloads import Points, halos

# A way is dropped once it is this much slower than the best, and this slow.
HOPELESS, SLOW_SECONDS = 4.0, 0.05
# A fit is repeated until the repeats have taken this long, and the least time counts.
ENOUGH_SECONDS = 0.06
SEARCHES = {"tree": "kd_tree", "brute": "brute"}

_halos = cache(halos)


def noise(rows: int, columns: int) -> Points:
    """Nothing to prune."""
    return np.random.default_rng(0).random((rows, columns), np.float32)


def blobs(rows: int, columns: int) -> Points:
    """200 round clusters of unlike sizes and widths."""
    rng = np.random.default_rng(0)
    cluster = (200 * rng.random(rows) ** 2).astype(int)
    centres, widths = rng.standard_normal((200, columns)), rng.lognormal(-2, 0.5, (200, 1))
    offsets = rng.standard_normal((rows, columns), np.float32)
    return np.asarray(centres[cluster] + widths[cluster] * offsets, np.float32)


def sheet(rows: int, columns: int) -> Points:
    """Three dimensions, turned at random."""
    turn = np.random.default_rng(0).standard_normal((3, columns), np.float32)
    # After a matrix product, the BLAS's threads would spin beside the first fit.
    return np.asarray(np.einsum("ij,jk->ik", _halos(rows), turn))


SHAPES: dict[str, Callable[[int, int], Points]] = {f.__name__: f for f in (noise, blobs, sheet)}


def seconds(points: Points, device: str, algorithm: str) -> float:
    model = spanwood.HDBSCAN(**SETTINGS, device=device, algorithm=algorithm)
    times = [timed(model.fit, points)[0]]
    # The first may compile kernels.
    while sum(times[1:]) < ENOUGH_SECONDS and len(times) < 6:
        times.append(timed(model.fit, points)[0])
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--device", default="cuda", help="to time beside the CPU (default: %(default)s)")
    add("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    add("--columns", nargs="+", type=positive, default=[2, 3, 5, 8, 12, 16, 32, 128])
    add("--rows", nargs="+", type=positive, default=[1000, 4000, 16_000, 64_000, 250_000, 10**6])
    args = parser.parse_args()
    ratios = []
    for shape, columns in product(args.shapes, args.columns):
        ways = list(product(dict.fromkeys(["cpu", args.device]), SEARCHES))
        for rows in args.rows:
            points = SHAPES[shape](rows, columns)
            times = {way: seconds(points, way[0], SEARCHES[way[1]]) for way in ways}
            best = min(times.values())
            ratios.append(seconds(points, "cpu" if args.device == "cpu" else "auto", "auto") / best)
            cells = "".join(f"  {' '.join(way)} {1e3 * time:7.1f}" for way, time in times.items())
            print(f"{shape} {rows:7} x {columns:3}  auto {ratios[-1]:4.2f} x{cells}", flush=True)
            ways = [way for way in ways if times[way] < max(HOPELESS * best, SLOW_SECONDS)]
    missed = sum(ratio > 1.5 for ratio in ratios)
    print(f"auto is at worst {max(ratios):.2f} x the best, and over 1.5 x on {missed}", end="")
    print(f" of {len(ratios)} inputs: {verdict(not missed)}")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
