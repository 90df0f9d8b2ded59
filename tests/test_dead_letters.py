"""With --max-errors, bad records wait beside the table until they are replayed or discarded."""

import json

import pyarrow as pa
import pytest

from harness import assert_mentions, counts

HEADER = "id,boards\n"


@pytest.fixture
def stock(t):
    t.snapshot(f"{HEADER}1,10\n2,20\n3,30\n", "--key id")
    return t


def waiting(table):
    return [letter["record"] for letter in table.listed("dead-letters")]


def replay(table, flags=""):
    return table.write("replay", (), flags)


def test_a_long_reason_leaves_the_columns_in_line(stock):
    stock.upsert(f"{HEADER}4,{'many ' * 30}boards\n5,50,extra\n", "--max-errors 2")
    assert max(len(letter["reason"]) for letter in stock.listed("dead-letters")) > 100
    header, _, first, second, _ = stock.do("dead-letters").splitlines()
    assert header.index("record") == first.index("4,many") == second.index("5,50,extra")


def test_a_letter_holds_the_place_the_reason_and_the_record(stock):
    changes = stock.file(f'{HEADER}4,40\n5,"two\ndozen"\n6,60,extra\n7,70\n', "late.csv")
    summary = stock.upsert(changes, "--max-errors 2")
    assert (summary["inserted"], summary["rejected"]) == (2, 2)
    misfit, long = stock.listed("dead-letters")
    assert misfit["input"].endswith("late.csv")
    assert (misfit["line"], misfit["record"]) == (3, '5,"two\ndozen"')
    assert_mentions(misfit["reason"], "boards")
    assert (long["line"], long["record"]) == (5, "6,60,extra")
    assert stock.rows("id") == [(1,), (2,), (3,), (4,), (7,)]


def test_one_bad_record_too_many_refuses_them_all(stock):
    message = stock.refuse("upsert", f"{HEADER}4,x\n5,50\n6,y\n", "--max-errors 1")
    assert_mentions(message, "--max-errors")
    assert waiting(stock) == []


def test_max_errors_lasts_one_run(stock):
    stock.upsert(f"{HEADER}4,x\n", "--max-errors 1")
    stock.refuse("upsert", f"{HEADER}5,y\n")


def test_letters_gather_oldest_first_and_outlast_other_runs(stock):
    stock.upsert(f"{HEADER}9,x\n", "--max-errors 1")
    stock.snapshot(f"{HEADER}1,11\n2,20\n")
    stock.upsert(f"{HEADER}8,y\n", "--max-errors 1")
    assert waiting(stock) == ["9,x", "8,y"]
    assert json.loads(stock.do("status", "--json"))["dead_letters"] == 2


def test_a_dry_run_keeps_no_letter(stock):
    before = stock.stored()
    assert stock.upsert(f"{HEADER}4,x\n", "--max-errors 1 --dry-run")["rejected"] == 1
    assert stock.stored() == before


def test_broken_json_and_a_missing_key_are_kept(stock):
    lines = ['{"id": 4, "boards": }', '{"boards": 5}', "[1]", '{"id": 5, "boards": 50}']
    summary = stock.upsert(['{"id": 1, "boards": 11}', *lines], "--max-errors 3")
    assert counts(summary) == (1, 1, 0)
    assert waiting(stock) == lines[:3]


def test_invalid_text_is_kept_and_listed(t):
    t.upsert(b"id,v\n1,ok\n2,\xff\xfe\n", "--key id --encoding utf-8 --max-errors 1")
    assert t.rows() == [(1, "ok")]
    assert [letter["line"] for letter in t.listed("dead-letters")] == [3]


@pytest.mark.parametrize("record", ["2,20,extra", "two,20"])
def test_a_dump_with_an_unreadable_record_deletes_nothing(stock, record):
    summary = stock.snapshot(f"{HEADER}1,11\n{record}\n4,40\n", "--max-errors 1")
    assert (*counts(summary), summary["rejected"]) == (1, 1, 0, 1)
    assert stock.rows() == [(1, 11), (2, 20), (3, 30), (4, 40)]
    assert counts(stock.snapshot(f"{HEADER}1,11\n2,20\n4,40\n")) == (0, 0, 1)


def test_a_row_with_a_misfit_keeps_its_stored_value(stock):
    stock.snapshot(f"{HEADER}1,10\n2,lots\n3,30\n", "--max-errors 1")
    assert stock.rows() == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.parametrize(
    "changes",
    [
        f"{HEADER}2,lots\n",
        "boards;id\nlots;2\n",
        f"{HEADER}2,lots\n".encode("utf-16"),
        [{"id": 2, "boards": "lots"}],
        pa.table({"id": [2], "boards": ["lots"]}),
    ],
    ids=["csv", "semicolons", "utf-16", "json", "parquet"],
)
def test_replay_applies_what_fits_now_without_the_input(stock, changes):
    path = stock.file(changes)
    assert stock.upsert(path, "--max-errors 1")["rejected"] == 1
    path.unlink()
    stock.do("alter", "--retype 'boards VARCHAR'")
    assert counts(replay(stock)) == (0, 1, 0)
    assert stock.rows() == [(1, "10"), (2, "lots"), (3, "30")]
    assert waiting(stock) == []


def test_replaying_a_dumps_letters_deletes_nothing(stock):
    stock.snapshot(f"{HEADER}1,10\n2,n/a\n3,30\n", "--max-errors 1")
    assert counts(replay(stock, "--null n/a")) == (0, 1, 0)
    assert stock.rows() == [(1, 10), (2, None), (3, 30)]


def test_a_letter_that_still_fails_stays_once(stock):
    stock.upsert(f"{HEADER}4,n/a\n5,lots\n", "--max-errors 2")
    summary = replay(stock, "--null n/a --max-errors 1")
    assert (summary["inserted"], summary["rejected"]) == (1, 1)
    assert waiting(stock) == ["5,lots"]
    stock.run("replay", (), status=None)
    assert waiting(stock) == ["5,lots"]


def test_a_replayed_change_obeys_the_order(t):
    t.upsert("id,rev,boards\n1,1,10\n", "--key id --order-by rev")
    t.upsert("id,rev,boards\n1,2,n/a\n1,3,30\n", "--max-errors 1")
    assert replay(t, "--null n/a")["stale"] == 1
    assert (t.rows(), waiting(t)) == ([(1, 3, 30)], [])


def test_discard_drops_the_letters_and_no_row(stock):
    stock.upsert(f"{HEADER}1,x\n", "--max-errors 1")
    assert counts(replay(stock, "--discard")) == (0, 0, 0)
    assert (stock.rows(), waiting(stock)) == ([(1, 10), (2, 20), (3, 30)], [])


def test_replaying_nothing_writes_nothing(stock):
    before = stock.stored()
    assert counts(replay(stock)) == (0, 0, 0)
    assert stock.stored() == before


def test_a_bad_record_in_every_commit_does_not_pile_up_files(t):
    t.upsert("id,rev,boards\n1,0,0\n", "--key id --order-by rev")
    bad = [f"2,{n},many" for n in range(40)]
    for record in bad:
        t.upsert(f"id,rev,boards\n{record}\n", "--max-errors 1")
    t.do("expire", "--older-than 0s")
    assert len(list((t.state / "letters").iterdir())) <= 16
    assert waiting(t) == bad
