"""However little memory it has, the command reads a table or a graph, or refuses it."""

import gzip
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import COMMAND


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(megabytes, args):
    line = f"ulimit -c 0 -v {1024 * megabytes}; exec '{COMMAND}' {args} --threads 2 --device cpu"
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True)


def least_to_start():
    """Return the megabytes in which the command loads and starts its threads."""
    Path("empty").touch()
    return next(n for n in range(8, 999, 4) if "is empty" in capped(n, "mst empty").stderr) + 4


@pytest.mark.parametrize(
    ("args", "head", "comment", "lines"),
    [
        ("hdbscan -", "a,b\n" + "1,2\n3,4\n" * 5, "# a\n", 11),
        ("mst -", "1 2\n2 3\n", "% a\n", 3),
        ("mst -", "p sp 2 1\na 1 2 3\n", "c a\n", 2),
    ],
    ids=["table", "list", "dimacs"],
)
def test_comments_are_not_held(args, head, comment, lines):
    Path("in.gz").write_bytes(gzip.compress((head + comment * 5_000_000).encode(), 1))
    done = capped(least_to_start() + 500, f"{args} < in.gz")
    assert done.stdout.count("\n") == lines, done.stderr


def test_a_header_is_found_below_any_number_of_comments():
    Path("in").write_text("# a remark\n" * 50_000 + "# x y\n" + "1.5 2\n" * 9)
    assert '9 rows of 2 columns: "x", "y"' in capped(4000, "hdbscan in").stderr


WRITERS = {
    "csv": lambda frame: frame.to_csv("in", index=False),
    "parquet": lambda frame: frame.to_parquet("in"),
}


@pytest.mark.parametrize(
    ("kind", "args"),
    [
        *((kind, "kmeans in -k 2 --keep name -o out.csv") for kind in WRITERS),
        ("csv", "kmeans in -k 2 --keep-from in -o out.parquet"),
        ("csv", "mst in --source name --target x --weight y -o out.csv"),
    ],
)
def test_a_file_is_refused_until_it_fits(kind, args):
    frame = pd.DataFrame(np.random.default_rng(0).random((60_000, 3), "f4"), columns=list("xyz"))
    frame.insert(0, "name", [f"row{row}" for row in frame.index])
    WRITERS[kind](frame)
    least = least_to_start()
    for megabytes in range(least, least + 600, 3):
        done = capped(megabytes, args)
        if done.returncode == 0:
            break
        assert done.returncode == 1, (megabytes, done.stderr)
        assert "memory" in done.stderr or "threads cannot start" in done.stderr
    assert megabytes > least
    assert done.returncode == 0, done.stderr
