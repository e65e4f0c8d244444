"""Bad input gets a ValueError that names the cause."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from spanwood import HDBSCAN, KMeans


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"min_cluster_size": 1}, "min_cluster_size is 1"),
        ({"min_cluster_size": -3}, "min_cluster_size is -3"),
        ({"min_cluster_size": 2.5}, "min_cluster_size is 2.5"),
        ({"min_samples": 0}, "min_samples is 0"),
        ({"min_samples": 5000}, "min_samples is 5000.*475 rows"),
        ({"min_samples": 10**30}, "min_samples"),
        ({"max_cluster_size": 0}, "max_cluster_size is 0"),
        ({"cluster_selection_epsilon": -1.0}, "cluster_selection_epsilon is -1"),
        ({"cluster_selection_epsilon": np.nan}, "cluster_selection_epsilon is NaN"),
        ({"alpha": 0}, "alpha is 0"),
        ({"alpha": "1"}, "alpha is '1'"),
        ({"cluster_selection_epsilon_max": -1}, "cluster_selection_epsilon_max is -1"),
        ({"cluster_selection_persistence": np.nan}, "cluster_selection_persistence is NaN"),
        ({"metric": "taxi"}, "metric.*taxi"),
        ({"metric": None}, "metric is None"),
        ({"metric": "precomputed"}, "precomputed.*square"),
        ({"metric": "haversine"}, "haversine.*2 columns"),
        ({"metric": "precomputed", "store_centers": "both"}, "store_centers needs"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, "'cosine' it must be 'auto' or 'brute'"),
        ({"metric": "minkowski", "metric_params": {"p": 0}}, "p is 0"),
        ({"metric_params": {"w": [1, 2, 3]}}, "metric_params"),
        ({"algorithm": "prims"}, "prims.*brute"),
        ({"algorithm": ["auto"]}, "algorithm"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"cluster_selection_method": "best"}, "best.*eom.*leaf"),
        ({"allow_single_cluster": "no"}, "allow_single_cluster is 'no'"),
        ({"store_centers": "mean"}, "mean.*centroid"),
        ({"copy": "yes"}, "copy is 'yes'"),
        ({"device": "tpu"}, "tpu.*cpu"),
        ({"device": "cuda:99"}, "cuda:99"),
        ({"device": 0}, "device is 0"),
    ],
    ids=str,
)
def test_bad_parameters(blobs, params, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN(**params).fit(blobs)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), "0 sample"),
        (np.empty((9, 0)), "0 feature"),
        ([[1.0, 2.0]], "1 sample"),
        (np.arange(9.0), "Expected 2D array"),
        (np.ones((9, 2, 2)), "dim 3"),
        ([[1, 2], [3]], "inhomogeneous"),
        ([[1, 2], [3, "four"]], "row 1, column 1: 'four' is not a number"),
        (pd.DataFrame({"x": [1, 2], "y": ["3", "4..5"]}), "row 1, column 'y': '4..5'"),
        (pd.DataFrame({"x": [1, 2], "day": pd.date_range("2020", periods=2)}), "column 'day'"),
        (np.full((9, 2), np.datetime64("2020-01-01")), "X holds datetime64"),
        (np.ones((9, 2), complex), "Complex"),
        (np.full((9, 2), np.nan), "0 (finite )?rows"),
    ],
)
def test_bad_input(X, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN().fit(X)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table, pa.record_batch, pd.DataFrame])
@pytest.mark.parametrize(
    "value", [datetime.datetime(2024, 1, 1), datetime.timedelta(3)], ids=["date", "duration"]
)
def test_dates_and_durations_are_refused_from_every_library(table, value):
    X = table({"x": np.arange(9.0), "when": [value] * 9})
    for job in (HDBSCAN().fit, KMeans(2).fit, KMeans(2).fit(np.eye(2)).predict):
        with pytest.raises(ValueError, match=r"column 'when' of X holds .*convert it to numbers"):
            job(X)
    with pytest.raises(ValueError, match=r"sample_weight holds .*convert it to numbers"):
        KMeans(2).fit(np.eye(9), sample_weight=X["when"])


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "value", [datetime.date(2024, 1, 1), datetime.time(12), [datetime.date(2024, 1, 1)]], ids=str
)
def test_so_are_days_times_and_lists_of_them(table, value):
    with pytest.raises(ValueError, match="column 'when' of X holds"):
        HDBSCAN().fit(table({"x": np.arange(9.0), "when": [value] * 9}))


def test_a_zero_vector_has_no_cosine(blobs):
    blobs[17] = 0
    with pytest.raises(ValueError, match="row 17"):
        HDBSCAN(metric="cosine").fit(blobs)


@pytest.mark.parametrize(
    ("args", "message"),
    [((np.nan,), "cut distance"), (("far",), "cut_distance"), ((1.0, -1), "min_cluster_size")],
)
def test_bad_cuts(blobs, args, message):
    with pytest.raises(ValueError, match=message):
        HDBSCAN().fit(blobs).dbscan_clustering(*args)


def test_cutting_before_a_fit():
    with pytest.raises(NotFittedError):
        HDBSCAN().dbscan_clustering(1.0)


def test_a_failed_fit_leaves_the_estimator_unfitted(blobs):
    model = HDBSCAN(min_samples=5000)
    with pytest.raises(ValueError, match="min_samples"):
        model.fit(blobs)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
