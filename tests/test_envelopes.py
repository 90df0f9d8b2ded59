"""JSON files and CDC envelopes, through the command."""

import datetime as dt
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import USAGE

UNAVAILABLE = "__debezium_unavailable_value"
OLD, NEW, OTHER = {"id": 1, "v": "a"}, {"id": 3, "v": "c"}, {"id": 2, "v": "b"}


def debezium(op, place, before=None, after=None, table="parts"):
    source = {"connector": "mysql", "db": "d", "table": table, "file": "bin.7", "pos": place}
    return {"op": op, "before": before, "after": after, "source": source}


def maxwell(op, place, before=None, after=None, table="parts"):
    kind = {"c": "insert", "u": "update", "d": "delete"}[op]
    message = {"database": "d", "table": table, "type": kind, "ts": place, "data": after or before}
    return message | ({"old": before} if op == "u" else {})


def canal(op, place, before=None, after=None, table="parts"):
    def strings(row):
        return [{name: str(value) for name, value in row.items()}]

    return {
        "database": "d",
        "table": table,
        "type": {"c": "INSERT", "u": "UPDATE", "d": "DELETE"}[op],
        "es": place,
        "isDdl": False,
        "mysqlType": {"id": "int(11)", "v": "varchar(9)"},
        "pkNames": ["id"],
        "data": strings(after or before),
        "old": strings(before) if op == "u" else None,
    }


def ogg(op, place, before=None, after=None, table="parts"):
    kind = {"c": "I", "u": "U", "d": "D"}[op]
    message = {"table": f"d.{table}", "op_type": kind, "pos": f"{place:020}"}
    return message | {"primary_keys": ["id"], "before": before, "after": after}


def dms(op, _place, before=None, after=None, table="parts"):
    kind = {"c": "insert", "u": "update", "d": "delete"}[op]
    metadata = {"record-type": "data", "operation": kind, "schema-name": "d", "table-name": table}
    return {"data": after or before, "before-image": before, "metadata": metadata}


every_tool = pytest.mark.parametrize("change", [debezium, maxwell, canal, ogg, dms])


@every_tool
def test_inserts_key_changes_and_deletes(t, change):
    t.write("upsert", [change("c", 1, after=OLD), change("c", 2, after=OTHER)], "--key id")
    t.write("upsert", [change("u", 3, OLD, NEW), change("d", 4, OTHER)])
    assert t.records() == [NEW]


@every_tool
def test_a_mixed_feed_needs_a_source_table(t, change):
    feed = [change("c", 1, after=OLD), change("c", 2, after=OTHER, table="spare_parts")]
    assert "--source-table" in t.refuse("upsert", feed, "--key id")
    t.write("upsert", feed, "--key id --source-table parts")
    assert t.records() == [OLD]


@pytest.mark.parametrize("change", [canal, ogg])
def test_the_message_names_the_key(t, change):
    t.write("upsert", [change("c", 1, after=OLD), change("u", 2, OLD, OLD | {"v": "z"})])
    assert t.rows() == [(1, "z")]


@pytest.mark.parametrize("change", [debezium, ogg])
def test_positions_outrank_arrival(t, change):
    t.write("upsert", [change("u", 1000, OLD, OLD | {"v": "z"})], "--key id")
    assert t.write("upsert", [change("c", 999, after=OLD)])["stale"] == 1
    assert t.rows() == [(1, "z")]


def test_a_dump_leaves_keys_changed_since_its_position(t):
    feed = [debezium("c", 5, after=OLD), debezium("c", 50, after=OTHER)]
    t.write("upsert", feed, "--key id")
    t.snapshot("id,v\n1,dumped\n2,dumped\n", "--position bin.000007:20")
    assert t.rows() == [(1, "dumped"), (2, "b")]


def test_a_schema_types_the_columns(t):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}}
    fields = [
        {"field": "id", "type": "int64"},
        {"field": "price", "type": "bytes"} | decimal,
        {"field": "opens", "type": "int64", "name": "io.debezium.time.MicroTime"},
        {"field": "seen", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "ratio", "type": "double"},
        {"field": "photo", "type": "bytes"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    row = {"id": 1, "price": "BNI=", "opens": 1, "seen": "2020-01-01T01:00:00+01:00", "ratio": 0.1}
    message = {"schema": schema, "payload": debezium("c", 1, after=row | {"photo": "AP8="})}
    t.write("upsert", [message], "--key id")
    seen = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    assert t.rows() == [(1, Decimal("1.234"), dt.time(0, 0, 0, 1), seen, 0.1, b"\0\xff")]


def test_a_null_message_deletes_by_its_key(t):
    def keyed(row, message):
        return f"{json.dumps({'id': row['id']})}\t{json.dumps(message)}"

    inserts = [keyed(row, debezium("c", row["id"], after=row)) for row in (OLD, OTHER)]
    t.write("upsert", [*inserts, keyed(OLD, None)])
    assert t.records() == [OTHER]


def test_flattened_rows_are_the_same_in_every_format(t):
    first = [row | {"__op": "c", "__lsn": 10, "__deleted": "false"} for row in (OLD, OTHER, NEW)]
    t.write("upsert", first, "--key id")
    t.write("upsert", f"id,v,__op,__lsn\n1,{UNAVAILABLE},u,11\n2,late,u,9\n")
    path = t.path.with_name("flat.parquet")
    pq.write_table(pa.table({"id": [3], "v": [""], "__lsn": [12], "__deleted": [True]}), path)
    t.write("upsert", path)
    assert sorted(t.records(), key=lambda row: row["id"]) == [OLD, OTHER]


def test_a_flattened_column_that_gives_the_order_is_stored(t):
    rows = "id,v,__op,__source_ts_ms\n1,new,u,5\n1,old,c,3\n"
    t.write("upsert", rows, "--key id --order-by __source_ts_ms")
    assert t.rows() == [(1, "new", 5)]


def test_a_dms_folder_of_parquet_files(t, tmp_path):
    folder = tmp_path / "dms"
    folder.mkdir()
    changes = {"Op": ["U", "D"], "id": [1, 2], "v": ["z", "b"]}
    pq.write_table(pa.table(changes), folder / "20240101-000000000.parquet")
    pq.write_table(pa.Table.from_pylist([OLD, OTHER]), folder / "LOAD00000001.parquet")
    t.write("upsert", folder, "--key id")
    assert t.rows() == [(1, "z")]


def test_a_column_named_op_is_stored(t):
    t.write("upsert", "op,id\nD,1\n", "--key id")
    assert t.rows() == [("D", 1)]


def test_a_broken_line_costs_only_itself(t):
    feed = [OLD, '{"id": 7, "v":', OTHER]
    message = t.refuse("upsert", feed, "--key id")
    assert "line 2" in message
    assert "broken JSON" in message
    assert t.write("upsert", feed, "--key id --max-errors 1")["rejected"] == 1
    assert t.rows("id") == [(1,), (2,)]


def test_a_dump_may_be_an_array_but_not_part_of_one(t):
    text = json.dumps([OLD, OTHER], indent=2)
    t.snapshot(t.file(text, "whole.json"), "--key id")
    assert t.rows() == [(1, "a"), (2, "b")]
    cut = t.file(text[: text.index("},") + 1], "cut.json")
    assert "cut off" in t.refuse("snapshot", cut, "--max-errors 5")


@pytest.mark.parametrize("tool", [debezium, maxwell, canal])
def test_events_given_as_a_dump_are_pointed_to_upsert(t, tool):
    events = t.file(json.dumps(tool("c", 1, after=NEW)), "events.jsonl")
    hint = f"{tool.__name__.title()}'s change events, which varve upsert applies"
    assert hint in t.refuse("snapshot", events, "--key id", status=USAGE)
    t.snapshot("id,v\n1,a\n", "--key id")
    assert hint in t.refuse("snapshot", events)


def test_a_table_with_an_envelopes_names_is_not_pointed_to_upsert(t):
    t.snapshot("op,before,after\n1,a,b\n", "--key op")
    assert "upsert" not in t.refuse("snapshot", "op,before,after\n1,a,b\n1,b,c\n")
