"""However little memory it has, the command reads a table or a graph, or refuses it."""

import gzip
import struct
import subprocess
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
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
    "feather": lambda frame: frame.to_feather("in"),
    "jsonl": lambda frame: frame.to_json("in", orient="records", lines=True),
    "xlsx": lambda frame: frame[:5000].to_excel("in", engine="openpyxl"),
}


@pytest.mark.parametrize(
    ("kind", "args"),
    [
        *((kind, "kmeans in -k 2 --keep name -o out.csv") for kind in WRITERS),
        ("csv", "kmeans in -k 2 --keep-from in -o out.parquet"),
        ("parquet", "mst in --source name --target x --weight y -o out.parquet"),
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


def inflated_workbook(part, before, filling, is_honest=True):
    pd.DataFrame({"x": [1.5]}).to_excel("small", engine="openpyxl")
    with (
        zipfile.ZipFile("small") as small,
        zipfile.ZipFile("in", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large,
    ):
        for name in small.namelist():
            head, mark, tail = small.read(name).partition(before)
            with large.open(name, "w") as out:
                out.write(head)
                for _ in range(400 * name.endswith(part)):
                    out.write(filling * (2**20 // len(filling)))
                out.write(mark + tail)
        size = max(entry.file_size for entry in large.infolist())
    if not is_honest:
        sizes = (struct.pack("<I", size) for size in (size, 5000))
        Path("in").write_bytes(Path("in").read_bytes().replace(*sizes))


def zeros(rows, width, stored=True):
    values = np.zeros(width * (rows if stored else 1), np.float32)
    ends = np.arange(rows + 1) * width if stored else np.minimum(np.arange(rows + 1), 1) * width
    return pa.table({"v": pa.ListArray.from_arrays(ends, values)})


def repeated(text, rows):
    return pa.table({"name": pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])})


SMALL_ON_DISK = {
    "a cell": lambda: inflated_workbook("sheet1.xml", b"1.5", b"1"),
    "a false size": lambda: inflated_workbook("sheet1.xml", b"1.5", b"1", is_honest=False),
    "zeros": lambda: pa.parquet.write_table(zeros(100_000, 1000), "in"),
    "empty lists": lambda: pa.parquet.write_table(zeros(100_000, 60_000, stored=False), "in"),
    "one batch": lambda: pa.feather.write_feather(zeros(60_000, 2000), "in", compression="zstd"),
    "many buffers": lambda: pa.feather.write_feather(
        pa.table(dict.fromkeys("abcdefghijkl", np.zeros(5_000_000))), "in", chunksize=5_000_000
    ),
    "one string": lambda: pa.parquet.write_table(
        repeated("a" * 2_000_000, 300), "in", store_schema=False
    ),
    "one string, by DuckDB": lambda: duckdb.sql(
        "COPY (SELECT repeat('a', 60000) AS name FROM range(9000)) TO 'in' (FORMAT parquet)"
    ),
    "null vectors": lambda: Path("in").write_text(f'{{"v": {[0.5] * 60_000}}}\n' + "{}\n" * 99_999),
}


@pytest.mark.parametrize("kind", SMALL_ON_DISK)
def test_a_small_file_that_unpacks_beyond_the_memory_is_refused(kind):
    SMALL_ON_DISK[kind]()
    done = capped(least_to_start() + 300, "hdbscan in")
    assert done.returncode == 1, done.stderr
    assert ("damaged" if kind == "a false size" else "out of memory") in done.stderr


FLOATS = [0.5, 1.5, None, 2.5]
TEXTS = ["[0.5]", "[1.5]", None, "[2.5]"]


def assert_read_or_refused(mutants):
    """Return the messages. The cap is far below any size that the files claim."""
    megabytes, messages = least_to_start() + 300, []
    for at, mutant in mutants:
        Path("in").write_bytes(mutant)
        done = capped(megabytes, "kmeans in -k 1 --keep '*'")
        assert done.returncode in (0, 1), (at, done.stderr)
        assert "memory" not in done.stderr or "damaged" in done.stderr, (at, done.stderr)
        messages.append(done.stderr)
    return "".join(messages)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (FLOATS, {"compression": "snappy"}, "false size"),
        (FLOATS, {"compression": "zstd", "data_page_version": "2.0"}, "false size"),
        (TEXTS, {}, "more values"),
        (TEXTS, {"column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}, "more values"),
        (TEXTS, {"column_encoding": "DELTA_BYTE_ARRAY"}, "more values"),
    ],
)
def test_a_huge_number_anywhere_in_parquet_pages_is_not_allocated(values, options, message):
    plain = {"compression": None, "use_dictionary": "column_encoding" not in options}
    pa.parquet.write_table(pa.table({"v": values}), "in", write_statistics=False, **plain | options)
    sound, huge = Path("in").read_bytes(), b"\xfe\xff\xff\xff\x07"
    footer = len(sound) - 8 - int.from_bytes(sound[-8:-4], "little")
    mutants = ((at, sound[:at] + huge + sound[at + 1 :]) for at in range(4, footer))
    assert message in assert_read_or_refused(mutants)


@pytest.mark.parametrize(
    ("new", "codec"),
    [(pa.ipc.new_file, None), (pa.ipc.new_file, "zstd"), (pa.ipc.new_stream, "lz4")],
)
def test_a_huge_length_anywhere_in_arrow_is_not_allocated(new, codec):
    table = pa.table({"v": FLOATS})
    with new("in", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table)
    sound, huge = Path("in").read_bytes(), b"\xf0\xff\xff\x7f"
    mutants = ((at, sound[:at] + huge + sound[at + 4 :]) for at in range(8, len(sound) - 4, 4))
    assert "past its end" in assert_read_or_refused(mutants)


@pytest.mark.parametrize("magic", [b"PAR1", b"ARROW1"])
def test_a_footer_as_long_as_a_large_file_is_not_read(magic):
    with open("in", "wb") as sparse:
        sparse.write(magic)
        sparse.seek(2**30)
        sparse.write(struct.pack("<I", 2**30 - 8) + magic)
    done = capped(least_to_start() + 300, "hdbscan in")
    assert done.returncode == 1, done.stderr
    assert "its footer" in done.stderr


@pytest.mark.parametrize("kind", ["parquet", "feather", "jsonl"])
def test_a_vector_has_no_more_values_than_a_table_has_columns(kind):
    WRITERS[kind](pd.DataFrame({"v": [np.full(65_537, 0.5)]}))
    assert "65537 columns, but the limit is 65536" in capped(4000, "hdbscan in").stderr
