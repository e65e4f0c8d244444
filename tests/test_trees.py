"""The condensed, single-linkage and spanning trees as tables, graphs and pictures."""

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet, is_valid_linkage

import hdbscan as peer
from spanwood import HDBSCAN

TREES = ["condensed_tree_", "single_linkage_tree_", "minimum_spanning_tree_"]


@pytest.fixture
def both(blobs):
    theirs = peer.HDBSCAN(12, 1, algorithm="generic", gen_min_span_tree=True)
    return HDBSCAN(12, min_samples=2).fit(blobs), theirs.fit(blobs)


@pytest.mark.parametrize("name", TREES)
def test_the_forms_are_the_hdbscan_packages(both, name):
    ours, theirs = (getattr(model, name) for model in both)
    assert ours.to_numpy().dtype == theirs.to_numpy().dtype
    assert ours.to_pandas().columns.tolist() == theirs.to_pandas().columns.tolist()
    assert ours.to_pandas().shape == theirs.to_pandas().shape
    graphs = ours.to_networkx(), theirs.to_networkx()
    assert nx.is_tree(graphs[0])
    assert graphs[0].is_directed() == graphs[1].is_directed()
    assert_allclose(*(sorted(weight for *_, weight in g.edges.data("weight")) for g in graphs))
    sizes = (set(nx.get_node_attributes(graph, "size").values()) for graph in graphs)
    # Only ours gives the root of the condensed tree a size.
    assert next(sizes) - {475} == next(sizes) - {475}


def test_the_tables_hold_the_hierarchy(both):
    assert_allclose(*(cophenet(model.single_linkage_tree_.to_numpy()) for model in both))
    tree, labels = both[0].condensed_tree_, both[0].labels_
    for label, cluster in enumerate(tree.selected_clusters):
        rows = [node for node in nx.descendants(tree.to_networkx(), cluster) if node < len(labels)]
        assert sorted(rows) == np.flatnonzero(labels == label).tolist()


def test_rows_that_are_left_out_join_last(blobs):
    blobs[0, 0] = np.nan
    model = HDBSCAN().fit(blobs, sample_weight=np.arange(len(blobs)) != 9)
    merges = model.single_linkage_tree_.to_numpy()
    assert is_valid_linkage(merges)
    assert merges[-2:, [0, 2, 3]].tolist() == [[0, np.inf, 474], [9, np.inf, 475]]
    assert {0, 9}.isdisjoint(model.condensed_tree_.to_numpy()["child"])


@pytest.mark.filterwarnings("ignore:.*identical rows")
@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("columns", [1, 2, 3])
def test_each_is_drawn_despite_odd_rows(blobs, name, columns):
    blobs[0], blobs[1:20] = np.nan, blobs[1]
    tree, figure = getattr(HDBSCAN(12).fit(blobs[:, :columns]), name), Figure()
    axis = tree.plot(axis=figure.subplots())
    assert axis.collections[0].get_paths()
    assert np.isfinite([axis.get_xlim(), axis.get_ylim()]).all()
    with pytest.raises(TypeError, match="colour"):
        tree.plot(axis=axis, colour="red")


def test_the_condensed_picture_shows_each_cluster_at_its_size(blobs):
    model = HDBSCAN(12).fit(blobs)
    axis = model.condensed_tree_.plot(axis=Figure().subplots(), label_clusters=True)
    assert [text.get_text() for text in axis.texts] == list("0123")
    bars, _ = model._fit.clustering.icicle()
    widest = [np.diff(bars[bars[:, 4] == label, :2]).max() for label in range(4)]
    assert_allclose(widest, np.bincount(model.labels_[model.labels_ >= 0]))
