"""Varve carries on after another engine has written to its table."""

import datetime
import decimal
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType, StringType

from harness import FAILED, assert_mentions, counts, logged, numbered, varve
from other_engine import OtherEngine

pytestmark = pytest.mark.filterwarnings("ignore:Merge on read is not|Delete operation did not")

ORDERED = "--key id --order-by seq --delete-when \"op = 'D'\" --exclude op"


@pytest.fixture
def other(t):
    return OtherEngine(t)


def data_files(t):
    return [task.file.file_path for task in t.iceberg().scan().plan_files()]


def commands(t):
    return [s.summary.get("varve.command") for s in t.iceberg().snapshots()]


def test_a_delete_an_append_and_an_overwrite_are_caught_up_once(t, other):
    t.snapshot(numbered(100), "--key id")
    t.upsert("id,v\n5,five\n")
    other.delete("id >= 90")
    other.append((200, "theirs"))
    other.overwrite("id = 7", (7, "seven"))
    assert_mentions(varve("verify", t.path).stderr, "catch up")

    result = t.run("upsert", "id,v\n7,seven\n95,back\n200,ours\n")
    assert_mentions(result.stderr, "caught up", "100", "91")
    changed = {5: "five", 7: "seven", 95: "back", 200: "ours"}
    assert t.rows() == sorted(({n: f"v{n}" for n in range(90)} | changed).items())
    t.do("verify")
    assert counts(t.snapshot(numbered(100))) == (9, 3, 1)
    assert commands(t).count("catch-up") == 1
    t.do("compact")
    t.do("verify")
    assert t.rows() == [(n, f"v{n}") for n in range(100)]


def test_orders_and_remembered_deletes_outlast_its_compaction_and_delete(t, other):
    events = [logged("c", 50, {"id": n, "v": "new"}) for n in (1, 2, 3)]
    t.upsert([*events, logged("d", 60, before={"id": 3})], "--key id")
    other.compact()
    other.delete("id = 2")
    assert t.upsert([logged("u", 40, {"id": n, "v": "late"}) for n in (1, 2, 3)])["stale"] == 3
    assert counts(t.upsert([logged("u", 55, {"id": n, "v": "on"}) for n in (1, 2, 3)])) == (1, 1, 0)
    assert t.rows() == [(1, "on"), (2, "on")]


def test_its_rows_rank_by_the_greater_of_their_own_order_and_their_keys(t, other):
    t.upsert("op,id,seq\nI,1,10\nI,2,10\nD,3,30\n", ORDERED)
    other.overwrite("id <= 2", (1, 50), (2, 5), (3, 1), (4, 40))
    assert t.upsert("op,id,seq\nU,1,49\nU,2,9\nU,3,29\nU,4,39\n")["stale"] == 4
    assert counts(t.upsert("op,id,seq\nU,1,51\nU,2,10\nU,3,30\nU,4,41\n")) == (0, 4, 0)


def test_its_position_deletes_count_and_only_new_files_are_read(t, other):
    t.snapshot(numbered(10), "--key id")
    (path,) = data_files(t)
    t.upsert("id,v\n1,x\n")
    other.delete_positions(path, [1, 2, 3])
    sound = Path(path).read_bytes()
    Path(path).write_bytes(bytes(len(sound)))
    assert t.upsert("id,v\n2,again\n")["rows"] == 9
    Path(path).write_bytes(sound)
    t.do("verify")
    assert counts(t.snapshot(numbered(10))) == (1, 2, 0)


def test_a_row_that_it_undeletes_is_found(t, other):
    t.snapshot(numbered(10), "--key id")
    t.snapshot(numbered(9))
    other.drop_delete_files()
    assert counts(t.upsert("id,v\n9,x\n")) == (0, 1, 0)
    t.do("verify")


def test_equal_rows_of_a_keyless_table_are_counted_again(t, other):
    t.snapshot("v\na\na\na\nb\nb\nc\n", "--no-key")
    other.delete_positions(data_files(t)[0], [1])
    other.append(("b",), ("d",), ("d",))
    assert counts(t.snapshot("v\na\na\nb\nb\nb\nc\nd\n")) == (0, 0, 1)
    other.compact()
    assert counts(t.snapshot("v\na\na\na\nb\nb\nc\nd\n")) == (1, 0, 1)
    assert t.rows() == [(v,) for v in "aaabbcd"]
    t.do("verify")


def test_every_type_hashes_alike_in_its_files(t, other):
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 4)
    columns = {
        "id": [1, 2],
        "small": pa.array([7, None], pa.int32()),
        "single": pa.array([0.1, float("nan")], pa.float32()),
        "double": [-0.0, float("inf")],
        "price": pa.array([decimal.Decimal("1.50"), None], pa.decimal128(7, 2)),
        "huge": pa.array([10**30, 0], pa.decimal128(38, 0)),
        "day": [moment.date(), None],
        "time": [moment.time(), None],
        "at": [moment, None],
        "zoned": pa.array([moment, None], pa.timestamp("us", "UTC")),
        "bytes": [b"\xff", b""],
        "flag": [True, False],
        "items": [[1, None], []],
        "parts": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "pairs": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int64())),
    }
    t.snapshot(pa.table(columns), "--key id")
    other.compact()
    assert "_varve_pos" not in pq.read_schema(data_files(t)[0]).names
    assert t.snapshot(pa.table(columns))["unchanged"] == 2


def test_a_partitioned_table_takes_its_files(t, other):
    t.snapshot("id,v\n1,a\n2,b\n3,b\n", "--key id --partition-by v")
    other.append((4, "a"), (5, "a"), (6, "c"), (2, "c"), (7, "b"))
    t.do("repair")
    assert counts(t.upsert("id,v\n4,b\n")) == (0, 1, 0)
    assert t.rows() == [(1, "a"), (2, "c"), (3, "b"), (4, "b"), (5, "a"), (6, "c"), (7, "b")]
    t.do("verify")


def test_a_column_that_it_fills_stays_text(t, other):
    t.snapshot("id,filled,empty\n1,,\n", "--key id")
    other.append((2, "words", None))
    t.upsert("id,filled,empty\n3,30,31\n")
    assert t.rows() == [(1, None, None), (2, "words", None), (3, "30", 31)]


def test_its_new_and_renamed_columns_are_followed(t, other):
    t.upsert("op,id,seq,v\nI,1,10,a\n", ORDERED)
    with other.table.update_schema() as schema:
        schema.add_column("extra", LongType())
        schema.rename_column("id", "number").rename_column("seq", "version")
    assert t.listed("get", "1") == [{"number": 1, "version": 10, "v": "a", "extra": None}]
    assert t.upsert("op,id,seq,v\nU,1,9,late\n")["stale"] == 1
    assert counts(t.upsert("op,number,version,v,extra\nU,1,10,a,\nI,2,1,b,5\n")) == (1, 0, 0)
    assert t.rows() == [(1, 10, "a", None), (2, 1, "b", 5)]
    t.do("verify")


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_rows_are_unchanged_by_its_dropping_and_moving_columns(t, other, key):
    t.snapshot("id,v,w\n1,a,x\n2,b,y\n", key)
    with other.table.update_schema() as schema:
        schema.delete_column("w")
    t.do("verify")
    assert t.snapshot("id,v\n1,a\n2,b\n")["unchanged"] == 2
    with other.table.update_schema() as schema:
        schema.move_first("v")
    assert t.snapshot("v,id\na,1\nb,2\n")["unchanged"] == 2
    t.do("verify")


def test_a_column_that_it_drops_and_adds_again_is_filled_again(t, other):
    t.snapshot(numbered(50), "--key id")
    t.snapshot(numbered(50))
    with other.table.update_schema() as schema:
        schema.delete_column("v")
    with other.table.update_schema() as schema:
        schema.add_column("v", StringType())
    assert counts(t.snapshot(numbered(50))) == (0, 50, 0)


def test_the_state_is_found_after_it_expires_our_snapshots(t, other):
    t.upsert("op,id,seq\nI,1,10\nI,2,10\nD,3,30\n", ORDERED)
    other.delete("id = 2")
    with other.table.update_schema() as schema:
        schema.rename_column("id", "number")
    other.expire_all_but_current()
    t.do("verify")
    assert t.upsert("op,id,seq\nU,1,9\nU,2,9\nU,3,29\n")["stale"] == 3
    t.do("verify")


def test_a_copy_of_our_summary_does_not_pass_for_our_commit(t, other):
    t.snapshot(numbered(3), "--key id")
    summary = t.iceberg().current_snapshot().summary.additional_properties
    other.append((9, "x"), snapshot_properties={k: v for k, v in summary.items() if "varve" in k})
    assert counts(t.upsert("id,v\n9,y\n")) == (0, 1, 0)


@pytest.mark.parametrize("appends", [False, True])
def test_its_rollback_stops_writes_until_repair(t, other, appends):
    first = t.upsert("op,id,seq\nI,1,10\nD,2,20\n", ORDERED)["snapshot_id"]
    t.upsert("op,id,seq\nU,1,50\n")
    other.roll_back(first)
    if appends:
        other.append((7, 7))
    assert_mentions(t.refuse("upsert", "op,id,seq\nU,1,30\n", status=FAILED), "varve repair")
    assert_mentions(varve("verify", t.path, status=FAILED).stderr, "rolled", "varve repair")
    assert t.listed("get", "1") == [{"id": 1, "seq": 10}]
    assert_mentions(varve("repair", t.path).stderr, "rolled")
    t.upsert("op,id,seq\nU,1,30\nU,2,19\n")
    assert t.rows() == [(1, 30), (7, 7)][: 1 + appends]
    t.do("verify")


def test_repair_deletes_nothing_after_its_rollback_past_a_new_key_type(t, other):
    first = t.snapshot(numbered(3), "--key id")["snapshot_id"]
    t.do("alter", "--retype 'id VARCHAR'")
    other.roll_back(first)
    before = t.stored()
    assert_mentions(varve("repair", t.path, status=FAILED).stderr, "varve rollback")
    assert t.stored() == before
    t.do("rollback", str(first))
    assert counts(t.snapshot(numbered(3))) == (0, 0, 0)


@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
def test_its_duplicate_keys_stop_writes_until_repair_keeps_the_best(t, other, mode):
    t.upsert("id,seq,v\n1,10,ours\n2,10,ours\n", f"--key id --order-by seq --write-mode {mode}")
    other.append((1, 9, "older"), (2, 10, "newer"), (3, 2, "best"), (3, 1, "worse"))
    assert_mentions(t.refuse("upsert", "id,seq,v\n4,1,x\n", status=FAILED), "varve repair")
    assert_mentions(varve("verify", t.path, status=FAILED).stderr, "3 rows", "duplicate key")
    assert_mentions(varve("get", t.path, "3", status=FAILED).stderr, "two rows")
    assert_mentions(varve("repair", t.path).stderr, "3 rows", "deleted")
    assert t.rows() == [(1, 10, "ours"), (2, 10, "newer"), (3, 2, "best")]
    assert t.iceberg().inspect.delete_files().num_rows == (mode == "merge-on-read")
    t.do("verify")


def test_its_null_keys_stop_writes_until_repair(t, other):
    t.snapshot("a,b\n1,1\n", "--key a,b")
    with other.table.update_schema(allow_incompatible_changes=True) as schema:
        schema.set_identifier_fields()
    with other.table.update_schema(allow_incompatible_changes=True) as schema:
        schema.make_column_optional("a").make_column_optional("b")
    other.append((2, None), (None, 2), (3, 3))
    assert_mentions(t.refuse("upsert", "a,b\n4,4\n", status=FAILED), "NULL", "varve repair")
    assert_mentions(varve("repair", t.path).stderr, "2 rows", "NULL")
    assert t.rows() == [(1, 1), (3, 3)]


def test_dry_runs_and_readers_are_right_and_write_nothing(t, other, tmp_path):
    t.snapshot(numbered(5) + "bad\n9,x\n", "--key id --max-errors 1")
    other.overwrite("id <= 1", (1, "theirs"))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    before = t.stored()
    summary = t.snapshot(numbered(5), "--dry-run", env={"TMPDIR": str(scratch)})
    assert counts(summary) == (1, 1, 1)
    assert t.listed("get", "2 1") == [{"id": 2, "v": "v2"}, {"id": 1, "v": "theirs"}]
    assert_mentions(varve("get", t.path, "0", status=FAILED).stderr, "no row")
    status = json.loads(t.do("status", "--json"))
    assert (status["rows"], status["dead_letters"]) == (5, 1)
    assert len(t.listed("dead-letters")) == 1
    assert t.stored() == before
    assert not any(scratch.iterdir())


def test_turns_taken_at_random_match_a_model(t, other):
    rng = random.Random(5)
    rows, orders = {0: 0}, {0: 0}
    t.upsert("op,id,seq\nI,0,0\n", ORDERED)
    for turn in range(8):
        key, seq = rng.randrange(12), rng.randrange(20 + 5 * turn)
        deed = rng.choice(["delete", "overwrite", "compact"])
        if deed == "delete" and key in rows:
            other.delete(f"id = {key}")
            del rows[key]
        elif deed == "overwrite":
            other.overwrite(f"id = {key}", (key, seq))
            rows[key], orders[key] = seq, max(seq, orders.get(key, 0))
        elif rows:
            other.compact()
        lines = ["op,id,seq\n"]
        for _ in range(8):
            op, key, seq = rng.choice("UUD"), rng.randrange(12), rng.randrange(20 + 5 * turn)
            lines.append(f"{op},{key},{seq}\n")
            if seq >= orders.get(key, 0):
                rows[key] = orders[key] = seq
                if op == "D":
                    del rows[key]
        t.upsert("".join(lines))
        assert t.rows() == sorted(rows.items())
    t.do("verify")
