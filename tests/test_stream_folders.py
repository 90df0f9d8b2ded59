"""A growing folder: each file once, whatever happens to the stream or the table."""

import contextlib
import json
import os
import random
import time
from collections import Counter

import pytest

from harness import FAILED, REFUSED, USAGE, assert_mentions, counts, logged, numbered, varve
from other_engine import OtherEngine
from stream_support import COUNTS, QUICK, Inbox, until


@pytest.fixture
def inbox(t):
    return Inbox(t)


def status(t):
    return json.loads(t.do("status", "--json"))


def taken(t):
    return int(status(t)["stream_offsets"][0]["offset"]) if t.exists() else 0


def test_each_file_is_taken_once_however_it_sorts_and_some_names_wait(t, inbox):
    assert not inbox.summary("--key id")["committed"]
    for name in (".a.csv", "_a.csv", "a.csv.tmp", "_temporary/a.csv", "a.csv._COPYING_"):
        inbox.put(name, "id,v\n9,early\n")
    inbox.put("empty.csv", "")
    for name in ("m.csv", "a.csv", "day=1/z.csv", "empty.csv"):
        inbox.put(name, f"id,v\n1,{name}\n")
        assert inbox.summary("--key id")["records"] == 1
        assert not inbox.summary()["committed"]
        assert t.rows() == [(1, name)]


def test_new_files_apply_in_name_order_with_loads_first(t, inbox):
    for name in ("10.csv", "9.csv"):
        inbox.put(name, f"id,v\n1,{name}\n")
    inbox.drain("--key id")
    assert t.rows() == [(1, "10.csv")]
    inbox.put("11.csv", "id,v\n1,change\n")
    inbox.put("LOAD1.csv", "id,v\n1,load\n")
    inbox.drain()
    assert t.rows() == [(1, "change")]


def test_a_file_that_changes_is_reported_and_one_that_is_touched_is_not(t, inbox):
    path = inbox.put("a.csv", "id,v\n1,a\n")
    inbox.drain("--key id")
    os.utime(path, (5, 5))
    assert inbox.drain().stderr == ""
    inbox.put("a.csv", "id,v\n1,b\n")
    assert_mentions(inbox.drain().stderr, "a.csv has changed")
    assert t.rows() == [(1, "a")]


@pytest.mark.parametrize(
    ("name", "whole", "cut"),
    [("b.csv", 'id,v\n2,b\n3,"c"\n', 2), ("b.json", '{"id":2,"v":"b"}\n{"id":3,"v":"c"}\n', 4)],
)
def test_a_cut_off_file_is_not_half_taken(t, inbox, name, whole, cut):
    inbox.put("a.csv", "id,v\n1,a\n")
    inbox.put(name, whole[:-cut])
    inbox.put("c.csv", "id,v\n2,later\n")
    assert_mentions(inbox.drain("--key id", status=REFUSED).stderr, name, "cut off")
    assert t.rows() == [(1, "a")]
    with inbox.follow() as stream:
        stream.await_notice("waiting until this file is finished")
        inbox.put(name, whole)
        until(lambda: taken(t) == 3)
        stream.stop()
    assert t.rows() == [(1, "a"), (2, "later"), (3, "c")]


def test_a_file_waits_until_it_has_settled_and_sigterm_commits(t, inbox):
    inbox.put("a.csv", "id,v\n1,a\n")
    with inbox.follow("--key id --interval 1h --settle 1h --listen 127.0.0.1:0") as stream:
        until(lambda: stream.metric("lag_messages") == 1)
        assert not stream.stop()["committed"]
    with inbox.follow("--key id --interval 1h --settle 100ms --listen 127.0.0.1:0") as stream:
        until(lambda: stream.metric("uncommitted_messages") == 1)
        assert not t.exists()
        assert counts(stream.stop()) == (1, 0, 0)
    assert t.rows() == [(1, "a")]


def test_commits_go_by_size_and_none_is_made_while_idle(t, inbox):
    for n in range(8):
        inbox.put(f"{n}.csv", numbered(1, n))
    with inbox.follow("--key id --settle 0s --interval 1h --commit-size 1MB"):
        until(lambda: taken(t) == 8)
    with inbox.follow() as stream:
        time.sleep(0.5)
        stream.stop()
    assert [entry["inserted"] for entry in t.listed("log")] == [4, 4]


@pytest.mark.parametrize(("start", "ids"), [("latest", [3]), ("2001-01-01", [2, 3])])
def test_start_passes_over_older_files_for_good(t, inbox, start, ids):
    t.upsert("id,v\n", "--key id --schema 'id BIGINT'")
    os.utime(inbox.put("1.csv", numbered(1, 1)), (5, 5))
    inbox.put("2.csv", numbered(1, 2))
    inbox.drain(f"--start {start}")
    inbox.put("0.csv", numbered(1, 3))
    inbox.drain("--start latest")
    assert t.rows("id") == [(n,) for n in ids]


def test_a_new_table_remembers_the_files_that_latest_passed_over(t, inbox):
    inbox.put("1.csv", numbered(1, 1))
    inbox.drain("--key id --start latest")
    os.utime(inbox.put("0.csv", numbered(1, 2)), (5, 5))
    inbox.drain("--key id")
    assert t.rows("id") == [(2,)]
    assert inbox.summary()["records"] == 0


def test_match_chooses_files_by_their_path(t, inbox):
    for n, name in enumerate(["a/orders-1.csv", "a/items-1.csv", "a/b/orders-2.csv"]):
        inbox.put(name, numbered(1, n))
    inbox.drain("--key id --match '*/orders-*.csv'")
    assert t.rows("id") == [(0,)]


def test_reset_offsets_changes_nothing_for_a_new_table(inbox):
    inbox.put("a.csv", numbered(2))
    assert inbox.summary("--key id --reset-offsets")["inserted"] == 2


def test_a_repair_takes_the_offsets_back_after_another_engines_rollback(t, inbox):
    inbox.put("a.csv", "id,v\n1,a\n")
    first = inbox.summary("--key id")["snapshot_id"]
    inbox.put("b.csv", "id,v\n2,b\n")
    inbox.summary()
    OtherEngine(t).roll_back(first)
    t.do("repair")
    assert inbox.summary()["records"] == 1
    assert t.rows() == [(1, "a"), (2, "b")]


def test_every_commit_carries_the_offsets_and_a_rollback_restores_them(t, inbox):
    inbox.put("a.csv", "id,v\n1,a\n")
    first = inbox.summary("--key id")["snapshot_id"]
    inbox.put("b.csv", "id,v\n1,a\n")
    assert inbox.summary()["committed"], "though no row changes"
    t.do("rollback", str(first))
    assert status(t)["stream_lag"] == 1
    assert inbox.summary()["records"] == 1
    t.upsert("id,v\n1,by hand\n2,b\n")
    for verb, flags in [("alter", "--add 'w INT'"), ("compact", ""), ("erase", "2")]:
        t.do(verb, flags)
    t.do("expire", "--older-than 0s")
    for path in (t.state / "state").iterdir():
        path.unlink()
    t.do("repair")
    assert not inbox.summary()["committed"]
    assert t.rows("id", "v") == [(1, "by hand")]
    assert len(list((t.state / "taken").iterdir())) == 1
    assert "files 2  lag 0" in t.do("status")


def test_a_lost_list_of_files_stops_the_stream(t, inbox):
    inbox.put("a.csv", "id,v\n1,a\n")
    inbox.drain("--key id")
    for path in (t.state / "taken").iterdir():
        path.unlink()
    assert_mentions(inbox.drain(status=FAILED).stderr, "--reset-offsets")
    assert_mentions(varve("verify", t.path, status=FAILED).stderr, "--reset-offsets")
    assert inbox.summary("--reset-offsets --start latest")["records"] == 0
    t.do("verify")
    assert not inbox.summary()["committed"]


def test_another_source_must_be_called_new_or_moved(t, inbox):
    inbox.put("a.csv", "k\n1\n")
    inbox.drain(COUNTS)
    before, inbox.path = inbox.path, inbox.path.rename(inbox.path.with_name("moved"))
    inbox.put("b.csv", "k\n1\n")
    assert_mentions(inbox.drain(status=USAGE).stderr, "--new-source", "--moved-from")
    inbox.drain(f"--moved-from {before}")
    other = Inbox(t, "other")
    other.put("a.csv", "k\n1\n")
    other.drain("--new-source")
    inbox.drain()
    assert t.rows() == [(1, 3)]
    assert_mentions(varve("stream", t.path, before, status=FAILED).stderr, "no such folder")


def test_bad_records_are_letters_until_most_of_a_large_batch_fails(t, inbox):
    inbox.put("a.csv", "id,v\n1,1\n2,NA\n")
    assert inbox.summary("--key id --schema 'v INT'")["rejected"] == 1
    t.do("replay", "--null NA")
    assert t.rows() == [(1, 1), (2, None)]
    inbox.put("b.csv", numbered(200))
    assert_mentions(inbox.drain(status=REFUSED).stderr, "line 2", "--max-errors 200")
    assert inbox.summary("--max-errors 200")["rejected"] == 200


def change(lsn, ms, key, value):
    event = logged("u", lsn, {"id": key, "v": value})
    event["source"]["ts_ms"] = ms
    return event


@pytest.mark.parametrize("together", [False, True])
def test_positions_that_start_again_stop_the_stream_until_a_new_epoch(t, inbox, together):
    inbox.put("1.json", [change(900, 1000, 1, "a")])
    inbox.drain("--key id")
    inbox.put("2.json", [change(950, 2000, 1, "b"), change(960, 2001, 2, "b")])
    if not together:
        inbox.drain()
    inbox.put("3.json", [change(5, 3000, 1, "c"), change(6, 3001, 2, "c")])
    assert_mentions(inbox.drain(status=REFUSED).stderr, "--new-epoch")
    t.do("alter", "--new-epoch")
    inbox.drain()
    inbox.put("4.json", [change(950, 2000, 1, "sent again"), change(7, 3002, 2, "d")])
    assert inbox.summary()["stale"] == 1
    assert t.rows() == [(1, "c"), (2, "d")]


def test_a_new_epoch_lets_an_upsert_be_loaded_again(t):
    t.upsert([change(900, 1000, 1, "a")], "--key id")
    after = t.file([change(5, 3000, 1, "b")])
    assert t.upsert(after)["stale"] == 1
    t.do("alter", "--new-epoch")
    t.upsert(after)
    assert t.rows() == [(1, "b")]


@pytest.mark.parametrize("flags", ["", "--history", "--sql 'SELECT id, seq, v FROM x'"])
def test_a_table_equals_a_model_however_the_files_are_cut_into_commits(t, inbox, flags):
    chance, model = random.Random(len(flags)), {}
    for n in range(36):
        rows = [(chance.randrange(25), chance.randrange(90), chance.choice("abx")) for _ in "12345"]
        for row in rows:
            model[row[0]] = max(row, model.get(row[0], row), key=lambda one: one[1])
        extra = ",late" * (n > 20)
        lines = [f"id,seq,v{extra}\n", *(f"{a},{b},{c}{extra}\n" for a, b, c in rows)]
        inbox.put(f"{n}.csv", "".join(lines))
    inbox.drain(f"--key id --order-by seq --delete-when \"v = 'x'\" --commit-size 1MB {flags}")
    assert t.rows("id", "seq", "v") == sorted(row for row in model.values() if row[2] != "x")
    t.do("verify")


def test_counts_stay_exact_through_kills_and_racing_copies(t, inbox):
    chance, model = random.Random(9), Counter()
    for _ in range(5):
        with contextlib.ExitStack() as copies:
            for _ in range(2):
                copies.enter_context(inbox.follow(f"{QUICK} {COUNTS}"))
            before = taken(t)
            for _ in range(4):
                keys = chance.choices(range(4), k=3)
                model.update(keys)
                inbox.put(f"{chance.random()}.csv", "k\n" + "".join(f"{k}\n" for k in keys))
                time.sleep(chance.random() / 8)
            until(lambda before=before: taken(t) > before)
    inbox.drain()
    assert t.rows() == sorted(model.items())
    t.do("verify")


def test_a_copy_that_is_overtaken_does_not_apply_a_file_again(t, inbox):
    inbox.put("a.csv", "id,v\n1,a\n")
    with inbox.follow("--key id --interval 1h --settle 0s --listen 127.0.0.1:0") as slow:
        until(lambda: slow.metric("uncommitted_messages") == 1)
        inbox.drain("--key id")
        t.upsert("id,v\n1,newer\n")
        until(lambda: slow.row(1) == {"id": 1, "v": "newer"})
        assert not slow.stop()["committed"]
        assert_mentions(slow.said(), "second copy")
    assert t.rows() == [(1, "newer")]


def test_a_dry_run_takes_nothing(t, inbox):
    inbox.put("a.csv", numbered(3))
    assert inbox.summary("--key id --dry-run")["inserted"] == 3
    assert not t.exists()
    assert_mentions(inbox.drain("--key id --expect-rows 4", status=REFUSED).stderr, "3 records")
