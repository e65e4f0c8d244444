"""The map of neighbours: quality, one answer, new rows, saving, and its use by plots."""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import COMMAND
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_topics import planted

import spanwood
from spanwood import NeighborMap, Topics

MODELS = Path(__file__).with_name("models")
NO_AXES = "Similar rows are near each other"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X, y, NeighborMap(device="cpu").fit(X)


def run(arguments, *, check=True):
    """Return the summary."""
    words = [COMMAND, *arguments.split(), "-o", "out.parquet", "--device", "cpu"]
    return subprocess.run(words, check=check, capture_output=True, text=True).stderr


def written_map():
    return pd.read_parquet("out.parquet")[["map_x", "map_y"]].to_numpy()


def agreement(places, labels):
    """Return the share of the odd rows whose label wins the vote of the even rows around them."""
    return KNeighborsClassifier().fit(places[::2], labels[::2]).score(places[1::2], labels[1::2])


@parametrize_with_checks(
    [NeighborMap()],
    expected_failed_checks=lambda _: {"check_estimators_dtypes": "a row of zeros has no direction"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_digits_keep_their_neighbours(digits):
    X, y, model = digits
    assert trustworthiness(X, model.embedding_, metric="cosine") > 0.985
    assert agreement(model.embedding_, y) > 0.97


def test_a_rolled_sheet_is_laid_flat():
    X, _ = make_swiss_roll(2000, random_state=0)
    places = NeighborMap(metric="euclidean").fit_transform(X)
    assert min(trustworthiness(X, places), trustworthiness(places, X)) > 0.99


@pytest.mark.parametrize(
    ("metric", "components"), [("cosine", 1), ("euclidean", 2), ("manhattan", 5), ("chebyshev", 16)]
)
def test_separate_groups_stay_apart_and_in_view(metric, components, device):
    X, truth = planted(6, 40)
    model = NeighborMap(components, metric=metric, device=device).fit(X)
    assert model.embedding_.shape == (240, components)
    assert model.device_.startswith(device)
    assert agreement(model.embedding_, truth) > (0.9 if components == 1 else 0.999)
    assert abs(model.embedding_).max() < 50


def test_threads_the_order_of_rows_and_copies_change_nothing(digits):
    X, _, model = digits
    order = np.random.default_rng(0).permutation(np.r_[: len(X), [7] * 500])
    for threads in (1, 5):
        found = NeighborMap(device="cpu", n_jobs=threads).fit_transform(X[order])
        assert_array_equal(found, model.embedding_[order])


def test_topics_have_the_same_map_however_they_are_cut(digits):
    X, _, model = digits
    topics = Topics(device="cpu").fit(X)
    assert topics.map_ is topics.map_
    for same in (topics, topics.recut(n_clusters=3), pickle.loads(pickle.dumps(topics))):
        assert_array_equal(same.map_, model.embedding_)
    assert not hasattr(Topics(), "map_")


def test_new_rows_go_among_their_like_whatever_is_beside_them(digits):
    X, y, _ = digits
    model = NeighborMap().fit(X[::2])
    placed = model.transform(X[1::2])
    assert KNeighborsClassifier().fit(model.embedding_, y[::2]).score(placed, y[1::2]) > 0.96
    assert len(np.unique(placed, axis=0)) == len(placed)
    assert_array_equal(model.transform(X[1:2]), placed[:1])
    assert_array_equal(model.transform(X[::2]), model.embedding_)


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_few_rows_get_places_and_only_those_that_are_not_finite_get_none(distinct, device):
    X = np.r_[np.tile(np.eye(3)[:distinct], (2, 1)), [[np.nan, 0, 0], [np.inf, 0, 0]]]
    model = NeighborMap(device=device).fit(X)
    assert np.isnan(model.embedding_[-2:]).all()
    assert np.isfinite(model.embedding_[:-2]).all()
    assert len(np.unique(model.embedding_[:-2], axis=0)) == distinct
    assert_array_equal(model.transform(X), model.embedding_)
    assert np.isnan(model.transform(X[-1:])).all()
    assert np.isfinite(model.transform([[1, 2, 3]])).all()


def test_a_model_stands_alone_and_opens_whole(digits):
    X = digits[0][:300].copy()
    model = NeighborMap(3, n_neighbors=9, metric="l1", exact=True).fit(X)
    new, X[:] = X[:20] + 0.5, 1
    model.save("model")
    assert spanwood.load("model").get_params() == model.get_params() | {"metric": "manhattan"}
    for opened in (spanwood.load("model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(opened.embedding_, model.embedding_)
        assert_array_equal(opened.transform(new), model.transform(new))
        assert len(opened.get_feature_names_out()) == 3
    np.save("new.npy", new)
    assert "is a map, which has no labels" in run("predict model new.npy", check=False)


def test_models_of_the_first_version_open():
    pickled = pickle.loads((MODELS / "map-1.pickle").read_bytes())
    for model in (spanwood.load(MODELS / "v4-map.safetensors"), pickled):
        assert_array_equal(model.embedding_, pickled.embedding_)
        assert_array_equal(model.transform([[9, 0.1], [np.nan, 0]]), model.embedding_[[1, 6]])
        apart = np.linalg.norm(model.embedding_[:6] - model.transform([[0.1, 5]]), axis=1)
        assert apart[3:].max() < apart[:3].min()


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"n_components": 0}, np.eye(3), "n_components is 0"),
        ({"n_components": 17}, np.eye(3), "from 1 to 16"),
        ({"n_neighbors": 0}, np.eye(3), "n_neighbors is 0"),
        ({"metric": "haversine"}, np.eye(2), "metric is 'haversine'"),
        ({}, np.full((3, 2), np.nan), "needs a row without NaN"),
        ({}, [[1, 1], [0, 0]], "row 1"),
    ],
)
def test_a_bad_fit_names_its_cause(settings, X, message):
    with pytest.raises(ValueError, match=message):
        NeighborMap(**settings).fit(X)


@pytest.mark.parametrize("command", ["topics", "hdbscan", "dbscan --eps 20", "kmeans -k 10"])
def test_a_plot_is_a_map_where_components_show_little_and_python_draws_the_same(command, digits):
    X = digits[0][:500]
    np.save("in.npy", X)
    summary = run(f"{command} in.npy --metric euclidean --save m --plot p.svg")
    assert "p.svg, on a map of neighbours\n" in summary
    spanwood.load("m").plot(X).save("python.svg")
    drawn = Path("p.svg").read_text()
    assert NO_AXES in drawn
    assert Path("python.svg").read_text() == drawn

    run(f"{command} in.npy --metric euclidean --map --plot p.svg")
    assert_array_equal(
        written_map(), NeighborMap(metric="euclidean", device="cpu").fit_transform(X)
    )
    assert Path("p.svg").read_text() == drawn


def test_options_choose_between_a_map_and_components(digits):
    np.save("wide.npy", digits[0][:200])
    np.save("flat.npy", planted(3, 50)[0])
    for arguments, note in [
        ("wide.npy --plot-components", "principal components"),
        ("wide.npy --plot-components --map", "principal components"),
        ("wide.npy --plot-columns 20,21 --map", "by columns"),
        ("flat.npy", "principal components"),
        ("flat.npy --map", "map of neighbours"),
    ]:
        assert note in run(f"topics {arguments} --plot p.png")
    refusal = run("hdbscan flat.npy --metric haversine --map", check=False)
    assert "for a map of neighbours" in refusal
    assert "--map needs one value" in run("kmeans flat.npy -k 2,3 --map", check=False)


def test_a_quick_fit_of_many_rows_is_drawn_from_a_sample_and_says_so():
    X = planted(12, 2600, columns=12, spread=0.01)[0]
    np.save("in.npy", np.r_[X + 3 * np.eye(12)[np.arange(len(X)) % 12], np.full((5, 12), np.nan)])
    assert "in a sample of the 31200 rows" in run("kmeans in.npy -k 12 --plot p.svg")
    assert "30000 points, a sample of 31200" in Path("p.svg").read_text()


def test_new_rows_go_on_the_map_of_a_model_of_topics(digits):
    X, _, model = digits
    np.save("fitted.npy", X)
    np.save("new.npy", new := np.r_[X[:50], X[50:200] + 0.5])
    run("topics fitted.npy --save m")
    assert "on a map of neighbours" in run("predict m new.npy --map --plot p.png")
    assert_array_equal(written_map(), model.transform(new))


def test_sparse_rows_get_the_map_of_the_dense_ones(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((260, 40)) * (rng.random((260, 40)) < 0.4)
    dense = NeighborMap(device="cpu").fit(X[:200])
    with_empty = csr_array(np.vstack([X[:200], np.zeros(40)]))
    NeighborMap(device="cpu").fit(with_empty).save(tmp_path / "map")
    model = spanwood.load(tmp_path / "map")
    assert_array_equal(model.embedding_, np.vstack([dense.embedding_, [np.nan] * 2]))
    assert_array_equal(model.transform(csr_array(X[200:])), dense.transform(X[200:]))
    assert_array_equal(model.transform(with_empty), model.embedding_)
