"""Compaction and copy-on-write rearrange files, and change no row."""

import random
import subprocess
from collections import Counter

import pyarrow as pa
import pytest

from harness import USAGE, assert_mentions, command, counts, numbered, varve

DATA, DELETES = 0, 1


def files(table, content):
    listed = table.iceberg().inspect.files().to_pylist()
    return {
        file["file_path"]: file["record_count"] for file in listed if file["content"] == content
    }


def operations(table):
    return [snapshot.summary.operation.value for snapshot in table.iceberg().snapshots()]


def changed(count, every, mark):
    lines = (f"{n},{mark if n % every == 0 else 'v'}{n}\n" for n in range(count))
    return "id,v\n" + "".join(lines)


def test_compact_leaves_one_file_and_the_same_rows(t):
    t.snapshot(numbered(300), "--key id")
    for every in (7, 11, 13):
        t.snapshot(changed(290, every, "w"))
    before = t.rows()
    t.do("compact")
    assert t.rows() == before
    assert (list(files(t, DATA).values()), files(t, DELETES)) == ([290], {})
    assert operations(t)[-1] == "replace"


def test_a_compact_table_is_left_alone(t):
    t.snapshot(numbered(300), "--key id")
    t.upsert("id,v\n3,x\n")
    t.do("compact")
    before = t.stored()
    t.do("compact")
    assert t.stored() == before


def test_a_dry_run_of_compact_writes_nothing(t):
    t.snapshot(numbered(30), "--key id")
    t.upsert("id,v\n3,x\n")
    before = t.stored()
    t.do("compact", "--dry-run")
    assert t.stored() == before


def test_order_values_survive_compaction(t):
    t.upsert(
        "act,id,rev,v\nput,1,50,a\nput,2,50,b\nput,3,50,c\n",
        "--key id --order-by rev --delete-when \"act = 'drop'\" --exclude act,rev",
    )
    t.upsert("act,id,rev,v\ndrop,2,60,\nput,3,70,c\n")
    t.do("compact")
    assert t.upsert("act,id,rev,v\nput,1,40,x\nput,2,55,x\nput,3,65,x\n")["stale"] == 3
    assert t.rows() == [(1, "a"), (3, "c")]


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_fingerprints_survive_compaction(t, key):
    t.snapshot(numbered(500), key)
    t.snapshot(changed(500, 9, "w"))
    t.do("compact")
    summary = t.snapshot(changed(500, 9, "w"))
    assert (summary["parsed"], summary["unchanged"]) == (0, 500)


def test_equal_rows_keep_their_count_through_compaction(t):
    rng = random.Random(4)
    for _ in range(6):
        rows = [(rng.choice("abc"), rng.randrange(2)) for _ in range(rng.randrange(20, 40))]
        dump = "wood,n\n" + "".join(f"{wood},{n}\n" for wood, n in rows)
        t.snapshot(dump, "--no-key --max-deletes 100%")
        if rng.random() < 0.7:
            t.do("compact")
        assert Counter(t.rows()) == Counter(rows)


def test_small_files_merge_by_themselves_and_a_large_clean_one_stays(t):
    t.snapshot(numbered(30_000), "--key id")
    base = set(files(t, DATA))
    for n in range(35):
        t.upsert(f"id,v\n{n * 7},w\n{40_000 + n},new\n")
    assert base < set(files(t, DATA))
    assert len(files(t, DATA)) <= 12
    assert len(files(t, DELETES)) <= 12
    expected = {n: f"v{n}" for n in range(30_000)}
    expected |= {n * 7: "w" for n in range(35)} | {40_000 + n: "new" for n in range(35)}
    assert t.rows() == sorted(expected.items())


def test_a_file_that_is_much_deleted_is_written_again(t):
    t.snapshot(numbered(40_000), "--key id")
    summary = t.snapshot(changed(40_000, 3, "w"))
    assert operations(t) == ["append", "overwrite", "replace"]
    assert (sum(files(t, DATA).values()), files(t, DELETES)) == (40_000, {})
    assert summary["snapshot_id"] == t.iceberg().snapshots()[1].snapshot_id


def test_a_large_file_of_few_wide_rows_sheds_its_garbage(t):
    rng = random.Random(3)
    rows = pa.table({"id": range(700), "v": [rng.randbytes(50_000) for _ in range(700)]})
    t.snapshot(rows, "--key id --threads 1")
    t.snapshot(rows.slice(0, 10), "--max-deletes 100%")
    assert (sum(files(t, DATA).values()), files(t, DELETES)) == (10, {})


def test_upkeep_can_be_switched_off(t):
    t.snapshot(numbered(40_000), "--key id --upkeep off")
    t.snapshot(changed(40_000, 3, "w"))
    assert operations(t) == ["append", "overwrite"]


def test_sorted_compaction(t):
    rng = random.Random(5)
    values = [rng.choice([None, *range(-50, 50)]) for _ in range(400)]
    dump = "id,n\n" + "".join(f"{key},{'' if n is None else n}\n" for key, n in enumerate(values))
    t.snapshot(dump, "--key id")
    t.do("compact", "--sort-by n")
    present = sorted(n for n in values if n is not None)
    assert [row["n"] for row in t.records()] == present + [None] * (400 - len(present))
    assert counts(t.upsert("id,n\n7,1000\n")) == (0, 1, 0)
    assert t.rows() == list(enumerate([*values[:7], 1000, *values[8:]]))


def test_a_mistyped_sort_column(t):
    t.snapshot("id,price\n1,2\n", "--key id")
    assert_mentions(varve("compact", t.path, "--sort-by", "prise", status=USAGE).stderr, "price")


def test_compact_while_another_process_writes(t):
    t.snapshot(numbered(60_000), "--key id")
    t.upsert("id,v\n0,w\n")
    compactor = subprocess.Popen(
        command("compact", t.path, "--sort-by", "v"), stdout=subprocess.DEVNULL
    )
    written = 1
    while written < 4 or compactor.poll() is None:
        t.upsert(f"id,v\n{written},w\n")
        written += 1
    assert compactor.wait() == 0
    assert t.rows() == [(n, "w" if n < written else f"v{n}") for n in range(60_000)]


def test_copy_on_write_rewrites_only_the_files_that_lose_a_row(t):
    t.snapshot(numbered(50), "--key id --write-mode copy-on-write")
    first = set(files(t, DATA))
    t.upsert(numbered(50, start=100))
    assert counts(t.upsert([{"id": 120}, {"id": 121, "v": "x"}], "--partial")) == (0, 1, 0)
    assert first < set(files(t, DATA))
    assert not files(t, DELETES)
    assert t.rows() == [(n, "x" if n == 121 else f"v{n}") for n in (*range(50), *range(100, 150))]
    assert t.iceberg().properties["write.delete.mode"] == "copy-on-write"


def test_switching_to_copy_on_write_removes_the_delete_files(t):
    t.snapshot(numbered(50), "--key id")
    t.upsert("id,v\n3,x\n")
    before = t.rows()
    t.do("alter", "--write-mode copy-on-write")
    assert t.rows() == before
    assert not files(t, DELETES)
