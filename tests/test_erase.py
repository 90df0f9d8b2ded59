"""After `erase`, no file of the table or its state holds a value of the key."""

import json

import fastavro
import pyarrow.parquet as pq
import pytest

from harness import USAGE, assert_mentions, counts, logged, numbered, varve

SECRET = "zzz-hush"


def holders(table):
    """The files in which the secret can be found, once they are decompressed."""
    found = []
    for path in table.stored():
        contents = path.read_bytes()
        if path.suffix == ".parquet":
            contents += str(pq.ParquetFile(path).read().to_pylist()).encode()
        elif path.suffix == ".avro":
            with path.open("rb") as file:
                contents += str(list(fastavro.reader(file))).encode()
        if SECRET.encode() in contents:
            found.append(path)
    return found


def erase(table, flags):
    return json.loads(table.do("erase", f"{flags} --json"))


@pytest.mark.parametrize(
    "flags", ["", "--write-mode copy-on-write", "--partition-by v"], ids=lambda flags: flags[2:]
)
def test_every_version_leaves_every_file(t, flags):
    t.snapshot(numbered(30) + f"77,{SECRET}-1\n", f"--key id {flags}")
    t.upsert(f"id,v\n77,{SECRET}-2\n78,stays\n")
    t.upsert("id,v\n3,changed\n")
    others = [row for row in t.rows() if row[0] != 77]
    assert holders(t)
    assert erase(t, "77")["rows_erased"] == 1
    assert not holders(t)
    assert t.rows() == others
    t.do("verify")
    assert counts(t.upsert("id,v\n78,again\n")) == (0, 1, 0)


def test_a_row_that_was_deleted_long_ago(t):
    t.snapshot(numbered(30) + f"77,{SECRET}\n", "--key id")
    t.snapshot(numbered(30))
    done = erase(t, "77")
    assert (done["rows_erased"], done["versions_erased"]) == (0, 1)
    assert not holders(t)


def test_a_row_that_only_old_snapshots_have(t):
    t.snapshot(numbered(30) + f"77,{SECRET}\n", "--key id")
    t.snapshot(numbered(30))
    t.do("compact")
    erase(t, "77")
    assert not holders(t)


def test_the_key_itself_leaves(t):
    t.snapshot(f"mail,region\nann,north\n{SECRET},south\n", "--key mail,region")
    erase(t, f"{SECRET},south")
    assert not holders(t)
    assert t.rows() == [("ann", "north")]


def test_dead_letters_of_the_key_go_and_others_stay(t):
    t.upsert("id,n\n7,1\n", "--key id")
    t.upsert(f"id,n\n7,{SECRET}\n17,bad\n007,{SECRET},extra\n", "--max-errors 5")
    assert erase(t, "7")["letters_erased"] == 2
    assert not holders(t)
    assert [letter["record"] for letter in t.listed("dead-letters")] == ["17,bad"]


def test_late_changes_stay_out_and_a_new_one_gets_in(t):
    feed = f"id,rev,v\n1,5,{SECRET}\n2,5,b\n"
    t.upsert(feed, "--key id --order-by rev --forget-after 1s")
    erase(t, "1")
    t.do("compact")
    assert t.upsert(feed)["stale"] == 1
    assert t.snapshot(feed)["stale"] == 1
    assert not holders(t)
    assert counts(t.upsert("id,rev,v\n1,6,returned\n")) == (1, 0, 0)


def test_a_replayed_log_stays_out(t):
    events = [logged("r", None, {"id": 1, "v": SECRET}), logged("c", 9, {"id": 2, "v": SECRET})]
    t.upsert([*events, logged("c", 10, {"id": 3, "v": "c"})], "--key id")
    erase(t, "1 2")
    assert t.upsert(events)["stale"] == 2
    assert t.rows() == [(3, "c")]


def test_a_row_from_a_dump_is_as_new_as_the_dump(t):
    dump = f"id,v\n1,{SECRET}\n2,b\n"
    t.snapshot(dump, "--key id --position 200")
    erase(t, "1")
    assert t.upsert([logged("u", 5, {"id": 1, "v": SECRET})])["stale"] == 1
    assert t.snapshot(dump, "--position 200")["stale"] == 1
    assert not holders(t)
    assert counts(t.upsert([logged("c", 201, {"id": 1, "v": "returned"})])) == (1, 0, 0)


def test_keys_from_a_file(t):
    t.snapshot(numbered(10), "--key id")
    keys = t.file("\ufeff2\r\n\r\n5\n99\n5", name="keys.txt")
    result = varve("erase", t.path, "8", "--keys-from", keys, "--json")
    assert json.loads(result.stdout)["rows_erased"] == 3
    assert_mentions(result.stderr, '"99"')
    assert t.rows("id") == [(n,) for n in (0, 1, 3, 4, 6, 7, 9)]


def test_a_dry_run_counts_and_removes_nothing(t):
    t.snapshot(numbered(10), "--key id")
    before = t.stored()
    assert erase(t, "2 --dry-run")["rows_erased"] == 1
    assert t.stored() == before


def test_erase_needs_a_key(t):
    t.snapshot(numbered(3), "--no-key")
    assert_mentions(varve("erase", t.path, "1", status=USAGE).stderr, "key")


def test_the_sources_own_delete_does_not_shorten_the_protection(t):
    first = f"gone,id,rev,v\nfalse,1,5,{SECRET}\nfalse,2,5,b\n"
    rules = "--key id --order-by rev --delete-when gone --exclude gone --forget-after 1d"
    t.upsert(first, f"{rules} --as-of 2024-01-01")
    erase(t, "1")
    t.upsert("gone,id,rev,v\ntrue,1,6,\n", "--as-of 2024-01-02")
    assert t.upsert(first, "--as-of 2024-03-01")["stale"] == 1
    assert not holders(t)


@pytest.mark.parametrize("spelled", [r"zo\u00eb\ud83c\udf32", r"zo\u00EB\uD83C\uDF32"])
def test_a_broken_record_goes_though_json_escapes_its_key(t, spelled):
    key = json.loads(f'"{spelled}"')
    t.upsert([{"id": key, "v": "a"}], "--key id")
    t.upsert([{"id": "b", "v": "b"}, f'{{"id": "{spelled}", "v": {SECRET}}}'], "--max-errors 1")
    assert erase(t, key)["letters_erased"] == 1
    assert not holders(t)


def test_erase_warns_of_a_row_that_has_no_log_position(t):
    t.upsert([logged("c", 10, {"id": 2, "v": "b"})], "--key id")
    t.upsert("id,v\n1,a\n2,b\n")
    assert not varve("erase", t.path, "2").stderr
    assert_mentions(varve("erase", t.path, "1").stderr, "1 key", "old change")
