"""Time and score Spanwood's superpixels beside OpenCV's SEEDS and fast-slic.

    pip install opencv-contrib-python-headless fast-slic
    python benches/superpixels.py photographs/*.jpg -n 600
    python benches/superpixels.py photographs/*.jpg --size 1920 1080 --gpu

An image may have human segmentations beside it, as the stack `seg` in NAME.gt.npz. Times are from
an RGB array to labels. Exits with 1 if we are slower than SEEDS or take over 150 bytes a pixel.
With --gpu the peer is our own CPU, and it exits with 1 if the devices' labels differ or
a 1920 x 1080 frame takes over 10 ms.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import maximum_filter

import spanwood
from measure import in_fresh_process, peak_bytes, positive, timed, verdict

Array: TypeAlias = NDArray[Any]
MOST_BYTES_A_PIXEL = 150
MOST_MS_A_PIXEL_ON_A_CARD = 10 / (1920 * 1080)


def seeds(image: Array, count: int) -> Any:
    import cv2

    height, width, _ = image.shape
    method = cv2.ximgproc.createSuperpixelSEEDS(width, height, 3, count, 4)
    method.iterate(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), 4)
    return method.getLabels()


def slic(image: Array, count: int) -> Any:
    from fast_slic.avx2 import SlicAvx2

    return SlicAvx2(count).iterate(image)


METHODS: dict[str, Callable[[Array, int], Any]] = {
    "spanwood": partial(spanwood.superpixels, device="cpu"),
    "SEEDS": seeds,
    "fast-slic": slic,
}


def request(name: str, images: list[Array], count: int) -> int:
    """What to ask a method for to get about that many regions. The peers give fewer."""

    def miss(asked: int) -> float:
        found = [len(np.unique(METHODS[name](image, asked))) for image in images]
        return abs(median(found) - count)

    return min((count * quarters // 4 for quarters in range(4, 9)), key=miss)


def boundaries(labels: Array) -> Array:
    down, right = (
        np.diff(labels, axis=0, append=labels[-1:]),
        np.diff(labels, append=labels[:, -1:]),
    )
    return np.logical_or(down, right)


def scores(image: Array, truths: Array | None, labels: Array) -> dict[str, float]:
    """The regions, their boundary share, the colour variance that they explain, and given human
    segmentations, the achievable accuracy and the boundary recall within one pixel."""
    flat, edge = labels.ravel(), boundaries(labels)
    sizes, colours = np.bincount(flat), image.reshape(-1, 3) - image.mean((0, 1))
    between = sum((np.bincount(flat, values) ** 2 / sizes.clip(1)).sum() for values in colours.T)
    found = {"regions": float(np.count_nonzero(sizes)), "share": edge.mean()}
    found["explained"] = between / (colours**2).sum()
    if truths is not None:
        near, right = maximum_filter(edge, size=3), []
        for truth in truths:
            overlap = np.zeros((len(sizes), truth.max() + 1))
            np.add.at(overlap, (flat, truth.ravel()), 1)
            right.append(overlap.max(axis=1).sum() / flat.size)
        found["accuracy"] = np.mean(right)
        found["recall"] = np.mean([near[boundaries(truth)].mean() for truth in truths])
    return found


def bytes_a_pixel(path: Path, count: int) -> float:
    [image] = np.load(path).values()
    peak, labels = peak_bytes(lambda: METHODS["spanwood"](image, count))
    return peak / int(labels.size)


def on_the_gpu(images: list[Array], count: int) -> bool:
    """Time a run of frames, each method after one untimed call. Every result is kept."""
    methods = METHODS | {"cuda": partial(spanwood.superpixels, device="cuda")}
    times, labels = {}, {}
    for name in "cuda", "spanwood":
        methods[name](images[0], count)
        runs = (timed(methods[name], image, count) for image in images)
        times[name], labels[name] = zip(*runs, strict=True)
        least, middle, most = 1e3 * np.quantile(times[name], [0, 0.5, 1])
        print(f"{name:9}{middle:8.1f} ms   from {least:.1f} to {most:.1f}")
    same = all(map(np.array_equal, labels["cuda"], labels["spanwood"]))
    fast = 1e3 * median(times["cuda"]) <= MOST_MS_A_PIXEL_ON_A_CARD * labels["cuda"][0].size
    print(f"time: {verdict(fast)}; the same labels: {verdict(same)}")
    return fast and same


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("-n", type=positive, default=600, help="regions (default: 600)")
    parser.add_argument("--size", type=positive, nargs=2, help="resize to this width and height")
    parser.add_argument("--gpu", action="store_true", help="run on CUDA")
    args = parser.parse_args()
    pictures = [Image.open(path).convert("RGB") for path in args.images]
    images = [np.array(picture.resize(args.size or picture.size)) for picture in pictures]
    if args.gpu:
        return 0 if on_the_gpu(images, args.n) else 1
    requests = {name: request(name, images[:: len(images) // 3 or 1], args.n) for name in METHODS}
    rows: dict[str, list[dict[str, float]]] = {name: [] for name in METHODS}
    for path, image in zip(args.images, images, strict=True):
        beside = path.with_suffix(".gt.npz")
        truths = np.load(beside)["seg"] if beside.exists() and not args.size else None
        for name, method in METHODS.items():
            seconds, labels = timed(method, image, requests[name])
            rows[name].append({"ms": 1e3 * seconds, **scores(image, truths, labels)})

    times = {name: median(row.pop("ms") for row in own) for name, own in rows.items()}
    for name, own in rows.items():
        shared = [key for key in own[0] if all(key in row for row in own)]
        means = ", ".join(f"{key} {np.mean([row[key] for row in own]):.4g}" for key in shared)
        print(f"{name:9}{times[name]:8.1f} ms   {means}")
    memory = in_fresh_process(bytes_a_pixel, [max(images, key=np.size)], args.n)
    fast, small = times["spanwood"] <= times["SEEDS"], memory <= MOST_BYTES_A_PIXEL
    print(f"time: {verdict(fast)}; {memory:.0f} bytes a pixel: {verdict(small)}")
    return 0 if fast and small else 1


if __name__ == "__main__":
    sys.exit(main())
