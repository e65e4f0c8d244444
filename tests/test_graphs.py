"""Spanning forests, successors and single linkage, against SciPy."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist

from spanwood import label_successors, single_linkage, spanning_forest
from spanwood.csgraph import minimum_spanning_tree


@pytest.fixture
def graph():
    """Distinct edges with distinct whole weights, which every type can hold."""
    rng = np.random.default_rng(0)
    source, target = np.divmod(rng.choice(60 * 60, 100, replace=False), 60)
    return source, target, rng.permutation(100) + 1


def test_the_forest_is_scipys(graph, device):
    source, target, weight = graph
    matrix = sparse.coo_array((weight, (source, target)), (70, 70))
    count, labels = csgraph.connected_components(matrix, directed=False)
    for sign in (1, -1):
        forest = spanning_forest(*graph, n_nodes=70, maximum=sign < 0, device=device)
        expected = sign * csgraph.minimum_spanning_tree(sign * matrix).data
        assert_array_equal(forest.edges, np.flatnonzero(np.isin(weight, expected)))
        assert_array_equal(forest.labels, labels)
        assert (forest.n_components, forest.weight) == (count, expected.sum())
        assert forest.device.startswith(device)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def packed_field(values):
    records = np.zeros(len(values), [("flag", "u1"), ("value", "i8")])
    records["value"] = values
    return records["value"]


FORMS = {
    **{
        name: lambda v, name=name: v.astype(name)
        for name in ["i1", "u1", "i2", ">u2", "u4", ">i4", "u8"]
    },
    **{name: lambda v, name=name: v.astype(name) for name in ["f2", "f4", ">f8", "object"]},
    "list": np.ndarray.tolist,
    "series": pd.Series,
    "nullable series": lambda v: pd.Series(v, dtype="Int64"),
    "column": lambda v: np.stack([v, v + 1], axis=1)[:, 0],
    "column of many, reversed": lambda v: np.stack([v[::-1] + n for n in range(5)], 1)[::-1, 0],
    "reversed": lambda v: v[::-1].copy()[::-1],
    "read-only": read_only,
    "packed field": packed_field,
    "masked": np.ma.array,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_list_gives_one_result(graph, form, device):
    expected, found = spanning_forest(*graph), spanning_forest(*map(form, graph), device=device)
    assert_array_equal(found.edges, expected.edges)
    assert found.weight == expected.weight
    successor = graph[0][:60]
    found = label_successors(form(successor), device=device)
    assert_array_equal(found.on_cycle, label_successors(successor).on_cycle)


def test_the_weight_is_exact(device):
    rng = np.random.default_rng(1)
    path = np.arange(5000), np.arange(1, 5001)
    floats = rng.standard_normal(5000) * 10.0 ** rng.integers(-30, 30, 5000)
    for weights in (floats, floats.astype("f4"), rng.standard_normal(5000).astype("f2")):
        assert spanning_forest(*path, weights, device=device).weight == math.fsum(weights)
    integers = rng.integers(2**62, 2**63, 5000)
    assert spanning_forest(*path, integers, device=device).weight == sum(integers.tolist())
    assert spanning_forest(*path, np.broadcast_to(True, 5000), device=device).weight == 5000


def test_a_list_of_large_integers_is_not_rounded():
    assert spanning_forest([0, 0, 1], [1, 1, 2], [2**63 + 1, 2**63, 1]).edges.tolist() == [1, 2]


def test_a_gpu_takes_only_the_columns_of_a_wide_table(gpu):
    table = np.zeros((1000, 100_000), np.int64)
    table[:, 1] = np.arange(1000)
    assert spanning_forest(table[:, 0], table[:, 1], device=gpu).n_components == 1


def test_empty_graphs(device):
    forest = spanning_forest([], [], [], n_nodes=3, device=device)
    assert (forest.edges.tolist(), forest.labels.tolist(), forest.weight) == ([], [0, 1, 2], 0)
    assert spanning_forest([], [], n_nodes=0, device=device).n_components == 0
    assert label_successors([], device=device).on_cycle.shape == (0,)


def test_results_pickle(graph):
    forest = spanning_forest(*graph)
    assert b"_graphs" not in pickle.dumps(forest)
    assert_array_equal(pickle.loads(pickle.dumps(forest)).edges, forest.edges)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": [0, -1]}, r"source\[1\] is -1"),
        ({"target": [1, 2], "n_nodes": 2}, r"target\[1\] is 2.*below 2"),
        ({"target": [1, 2**40]}, r"target\[1\] is 1099511627776"),
        ({"source": [0, 1.5]}, r"source\[1\] is 1.5"),
        ({"source": [np.nan, 1]}, r"source\[0\] is nan"),
        ({"source": np.float32([0, 2**24])}, r"source\[1\] is 1.?6777216"),
        ({"source": np.array(["a", "b"])}, "source holds"),
        ({"source": [[0, 1], [1, 2]]}, r"source has shape \(2, 2\)"),
        ({"source": [0]}, "source has length 1 but target has length 2"),
        ({"weight": 1.0}, r"weight has shape \(\)"),
        ({"weight": [1.0]}, "weight has length 1"),
        ({"weight": [1.0, np.nan]}, r"weight\[1\] is NaN"),
        ({"weight": [1, None]}, r"weight\[1\] is None"),
        ({"weight": [1, "2"]}, r"weight\[1\] is '2'"),
        ({"weight": [0.5, 2**53 + 1]}, r"weight\[1\] is 9007199254740993"),
        ({"target": [1, 2**70]}, r"target\[1\] is 1180591620717411303424"),
        ({"weight": np.array([1j, 2])}, "weight holds complex"),
        ({"weight": np.ma.array([1, 2], mask=[0, 1])}, r"weight\[1\] is masked"),
        ({"n_nodes": -1}, "n_nodes is -1"),
        ({"n_nodes": 10**30}, "nodes, but the limit"),
        ({"maximum": "yes"}, "maximum is 'yes'"),
        ({"device": "cuda:99"}, "cuda:99"),
    ],
    ids=str,
)
def test_bad_graphs(arguments, message):
    with pytest.raises(ValueError, match=message):
        spanning_forest(**{"source": [0, 1], "target": [1, 0]} | arguments)


def test_successors_have_scipys_components(device):
    nodes = np.arange(3000)
    successor = (nodes + np.random.default_rng(2).integers(-4, 5, 3000)) % 3000
    matrix = sparse.coo_array((np.ones(3000), (nodes, successor)), (3000, 3000))
    count, labels = csgraph.connected_components(matrix, connection="weak")
    strong = csgraph.connected_components(matrix, connection="strong")[1]

    found = label_successors(successor, device=device)
    assert found.n_components == count
    assert_array_equal(found.labels, labels)
    assert found.on_cycle.dtype == bool
    assert_array_equal(found.on_cycle, strong == strong[successor])


@pytest.mark.parametrize(
    "form",
    [
        *(sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix),
        *(sparse.lil_array, np.asarray, np.ndarray.tolist),
        lambda dense: sparse.csr_matrix(dense).todense(),
        lambda dense: np.where(dense == 0, np.inf, dense),
        lambda dense: np.where(dense == 0, np.nan, dense),
        lambda dense: np.ma.masked_equal(dense - 1.0, -1),
        lambda dense: sparse.csr_array(dense > 0),
    ],
)
def test_csgraph_returns_what_scipy_does(form):
    rng = np.random.default_rng(3)
    matrix = form(rng.integers(1, 9, (40, 40)) * (rng.random((40, 40)) < 0.05))
    before = sparse.coo_array(matrix).toarray()
    found = minimum_spanning_tree(matrix, overwrite=True)
    assert_array_equal(sparse.coo_array(matrix).toarray(), before)
    expected = csgraph.minimum_spanning_tree(matrix)
    assert (type(found), found.dtype, found.nnz) == (type(expected), expected.dtype, expected.nnz)
    assert found.indices.dtype == expected.indices.dtype
    assert_array_equal(found.toarray(), expected.toarray())


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f4", "f8", "g"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, np.array])
def test_csgraph_equals_scipy_with_repeated_and_unsorted_entries(dtype, form):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        # Sums of these overflow a byte, and round in float32.
        weights = rng.choice([0, 1, 2, 100, 120, 1 + 2**-23], 48).astype(dtype)
        parts = weights, rng.integers(0, 12, 48), np.arange(0, 49, 4)
        if form is sparse.coo_array:
            matrix = form((weights, (np.arange(48) // 4, parts[1])), (12, 12))
        else:
            matrix = weights[:36].reshape(6, 6) if form is np.array else form(parts, (12, 12))
        found, expected = minimum_spanning_tree(matrix), csgraph.minimum_spanning_tree(matrix)
        assert (found.dtype, found.nnz) == (expected.dtype, expected.nnz)
        assert_array_equal(found.toarray(), expected.toarray())


def test_csgraph_compares_huge_integers_exactly():
    matrix = np.triu(np.full((3, 3), 2**60), 1)
    matrix[0, 1] += 1
    for form in (np.array, sparse.csr_array):
        assert minimum_spanning_tree(form(matrix)).indices.tolist() == [2, 2]


def test_csgraph_keeps_tiny_weights_and_names_bad_input():
    assert minimum_spanning_tree([[0, 1e-30], [0, 0]]).data.tolist() == [1e-30]
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        minimum_spanning_tree(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"csgraph\[1, 0\] is NaN"):
        minimum_spanning_tree(sparse.csr_array([[0, 1], [np.nan, 0]]))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_single_linkage_is_scipys(blobs, metric, device):
    found = single_linkage(blobs, metric=metric, device=device)
    assert_allclose(found, hierarchy.linkage(blobs, "single", metric), rtol=1e-7, atol=1e-15)


def test_single_linkage_with_ties_and_repeats_suits_scipy(blobs):
    found, expected = single_linkage(blobs.round()), hierarchy.linkage(blobs.round(), "single")
    assert hierarchy.is_valid_linkage(found)
    assert_array_equal(hierarchy.cophenet(found), hierarchy.cophenet(expected))
    assert len(hierarchy.dendrogram(found, 5, "lastp", no_plot=True)["leaves"]) == 5
    assert len(set(hierarchy.fcluster(found, 0, "distance"))) == len(
        np.unique(blobs.round(), axis=0)
    )


def test_single_linkage_names_a_row_that_is_not_finite(blobs):
    blobs[17, 1] = np.nan
    with pytest.raises(ValueError, match="row 17"):
        single_linkage(blobs)


@pytest.mark.parametrize("form", [np.array, list])
def test_single_linkage_says_that_it_takes_no_condensed_distances(blobs, form):
    with pytest.raises(ValueError, match="takes points, not distances"):
        single_linkage(form(pdist(blobs[:9])))
