"""query, get, changes, log, status and dead-letters."""

import itertools
import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import FAILED, USAGE, Table, counts, numbered, varve


def objects(table, verb, flags=""):
    return json.loads(table.do(verb, f"{flags} --json"))


def tuples(table, verb, flags=""):
    return [tuple(row.values()) for row in objects(table, verb, flags)]


def load(table, *dumps, flags="--key id"):
    """Returns the id of the snapshot after each dump."""
    return [table.snapshot(dump, flags)["snapshot_id"] for dump in dumps]


def first_data_file(table):
    return next(iter(table.iceberg().scan().plan_files())).file.file_path


def test_query_at_a_snapshot_or_a_time(t):
    first, second = load(t, "id,v\n1,a\n2,b\n", "id,v,w\n1,c,x\n")
    times = {row["snapshot_id"]: row["committed_at"] for row in objects(t, "log")}
    for at in (first, times[first]):
        assert t.query("FROM t ORDER BY id", f"--at '{at}'") == [(1, "a"), (2, "b")]
    for at in (second, times[second], "2999-01-01"):
        assert t.query("FROM t", f"--at '{at}'") == [(1, "c", "x")]


@pytest.mark.parametrize(
    ("at", "status"),
    [("12345", FAILED), ("0", FAILED), ("9" * 30, FAILED), ("2001-01-01", FAILED), ("now", USAGE)],
)
def test_query_never_falls_back_to_another_snapshot(t, at, status):
    load(t, numbered(2))
    result = varve("query", t.path, "--at", at, status=status)
    assert result.stdout == ""
    assert at in result.stderr


@pytest.mark.parametrize("value", ["'infinity'::DATE", "[{a: '24:00:00'::TIME}]"])
def test_query_fails_on_a_value_that_it_cannot_spell(t, value):
    load(t, numbered(1))
    result = varve("query", t.path, f"SELECT {value} AS odd", status=USAGE)
    assert result.stdout == ""
    assert '"odd"' in result.stderr


@pytest.mark.parametrize("verb", ["query", "changes", "log", "status", "dead-letters"])
def test_reading_no_table_creates_nothing(t, verb):
    assert "no table" in varve(verb, t.path, status=FAILED).stderr
    assert not list(t.path.parent.iterdir())


def test_only_get_needs_the_state_folder(t):
    load(t, "id,v\n1,a\n2,b\n", "id,v\n1,a\n2,c\n")
    shutil.rmtree(t.state)
    assert sorted(tuples(t, "query")) == [(1, "a"), (2, "c")]
    assert tuples(t, "changes") == [("update_before", 2, "b"), ("update_after", 2, "c")]
    assert len(objects(t, "log")) == 2
    assert "repair" in varve("get", t.path, "1", status=FAILED).stderr
    status = json.loads(t.do("status", "--json", status=FAILED))
    assert (status["rows"], status["index_bytes"]) == (2, None)


def test_a_moved_table_can_be_read(tmp_path):
    old, new = Table(tmp_path / "old" / "t"), Table(tmp_path / "new" / "t")
    load(old, "id,v\n1,a\n2,b\n", "id,v\n1,a\n2,c\n")
    old.path.parent.rename(new.path.parent)
    assert sorted(tuples(new, "query")) == tuples(new, "get", "1 2") == [(1, "a"), (2, "c")]
    assert len(tuples(new, "changes")) == 2
    assert objects(new, "status")["rows"] == 2


def test_exported_csv_loads_back_unchanged(t):
    load(t, 'id,v,x,at\n1,,1.50,2025-03-04T05:06:07.5Z\n2,"",,\n3," a,""b""\n",-0.25,\n')
    assert counts(t.snapshot(t.do("query", "--output csv"))) == (0, 0, 0)


def test_get_gives_current_rows_in_the_order_asked(t):
    load(t, numbered(9), numbered(9).replace("3,v3", "3,new").replace("4,v4\n", ""))
    assert tuples(t, "get", "7 3 7") == [(7, "v7"), (3, "new"), (7, "v7")]
    result = varve("get", t.path, "4", "1", "99", "abc", "1.5", "--output=csv", status=FAILED)
    assert result.stdout == "id,v\n1,v1\n"
    assert '"4", "99", "abc", "1.5"' in result.stderr


def test_get_compares_text_keys_exactly(t):
    load(t, 'id,v\n042,a\n42,b\nk,c\nK,d\n"x,y",e\n"",f\n')
    assert [v for _, v in tuples(t, "get", "42 042 K x,y ''")] == ["b", "a", "d", "e", "f"]


def test_get_with_a_key_of_several_columns(t):
    load(t, 'a,b,v\n7,"x,y",p\n7,x,q\n', flags="--key a,b")
    assert tuples(t, "get", "7,x '7,\"x,y\"'") == [(7, "x", "q"), (7, "x,y", "p")]
    assert "a,b" in varve("get", t.path, "7", status=USAGE).stderr


def test_get_takes_iso_keys_and_the_declared_spelling(t):
    flags = "--key day,size --date-format %d/%m/%Y --decimal-mark comma"
    load(t, "day;size;v\n03/04/2025;1,5;a\n", flags=flags)
    assert tuples(t, "get", "2025-04-03,1.5 '03/04/2025,\"1,5\"'") == [("2025-04-03", 1.5, "a")] * 2


def test_get_needs_a_key(t):
    load(t, numbered(2), flags="--no-key")
    assert "varve query" in varve("get", t.path, "1", status=USAGE).stderr


def test_get_and_changes_read_only_the_files_that_they_need(t):
    load(t, numbered(50))
    untouched = first_data_file(t)
    load(t, numbered(50) + "50,a\n", numbered(50) + "50,b\n")
    Path(untouched).write_bytes(b"damaged")
    assert tuples(t, "get", "50") == [(50, "b")]
    assert tuples(t, "changes") == [("update_before", 50, "a"), ("update_after", 50, "b")]
    for verb in ("query", "status"):
        assert untouched in varve(verb, t.path, status=FAILED).stderr


def keyed_changes(before, after):
    for key in sorted(before.keys() | after.keys()):
        if key not in after:
            yield "delete", key, before[key]
        elif key not in before:
            yield "insert", key, after[key]
        elif before[key] != after[key]:
            yield from [("update_before", key, before[key]), ("update_after", key, after[key])]


@pytest.mark.parametrize("seed", range(2))
def test_changes_between_any_two_snapshots_match_a_model(t, seed):
    rng, model, states = random.Random(seed), {}, {}
    for _ in range(4):
        model = model | {rng.randrange(-80, 80): rng.choice(["a", "b", None]) for _ in range(90)}
        model = {key: v for key, v in model.items() if rng.random() < 0.8}
        dump = "id,v\n" + "".join(f"{key},{v or ''}\n" for key, v in model.items())
        states[t.snapshot(dump, "--key id --max-deletes 100%")["snapshot_id"]] = model
    for start, end in itertools.product(states, repeat=2):
        expected = list(keyed_changes(states[start], states[end]))
        assert tuples(t, "changes", f"--from {start} --to {end}") == expected


def test_changes_default_to_the_last_commit(t):
    first, _ = load(t, "id,v\n1,a\n", "id,v\n1,a\n2,b\n")
    assert tuples(t, "changes") == [("insert", 2, "b")]
    assert tuples(t, "changes", f"--to {first}") == [("insert", 1, "a")]


def test_changes_without_a_key_count_equal_rows(t):
    load(t, "a,b\nx,1\nx,1\nx,1\ny,2\n", "a,b\nx,1\ny,2\ny,2\nx,3\n", flags="--no-key")
    expected = {("delete", "x", 1): 2, ("insert", "y", 2): 1, ("insert", "x", 3): 1}
    assert Counter(tuples(t, "changes")) == expected


@pytest.mark.parametrize("wider", ["2.5", "1e-30", "9" * 30])
def test_a_row_rewritten_by_widening_is_no_change(t, wider):
    first, _ = load(t, "id,n\n1,1\n2,2\n", f"id,n\n1,1\n2,{wider}\n")
    changes = tuples(t, "changes", f"--from {first}")
    assert [row[:2] for row in changes] == [("update_before", 2), ("update_after", 2)]
    assert float(changes[1][2]) == float(wider)


def test_changes_follow_altered_columns(t):
    first, _ = load(t, "id,n,gone\n1,5,x\n2,n/a,y\n", "id,n,gone\n1,5,x\n2,7,y\n")
    t.do("alter", "--rename id=code --drop gone --retype 'n BIGINT' --add 'note VARCHAR'")
    assert objects(t, "changes", f"--from {first}") == [
        {"_change": "update_before", "code": 2, "n": "n/a", "note": None},
        {"_change": "update_after", "code": 2, "n": 7, "note": None},
    ]


def test_changes_follow_a_key_that_is_renamed_and_retyped_at_once(t):
    first, second = load(t, "id,v\n1,a\n2,b\n", "id,v\n1,c\n3,d\n")
    expected = [("update_before", 1, "a"), ("update_after", 1, "c")]
    expected += [("delete", 2, "b"), ("insert", 3, "d")]
    t.do("alter", "--rename id=code --retype 'code VARCHAR'")
    assert tuples(t, "changes") == []
    assert tuples(t, "changes", f"--to {second}") == expected
    assert tuples(t, "changes", f"--from {first}") == [(c, str(k), v) for c, k, v in expected]
    assert tuples(t, "get", "3") == [("3", "d")]


def test_a_column_added_under_a_dropped_name_is_another_column(t):
    (first,) = load(t, "id,v\n1,a\n")
    t.do("alter", "--drop v")
    t.do("alter", "--add 'v VARCHAR'")
    assert tuples(t, "changes", f"--from {first}") == []


def test_nested_values_that_gain_a_field_are_no_change(t):
    old = [{"id": 1, "home": {"city": "Oslo"}, "tags": ["a"]}]
    new = {"id": 2, "home": {"city": "Bern", "zip": "3000"}, "tags": []}
    load(t, old, [*old, new])
    assert objects(t, "changes") == [{"_change": "insert"} | new]
    assert objects(t, "get", "1")[0]["home"] == {"city": "Oslo", "zip": None}


def test_a_column_called_change_is_not_hidden(t):
    load(t, "id,_change\n1,x\n")
    assert objects(t, "changes") == [{"__change": "insert", "id": 1, "_change": "x"}]


def test_changes_larger_than_memory(t):
    load(t, numbered(30000), numbered(30000).replace(",v", ",w").replace("id,w", "id,v"))
    expected = keyed_changes(*({n: f"{letter}{n}" for n in range(30000)} for letter in "vw"))
    assert tuples(t, "changes", "--memory-limit 1MB") == list(expected)


def test_log_agrees_with_the_summaries(t):
    summaries = [t.snapshot(numbered(5), "--key id"), t.write("upsert", "id,v\n1,x\n9,y\n")]
    log = objects(t, "log")
    assert [row["command"] for row in log] == ["upsert", "snapshot"]
    assert [row["parent_id"] for row in log] == [summaries[0]["snapshot_id"], None]
    assert "t-input-2.csv" in log[0]["inputs"]
    for row, summary in zip(log, reversed(summaries), strict=True):
        for name in ("snapshot_id", "inserted", "updated", "deleted", "unchanged", "stale", "rows"):
            assert row[name] == summary[name]


def test_status_agrees_with_an_independent_reader(t):
    _, last = load(t, numbered(4), numbered(4).replace("3,v3", "3,new"))
    status = objects(t, "status")
    files = t.iceberg().inspect.files().to_pylist()
    for content, kind in enumerate(["data", "delete"]):
        sizes = [file["file_size_in_bytes"] for file in files if file["content"] == content]
        assert (status[f"{kind}_files"], status[f"{kind}_bytes"]) == (len(sizes), sum(sizes))
    assert (status["snapshot_id"], status["rows"], status["deleted_share"]) == (last, 4, 0.2)
    assert status["key"] == ["id"]
    assert status["columns"][1] == {"name": "v", "type": "VARCHAR"}
    assert "deleted share  20.0%\n" in t.do("status")


def test_dead_letters_are_listed_with_their_reasons(t):
    load(t, "id,n\n1,1\n")
    assert objects(t, "dead-letters") == []
    t.write("upsert", t.file("id,n\n2,2\n3,many\n", name="bad.csv"), "--max-errors 1")
    (letter,) = objects(t, "dead-letters")
    assert list(letter) == ["input", "line", "reason", "record", "rejected_at"]
    assert (letter["line"], letter["record"].strip()) == (3, "3,many")
    assert letter["input"].endswith("bad.csv")
    assert "many" in letter["reason"]
    assert objects(t, "status")["dead_letters"] == 1
