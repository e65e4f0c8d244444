"""Saved models: what they keep, and that no file does worse than raise a ValueError."""

import copy
import io
import json
import pickle
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import WHEEL
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.spatial.distance import cityblock
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances

import spanwood
from spanwood import HDBSCAN, KMeans

MODELS = Path(__file__).with_name("models")
FIXTURES = sorted(MODELS.glob("*.safetensors"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture(params=["file", "pickle"])
def again(request, path):
    def through_a_file(model):
        model.save(path)
        return spanwood.load(path)

    return through_a_file if request.param == "file" else lambda m: pickle.loads(pickle.dumps(m))


def answers(model, X):
    if isinstance(model, KMeans):
        fitted = model.cluster_centers_, model.labels_, model.inertia_, model.n_iter_
        return [*fitted, model.predict(X), model.transform(X), model.score(X)]
    if isinstance(model, spanwood.DBSCAN):
        return [model.labels_, model.components_, model.predict(X)]
    if isinstance(model, spanwood.NeighborMap):
        return [model.embedding_, model.transform(X)]
    if isinstance(model, spanwood.Topics):
        recuts = [model.recut(n_clusters=count).labels_ for count in (None, 1, 3)]
        return [*recuts, model.membership(), model.membership(X), model.typical_rows(), model.map_]
    return [
        *(model.labels_, model.probabilities_, model.core_distances_, model.spanning_tree_),
        *(model.outlier_scores_, model.cluster_persistence_, model.condensed_tree_.to_numpy()),
        *(model.recut(min_cluster_size=70).labels_, model.single_linkage_tree_.to_numpy()),
        *(*model.predict(X, return_strengths=True), *model.assign_noise(X), model.membership(X)),
    ]


def assert_same(model, other, X):
    assert type(model) is type(other)
    assert repr(model) == repr(other)
    for ours, theirs in zip(answers(model, X), answers(other, X), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model",
    [
        HDBSCAN(),
        HDBSCAN(9, 3, 0.7, 200, alpha=1.3, cluster_selection_method="leaf"),
        HDBSCAN(metric="cosine", allow_single_cluster=True),
        HDBSCAN(cluster_selection_epsilon_max=2.0, cluster_selection_persistence=0.3),
        HDBSCAN(metric="minkowski", metric_params={"p": np.inf}),
        HDBSCAN(metric="minkowski", metric_params={"p": 3}),
        KMeans(6, random_state=1, metric="l2"),
        KMeans(4, metric="cosine", tol=0.1, init="random"),
    ],
    ids=repr,
)
def test_a_model_comes_back_whole(blobs, again, model, dtype):
    X = np.asfortranarray(blobs, dtype)
    model = copy.copy(model).fit(X, sample_weight=np.arange(len(X)) % 3)
    assert_same(again(model), model, X[::5] + dtype(0.1))


def test_names_centres_and_odd_rows_come_back(blobs, again):
    blobs[3, 0], blobs[4, 1], blobs[5] = np.nan, np.inf, blobs[6]
    frame = pd.DataFrame(blobs, columns=["é", 'a "b"', "=c"])
    model = HDBSCAN(store_centers="both").fit(frame)
    other = again(model)
    assert_same(other, model, frame)
    for name in ("feature_names_in_", "n_features_in_", "centroids_", "medoids_", "device_"):
        assert_array_equal(getattr(other, name), getattr(model, name))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_precomputed_distances_are_not_kept(blobs, again, path, form):
    distances = pairwise_distances(blobs)
    model = HDBSCAN(metric="precomputed").fit(form(distances))
    assert_same(again(model), model, form(distances[:9] + 0.01))
    model.save(path)
    assert path.stat().st_size < distances.nbytes / 20


def test_what_is_not_data_can_only_be_pickled(blobs, path):
    model = HDBSCAN(metric=cityblock).fit(blobs[:60])
    with pytest.raises(ValueError, match="pickle it"):
        model.save(path)
    assert_same(pickle.loads(pickle.dumps(model)), model, blobs[:60])
    assert not path.exists()


def test_sparse_rows_that_scikit_learn_measures_are_kept(blobs, again):
    wide = sparse.hstack([blobs[:60], sparse.csr_array((60, 99))])
    model = HDBSCAN(metric="l1").fit(wide)
    assert_same(again(model), model, wide)


def test_a_file_has_the_parameters_of_the_fit_and_no_device(blobs, path):
    HDBSCAN(9, device="cpu", n_jobs=1).fit(blobs).set_params(metric="cosine").save(path)
    assert repr(spanwood.load(path)) == "HDBSCAN(min_cluster_size=9)"


@pytest.mark.parametrize("kind", [HDBSCAN, KMeans])
def test_saving_needs_a_fit_and_a_place(blobs, path, kind):
    with pytest.raises(NotFittedError):
        kind().save(path)
    with pytest.raises(OSError, match="cannot write"):
        kind().fit(blobs).save(path / "below")
    with pytest.raises(FileNotFoundError, match=path.name):
        spanwood.load(path)


def test_a_save_that_fails_leaves_the_old_file(blobs, path):
    model = HDBSCAN().fit(blobs)
    model.save(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="pickle it"):
        model.set_params(metric=cityblock).fit(blobs[:60]).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_version_3_encodes_the_categories_of_new_rows(again, path):
    fitted = pd.read_csv(MODELS / "mixed.csv")
    model = again(spanwood.load(MODELS / "v3-mixed.safetensors"))
    assert model.feature_names_in_.tolist() == ["age", "plan", "paper"]
    assert model.predict(fitted).tolist() == model.labels_.tolist()
    young, old = model.labels_[[0, -1]]
    assert model.predict([[22, "basic", True], [61, "plus", False]]).tolist() == [young, old]
    # Ages are 20 or 60, so one of 40 is a standard deviation from each.
    new = pd.DataFrame({"paper": [True, True], "plan": ["basic", "gold"], "age": [40, 20]})
    assert_allclose(model.transform(new)[:, young] ** 2, [1, 0.5])
    described = model.describe(fitted).set_index("label")
    assert described.commonest_plan[[young, old]].tolist() == ["basic (100%)", "plus (100%)"]
    assert described.median_age[[young, old]].tolist() == [20, 60]
    with pytest.raises(ValueError, match="needs column 'plan'"):
        model.predict(new.drop(columns="plan"))

    model.save(path)
    texts, arrays = taken_apart(path)
    assert texts["version"] == "3"
    too_many = '[{"name": "a", "categories": ["1", "2", "3", "4", "5", "6"]}]'
    for damaged in ("[1]", '[{"name": "a", "categories": []}]', too_many):
        put_together(path, texts | {"columns.categorical": damaged}, arrays)
        with pytest.raises(ValueError, match="damaged"):
            spanwood.load(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("job", ["hdbscan", "kmeans -k 3", "dbscan --eps 1", "topics"])
def test_a_model_of_a_vector_takes_new_vectors_without_a_warning(blobs, path, job):
    table, rows = pd.DataFrame({"vector": list(blobs)}), path.with_name("rows.parquet")
    table.to_parquet(rows)
    words = [*WHEEL, *job.split(), rows, "--save", path]
    labels = pd.read_csv(io.BytesIO(subprocess.check_output(words))).label
    model = spanwood.load(path)
    for new in table, table.vector, blobs, pd.DataFrame(blobs, columns=model.feature_names_in_):
        assert_array_equal(model.predict(new), labels)
    with pytest.raises(ValueError, match="features"):
        model.predict(blobs[:, 1:])


def test_version_1_opens_with_its_preparation(again):
    new = pd.read_csv(MODELS / "new.csv")
    model = again(spanwood.load(MODELS / "v1-hdbscan.safetensors"))
    assert (model.min_cluster_size, model.min_samples) == (3, 3)
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, -1]
    assert model.predict(new).tolist() == [1, 0, -1, 1]
    assert model.recut(cluster_selection_method="leaf").predict(new).tolist() == [1, 0, -1, 1]
    assert_allclose(model.recut(store_centers="medoid").medoids_[1], [0.9, 5000])

    model = again(spanwood.load(MODELS / "v1-kmeans.safetensors"))
    assert model.predict(new).tolist() == model.labels_[[4, 0, 7, 4]].tolist()
    centres = model.cluster_centers_[model.labels_[[0, 4, 7]]]
    assert_allclose(centres, [[0.11, 5000], [0.91, 5000], [0.5, 9000]])
    # Another fit has nothing to do with the file's scales.
    assert_array_equal(model.fit(new[:3]).transform(new[:3]).min(axis=1), 0)

    model = again(spanwood.load(MODELS / "v1-weighted.safetensors"))
    assert model.metric == "l1"
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, -1, -3]
    assert model.predict([[20.5], [0.5]]).tolist() == [1, 0]


def test_a_saved_cluster_of_too_few_rows_is_kept_until_a_recut(again):
    model = again(spanwood.load(MODELS / "v1-few-rows.safetensors"))
    assert (model.min_cluster_size, model.labels_.tolist()) == (20, [0, 0, 0, 0])
    assert model.predict([[0.5], [50]]).tolist() == [0, -1]
    assert again(model.recut()).labels_.tolist() == [-1] * 4


def taken_apart(path):
    """As the safetensors package reads it."""
    with safe_open(path, "numpy") as file:
        return file.metadata(), {n: file.get_tensor(n) for n in file.keys() if n != "checksum"}  # noqa: SIM118


def put_together(path, texts, arrays):
    """As the manual describes it."""
    header, data = {"__metadata__": texts}, b""
    for name, array in [*arrays.items(), ("checksum", np.zeros(1, np.uint32))]:
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        offsets = [len(data), len(data := data + array.tobytes())]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    header = json.dumps(header).encode()
    content = len(header).to_bytes(8, "little") + header + data[:-4]
    path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_any_damage_is_noticed(fixture, path):
    whole = fixture.read_bytes()
    places = range(0, len(whole), 3)
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)
    for content in [*flipped, *(whole[:end] for end in places[::5]), whole + b" "]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"model\.safetensors: .*(damaged|not a Span|version)"):
            spanwood.load(path)


def test_foreign_and_newer_files_are_told_apart(path):
    texts, arrays = taken_apart(MODELS / "v1-hdbscan.safetensors")
    put_together(path, texts, arrays)
    assert spanwood.load(path).labels_.tolist() == arrays["labels"].tolist()
    for changed, message in [
        (texts | {"version": "99"}, "version 99 .* upgrade Spanwood"),
        ({"format": "pt"}, "not a Spanwood model"),
        (texts | {"min_cluster_size": "5"}, "labels are not those of its tree"),
        (texts | {"python": '{"metric": "cosine"}'}, "parameters are not those of its tree"),
    ]:
        put_together(path, changed, arrays)
        with pytest.raises(ValueError, match=message):
            spanwood.load(path)
    path.write_bytes(pickle.dumps(HDBSCAN()))
    with pytest.raises(ValueError, match="not a Spanwood model"):
        spanwood.load(path)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_file_that_another_tool_wrote_again_is_not_called_damaged(fixture, path):
    (texts, without_checksum), arrays = taken_apart(fixture), load_file(fixture)
    halved = {name: v.astype(np.float16) if v.ndim == 2 else v for name, v in arrays.items()}
    for content in [(arrays, texts), (arrays, None), (without_checksum, texts), (halved, texts)]:
        save_file(content[0], path, content[1])
        with pytest.raises(ValueError, match="another tool has rewritten this model"):
            spanwood.load(path)


def inconsistencies(texts, arrays):
    for name in [*texts, "python"]:
        yield {other: text for other, text in texts.items() if other != name}, arrays
        for text in ("", "0", "-2000", "2000", "9" * 19, "NaN", "true", "[1]", "haversine"):
            yield texts | {name: text}, arrays
    for name, array in arrays.items():
        yield texts, {other: values for other, values in arrays.items() if other != name}
        changed = [array[:0], array[1:], array[::-1], array.T, np.r_[array, array], array[None]]
        changed += [array.view(np.uint32), np.zeros_like(array)]
        odd = [np.nan, np.inf, -1, -0.0, 3e38] if array.dtype.kind == "f" else [0, 5, 2**31 - 1]
        for value in odd:
            for at in (0, -1) if array.size else ():
                changed.append(array.copy())
                changed[-1].flat[at] = value
        yield from ((texts, arrays | {name: values}) for values in changed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_sound_container_of_unsound_contents_never_panics(fixture, path):
    refused = tried = 0
    for texts, arrays in inconsistencies(*taken_apart(fixture)):
        put_together(path, texts, arrays)
        tried += 1
        try:
            model = spanwood.load(path)
            answers(model, np.ones((2, model.n_features_in_)))
            if isinstance(model, HDBSCAN):
                model.recut(store_centers="both", min_cluster_size=2).top_membership()
                model._fit.clustering.icicle(), model.relative_validity_, model.exemplars_
        except ValueError:
            refused += 1
    assert refused > tried / 2
