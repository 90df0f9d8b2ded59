"""What the commands of upkeep print, and how status, changes and log show their work."""

import json
import re
import shutil

import pytest

from harness import FAILED, USAGE, Table, numbered, varve

UPDATE = [
    {"_change": "update_before", "id": 1, "v": "v1"},
    {"_change": "update_after", "id": 1, "v": "x"},
]


@pytest.fixture
def first(t):
    """Gives `t` two commits, and is the snapshot of the earlier."""
    summary = t.snapshot(numbered(4), "--key id")
    t.upsert("id,v\n1,x\n")
    return summary["snapshot_id"]


def result(t, verb, flags="", **options):
    return json.loads(t.do(verb, f"{flags} --json", **options))


def assert_unhealthy(t, remedy, **options):
    status = result(t, "status", **options)
    assert not status["healthy"]
    assert remedy in status["verdict"]


def test_compact_says_what_it_replaced(t, first):
    assert t.do("compact").startswith("Replaced 3 files with 1 (")
    assert t.do("compact") == "There is nothing to compact.\n"
    done = result(t, "compact")
    assert (done["rows"], done["committed"]) == (4, False)
    assert done["snapshot_id"] == t.iceberg().current_snapshot().snapshot_id


def test_expire_says_what_it_removed(t, first):
    assert t.do("expire") == "There is nothing to remove.\n"
    assert t.do("expire", "--older-than 0s").startswith("Removed 1 snapshot and ")


def test_erase_says_what_it_removed(t, first):
    lines = t.do("erase", "1 --keys-from -", stdin="2\n").splitlines()
    assert lines[0] == "Erased 2 rows, 1 earlier version and 0 dead letters."
    assert re.fullmatch(r"Removed \d snapshots and \d+ files \([\d.]+ kB\)\.", lines[2])
    assert lines[3].startswith("The table has 2 rows")


def test_verify_and_repair_say_how_the_table_is(t, first):
    assert t.do("verify").startswith("The table is sound: checked 4 rows and ")
    assert t.do("repair") == "There is nothing to repair.\n"
    shutil.rmtree(t.state)
    assert t.do("verify", "--json", status=FAILED) == ""
    assert t.do("repair").startswith("Repaired.\nThe table has 4 rows")


def test_rollback_takes_an_id_or_a_time(t, first):
    assert "varve log" in varve("rollback", t.path, first + 1, status=FAILED).stderr
    assert "neither" in varve("rollback", t.path, "yesterday", status=USAGE).stderr
    time = t.listed("log")[-1]["committed_at"]
    assert t.do("rollback", f"'{time}'").startswith("Rolled back.\n")
    assert t.rows()[1] == (1, "v1")


@pytest.mark.parametrize(
    "line", ["compact", "expire --older-than 0s", "rollback {}", "erase 1", "repair"]
)
def test_a_dry_run_touches_no_file(t, first, line):
    verb, _, flags = line.format(first).partition(" ")
    if verb == "repair":
        shutil.rmtree(t.state)
    before = t.stored()
    assert t.do(verb, f"{flags} --dry-run").endswith("nothing was changed.\n")
    done = result(t, verb, f"{flags} --dry-run")
    assert (done["dry_run"], done["committed"]) == (True, False)
    assert t.stored() == before


@pytest.mark.parametrize("line", ["compact", "expire", "verify", "repair", "rollback 1", "erase 1"])
def test_upkeep_of_no_table_creates_nothing(t, line):
    verb, *operands = line.split()
    assert "no table" in varve(verb, t.path, *operands, status=FAILED).stderr
    assert not list(t.path.parent.iterdir())


def test_changes_pass_over_compactions(t, first):
    before = result(t, "status")["snapshot_id"]
    middle = result(t, "compact")["snapshot_id"]
    t.do("compact", "--sort-by v")
    for flags in ("", f"--to {middle}", f"--from {first}"):
        assert t.listed("changes", flags) == UPDATE
    assert t.listed("changes", f"--from {before}") == t.listed("changes", f"--from {middle}") == []
    t.upsert("id,v\n9,new\n")
    assert t.listed("changes", f"--from {before}") == [{"_change": "insert", "id": 9, "v": "new"}]


def test_the_log_shows_a_compaction_as_files_that_moved(t, first):
    t.do("compact")
    shown = ("command", "operation", "updated", "rows", "files_added", "files_removed")
    log = t.listed("log")
    assert [tuple(row[name] for name in shown) for row in log[:2]] == [
        ("compact", "replace", 0, 4, 1, 3),
        ("upsert", "overwrite", 1, 4, 2, 0),
    ]
    assert log[0]["inputs"] is None


def test_status_shows_how_the_table_is_stored(t, first):
    shown = ("partitioning", "write_mode", "upkeep", "erase_pending", "healthy")
    status = result(t, "status")
    assert [status[name] for name in shown] == ["none", "merge-on-read", "auto", False, True]
    t.do("alter", "--partition-by 'bucket(2, id), v' --write-mode copy-on-write --upkeep off")
    status = result(t, "status")
    assert [status[name] for name in shown[:3]] == ["bucket(2, id), v", "copy-on-write", "off"]
    assert "healthy        yes\nverdict        Healthy" in t.do("status")


def test_status_counts_no_deletes_of_files_that_are_gone(t, first):
    t.upsert("id,v\n1,y\n")
    assert result(t, "status")["deleted_share"] == 1 / 5


def test_status_asks_for_the_compaction_that_is_switched_off(t):
    t.upsert(numbered(1), "--key id --upkeep off")
    for start in range(1, 12):
        t.upsert(numbered(1, start))
    assert_unhealthy(t, "varve compact")
    t.do("compact")
    assert result(t, "status")["healthy"]


def test_status_names_the_remedy(t, first):
    t.upsert("id,v\n,keyless\n", "--max-errors 1")
    assert_unhealthy(t, "varve replay")
    copy = Table(t.path.with_name("copy"))
    shutil.copytree(t.path, copy.path)
    shutil.copytree(t.state, copy.state)
    assert_unhealthy(copy, "--relocate")
    shutil.rmtree(t.state)
    assert_unhealthy(t, "varve repair", status=FAILED)
    next(t.path.glob("data/*/*.parquet")).unlink()
    assert_unhealthy(t, "varve verify", status=FAILED)
