"""`describe` and `plot` give what the command's `--clusters` and `--plot` do."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command import COMMAND
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances

import spanwood

SUBJECTS = np.array([["card", "pin"], ["fee", "iban"], ["login", "code"], ["rate", "house"]])
KEPT = ["text", "plan", "paid"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tickets():
    rng = np.random.default_rng(0)
    subjects = rng.integers(4, size=300)
    texts = [f"My {' '.join(SUBJECTS[subject])}, {row}" for row, subject in enumerate(subjects)]
    vectors = 9 * rng.normal(size=(4, 64))[subjects] + rng.normal(size=(300, 64))
    table = pd.DataFrame({"text": texts, "embedding": list(vectors)})
    return table.assign(plan=rng.choice(["a", "b", None], 300), paid=rng.normal(size=300))


def run(arguments):
    subprocess.run([COMMAND, *arguments.split()], check=True, capture_output=True)


@pytest.mark.parametrize("command", ["hdbscan --min-cluster-size 20", "kmeans -k 4", "topics -k 4"])
def test_the_table_and_the_plot_are_the_commands(command, tickets):
    tickets.to_parquet("in.parquet")
    outputs = "--save m --clusters c.parquet --plot p.svg"
    run(f"{command} in.parquet --columns embedding --keep {','.join(KEPT)} {outputs}")
    model = spanwood.load("m")
    X = pd.DataFrame(np.stack(tickets.embedding), columns=model.feature_names_in_)
    found, expected = model.describe(X, keep=tickets[KEPT]), pd.read_parquet("c.parquet")
    numbers = [[int(row) - 1 for row in rows.split("|")] for rows in expected.typical_rows]
    pd.testing.assert_frame_equal(found, expected.assign(typical_rows=numbers))

    assert set(found.words) == {" | ".join(sorted(words)) for words in SUBJECTS}
    np.testing.assert_allclose(found.mean_paid, tickets.paid.groupby(model.labels_).mean().loc[0:])

    model.plot(X, keep=tickets.text).save("python.svg")
    assert Path("python.svg").read_text() == Path("p.svg").read_text()


def test_any_table_or_list_can_be_kept(tickets):
    model = spanwood.Topics().fit(np.stack(tickets.embedding))
    expected = model.describe(keep=tickets[KEPT])
    assert list(expected)[3:] == ["typical_text", "words", "commonest_plan", "mean_paid"]
    for keep in (tickets, pl.from_pandas(tickets), pa.table(tickets), dict(tickets)):
        pd.testing.assert_frame_equal(model.describe(keep=keep), expected)
    for keep in (list(tickets.text), tickets.text.to_numpy(str), pl.Series(list(tickets.text))):
        pd.testing.assert_frame_equal(model.describe(keep=keep), expected.iloc[:, :5])


@pytest.mark.parametrize("kind", [list, np.array, pl.Series, pa.array])
def test_kept_integers_are_shown_as_integers(kind):
    X = [[0.0], [1.0], [3.0]]
    table = spanwood.KMeans(1).fit(X).describe(X, keep={"id": kind([1001, 1002, 1003])})
    assert table["typical_id"].tolist() == ["1002 | 1001 | 1003"]


def test_a_scaled_model_is_described_in_the_tables_units():
    Path("in.csv").write_text("x\n0\n1\n2\n10\n11\n12\n")
    run("hdbscan in.csv --min-cluster-size 3 --scale standard --save m")
    np.testing.assert_allclose(spanwood.load("m").describe().median_x, [1, 11])


def test_distances_are_described_without_medians_and_drawn_at_given_positions():
    X = np.c_[[0, 1, 2, 10, 11, 12], np.zeros(6)]
    model = spanwood.HDBSCAN(3, metric="precomputed").fit(pairwise_distances(X))
    assert list(model.describe()) == ["label", "size", "persistence", "typical_rows"]
    assert model.plot(positions=X)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="without positions needs dense rows"):
        model.plot()


def test_no_clusters_give_an_empty_table():
    model = spanwood.HDBSCAN(5, 2).fit([[0], [1], [2], [np.nan]])
    assert model.describe(keep=["a b", "c", "d", None]).shape == (0, 6)


def test_slips_name_their_cause():
    X = [[0], [1], [10], [11]]
    with pytest.raises(NotFittedError):
        spanwood.KMeans().describe(X)
    model = spanwood.KMeans(2).fit(X)
    for call, message in [
        (model.describe, "pass them again as X"),
        (lambda: model.describe(X[:3]), "X has 3 rows, but it must be the 4 fitted"),
        (lambda: model.describe(X, keep=["a"]), "keep has 1 rows, but 4"),
        (lambda: model.describe(X, keep="text"), "must hold a value for each row"),
        (lambda: model.plot(positions=X), r"must be \(4, 2\)"),
        (lambda: model.plot(X).save("p.jpg"), "must end in .png or .svg"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
