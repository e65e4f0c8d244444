"""Topics: quality on labelled data, one answer, layers, prediction and awkward input."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from child import run
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import spanwood
from spanwood import NearestNeighbors, Topics

MODELS = Path(__file__).with_name("models")
EXAMPLE = Path(__file__).parents[1] / "examples" / "bertopic_topics.py"


def planted(topics, each, columns=24, spread=0.35, seed=0):
    """Return shuffled float32 rows around random directions, and their topics."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(topics), each))
    rows = rng.normal(size=(topics, columns))[truth] + rng.normal(0, spread, (len(truth), columns))
    return rows.astype(np.float32), truth


def nests(finer, coarser):
    return len(set(zip(finer, coarser, strict=True))) == len(set(finer))


def assert_same(a, b):
    assert_array_equal(a.layers_, b.layers_)
    for name in ("labels_", "probabilities_", "outlier_scores_"):
        assert_array_equal(getattr(a, name), getattr(b, name))


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X, y, Topics(device="cpu").fit(X)


@parametrize_with_checks(
    [Topics()],
    expected_failed_checks=lambda _: {"check_estimators_dtypes": "a row of zeros has no direction"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_digits_are_found(digits):
    _, y, model = digits
    assert adjusted_rand_score(y, model.labels_) > 0.8
    assert adjusted_rand_score(y, model.recut(n_clusters=10).labels_) > 0.78
    assert (model.labels_ == -1).mean() < 0.01


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan", "chebyshev"])
def test_planted_topics_are_found(metric, device):
    X, truth = planted(12, 40)
    assert adjusted_rand_score(truth, Topics(metric=metric, device=device).fit_predict(X)) == 1


def test_a_narrow_cone_hides_nothing():
    X, truth = planted(12, 40)
    assert adjusted_rand_score(truth, Topics().fit_predict(X + 300)) == 1


@pytest.mark.parametrize("count", [None, 1, 2, 10, 37, 300])
def test_layers_nest_and_hold_the_labels(digits, count):
    model = digits[2].recut(n_clusters=count)
    assert any(np.array_equal(layer, model.labels_) for layer in model.layers_)
    assert all(map(nests, model.layers_, model.layers_[1:]))
    counts = [layer.max() for layer in model.layers_]
    assert len(counts) > 1
    assert counts == sorted(set(counts), reverse=True)
    assert count in (None, model.labels_.max() + 1)


def test_every_count_is_met_on_a_disconnected_graph():
    X, truth = planted(7, 9, spread=0.05)
    model = Topics(n_neighbors=4).fit(X)
    for count in range(1, len(X) + 1):
        labels = model.recut(n_clusters=count).labels_
        assert sorted(set(labels)) == list(range(count))
        assert nests(truth, labels) if count <= 7 else nests(labels, truth)


@pytest.mark.parametrize("size", [1, 30, 250])
def test_no_cluster_is_too_small(digits, size):
    for layer in digits[2].recut(min_cluster_size=size).layers_:
        assert np.bincount(layer[layer >= 0]).min() >= size


def test_a_recut_is_a_fit(digits):
    X, _, model = digits
    changes = {"n_clusters": 25, "min_cluster_size": 12}
    assert_same(model.recut(**changes), Topics(**changes, device="cpu").fit(X))
    with pytest.raises(ValueError, match="cannot change n_neighbors"):
        model.recut(n_neighbors=5)


@pytest.mark.parametrize("count", [None, 3, 40])
@pytest.mark.parametrize("seed", range(4))
def test_neither_row_order_nor_threads_matter(seed, count):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (500, 5)) + 9 * rng.integers(0, 2, (500, 5)) * (seed % 2)
    order, settings = rng.permutation(len(X)), {"n_neighbors": 4, "metric": "manhattan"}
    first = Topics(count, n_jobs=1, **settings).fit(X)
    second = Topics(count, n_jobs=3, **settings).fit(X[order])
    for a, b in zip(first.layers_, second.layers_, strict=True):
        assert nests(a[order], b)
        assert nests(b, a[order])
    assert_array_equal(first.probabilities_[order], second.probabilities_)
    assert_array_equal(first.outlier_scores_[order], second.outlier_scores_)


def test_a_gpu_gives_the_same_answer(digits, gpu):
    # Sums of whole numbers are exact on every device.
    on_cpu, on_gpu = (Topics(metric="l2", device=name).fit(digits[0]) for name in ("cpu", gpu))
    assert_same(on_cpu, on_gpu)


def test_thousands_of_copies_count_as_one_row(digits):
    X, _, model = digits
    copied = Topics(device="cpu").fit(np.vstack([X, np.tile(X[7], (5000, 1))]))
    assert adjusted_rand_score(copied.labels_[: len(X)], model.labels_) > 0.99
    assert set(copied.labels_[len(X) :]) == {copied.labels_[7]}
    assert Topics().fit_predict(np.ones((9, 3))).tolist() == [0] * 9


@pytest.mark.parametrize("copies", [[30] * 40, [20_000]])
def test_copies_that_differ_by_rounding_count_as_one_row(digits, copies):
    X, rng = digits[0][:600].astype(np.float32), np.random.default_rng(0)
    originals = np.repeat(np.arange(len(copies)), copies)
    lengths = rng.uniform(1, 9, (len(originals), 1))
    rows = np.vstack([X, (X[originals] * lengths).astype(np.float32)])
    model = Topics().fit(rows)
    assert adjusted_rand_score(model.labels_[:600], Topics().fit_predict(X)) > 0.99
    assert_array_equal(model.labels_[600:], model.labels_[originals])
    assert_array_equal(model.predict(rows, return_strengths=True)[1], model.probabilities_)
    assert_array_equal(Topics().fit(rows[::-1]).probabilities_[::-1], model.probabilities_)


def test_a_copy_is_predicted_as_fitted_although_another_point_is_nearer():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 17))[rng.integers(0, 300, 1200)]
    X *= 1 + 3e-6 * rng.normal(size=X.shape)
    model = Topics(150, metric="euclidean").fit(X)
    labels, strengths = model.predict(X, return_strengths=True)
    assert_array_equal(labels, model.labels_)
    assert_array_equal(strengths, model.probabilities_)


def test_many_copies_of_an_isolated_row_are_a_cluster():
    X, _ = planted(3, 60, spread=0.1)
    odd = np.resize([1.0, -1.0], 24)
    model = Topics().fit(np.vstack([X, [odd] * 500]))
    assert np.bincount(model.labels_).tolist() == [60, 60, 60, 500]
    assert model.predict([odd + 0.1]).tolist() == [3]


def test_a_count_is_met_although_every_group_is_too_small():
    X, _ = planted(4, 50, spread=0.1)
    assert set(Topics(min_cluster_size=60).fit_predict(X)) == {-1}
    for count in (1, 4):
        assert set(Topics(count, min_cluster_size=60).fit_predict(X)) == set(range(count))


def test_an_approximate_graph_cuts_no_cluster_apart():
    X, truth = planted(50, 400, columns=32, spread=0.3)
    model = Topics(exact=False, device="cpu").fit(X)
    assert not model.exact_
    assert adjusted_rand_score(truth, model.labels_) == 1


def test_an_approximate_graph_holds_nearly_all_true_neighbours(tmp_path):
    X, truth = planted(50, 500, spread=0.8)
    model = Topics(exact=False, metric="euclidean", device="cpu").fit(X)
    assert not model.exact_
    assert adjusted_rand_score(truth, model.labels_) > 0.95

    model.save(tmp_path / "model")
    saved = load_file(tmp_path / "model")
    points, listed = saved["graph.points"], saved["graph.neighbours"].reshape(-1, 20)
    distances, true = NearestNeighbors(20).fit(X).kneighbors()
    is_found = (points[true][:, :, None] == listed[points][:, None, :]).any(axis=2)
    assert is_found.mean() > 0.95
    nearest = saved["graph.distances"][::2][points]
    assert_array_equal(nearest[is_found[:, 0]], distances[is_found[:, 0], 0])

    reverse = Topics(exact=False, metric="euclidean", device="cpu", n_jobs=1).fit(X[::-1])
    assert_array_equal(reverse.probabilities_[::-1], model.probabilities_)


def test_fitted_rows_are_predicted_as_they_were_fitted(digits, device):
    X = digits[0][:600]
    model = Topics(device=device).fit(X)
    labels, strengths = model.predict(X, return_strengths=True)
    assert_array_equal(labels, model.labels_)
    assert_array_equal(strengths, model.probabilities_)
    assert_array_equal(model.predict_outlier_scores(X), model.outlier_scores_)
    assert_array_equal(model.membership(X), model.membership())


def test_new_rows_join_their_topics():
    X, truth = planted(12, 50)
    model = Topics().fit(X[:400])
    assert adjusted_rand_score(truth, [*model.labels_, *model.predict(X[400:])]) == 1
    shares = model.membership(X[400:])
    assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    assert_array_equal(shares.argmax(axis=1), model.predict(X[400:]))


def test_only_rows_that_belong_with_nothing_are_left_out():
    X, _ = planted(3, 60, spread=0.2)
    odd = np.stack([np.resize([1, -1], 24), np.full(24, np.inf), np.full(24, np.nan)])
    model = Topics().fit(np.vstack([X, odd]))
    assert model.labels_[:-3].min() == 0
    assert model.labels_[-3:].tolist() == Topics().fit(X).predict(odd).tolist() == [-1, -2, -3]
    assert_array_equal(model.probabilities_[-3:], [0, 0, np.nan])
    assert model.outlier_scores_[-3] > 0.9 > model.outlier_scores_[:-3].max()


def test_typical_rows_are_nearer_their_centre_than_most(digits):
    X, _, model = digits
    for label, rows in enumerate(model.typical_rows(3)):
        assert model.labels_[rows].tolist() == [label] * 3
        members = X[model.labels_ == label]
        distance = np.linalg.norm(X - members.mean(axis=0), axis=1)
        assert distance[rows].mean() < distance[model.labels_ == label].mean()


def test_a_model_stands_alone_and_opens_whole(digits, tmp_path):
    X, new = digits[0][:500].copy(), digits[0][500:600]
    model = Topics(12, n_neighbors=9).fit(X)
    expected = model.predict(new)
    X += 50
    model.save(tmp_path / "model")
    for opened in (spanwood.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert opened.get_params() == model.get_params()
        assert_same(opened, model)
        assert_same(opened.recut(n_clusters=4), model.recut(n_clusters=4))
        assert_array_equal(opened.predict(new), expected)


def test_models_of_the_first_version_open():
    pickled = pickle.loads((MODELS / "topics-1.pickle").read_bytes())
    for model in (spanwood.load(MODELS / "v2-topics.safetensors"), pickled[0], pickled[1].model_):
        assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -3]
        assert model.predict([[0.1, 5], [-1, -1]]).tolist() == [1, -1]
        assert model.recut(n_clusters=1).labels_.tolist() == [0] * 6 + [-3]


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, np.eye(4), "min_cluster_size is 5, but it must be at most 4"),
        ({}, np.eye(6)[:, :5], "row 5 .* zeros"),
        ({"n_clusters": 4}, np.tile(np.eye(3), (3, 1)), "n_clusters is 4, .* at most 3"),
        ({"n_clusters": 0}, np.eye(6), "n_clusters is 0"),
        ({"metric": "haversine"}, np.eye(6), "metric is 'haversine'"),
        ({"exact": "yes"}, np.eye(6), "exact is 'yes'"),
    ],
)
def test_a_bad_fit_names_its_cause_and_changes_nothing(settings, X, message):
    model = Topics(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert vars(model) == model.get_params()


def test_bertopic_runs_with_no_umap_and_opens_in_a_new_process(tmp_path):
    start = (
        "import pickle, runpy, sys, spanwood\n"
        f"example = runpy.run_path({str(EXAMPLE)!r})\n"
        f"path, new = {str(tmp_path / 'model')!r}, example['documents'](3, 1)\n"
    )
    fit = (
        "model = example['topic_model']()\n"
        "print(model.fit_transform(example['documents'](400, 0))[1].shape)\n"
        "with open(path, 'wb') as file: pickle.dump(model, file)\n"
    )
    load = "with open(path, 'rb') as file: model = pickle.load(file)\n"
    transform = (
        "try: topics, shares = model.transform(new)\n"
        "except AttributeError as error: print(error)\n"
        "else: print(topics == list(shares.argmax(axis=1)), shares.shape)\n"
    )
    assert run(start + fit + transform) == "(400, 4)\nTrue (3, 4)\n"
    assert run(start + "spanwood.compat.install()\n" + load + transform) == "True (3, 4)\n"
    assert "call spanwood.compat.install()" in run(start + load + transform)
