"""Time and score the map of neighbours, beside umap-learn if it is installed.

    python benches/neighbor_map.py embeddings:30000
    python benches/neighbor_map.py --file texts.npy --labels tags.npy
    python benches/neighbor_map.py embeddings:1000000 --device cuda

Both scores are of the 15 nearest in the map, of up to 10,000 rows: the share of them that are among
the row's true 15 nearest, and the share of rows whose label wins their vote. They are means over
the timed fits, with the range, since umap-learn gives another map each time.
"""

import importlib.util
from functools import partial
from statistics import mean, median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mode

import spanwood
from measure import timed
from topics import arguments, tables
from workloads import Points

NEAREST = 15
SAMPLED = 10_000


def with_spanwood(points: Points, device: str) -> Any:
    return spanwood.NeighborMap(device=device).fit(points)


def with_umap(points: Points) -> Any:
    import umap

    # A seed would hold it to one thread.
    return umap.UMAP(metric="cosine").fit(points)


def nearest(points: Points, metric: str, device: str) -> NDArray[np.intp]:
    """Return the nearest other rows of the first rows."""
    search = spanwood.NearestNeighbors(NEAREST + 1, metric=metric, device=device).fit(points)
    found = search.kneighbors(points[:SAMPLED])[1]
    is_own = found == np.arange(len(found))[:, None]
    return np.take_along_axis(found, is_own.argsort(axis=1, stable=True), axis=1)[:, :NEAREST]


def with_range(scores: list[float]) -> str:
    return f"{mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def main() -> None:
    args = arguments(__doc__, "umap-learn")
    fits = {"spanwood": partial(with_spanwood, device=args.device)}
    if args.device == "cpu" and importlib.util.find_spec("umap"):
        fits["umap"] = partial(with_umap)
    for points, truth in tables(args):
        true = nearest(points, "cosine", args.device)
        for label, fit in fits.items():
            # Both compile what they need on first use.
            fit(points[:5000])
            times, kept, votes = [], [], []
            for _ in range(args.repeat):
                seconds, model = timed(fit, points)
                times.append(seconds)
                found = nearest(model.embedding_, "euclidean", args.device)
                kept.append((found[:, :, None] == true[:, None]).any(axis=2).mean())
                if truth is not None:
                    votes.append((mode(truth[found], axis=1).mode == truth[:SAMPLED]).mean())
            notes = [f"neighbours {with_range(kept)}"]
            notes += [f"vote {with_range(votes)}"] if votes else []
            stages = getattr(model, "_stage_seconds", {})
            notes += [f"{stage} {time:.3f} s" for stage, time in stages.items()]
            print(f"  {label:10}{median(times):8.3f} s  {'; '.join(notes)}", flush=True)


if __name__ == "__main__":
    main()
