"""The steps of the soak that need much memory, which the processes that it times would inherit.

`python -m bench.soak_tools split FILE FOLDER ROWS` cuts a Parquet file into numbered ones.
`python -m bench.soak_tools scan TABLE SNAPSHOT` prints the seconds of a full scan by PyIceberg.
"""

import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pyiceberg.io.pyarrow  # noqa: F401 (or the scan would import it, on the clock)
from pyiceberg.table import StaticTable


def split(file: str, folder: str, rows: str) -> None:
    table, size = pq.read_table(file), int(rows)
    Path(folder).mkdir()
    for number, start in enumerate(range(0, table.num_rows, size), 1):
        pq.write_table(table.slice(start, size), f"{folder}/{number}.parquet", compression="zstd")


def scan(table: str, snapshot_id: str) -> None:
    start = time.perf_counter()
    StaticTable.from_metadata(table).scan(snapshot_id=int(snapshot_id)).to_arrow()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    if sys.argv[1] == "split":
        split(*sys.argv[2:])
    else:
        scan(*sys.argv[2:])
