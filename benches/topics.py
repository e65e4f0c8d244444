"""Time and score topics, beside EVoC if it is installed.

    python benches/topics.py embeddings:300000
    python benches/topics.py --file texts.npy --labels tags.npy
    python benches/topics.py embeddings:1000000 --device cuda

For the scores, noise takes the label of its nearest clustered row. Recall is the share of the true
neighbours of some sampled rows that an approximate graph holds.
"""

import argparse
import importlib.util
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import spanwood
from measure import median_time, positive, sized
from workloads import POINT_SETS, Points

SAMPLED = 2000


def with_spanwood(points: Points, device: str) -> Any:
    return spanwood.Topics(device=device).fit(points)


def with_evoc(points: Points) -> Any:
    import evoc

    return evoc.EVoC(random_state=0).fit(points)


def recall(model: spanwood.Topics, points: Points) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        with safe_open(path, "numpy") as saved:
            numbers, listed = map(saved.get_tensor, ("graph.points", "graph.neighbours"))
    # The graph is of the distinct rows.
    distinct = points[np.unique(numbers, return_index=True)[1]]
    sample = np.linspace(0, len(distinct) - 1, SAMPLED).astype(int)
    listed = listed.reshape(len(distinct), -1)[sample]
    search = spanwood.NearestNeighbors(listed.shape[1] + 1, metric="cosine", device=model.device)
    true = search.fit(distinct).kneighbors(distinct[sample])[1][:, 1:]
    return float((true[:, :, None] == listed[:, None, :]).any(axis=2).mean())


def scores(points: Points, truth: Any, labels: Any) -> str:
    labels, is_noise = labels.copy(), labels < 0
    if is_noise.any():
        search = spanwood.NearestNeighbors(1, metric="cosine").fit(points[~is_noise])
        labels[is_noise] = labels[~is_noise][search.kneighbors(points[is_noise])[1][:, 0]]
    pair = truth, labels
    return f"ARI {adjusted_rand_score(*pair):.3f}, AMI {adjusted_mutual_info_score(*pair):.3f}"


def arguments(description: str, peer: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="*", type=sized(POINT_SETS), metavar="NAME:ROWS")
    parser.add_argument("--file", type=Path, help="a .npy table")
    parser.add_argument("--labels", type=Path, help="the file's true labels, as a .npy list")
    parser.add_argument("--device", default="cpu", help=f"{peer} runs only beside cpu, the default")
    parser.add_argument("--repeat", type=positive, default=3, help="fits to time (default: 3)")
    return parser.parse_args()


def tables(args: argparse.Namespace) -> Iterator[tuple[Points, Any]]:
    """Announce and yield each input, with its labels or None."""
    inputs = [(name, partial(POINT_SETS[name], rows), None) for name, rows in args.inputs]
    inputs += [(args.file.name, partial(np.load, args.file), args.labels)] if args.file else []
    for name, make, labels in inputs:
        points = make().astype(np.float32, copy=False)
        print(f"{name} {len(points):,} x {points.shape[1]}", flush=True)
        yield points, labels and np.load(labels)


def main() -> None:
    args = arguments(__doc__, "EVoC")
    fits = {"spanwood": partial(with_spanwood, device=args.device)}
    if args.device == "cpu" and importlib.util.find_spec("evoc"):
        fits["evoc"] = partial(with_evoc)
    for points, truth in tables(args):
        for label, fit in fits.items():
            # Both compile what they need on first use.
            fit(points[:5000])
            seconds, model = median_time(args.repeat, fit, points)
            notes = [
                f"{model.labels_.max() + 1} clusters",
                f"{(model.labels_ < 0).mean():.1%} noise",
            ]
            notes += [scores(points, truth, model.labels_)] if truth is not None else []
            if label == "spanwood":
                notes += [f"{stage} {time:.3f} s" for stage, time in model._stage_seconds.items()]
                notes += [] if model.exact_ else [f"recall {recall(model, points):.3f}"]
            if label == "spanwood" and truth is not None:
                told = model.recut(n_clusters=len(np.unique(truth)))
                notes.append(f"told the count, {scores(points, truth, told.labels_)}")
            print(f"  {label:10}{seconds:8.3f} s  {'; '.join(notes)}", flush=True)


if __name__ == "__main__":
    main()
