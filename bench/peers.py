"""`python -m bench.peers JOB FOLDER INPUT` runs one job of a peer, and prints its seconds.

The clock runs from open to close, so it leaves out the interpreter and the imports. Each peer is
given the column types, uses every core, and writes only the rows that differ where that pays.
"""

import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from bench.workload import COLUMNS, NAMES, VALUE_COLUMNS

ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "INTEGER": pa.int32(),
    "VARCHAR": pa.string(),
    "DECIMAL(12,2)": pa.decimal128(12, 2),
    "TIMESTAMP": pa.timestamp("us"),
    "DATE": pa.date32(),
}
READ_CSV = f"read_csv($1, header = true, auto_detect = false, columns = {COLUMNS})"
PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
DIFFERS = " OR ".join(f"(t.{name} IS DISTINCT FROM s.{name})" for name in VALUE_COLUMNS)
UPDATE = "UPDATE SET " + ", ".join(f"{name} = s.{name}" for name in VALUE_COLUMNS)
INSERT = f"INSERT ({NAMES}) VALUES ({', '.join(f's.{name}' for name in COLUMNS)})"


def run_duckdb(database: Path | str, statement: str, *parameters: Path) -> None:
    with duckdb.connect(database, config={"preserve_insertion_order": False}) as db:
        db.execute("SET enable_progress_bar = false")
        db.execute(statement, [str(path) for path in parameters])


def copy_load(folder: Path, dump: Path) -> None:
    statement = f"COPY (FROM {READ_CSV}) TO $2 ({PARQUET})"
    run_duckdb(":memory:", statement, dump, folder / "orders.parquet")


def copy_table(folder: Path, table: Path) -> None:
    """Copies the data files of one of Varve's tables as they are, deleted rows included."""
    statement = f"COPY (FROM read_parquet($1)) TO $2 ({PARQUET})"
    run_duckdb(":memory:", statement, table / "data/*/*-[0-9]*.parquet", folder / "orders.parquet")


def duckdb_load(folder: Path, dump: Path) -> None:
    """The table has no primary key: MERGE joins by hash, so an index would only cost it time."""
    run_duckdb(folder / "orders.duckdb", f"CREATE TABLE orders AS FROM {READ_CSV}", dump)


def duckdb_dump(folder: Path, dump: Path) -> None:
    statement = (
        f"MERGE INTO orders t USING {READ_CSV} s ON t.id = s.id "
        f"WHEN MATCHED AND ({DIFFERS}) THEN {UPDATE} "
        f"WHEN NOT MATCHED THEN {INSERT} "
        "WHEN NOT MATCHED BY SOURCE THEN DELETE"
    )
    run_duckdb(folder / "orders.duckdb", statement, dump)


def duckdb_changes(folder: Path, changes: Path) -> None:
    statement = (
        "MERGE INTO orders t USING read_parquet($1) s ON t.id = s.id "
        "WHEN MATCHED AND s.op = 'D' THEN DELETE "
        f"WHEN MATCHED THEN {UPDATE} "
        f"WHEN NOT MATCHED AND s.op <> 'D' THEN {INSERT}"
    )
    run_duckdb(folder / "orders.duckdb", statement, changes)


def read_dump(dump: Path) -> pa.Table:
    types = {name: ARROW_TYPES[kind] for name, kind in COLUMNS.items()}
    options = pyarrow.csv.ConvertOptions(column_types=types)
    return pyarrow.csv.read_csv(dump, convert_options=options)


def delta_load(folder: Path, dump: Path) -> None:
    write_deltalake(folder, read_dump(dump))


def delta_dump(folder: Path, dump: Path) -> None:
    """Updates every matched row: asking which differ takes it ten times as long, and 5 kB a row."""
    merge = DeltaTable(folder).merge(read_dump(dump), "t.id = s.id", "s", "t")
    merge = merge.when_matched_update_all().when_not_matched_insert_all()
    merge.when_not_matched_by_source_delete().execute()


def delta_changes(folder: Path, changes: Path) -> None:
    merge = DeltaTable(folder).merge(pq.read_table(changes), "t.id = s.id", "s", "t")
    merge = merge.when_matched_delete("s.op = 'D'").when_matched_update_all(except_cols=["op"])
    merge.when_not_matched_insert_all("s.op <> 'D'", except_cols=["op"]).execute()


def iceberg_catalog(folder: Path) -> SqlCatalog:
    return SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", warehouse=str(folder))


def pyiceberg_load(folder: Path, dump: Path) -> None:
    catalog, rows = iceberg_catalog(folder), read_dump(dump)
    catalog.create_namespace("shop")
    catalog.create_table("shop.orders", rows.schema).append(rows)


def pyiceberg_changes(folder: Path, changes: Path) -> None:
    """Its upsert cannot delete, so the deletes follow in the same transaction."""
    batch = pq.read_table(changes)
    is_delete = pc.equal(batch["op"], "D")
    gone = ", ".join(str(key) for key in batch.filter(is_delete)["id"].to_pylist())
    with iceberg_catalog(folder).load_table("shop.orders").transaction() as transaction:
        transaction.upsert(batch.filter(pc.invert(is_delete)).drop_columns("op"), ["id"])
        transaction.delete(f"id IN ({gone})")


JOBS = {
    job.__name__: job
    for job in (
        copy_load,
        copy_table,
        duckdb_load,
        duckdb_dump,
        duckdb_changes,
        delta_load,
        delta_dump,
        delta_changes,
        pyiceberg_load,
        pyiceberg_changes,
    )
}


def main(job: str, folder: str, source: str) -> None:
    start = time.perf_counter()
    JOBS[job](Path(folder), Path(source))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
