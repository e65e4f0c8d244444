"""The command on tables as pandas, Polars, DuckDB, Dask, PyArrow and openpyxl write them."""

import datetime as dt
import subprocess
import zipfile
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import COMMAND
from safetensors.numpy import load_file

from spanwood import KMeans

ROWS = 24
# Multiples of 1/64 are the same in every precision and in print.
NUMBERS = np.random.default_rng(0).integers(-999, 999, (ROWS, 42)) / 64
NAMES = [f"Köln {row}" for row in range(ROWS)]
FLAT = pd.DataFrame({"name": NAMES, "x": NUMBERS[:, 0], "y": NUMBERS[:, 1]})
EMBEDDED = FLAT.assign(v=list(NUMBERS[:, 2:]))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    done = subprocess.run(f"'{COMMAND}' {line} --device cpu", shell=True, capture_output=True)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def numbers(args, rows=ROWS):
    """Return the numbers that are read, since each row is the centre of a cluster of its own."""
    run(f"kmeans {args} -k {rows} --centres centres.npy -o labels.parquet")
    labels = pd.read_parquet("labels.parquet")["label"]
    return np.load("centres.npy")[labels, 1:]


def assert_read(expected, args="in"):
    np.testing.assert_allclose(numbers(f"{args} --keep name"), expected, atol=1e-9)
    assert pd.read_parquet("labels.parquet")["name"].tolist() == NAMES


def copy(frame, options):
    duckdb.from_df(frame).query("frame", f"COPY frame TO 'in' ({options})")


def stream(frame):
    table = pa.table(frame)
    with pa.ipc.new_stream("in", table.schema) as writer:
        writer.write_table(table, 5)


def listed(frame):
    return frame.assign(v=frame["v"].map(np.ndarray.tolist))


def fixed(frame):
    return pl.DataFrame(frame).with_columns(pl.col("v").cast(pl.Array(pl.Float32, 40)))


EMBEDDING_WRITERS = {
    **{
        f"pandas {codec}": lambda frame, codec=codec: frame.to_parquet("in", compression=codec)
        for codec in (None, "snappy", "gzip", "brotli", "lz4", "zstd")
    },
    "pandas feather": lambda frame: frame.to_feather("in"),
    "pandas feather zstd": lambda frame: frame.to_feather("in", compression="zstd"),
    "pandas csv of arrays": lambda frame: frame.to_csv("in"),
    "pandas csv of lists": lambda frame: listed(frame).to_csv("in", index=False),
    "pandas csv of scalars": lambda frame: frame.assign(v=frame["v"].map(list)).to_csv("in"),
    "pandas tsv": lambda frame: listed(frame).to_csv("in", sep="\t", compression="gzip"),
    "pandas jsonl": lambda frame: frame.to_json("in", orient="records", lines=True),
    "pandas xlsx": lambda frame: listed(frame).to_excel("in", engine="openpyxl"),
    "pandas printed": lambda frame: frame.assign(v=frame["v"].map(str)).to_parquet("in"),
    "pyarrow stream": stream,
    "polars parquet": lambda frame: pl.DataFrame(frame).write_parquet("in"),
    "polars arrays": lambda frame: fixed(frame).write_parquet("in"),
    "polars ipc": lambda frame: fixed(frame).write_ipc("in"),
    "polars stream": lambda frame: pl.DataFrame(frame).write_ipc_stream("in", compression="lz4"),
    "polars jsonl": lambda frame: pl.DataFrame(frame).write_ndjson("in"),
    "duckdb parquet": lambda frame: copy(frame, "FORMAT parquet, PARQUET_VERSION v2"),
    "duckdb csv": lambda frame: copy(frame, "FORMAT csv"),
    "duckdb pipes": lambda frame: copy(frame, "FORMAT csv, DELIMITER '|'"),
    "duckdb jsonl": lambda frame: copy(frame, "FORMAT json, COMPRESSION zstd"),
}


@pytest.mark.parametrize("writer", EMBEDDING_WRITERS)
def test_every_writer_gives_the_same_numbers(writer):
    EMBEDDING_WRITERS[writer](EMBEDDED)
    assert_read(NUMBERS)
    assert_read(NUMBERS, "- < in")


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *((code, "Größe") for code in ("cp1252", "utf-16", "utf-8-sig", "utf-8")),
        *(("cp1252", word) for word in ("São Paulo", "très", "€", "£5", "µm²", "°C", "Ø", "Peña")),
        ("cp1251", "Москва и Санкт-Петербург"),
        ("cp932", "東京都のデータです"),
    ],
)
@pytest.mark.parametrize("ascii_rows", [0, 30_000])
def test_text_is_read_in_its_encoding(encoding, word, ascii_rows):
    rows = "".join(f"{row}.5,a\r\n" for row in range(ascii_rows))
    Path("in").write_bytes(f"x,name\r\n{rows}0.25,{word}\r\n".encode(encoding))
    assert run("kmeans in -k 1 --keep name")[0].endswith(f",{word}\n")


@pytest.mark.parametrize(
    ("used", "options"),
    [
        ({"v": list(np.tile(NUMBERS, 2).astype("f4"))}, ""),
        (
            {"lat": NUMBERS[:, 0].astype("f4"), "lon": NUMBERS[:, 1].astype("f4")},
            "--metric haversine",
        ),
        ({"x": NUMBERS[:, 0].astype("f4")}, "--categorical '*'"),
    ],
    ids=["embedding", "places", "categories"],
)
def test_integers_that_are_not_used_as_numbers_leave_float32_as_it_is(used, options):
    pd.DataFrame(used).assign(paid=np.arange(ROWS) % 2).to_parquet("in")
    run(f"hdbscan in {options} --save model")
    assert load_file("model")["points"].dtype == np.float32


def test_a_model_from_python_finds_its_embedding_among_other_numbers():
    X = np.tile(NUMBERS, 2)
    FLAT.assign(v=list(X), plan=["a", "b"] * (ROWS // 2)).to_parquet("in")
    (model := KMeans(3, random_state=0).fit(X)).save("model")
    run("predict model in -o labels.parquet")
    assert pd.read_parquet("labels.parquet")["label"].tolist() == model.labels_.tolist()
    assert "--categorical" not in run("kmeans in -k 3")[1]


def test_a_vector_that_numpy_cut_short_is_refused():
    FLAT.assign(v=list(np.full((ROWS, 1536), 0.5))).to_csv("in")
    assert 'line 2, column "v"' in (message := run("hdbscan in", 1)[1])
    assert "cut short" in message


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
def test_only_measurements_are_clustered(write):
    frame = FLAT.assign(
        wait=pd.to_timedelta(range(ROWS), "s"),
        month=pd.period_range("2020-01", periods=ROWS, freq="M"),
        span=pd.interval_range(0, ROWS),
        when=pd.date_range("2020", periods=ROWS, tz="Europe/Paris"),
        kind=pd.Categorical(["a", "b"] * (ROWS // 2)),
        year=np.arange(ROWS) * 1.5,
    )
    for index in (["year"], ["year", "kind"]):
        getattr(frame.set_index(index), write)("in")
        assert_read(NUMBERS[:, :2])
    np.testing.assert_array_equal(numbers("in --columns year")[:, 0], frame["year"])
    assert "2019-12-31T23:00:00Z" in run("hdbscan in --keep '*'")[0]


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype):FutureWarning")
@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
def test_a_kept_period_is_printed_as_pandas_prints_it(write):
    names = ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "W-SAT", "B", "D"]
    names += ["h", "15min", "s", "ms", "us", "ns"]
    ordinals = [*range(-11, 11), 211, pd.NaT.value]
    periods = pd.DataFrame({n: pd.PeriodIndex.from_ordinals(ordinals, freq=n) for n in names})
    getattr(periods.assign(x=NUMBERS[:, 0]), write)("in")
    run(f"hdbscan in --keep {','.join(names)} -o out.csv")
    printed = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    for name in names:
        assert printed[name].tolist() == [*map(str, periods[name][:-1]), ""]
    run(f"hdbscan in --keep {','.join(names)} -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[names], periods)
    assert 'column "M"' in run("hdbscan in --keep M -o out.npy", 1)[1]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_strings_are_read_in_delta_encodings(encoding, version):
    names = [None if row % 7 == 0 else "a" * (row % 40) + str(row) for row in range(1000)]
    table = pa.table({"x": np.arange(1000) / 2, "name": names, "tags": [[n] * 2 for n in names]})
    encodings = {"name": encoding, "tags.list.element": encoding}
    options = {"data_page_size": 500, "write_batch_size": 300, "data_page_version": version}
    pq.write_table(table, "in", use_dictionary=False, column_encoding=encodings, **options)
    run("kmeans in -k 1 --keep name,tags -o out.parquet")
    assert pq.read_table("out.parquet", columns=["name", "tags"]) == table.drop_columns("x")


def test_kept_columns_pass_through_untouched():
    kept = {
        "ids": pa.array([[2**62 + 1, 3]] * ROWS),
        "tokens": pa.array([[1], [2, 3]] * (ROWS // 2), pa.list_(pa.int16())),
        "price": pa.array([Decimal("12345678901234567890.123")] * ROWS),
        "counts": pa.array([[("a", 1.5)], None] * (ROWS // 2), pa.map_(pa.string(), pa.float64())),
        "place": pa.array([{"lat": 0.5, "town": ""}, None] * (ROWS // 2)),
        "when": pa.array(range(ROWS), pa.timestamp("ns", "Asia/Tokyo")),
        "log": pa.array([[{"at": dt.datetime(2020, 1, 2, tzinfo=dt.timezone.utc)}]] * ROWS),
        "wait": pa.array(range(ROWS), pa.duration("s")),
        "uuid": pa.array([bytes(range(16))] * ROWS, pa.uuid()),
        "kind": pa.array(["a", "b"] * (ROWS // 2)).dictionary_encode(),
    }
    pq.write_table(pa.table({"x": NUMBERS[:, 0], **kept}), "in", row_group_size=7)
    run(f"hdbscan in --columns x --keep {','.join(kept)} -o out.parquet")
    before, after = (pq.read_table(name, columns=list(kept)) for name in ("in", "out.parquet"))
    assert (after.schema.types, after.to_pylist()) == (before.schema.types, before.to_pylist())
    text = run("hdbscan in --columns x --keep ids,tokens,price,place")[0].splitlines()
    assert text[0].endswith("ids[0],ids[1],tokens,price,place.lat,place.town")
    assert text[2].endswith("4611686018427387905,3,2; 3,12345678901234567890.123,,")
    assert "{at: 2020-01-02T00:00:00Z}" in run("hdbscan in --columns x --keep '*'")[0]


@pytest.mark.parametrize("integer", [pa.int32(), pa.int64()], ids=str)
def test_the_vectors_of_spark_are_read_dense_or_sparse(integer):
    whole, real = pa.list_(integer), pa.list_(pa.float64())
    kind = pa.struct({"type": pa.int8(), "size": integer, "indices": whole, "values": real})
    vectors = [(1, None, None, [1, 2, 3]), (0, 3, [0, 2], [4, 5]), (0, 3, [], [])]
    pq.write_table(pa.table({"features": pa.array(vectors, kind)}), "in")
    assert numbers("in", 3).tolist() == [[1, 2, 3], [4, 0, 5], [0, 0, 0]]
    pq.write_table(pa.table({"features": pa.array([(0, 3, [3], [4])], kind)}), "in")
    assert 'row 1, column "features": a vector of 3 has no index 3' in run("hdbscan in", 1)[1]


def test_a_folder_is_its_parts_in_order():
    dd.from_pandas(FLAT, npartitions=12).to_parquet("in")
    for name in ("_SUCCESS", ".part.0.parquet.crc", "README.md", "cache-1f.arrow"):
        Path("in", name).write_text("no part")
    assert_read(NUMBERS[:, :2])
    assert "this is the input" in run("hdbscan in -o in/part.3.parquet", 1)[1]
    FLAT[["x"]].to_parquet("in/part.99.parquet")
    assert "part.99.parquet: its columns are not those of in/part.0" in run("hdbscan in", 1)[1]


def test_links_in_a_folder_are_followed_once():
    FLAT.to_parquet("blob")
    Path("in").mkdir()
    Path("in/part.parquet").symlink_to("../blob")
    Path("in/notes").symlink_to("nowhere")
    assert_read(NUMBERS[:, :2])
    Path("in/again").symlink_to(".")
    assert "loop" in run("hdbscan in", 1)[1]
    Path("in/again").unlink()
    Path("blob").unlink()
    assert "part.parquet" in run("hdbscan in", 1)[1]
    Path("in/_delta_log").mkdir()
    assert "Delta" in run("hdbscan in", 1)[1]


def test_the_folders_of_a_partition_are_a_column():
    FLAT.to_parquet("in", partition_cols=["name"])
    assert_read(NUMBERS[:, :2])


def test_a_workbook_is_read_as_it_is_laid_out():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    sheet["B2"] = "Survey"
    sheet.append([])
    sheet.append([None, "name", "x", "y", "day", "note"])
    for row in FLAT.itertuples(index=False):
        sheet.append([None, *row, dt.date(2024, 2, 29), "two\nlines"])
        sheet.cell(sheet.max_row, 3).number_format = "0%"
    book.save("in")
    assert_read(NUMBERS[:, :2], "in --sheet data")
    assert ",2024-02-29\n" in run("hdbscan in --sheet 2 --keep day")[0]
    assert 'one of "Sheet", "Data"' in run("hdbscan in --sheet 3", 1)[1]
    assert 'sheet "Sheet" (the first of 2): there are no rows' in run("hdbscan in", 1)[1]
    sheet["D9"] = "#DIV/0!"
    book.save("in")
    assert 'in, sheet "Data", row 9, column "y": "#DIV/0!"' in run("hdbscan in --sheet 2", 1)[1]


def test_other_archives_are_named():
    np.savez("in.npz", NUMBERS)
    assert ".npz" in run("hdbscan - < in.npz", 1)[1]
    FLAT.to_pickle("in")
    assert "pickle" in run("hdbscan in", 1)[1]


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_a_number_can_mark_a_missing_value(write):
    getattr(FLAT.assign(x=[-999.0, *NUMBERS[1:, 0]]), write)("in")
    assert run("hdbscan in --na-values -999")[0].splitlines()[1] == "-3,NaN"


def test_an_array_holds_the_columns_that_csv_would():
    FLAT.to_csv("in", index=False)
    expected = np.loadtxt(run("hdbscan in --keep x")[0].splitlines()[1:], delimiter=",")
    run("hdbscan in --keep x -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert 'column "name"' in run("hdbscan in --keep name --save model -o out.npy", 1)[1]
    assert not Path("model").exists()


@pytest.mark.parametrize(
    "write",
    [
        lambda edges: edges.to_parquet("in"),
        lambda edges: edges.to_feather("in"),
        lambda edges: edges.to_excel("in", engine="openpyxl"),
        lambda edges: edges.to_json("in", orient="records", lines=True),
        lambda edges: edges.to_csv("in", sep="\t", encoding="utf-16"),
        lambda edges: edges.to_csv("in", sep=";", encoding="cp1252", decimal=","),
    ],
)
def test_a_graph_comes_in_any_format_that_a_table_does(write):
    write(pd.DataFrame({"to": ["Köln", "b", "b"], "from": ["a", "Köln", "a"], "km": [1.5, 9, 2]}))
    assert run("mst in")[0] == "source,target,weight\na,Köln,1.5\na,b,2.0\n"


@pytest.mark.parametrize("write", ["to_parquet", "to_feather", "to_excel"])
def test_positions_come_in_any_format_that_a_table_does(write):
    tiles = pd.DataFrame({"file": ["a.tif", "b.tif", "a.tif"], "x": [0.5, 9, 18], "y": 0})
    getattr(tiles, write)("in", **{"engine": "openpyxl"} if write == "to_excel" else {})
    assert '"a.tif" is also on' in run("stitch --layout in", 1)[1]


def test_a_graph_in_an_array_has_no_header():
    np.save("in.npy", [[0, 1, 2], [1, 2, 2**40], [0, 2, 3]])
    run("mst in.npy -o out.npy")
    assert (forest := np.load("out.npy")).tolist() == [[0, 1, 2], [0, 2, 3]]
    assert forest.dtype == np.int64


@pytest.mark.parametrize("writer", ["pandas feather", "polars stream", "pandas xlsx"])
def test_a_damaged_file_is_read_or_refused(writer):
    EMBEDDING_WRITERS[writer](EMBEDDED[:6])
    parts = {"": Path("in").read_bytes()}
    if writer.endswith("xlsx"):
        with zipfile.ZipFile("in") as book:
            parts = {name: book.read(name) for name in book.namelist()}
    rng = np.random.default_rng(0)
    for _ in range(60):
        name = max(parts, key=lambda name: "sheet1" in name)
        damaged = np.frombuffer(parts[name], np.uint8).copy()
        damaged[rng.integers(min(len(damaged), 1200), size=2)] = rng.integers(256, size=2)
        Path("in").write_bytes(damaged.tobytes())
        if name:
            with zipfile.ZipFile("in", "w") as book:
                for each, content in {**parts, name: damaged.tobytes()}.items():
                    book.writestr(each, content)
        args = [COMMAND, "kmeans", "in", "-k1", "--keep=*", "--device=cpu"]
        done = subprocess.run(args, capture_output=True, timeout=60)
        assert done.returncode in (0, 1), done.stderr
