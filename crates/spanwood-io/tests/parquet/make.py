"""Write this folder's files, each as its library does by default.

Needs pandas, pyarrow, polars and duckdb. The files that are named for a version were written by
that version, from the three columns that their test expects, with `kind` as a category.
"""

import datetime as dt
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

columns = {
    "id": pa.array([7, 8, 2**53 + 1]),
    "name": pa.array(["007", None, "=1+1"]),
    "x": pa.array([1.5, None, -2.0], pa.float32()),
    "embedding": pa.array([None, [0.25, 2.0], [3.0, None]], pa.list_(pa.float32())),
}
table = pa.table(columns)
pd.DataFrame(table.to_pandas()).set_axis([5, 2, 3]).to_parquet(HERE / "pandas.parquet")
pl.DataFrame(table).write_parquet(HERE / "polars.parquet")
duckdb.from_arrow(table).write_parquet(str(HERE / "duckdb.parquet"))

noon = dt.datetime(1969, 7, 20, 12, 0, 0, 500000)
types = {
    "flag": pa.array([True, False]),
    "small": pa.array([-3, 4], pa.int8()),
    "u32": pa.array([2**32 - 1, 0], pa.uint32()),
    "u64": pa.array([2**64 - 1, 0], pa.uint64()),
    "half": pa.array([0.5, -1.0], pa.float16()),
    "price": pa.array([Decimal("-0.05"), Decimal("12.30")], pa.decimal128(20, 2)),
    "place": pa.array([{"lat": 0.1}, None]),
    "day": pa.array([noon.date(), None]),
    "clock": pa.array([noon.time(), None]),
    "local": pa.array([noon, None], pa.timestamp("ns")),
    "utc": pa.array([noon, None], pa.timestamp("ms", "UTC")),
    "uuid": pa.array([UUID(int=255).bytes, None], pa.uuid()),
    "tags": pa.array([["a", "b"], []]),
    "nothing": pa.array([None, None]),
    "tokens": pa.array([[1], [2, 3]]),
}
pq.write_table(pa.table(types), HERE / "types.parquet", row_group_size=1, store_schema=False)
