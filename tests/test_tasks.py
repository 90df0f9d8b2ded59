"""What only tasks can get wrong. test_task_model.py compares their writes with the command."""

import os
import time

import pyarrow as pa
import pytest

import history_support
import mock_stores
import varve
from harness import assert_mentions, numbered
from mock_server import Reply
from other_engine import OtherEngine
from remote_cases import RemoteTable
from task_engine import Engine, compact, write
from varve._tasks import Input


def rows(ids, value="v"):
    return pa.table({"id": list(ids), "v": [f"{value}{n}" for n in ids]})


def refusal(t, kind, verb, given, **options):
    before = t.stored()
    with pytest.raises(kind) as caught:
        write(verb, t.path, given, **options)
    assert t.stored() == before
    return str(caught.value)


@pytest.fixture
def loaded(t):
    t.snapshot(rows(range(100)), "--key id")
    return t


def test_the_guards_count_the_whole_input(loaded):
    """No one task of the eight deletes over 20 rows."""
    message = refusal(loaded, varve.RefusedError, "snapshot", rows(range(70), "w"), tasks=8)
    assert_mentions(message, "70 records", "30 of the table's 100 rows", "--max-deletes 30")
    message = refusal(loaded, varve.RefusedError, "snapshot", rows([*range(99), 5]), expect_rows=9)
    assert_mentions(message, "100 records", "partition 2, row 32", "partition 0, row 6")


def test_a_range_without_rows_still_deletes(loaded):
    done = write("snapshot", loaded.path, rows([7]), tasks=8, max_deletes=99)
    assert (done.deleted, done.unchanged, loaded.rows()) == (99, 1, [(7, "v7")])


def test_a_bad_row_fails_the_write_with_its_place_and_cause(loaded):
    given = pa.table({"id": [*range(50), None], "v": ["w"] * 51})
    message = refusal(loaded, varve.RefusedError, "upsert", given)
    assert_mentions(message, "partition 2, row 17", '"id"', "NULL", "1 bad row")


def test_dead_letters_are_counted_over_all_tasks(t):
    t.snapshot("id,n\n" + "".join(f"{n},0\n" for n in range(20)), "--key id --schema 'n INTEGER'")
    given = pa.table({"id": [*range(9), None], "n": [2**40] * 8 + [1, 1]})
    message = refusal(t, varve.RefusedError, "snapshot", given, max_errors=8)
    assert_mentions(message, "9 bad rows", "--max-errors")
    done = write("snapshot", t.path, given, max_errors=9)
    assert (done.rejected, done.updated, done.deleted) == (9, 1, 0)
    last = t.listed("dead-letters")[-1]
    assert (last["input"], last["line"]) == ("the input, partition 2", 2)
    t.do("alter", "--retype 'n BIGINT'")
    t.do("replay")
    assert t.rows()[7:10] == [(7, 2**40), (8, 1), (9, 0)]


def test_no_delete_is_held_back_for_a_bad_row_that_has_gone(loaded):
    spoiled = pa.table({"id": [*range(98), None], "v": ["w"] * 99})
    engines = iter([Engine(spoiled), Engine(spoiled.slice(0, 98))])
    options = {"engine": lambda work: next(engines)(work), "max_errors": 1}
    message = refusal(loaded, varve.RefusedError, "snapshot", spoiled, **options)
    assert_mentions(message, "other rows")


def test_text_that_would_rank_wrongly_is_found_across_tasks(t):
    given = pa.table({"id": [1, 2], "at": ["9", "10"]})
    message = refusal(t, varve.RefusedError, "upsert", given, key="id", order_by="at", tasks=16)
    assert_mentions(message, "rank wrongly")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"sql": "SELECT v, count(*) AS n FROM t GROUP BY v"}, "one machine"),
        ({"key": "k", "sql": "SELECT id + 1 AS k, v FROM t"}, "passes through"),
        ({"key": "id", "partition_by": "auto"}, "--partition-by auto"),
        ({"key": "id", "tasks": 257}, "256"),
    ],
)
def test_refuses_what_tasks_cannot_do(t, options, phrase):
    assert_mentions(refusal(t, varve.UsageError, "upsert", rows([1]), **options), phrase)


def test_refuses_a_type_that_changes_every_hash(loaded):
    message = refusal(loaded, varve.UsageError, "upsert", rows([1]), schema="id VARCHAR")
    assert_mentions(message, "varve alter")


def test_a_dry_run_counts_and_writes_nothing(loaded):
    before = loaded.stored()
    done = write("upsert", loaded.path, rows(range(95, 102), "w"), dry_run=True)
    assert (done.inserted, done.updated, done.committed, loaded.stored()) == (2, 5, False, before)


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda results: results[1:], "one result for each"),
        (lambda results: [results[0][:-1] + bytes([results[0][-1] ^ 1])], "damaged"),
    ],
)
def test_nothing_is_committed_without_every_result(loaded, spoil, phrase):
    given = rows(range(100), "w")
    with pytest.raises(varve.UsageError, match=phrase):
        write("upsert", loaded.path, given, engine=lambda work: spoil(Engine(given)(work)))
    assert loaded.rows("v")[0] == ("v0",)


def test_a_task_refuses_the_rows_of_another(loaded):
    class Confused(Engine):
        def shuffle(self, work):
            return super().shuffle(work)[::-1]

    given = rows(range(100), "w")
    message = refusal(loaded, varve.UsageError, "snapshot", given, engine=Confused(given))
    assert_mentions(message, "belongs to another")


def test_expiry_removes_the_files_of_a_lost_leader(t):
    t.snapshot(rows(range(100)), "--key id --history")
    given, before = rows(range(50), "w"), set(t.stored())

    def lost(work):
        Engine(given)(work)
        raise ConnectionError("the driver has gone")

    with pytest.raises(ConnectionError):
        write("upsert", t.path, given, engine=lost)
    left = set(t.stored()) - before
    assert {path.suffix for path in left} == {".parquet", ".run"}
    for path in left:
        os.utime(path, (time.time() - 4 * 86400,) * 2)
    t.do("expire")
    assert not left & set(t.stored())
    t.do("verify")


@pytest.mark.parametrize("early", [True, False])
def test_the_loser_of_a_race_plans_again(loaded, early):
    given = rows(range(10), "w")
    engine = Engine(given)

    def racing(work):
        first = not engine.rounds
        if first and early:
            loaded.upsert(rows([5, 50], "x"))
        results = engine(work)
        if first and not early:
            loaded.upsert(rows([5, 50], "x"))
        return results

    write("upsert", loaded.path, given, engine=racing)
    found = dict(loaded.rows())
    assert (found[5], found[50], len(found), len(engine.rounds)) == ("w5", "x50", 100, 2)
    loaded.do("verify")


def test_a_batch_is_written_once_for_each_query(t):
    def send(query, batch, value):
        return write("upsert", t.path, rows([1], value), 1, batch=(query, batch), key="id")

    first = send("a", 0, "first")
    assert send("a", 1, "second").committed
    t.upsert(rows([1], "command"))
    assert not send("a", 1, "second").committed
    assert not send("a", 0, "first").committed
    assert t.rows() == [(1, "command1")]
    assert send("b", 0, "other").updated == 1
    t.do("rollback", str(first.snapshot_id))
    assert send("a", 1, "second").updated == 1


def test_the_batches_that_another_engine_rolled_back_can_be_sent_again(t):
    def send(query, batch):
        return write("upsert", t.path, rows([batch], query), 1, batch=(query, batch), key="id")

    first = send("a", 0)
    send("a", 1)
    send("b", 2)
    OtherEngine(t).roll_back(first.snapshot_id)
    t.do("repair")
    assert [send(*again).committed for again in (("a", 0), ("a", 1), ("b", 2))] == [0, 1, 1]
    assert t.rows() == [(0, "a0"), (1, "a1"), (2, "b2")]


def test_upkeep_runs_as_tasks(t):
    rounds = []
    for n in range(12):
        engine = Engine(rows(range(n * 5, n * 5 + 10), f"{n}-"))
        write("upsert", t.path, engine.rows, 2, engine, key="id", history=True)
        rounds += engine.rounds
    assert "compact" in [entry["command"] for entry in t.listed("log")]
    assert rounds.count(Input.NO_ROWS) > 1
    assert compact(t.path, sort_by="id").committed
    assert [record["id"] for record in t.records()] == list(range(65))
    assert t.iceberg().current_snapshot().summary["total-delete-files"] == "0"
    history_support.assert_ends_in_the_table(t)
    t.do("verify")


def test_large_files_are_shared_out(t):
    many = pa.table({"id": pa.array(range(600_000))})
    write("snapshot", t.path, many, 2, Engine(many, batch_rows=100_000), key="id")
    t.upsert(pa.table({"id": range(50), "gone": [True] * 50}), "--delete-when gone --exclude gone")
    tasks = []
    done = compact(t.path, engine=lambda work: tasks.append(work.tasks) or Engine()(work))
    assert (tasks[0], done.files_written, done.rows) == (3, 2, 599_950)
    t.do("verify")


def test_a_task_catches_up_with_another_engine(loaded):
    OtherEngine(loaded).compact()
    engine = Engine(rows([3], "w"))
    assert write("upsert", loaded.path, engine.rows, 2, engine).updated == 1
    assert engine.rounds == [Input.NO_ROWS, Input.ROUTED_ROWS]
    assert loaded.rows()[2:5] == [(2, "v2"), (3, "w3"), (4, "v4")]


def test_a_change_outdates_the_dead_letter_of_its_key(t):
    t.upsert("id,n\n1,1\n2,x\n3,y\n", "--key id --schema 'n INTEGER' --max-errors 2")
    write("upsert", t.path, pa.table({"id": [2], "n": [22]}))
    assert '"stale":1' in t.do("replay", "--json").replace(" ", "")


def test_a_refresh_reports_its_oldest_drift(t):
    t.snapshot(numbered(40), "--key id")
    given = rows([n for n in range(30) if n not in (11, 25)])
    done = write("window", t.path, given, on="id", to=30)
    assert (done.drifted, done.oldest_drifted) == (2, "11")


def test_a_task_waits_for_its_uploads(tmp_path, monkeypatch):
    with mock_stores.S3() as server:
        server.read = lambda url: server.objects[url.split("/", 3)[3]].data
        t = RemoteTable(server, tmp_path)
        for name, value in t.env().items():
            monkeypatch.setenv(name, value)
        write("snapshot", t.url, rows(range(9)), 2, key="id")
        write("upsert", t.url, rows([3], "w"), 2)
        assert compact(t.url).committed
        server.fail(Reply(503), lambda r: r.method == "PUT" and "/data/" in r.path, times=1000)
        with pytest.raises(varve.FailedError, match="503"):
            write("upsert", t.url, rows([4], "w"), 2)
        assert t.rows()[3:5] == [(3, "w3"), (4, "v4")]
