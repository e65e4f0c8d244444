"""Every job of the Python package, on about `size` rows, edges or pixels."""

import functools
import pickle

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone

import spanwood
from spanwood import DBSCAN, HDBSCAN, KMeans, NearestNeighbors, NeighborMap, Topics


def jobs(size, device="cpu"):
    """Return, by name, functions that give an array. What they need is made here."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size, 2)) + 20 * rng.integers(0, 2, (size, 1))
    wide = rng.random((size // 16, 64), np.float32)
    words = csr_array(wide * (wide > 0.85))
    repeats, new, weights = X.round(1), X + 0.01, rng.integers(0, 3, size)
    pairs = np.arange(size) // 2
    source, target = rng.integers(0, size, (2, 4 * size))
    side = int(size**0.5)
    image = rng.random((side, side, 3))
    scene = rng.integers(0, 256, (side, 2 * side), np.uint8)
    tiles = [scene[:, :side].copy(), scene[:, 3 * side // 4 :][:, :side].copy()]
    texts = [f"row{row} side{int(x > 10)}" for row, x in enumerate(X[:, 0])]
    chain, ones = np.arange(size // 8), np.ones(size // 8)

    hdbscan = functools.partial(HDBSCAN, device=device)
    model = hdbscan(size // 10, 5).fit(X)
    many = hdbscan(8).fit(X[:2000])
    means = KMeans(4, max_iter=3, random_state=0, device=device)
    within = NearestNeighbors(radius=(20 / size) ** 0.5, device=device)
    pickled, tree = pickle.dumps(model), spanwood.SuperpixelTree(image, device=device)

    def again(**changes):
        # A new model has worked nothing out yet.
        return model.recut(**changes)

    return {
        "hdbscan": lambda: hdbscan(2).fit(X).labels_,
        "repeats": lambda: hdbscan(size // 10, 5).fit(repeats).labels_,
        "weights": lambda: hdbscan().fit(X, sample_weight=weights).labels_,
        "recut": lambda: again(min_cluster_size=2).labels_,
        "medoids": lambda: again(store_centers="both").medoids_,
        "scores": lambda: again().outlier_scores_,
        "dbscan": lambda: model.dbscan_clustering(0.1),
        "linkage": lambda: again().single_linkage_tree_.to_numpy()[:, 2],
        "condensed": lambda: again().condensed_tree_.to_numpy(),
        "predict": lambda: again().assign_noise(new),
        "membership": lambda: many.membership(X),
        "pickle": lambda: np.array(len(pickle.dumps(model))),
        "unpickle": lambda: pickle.loads(pickled).labels_,
        "dbcv": lambda: spanwood.dbcv(X[: size // 8], pairs[: size // 8] // 20),
        "neighbours": lambda: NearestNeighbors(4, device=device).fit(repeats).kneighbors()[1],
        "radius": lambda: clone(within).fit(X).radius_neighbors_graph(new).indices,
        "density": lambda: (
            DBSCAN((20 / size) ** 0.5, boxsize=40, device=device).fit(X).predict(new)
        ),
        "topics": lambda: Topics(device=device).fit(wide).recut(n_clusters=3).membership(wide + 1),
        "map": lambda: NeighborMap(device=device).fit(wide).transform(wide + 1),
        "kmeans": lambda: pickle.loads(pickle.dumps(means)).fit_transform(wide),
        "sparse": lambda: HDBSCAN(metric="cosine").fit(words).assign_noise(words[::2] * 2)[0],
        "sparse kmeans": lambda: KMeans(200, max_iter=2, random_state=0).fit_transform(words),
        "single linkage": lambda: spanwood.single_linkage(X, device=device),
        "forest": lambda: spanwood.spanning_forest(source, target, source, device=device).edges,
        "successors": lambda: spanwood.label_successors(source, device=device).labels,
        "superpixels": lambda: spanwood.superpixels(image, 50, sigma=1, device=device),
        "cut": lambda: tree.cut(side),
        "stitch": lambda: spanwood.stitch(tiles, (1, 2), device=device).positions,
        "assemble": lambda: spanwood.assemble(tiles, [[0, 0], [8 * side, 8 * side]]),
        "place": lambda: spanwood.place_tiles(chain, chain + 1, ones, ones, ones).positions,
        # Last, since the memory that Python keeps after it would hide a later job's peak.
        "describe": lambda: model.describe(keep=texts)["size"].to_numpy(),
    }
