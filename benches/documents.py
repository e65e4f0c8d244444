"""Time the jobs on sparse TF-IDF rows, beside their peers, each in a process of its own.

python benches/documents.py 20000
python benches/documents.py 20000 --stop-words 300 --jobs hdbscan kmeans --single

The peer is scikit-learn, and for the nearest rows it is sparse_dot_topn.
"""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.cluster
from scipy.sparse import csr_array, csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

import spanwood
from measure import in_fresh_process, peak_bytes, positive, timed

WORDS, SUBJECTS = 100_000, 20
NEAREST = 5
JOBS = ["hdbscan", "dbscan", "kmeans", "neighbors", "topics"]


def documents(count: int, stop_words: int) -> Any:
    """Texts of about 200 words by Zipf's law, a fifth of which follow a subject's own ranking."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(3, WORDS + 3) ** 1.1
    rankings = np.array([rng.permutation(WORDS) for _ in range(SUBJECTS)])
    rows = np.repeat(np.arange(count), rng.lognormal(5, 0.8, count).astype(int) + 5)
    ranks = rng.choice(WORDS, len(rows), p=shares / shares.sum())
    subjects = rng.integers(SUBJECTS, size=count)[rows]
    words = np.where(rng.random(len(rows)) < 0.2, rankings[subjects, ranks], ranks)
    places = rows.astype(np.int32), words.astype(np.int32)
    counts = csr_array((np.ones(len(rows)), places), (count, WORDS))[:, stop_words:]
    return TfidfTransformer().fit_transform(counts)


def nearest_by_spanwood(X: Any) -> Any:
    return spanwood.NearestNeighbors(NEAREST, metric="cosine").fit(X).kneighbors()[0]


def nearest_by_top_products(X: Any) -> Any:
    from sparse_dot_topn import sp_matmul_topn

    # The rows have unit length, and each is its own nearest.
    rows = csr_matrix(X)
    products = sp_matmul_topn(rows, rows.T, NEAREST + 1, sort=True, n_threads=os.cpu_count())
    return 1 - np.delete(products.data, products.indptr[:-1])


def run(path: Path, shape: tuple[int, int], job: str, is_ours: bool) -> tuple[float, int, str]:
    """Return the seconds, the peak bytes beside the input, and a word on the result."""
    X = csr_array(tuple(np.load(path).values()), shape)
    package: Any = spanwood if is_ours else sklearn.cluster
    if job == "neighbors":
        search = nearest_by_spanwood if is_ours else nearest_by_top_products
        peak, (seconds, distances) = peak_bytes(partial(timed, search, X))
        return seconds, peak, f"mean distance {distances.mean():.6f}"
    model = {
        "hdbscan": lambda: package.HDBSCAN(10, metric="cosine", copy=False),
        "dbscan": lambda: package.DBSCAN(0.7, metric="cosine"),
        "kmeans": lambda: package.KMeans(SUBJECTS, random_state=0),
        "topics": lambda: package.Topics(),
    }[job]()
    peak, (seconds, _) = peak_bytes(partial(timed, model.fit, X))
    if job == "kmeans":
        return seconds, peak, f"{model.n_iter_} iterations, inertia {model.inertia_:.1f}"
    return seconds, peak, f"{model.labels_.max() + 1} clusters, {np.sum(model.labels_ < 0)} noise"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("documents", type=positive)
    parser.add_argument("--stop-words", type=int, default=0, help="common words to leave out")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--single", action="store_true", help="use float32")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parser.parse_args()
    X = documents(args.documents, args.stop_words).astype(np.float32 if args.single else np.float64)
    print(f"{X.shape[0]} x {X.shape[1]}, {X.nnz / X.shape[0]:.0f} values a row")
    for job in args.jobs:
        for name in ["spanwood", "peer"][: 1 if args.alone or job == "topics" else 2]:
            arrays = X.data, X.indices, X.indptr
            seconds, peak, result = in_fresh_process(run, arrays, X.shape, job, name == "spanwood")
            print(f"{job:10} {name:9} {seconds:7.2f} s {peak / 1e6:7.0f} MB  {result}")


if __name__ == "__main__":
    main()
