"""Replayed letters, repeated truncates and mixed-in dumps must never undo a later change."""

import datetime as dt
import json

import pytest

from harness import REFUSED, USAGE, assert_mentions, counts, logged

ALL = "--max-deletes 100%"


def replay(table, flags="", **options):
    return json.loads(table.do("replay", f"{flags} --json", **options))


def test_a_letter_is_stale_once_its_key_has_changed(t):
    t.upsert("id,n\n1,1\n2,2\n3,3\n", "--key id")
    t.upsert("id,n\n1,?\n1,10\n2,20\n2,?\n3,?\n", "--max-errors 3")
    t.upsert("id,n\n3,30\n")
    assert replay(t, "--null ?")["stale"] == 2
    assert t.rows() == [(1, 10), (2, None), (3, 30)]
    assert not t.listed("dead-letters")


def test_a_letter_does_not_revive_a_key_that_the_table_never_had(t):
    flags = "--key id --schema 'n BIGINT' --delete-when \"act = 'drop'\" --exclude act"
    t.upsert(("act,id,n\nput,1,1\nput,2,?\n", "act,id,n\ndrop,2,\n"), f"{flags} --max-errors 1")
    replay(t, "--null ?")
    assert t.rows() == [(1, 1)]


def test_a_dump_supersedes_the_letters_of_changes(t):
    t.snapshot("id,n\n1,1\n2,2\n", "--key id")
    t.upsert("id,n\n2,?\n", "--max-errors 1")
    t.snapshot("id,n\n1,1\n")
    replay(t, "--null ?")
    assert t.rows() == [(1, 1)]


def test_a_letter_keeps_the_position_of_its_dump(t):
    t.upsert([logged("c", 30, {"id": 1, "n": 30}), logged("c", 5, {"id": 2, "n": 5})], "--key id")
    t.snapshot("id,n\n1,?\n2,?\n", "--position 20 --max-errors 2")
    replay(t, "--null ?")
    assert t.rows() == [(1, 30), (2, None)]


def test_a_keyless_letter_is_not_added_beside_its_own_row(t):
    t.snapshot("wood,n\noak,\nelm,1\n", "--no-key")
    t.snapshot("wood,n\noak,?\nelm,1\n", "--max-errors 1")
    t.do("replay", "--null ?", status=REFUSED)
    assert t.rows() == [("elm", 1), ("oak", None)]


def test_a_keyless_letter_of_a_first_load_is_added(t):
    t.snapshot("wood,n\noak,\noak,?\n", "--no-key --schema 'n BIGINT' --max-errors 1")
    replay(t, "--null ?")
    assert t.rows() == [("oak", None), ("oak", None)]


def test_a_repeated_truncate_spares_a_later_dump(t):
    early = [logged("c", 1, {"id": 9}), logged("t", 5)]
    t.upsert(early, "--key id")
    t.snapshot("id\n1\n2\n", "--position 20")
    t.upsert(early, ALL)
    assert t.rows() == [(1,), (2,)]


def test_a_truncate_keeps_its_place_in_a_table_ordered_by_columns(t):
    def put(lsn, key):
        return logged("c", lsn, {"id": key, "rev": 1})

    early = [put(4, 1), logged("t", 5), put(6, 2)]
    t.upsert(early, "--key id --order-by rev")
    t.upsert([put(7, 3)])
    t.upsert(early, ALL)
    assert t.rows("id") == [(2,), (3,)]


def test_a_position_of_another_kind(t):
    source = {"connector": "mysql", "db": "mill", "table": "stock", "file": "b.000009", "pos": 500}
    t.upsert([{"op": "c", "after": {"id": 1}, "source": source}], "--key id")
    assert_mentions(t.refuse("snapshot", "id\n1\n", "--position 154", status=USAGE), "--position")


@pytest.mark.parametrize("cut", [False, True])
def test_the_delete_rule_sees_the_values_that_a_change_keeps(t, cut):
    rule = "--delete-when \"owner IS NULL OR (owner = 'bo' AND state = 'sold')\""
    t.upsert("id,owner,state\n1,al,new\n2,bo,new\n", f"--key id {rule}")
    changes = [{"id": key, "state": "sold"} for key in (1, 2, 3)]
    for batch in [[change] for change in changes] if cut else [changes]:
        t.upsert(batch, "--partial")
    assert t.rows() == [(1, "al", "sold")]


def test_a_key_that_moves_to_and_fro_keeps_its_values(t):
    t.upsert([logged("c", 1, {"id": 0, "note": "kept", "n": 0})], "--key id")
    moves = [
        logged("u", n + 1, {"id": n % 2, "n": n}, before={"id": 1 - n % 2}) for n in range(1, 4002)
    ]
    t.upsert(moves, "--partial")
    assert t.rows() == [(1, "kept", 4001)]


def test_an_order_that_is_given_later_ranks_the_stored_rows(t):
    t.snapshot("id,rev,v\n1,100,new\n", "--key id")
    assert t.upsert("id,rev,v\n1,50,old\n", "--order-by rev --exclude rev")["stale"] == 1
    assert t.rows() == [(1, "new")]


@pytest.mark.parametrize(
    ("first", "second"),
    [("10", "9"), ("2025-03-01T10:00:00.123456789Z", "2025-03-01T10:00:00Z")],
    ids=["numbers", "nanoseconds"],
)
def test_text_that_would_rank_wrongly(t, first, second):
    t.upsert([{"id": 1, "rev": first}], "--key id --order-by rev")
    assert_mentions(t.refuse("upsert", [{"id": 1, "rev": second}]), "--schema")
    assert counts(t.upsert([{"id": 1, "rev": second}], "--schema 'rev VARCHAR'")) == (0, 1, 0)


def test_numbers_in_json_strings_rank_as_numbers_once_declared(t):
    t.upsert([{"id": 1, "rev": "10"}], "--key id --order-by rev")
    assert t.upsert([{"id": 1, "rev": "9"}], "--schema 'rev BIGINT'")["stale"] == 1


def test_deletes_age_by_load_date(t):
    flags = "--key id --order-by rev --delete-when 'rev = 9' --forget-after 10d"
    t.upsert("id,rev\n1,9\n", f"{flags} --as-of 2025-01-01")
    assert t.upsert("id,rev\n1,5\n", "--as-of 2025-01-05")["stale"] == 1
    assert counts(t.upsert("id,rev\n1,5\n", "--as-of 2025-02-01")) == (1, 0, 0)


def test_a_proved_date_order_holds_for_later_inputs(t):
    t.upsert("id,day\n1,03/04/2025\n2,25/04/2025\n", "--key id")
    t.upsert("id,day\n3,05/06/2025\n")
    assert t.rows()[2] == (3, dt.date(2025, 6, 5))
    assert_mentions(t.refuse("upsert", "id,day\n1,03/04/2025\n4,06/25/2025\n"), "line 3")


def test_what_looks_like_a_delete_is_pointed_out(t):
    assert_mentions(t.run("upsert", "id,op\n1,D\n", "--key id").stderr, "--delete-when")
