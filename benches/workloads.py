"""Seeded benchmark inputs, shaped like the data users bring.

    python benches/workloads.py topics 1000000 topics.npy [SEED]

Well-separated blobs flatter every tree and every pruning rule, so these have
skewed cluster sizes, anisotropy, heavy tails, overlap and background noise.
Rows are shuffled: input order carries no locality.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float32]
Edges = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]


def _zipf_sizes(rng: np.random.Generator, n: int, clusters: int) -> NDArray[np.int64]:
    share = 1.0 / np.arange(5, clusters + 5)
    return rng.multinomial(n, share / share.sum())


def _shuffled(rng: np.random.Generator, parts: Sequence[NDArray[np.floating]]) -> Points:
    points = np.concatenate([part.astype(np.float32, copy=False) for part in parts])
    return points[rng.permutation(len(points))]


def halos(n: int, seed: int = 0) -> Points:
    """3-D survey or scan: cuspy clumps with sub-clumps, on 20% background."""
    rng = np.random.default_rng(seed)
    parts = [rng.random((n // 5, 3))]
    for size in _zipf_sizes(rng, n - n // 5, 2000):
        radius = 0.05 * (size / n) ** (1 / 3) * rng.lognormal(0, 0.3)
        subclumps = rng.random(3) + radius * rng.standard_normal((6, 3))
        direction = rng.standard_normal((size, 3))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        reach = 0.3 * radius * rng.lognormal(0, 0.9, (size, 1))
        parts.append(subclumps[rng.integers(0, 6, size)] + direction * reach)
    return _shuffled(rng, parts)


def topics(n: int, seed: int = 0) -> Points:
    """5-D UMAP output: 500 bent, stretched clusters and 10% strays."""
    rng = np.random.default_rng(seed)
    parts = [3.0 * rng.standard_normal((n // 10, 5))]
    for size in _zipf_sizes(rng, n - n // 10, 500):
        local = rng.standard_normal((size, 5)) * rng.lognormal(-2, 0.7, 5)
        local[:, 1] += rng.normal(0, 1.5) * local[:, 0] ** 2
        rotation = np.linalg.qr(rng.standard_normal((5, 5)))[0]
        parts.append(2.5 * rng.standard_normal(5) + local @ rotation)
    return _shuffled(rng, parts)


def spikes(n: int, seed: int = 0) -> Points:
    """61-sample spike clips: 200 units, varying amplitude, 5% collisions, coloured noise."""
    rng = np.random.default_rng(seed)
    time = np.arange(61)

    def bump(at: float, width: float) -> NDArray[np.float64]:
        return np.exp(-0.5 * np.square((time - at) / width))

    shapes = np.array(
        [
            rng.uniform(6, 30)
            * (
                rng.uniform(0, 0.4) * bump(rng.uniform(12, 17), rng.uniform(1, 3))
                - bump(20, rng.uniform(1, 4))
                + rng.uniform(0.1, 0.7) * bump(rng.uniform(25, 38), rng.uniform(3, 9))
            )
            for _ in range(200)
        ],
        dtype=np.float32,
    )
    clips = shapes[np.repeat(np.arange(200), _zipf_sizes(rng, n, 200))]
    clips *= rng.normal(1, 0.05, (n, 1)).astype(np.float32)
    collided = rng.choice(n, n // 20, replace=False)
    lagged = (time + rng.integers(-20, 21, (len(collided), 1))) % 61
    clips[collided] += shapes[rng.integers(0, 200, (len(collided), 1)), lagged]
    colour = np.linalg.cholesky(0.7 ** np.abs(time[:, None] - time)).T.astype(np.float32)
    return _shuffled(rng, [clips + 0.5 * rng.standard_normal((n, 61), np.float32) @ colour])


def embeddings(n: int, seed: int = 0, d: int = 384) -> Points:
    """Unit-length text embeddings: 1,000 overlapping 24-D topics and a shared offset."""
    rng = np.random.default_rng(seed)

    def normal(*shape: int) -> Points:
        return rng.standard_normal(shape, np.float32) / np.float32(d**0.5)

    offset, themes = normal(d), normal(30, d)
    parts = []
    for size in _zipf_sizes(rng, n, 1000):
        centre = 0.5 * offset + 0.6 * themes[rng.integers(30)] + 0.45 * normal(d)
        within = rng.standard_normal((size, 24), np.float32) @ normal(24, d)
        part = centre + rng.uniform(0.08, 0.2) * within + 0.35 * normal(size, d)
        parts.append(part / np.linalg.norm(part, axis=1, keepdims=True))
    return _shuffled(rng, parts)


def uniform(n: int, seed: int = 0) -> Points:
    """16-D uniform noise: nothing to prune, the worst case for every index."""
    return np.random.default_rng(seed).random((n, 16), np.float32)


def lattice(n: int, seed: int = 0) -> Edges:
    """(from, to, weight) of a square 4-neighbour grid on about n nodes."""
    side = int(n**0.5)
    node = np.arange(side * side, dtype=np.int32).reshape(side, side)
    source = np.concatenate([node[:, :-1].ravel(), node[:-1].ravel()])
    target = np.concatenate([node[:, 1:].ravel(), node[1:].ravel()])
    return source, target, np.random.default_rng(seed).random(len(source), np.float32)


def social(n: int, seed: int = 0) -> Edges:
    """(from, to, weight) with power-law degrees, 16 edges a node, repeats and self-loops."""
    rng = np.random.default_rng(seed)
    rename = rng.permutation(n).astype(np.int32)
    source, target = (rename[(n * rng.random(16 * n) ** 2.5).astype(np.int64)] for _ in range(2))
    return source, target, rng.random(16 * n, np.float32)


def successors(n: int, seed: int = 0) -> NDArray[np.int32]:
    """A random directed 1-out graph: long tails, cycles of every length."""
    return np.random.default_rng(seed).integers(0, n, n, dtype=np.int32)


POINT_SETS: dict[str, Callable[..., Points]] = {
    make.__name__: make for make in (halos, topics, spikes, embeddings, uniform)
}


def tables(
    inputs: Sequence[tuple[str, int]], files: Sequence[Path]
) -> Iterator[tuple[str, Points]]:
    """Each name and number of rows, and then each .npy file, one at a time."""
    for name, rows in inputs:
        yield name, POINT_SETS[name](rows)
    for path in files:
        yield path.name, np.load(path).astype(np.float32, copy=False)


if __name__ == "__main__":
    name, rows, path, *seed = sys.argv[1:]
    np.save(path, POINT_SETS[name](int(rows), *map(int, seed)))
