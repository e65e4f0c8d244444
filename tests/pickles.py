"""Pickles of every estimator, each beside the answers of the release that made it.

At a release, `python tests/pickles.py` writes a new folder of them in `tests/models`.
"""

import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist, cityblock
from sklearn.neighbors import kneighbors_graph

import spanwood
import spanwood.dask
from spanwood import HDBSCAN, KMeans
from spanwood.compat import hdbscan

MODELS = Path(__file__).with_name("models")


def estimators():
    """Yield each name, its estimator, and new rows for it."""
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0.3, 0.04, (20, 2)), rng.normal(0.9, 0.04, (20, 2)), rng.random((5, 2))]
    new = rng.random((6, 2))
    frame, new_frame = (pd.DataFrame(rows, columns=["x", "y"]) for rows in (X, new))
    wide, new_wide = (sparse.csr_array(np.pad(rows, [(0, 0), (0, 60)])) for rows in (X, new))
    odd = np.r_[X, X[:2], [[np.nan, 0], [np.inf, 0]]].astype(np.float32)
    graph = kneighbors_graph(X, 25, mode="distance")
    table = pd.read_csv(MODELS / "new.csv")

    yield "hdbscan", HDBSCAN(store_centers="both").fit(frame), new_frame
    yield "hdbscan-copy", HDBSCAN(copy=True, metric="cosine").fit(X), new
    yield "hdbscan-weighted", HDBSCAN(6, 3).fit(odd, sample_weight=np.arange(len(odd)) % 3), new
    yield "hdbscan-haversine", HDBSCAN(metric="haversine", store_centers="both").fit(X), new
    yield "hdbscan-precomputed", HDBSCAN(metric="precomputed").fit(cdist(X, X)), cdist(new, X)
    yield "hdbscan-graph", HDBSCAN(metric="precomputed").fit(graph), cdist(new, X)
    yield "hdbscan-mahalanobis", HDBSCAN(metric="mahalanobis").fit(X), new
    yield "hdbscan-function", HDBSCAN(metric=cityblock).fit(X), new
    yield "hdbscan-wide-sparse", HDBSCAN(metric="l1").fit(wide), new_wide
    yield "hdbscan-few-rows", HDBSCAN(20, 2, allow_single_cluster=True).fit(X[:6]), new
    yield "hdbscan-loaded", spanwood.load(MODELS / "v1-hdbscan.safetensors"), table
    yield "hdbscan-dask", spanwood.dask.HDBSCAN(n_blocks=2).fit(da.from_array(X, 20)), new
    yield "hdbscan-compat", hdbscan.HDBSCAN(prediction_data=True).fit(X), new
    yield "hdbscan-unfitted", HDBSCAN(7, metric="l1"), X
    yield "kmeans", KMeans(3, random_state=0).fit(frame), new_frame
    yield "kmeans-cosine", KMeans(2, metric="cosine", init=X[[0, 44]]).fit(odd[:45]), new
    yield "kmeans-loaded", spanwood.load(MODELS / "v1-kmeans.safetensors"), table
    yield "kmeans-dask", spanwood.dask.KMeans(3, random_state=0).fit(da.from_array(X, 20)), new
    yield "kmeans-unfitted", KMeans(3, random_state=0), X


def answers(model, new):
    """Return all that an estimator says, by name. One that has no fit is fitted on `new`."""
    if not hasattr(model, "labels_"):
        model.fit(new)
    kept = ["labels_", "probabilities_", "core_distances_", "outlier_scores_", "spanning_tree_"]
    kept += ["cluster_persistence_", "centroids_", "medoids_", "n_features_in_", "device_"]
    kept += ["cluster_centers_", "inertia_", "n_iter_"]
    found = {name: getattr(model, name) for name in kept if hasattr(model, name)}
    found["names"] = list(getattr(model, "feature_names_in_", []))
    if isinstance(model, KMeans):
        found |= {"predict": model.predict(new), "transform": model.transform(new)}
    elif isinstance(model, HDBSCAN):
        found["predict"], found["strengths"] = model.predict(new, return_strengths=True)
        found["assigned"], found["distances"] = model.assign_noise(new)
        found["membership"] = model.membership(new)
        found["recut"] = model.recut(min_cluster_size=3).labels_
    else:
        found["predict"], found["strengths"] = hdbscan.approximate_predict(model, new)
        found["membership"] = hdbscan.all_points_membership_vectors(model)
        found["raw_data"] = model.prediction_data_.raw_data
    return {name: np.asarray(value) for name, value in found.items()}


def stored_rows(stored):
    """Return the new rows in a file of answers, as the estimator takes them."""
    if stored["columns"].size:
        return pd.DataFrame(stored["new"], columns=stored["columns"].tolist())
    return sparse.csr_array(stored["new"]) if stored["is_sparse"] else stored["new"]


if __name__ == "__main__":
    folder = MODELS / f"pickles-{spanwood.__version__}"
    folder.mkdir()
    for name, model, new in estimators():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        rows = {
            "new": new.toarray() if sparse.issparse(new) else np.asarray(new),
            "columns": np.array(list(getattr(new, "columns", [])), str),
            "is_sparse": sparse.issparse(new),
        }
        np.savez_compressed(folder / f"{name}.npz", **rows, **answers(model, new))
