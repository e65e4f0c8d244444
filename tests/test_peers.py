"""The peers' own tests, from their installed packages, with Spanwood swapped in."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import child
import pytest

# The tests that fail, and why.
SCIKIT_LEARN = {
    "test_labelling_distinct": "it reads a private attribute",
    "test_hdbscan_default_copy_warning": "it expects a warning that a default will change",
}
DBSCAN = {"test_dbscan_metric_params": "it expects a warning that `p` was given twice"}
KMEANS = {
    "test_kmeans_init_auto_with_initial_centroids": "it reads a private attribute",
    "test_n_init_auto": "it reads a private attribute",
    "test_sample_weight_init": "it calls a private method",
    "test_sample_weight_zero": "it calls a private method",
    "test_kmeans_verbose": "it expects scikit-learn's lines, where we show a progress bar",
    "test_warning_n_init_precomputed_centers": "it expects a warning that `n_init` has no effect",
    "test_warning_elkan_1_cluster": "it expects a warning that `algorithm` has no effect",
}
HDBSCAN = {
    "test_hdbscan_approximate_predict": "it expects particular label numbers",
    "test_hdbscan_allow_single_cluster_with_epsilon": (
        "it expects a tie-break: the package finds 46 noise rows or our 38, by their order"
    ),
}


@pytest.mark.parametrize(
    ("package", "file", "failures"),
    [
        ("sklearn", "cluster/tests/test_hdbscan.py", SCIKIT_LEARN),
        ("sklearn", "cluster/tests/test_dbscan.py", DBSCAN),
        ("sklearn", "cluster/tests/test_k_means.py", KMEANS),
        ("hdbscan", "tests/test_hdbscan.py", HDBSCAN),
        ("hdbscan", "tests/test_flat.py", {}),
    ],
    ids=["sklearn", "dbscan", "kmeans", "hdbscan", "flat"],
)
def test_only_the_listed_tests_fail(package, file, failures, tmp_path):
    # By a link, since pytest would import the package around the file itself.
    link, report = tmp_path / "test_peer.py", tmp_path / "report.xml"
    link.symlink_to(Path(find_spec(package).origin).parent / file)
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "swap", "--tb=short", "--junitxml", report, link],
        cwd=tmp_path,
        env=child.environment(Path(__file__).with_name("peers")),
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(report).iter("testcase"))
    failed = {case.get("name") for case in cases if {"failure", "error"} & {e.tag for e in case}}
    assert len(cases) >= 10, ran.stdout
    assert {name.partition("[")[0] for name in failed} == failures.keys(), ran.stdout
