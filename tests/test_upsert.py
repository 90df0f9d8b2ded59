"""`varve upsert`: a batch has the effect of its changes applied one at a time."""

import time

import pyarrow as pa
import pytest

from harness import USAGE, assert_mentions, counts, logged, numbered

DELETES = """--delete-when "act = 'drop'" --exclude act"""
ORDERED = f"--key id --order-by rev {DELETES}"


def put(key, rev, wood):
    return f"put,{key},{rev},{wood}\n"


def drop(key, rev):
    return f"drop,{key},{rev},\n"


def batch(*changes):
    return "".join(["act,id,rev,wood\n", *changes])


@pytest.fixture
def ordered(t):
    t.upsert(batch(put(1, 50, "ash"), put(2, 50, "yew")), ORDERED)
    return t


@pytest.fixture(params=["together", "one-by-one"])
def apply(request, ordered):
    """Applies changes to `ordered`, and returns how many were stale."""

    def run(*changes):
        batches = [changes] if request.param == "together" else [[each] for each in changes]
        return sum(ordered.upsert(batch(*part))["stale"] for part in batches)

    return run


def test_rows_that_a_batch_does_not_mention_stay(t):
    t.upsert(numbered(3), "--key id")
    summary = t.upsert("id,v\n1,new\n2,v2\n7,v7\n")
    assert (*counts(summary), summary["unchanged"]) == (1, 1, 0, 1)
    assert t.rows() == [(0, "v0"), (1, "new"), (2, "v2"), (7, "v7")]


def test_changes_need_a_key(t):
    assert_mentions(t.refuse("upsert", numbered(3), status=USAGE), "--key")
    t.snapshot(numbered(3), "--no-key")
    assert_mentions(t.refuse("upsert", numbered(3), status=USAGE), "key")


def test_without_an_order_files_apply_as_given(t):
    first, second = t.file("id,v\n1,z\n2,z\n", "z.csv"), t.file("id,v\n1,a\n1,b\n", "a.csv")
    t.upsert((first, second), "--key id")
    assert t.rows() == [(1, "b"), (2, "z")]


def test_a_folder_applies_in_name_order(t):
    for day in ("03", "01", "02"):
        path = t.file(f"id,v\n1,d{day}\n", f"feed/2030-01-{day}.csv")
    t.upsert(path.parent, "--key id")
    assert t.rows() == [(1, "d03")]


def test_the_last_arrival_wins_across_threads(t):
    changes = "id,n\n" + "".join(f"{n % 50},{n}\n" for n in range(300_000))
    assert counts(t.upsert(changes, "--key id --threads 4")) == (50, 0, 0)
    assert t.rows() == [(key, 299_950 + key) for key in range(50)]


def test_the_summary_is_the_net_effect(t):
    t.upsert(batch(put(1, 1, "ash"), put(2, 1, "yew")), f"--key id {DELETES}")
    there_and_back = (drop(1, 1), put(1, 1, "ash"))
    come_and_gone = (put(3, 1, "elm"), drop(3, 1))
    twice = (put(2, 1, "fir"), put(2, 1, "oak"))
    assert counts(t.upsert(batch(*there_and_back, *come_and_gone, *twice, drop(4, 1)))) == (0, 1, 0)
    assert t.rows("id", "wood") == [(1, "ash"), (2, "oak")]


def test_the_greatest_order_wins_and_older_changes_are_stale(ordered, apply):
    assert apply(put(1, 100, "oak"), put(1, 99, "fir"), put(2, -60, "fir"), drop(2, 49)) == 3
    assert ordered.rows() == [(1, 100, "oak"), (2, 50, "yew")]


def test_a_tie_goes_to_the_later_arrival(ordered, apply):
    assert apply(drop(1, 50), put(1, 50, "oak"), put(2, 50, "fir"), drop(2, 50)) == 0
    assert ordered.rows() == [(1, 50, "oak")]


def test_deletes_are_remembered_even_of_unknown_keys(ordered, apply):
    assert apply(drop(1, 70), drop(9, 70), put(1, 69, "oak"), put(9, 69, "oak")) == 2
    assert ordered.rows("id") == [(2,)]


def test_a_second_delete_raises_the_remembered_order(ordered, apply):
    assert apply(drop(1, 60), drop(1, 80), put(1, 70, "oak"), put(1, 81, "fir")) == 1
    assert ordered.rows() == [(1, 81, "fir"), (2, 50, "yew")]


def test_a_batch_delivered_twice_changes_nothing(ordered):
    changes = batch(put(1, 51, "oak"), put(1, 52, "fir"), drop(2, 53), put(3, 54, "elm"))
    assert counts(ordered.upsert(changes)) == (1, 1, 1)
    assert counts(ordered.upsert(changes)) == (0, 0, 0)
    assert ordered.rows() == [(1, 52, "fir"), (3, 54, "elm")]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("-2", "-1"),
        ("9.75", "10.25"),
        ("9", "9.5"),
        ("9" * 18, "1" + "0" * 20),
        ("1969-12-31", "1970-01-01"),
        ("2030-01-01T12:00:00+09:00", "2030-01-01T04:00:00Z"),
        ("rev", "rev-a"),
    ],
)
def test_order_values_compare_by_their_type(t, older, newer):
    t.upsert(f"id,rev,v\n1,{older},old\n", "--key id --order-by rev")
    assert t.upsert(f"id,rev,v\n1,{newer},new\n2,{newer},new\n")["stale"] == 0
    assert t.upsert(f"id,rev,v\n1,{older},old\n2,{older},old\n")["stale"] == 2
    assert t.rows("v") == [("new",), ("new",)]


def test_an_order_of_several_columns_compares_them_in_turn(t):
    t.upsert("id,log,line,v\n1,b,5,held\n2,b,5,held\n", "--key id --order-by log,line")
    assert t.upsert("id,log,line,v\n1,ab,99,late\n1,b,4,late\n2,ba,0,new\n")["stale"] == 2
    assert t.rows("id", "v") == [(1, "held"), (2, "new")]


def test_an_order_that_is_not_stored_advances_on_an_unchanged_row(t):
    t.upsert("id,rev,v\n1,1,a\n", "--key id --order-by rev --exclude rev")
    assert t.upsert("id,rev,v\n1,8,a\n")["unchanged"] == 1
    assert t.upsert("id,rev,v\n1,7,b\n")["stale"] == 1
    assert t.rows() == [(1, "a")]


def test_remembered_deletes_outlive_a_rewrite(ordered):
    ordered.upsert(batch(drop(1, 70)))
    ordered.do("alter", "--retype 'rev DECIMAL(9,2)'")
    assert ordered.upsert(batch(put(1, 69.5, "oak"), put(2, 49.5, "oak")))["stale"] == 2


@pytest.mark.parametrize("change", [put(1, "", "oak"), drop(1, "")], ids=["update", "delete"])
def test_a_null_order_makes_a_bad_record(ordered, change):
    assert_mentions(ordered.refuse("upsert", batch(put(2, 60, "fir"), change)), "line 3", "rev")


def test_the_stored_order_cannot_be_contradicted(ordered):
    message = ordered.refuse("upsert", batch(put(1, 60, "oak")), "--order-by wood", status=USAGE)
    assert_mentions(message, "rev")


def test_forget_after_bounds_how_long_a_delete_is_remembered(ordered):
    ordered.upsert(batch(drop(1, 70)), "--forget-after 1h")
    assert ordered.upsert(batch(put(1, 60, "oak")))["stale"] == 1
    time.sleep(2)
    summary = ordered.upsert(batch(put(1, 60, "oak"), put(2, 40, "oak")), "--forget-after 1s")
    assert summary["stale"] == 1
    assert ordered.rows() == [(1, 60, "oak"), (2, 50, "yew")]


def test_a_delete_condition_sees_typed_values_and_null_is_false(t):
    t.upsert("id,boards\n1,20\n2,20\n3,20\n", "--key id --delete-when 'boards < 10'")
    assert counts(t.upsert("id,boards\n1,9\n2,100\n3,\n")) == (0, 2, 1)
    assert t.rows() == [(2, 100), (3, None)]


def test_a_delete_needs_only_its_key(t):
    t.upsert([{"id": 1, "v": "a", "gone": False}], "--key id --delete-when gone --exclude gone")
    assert counts(t.upsert(pa.table({"id": [1], "gone": [True]}))) == (0, 0, 1)
    assert t.rows() == []


def test_deletes_by_key_are_not_held_to_the_guard_of_dumps(t):
    t.upsert(batch(*(put(n, 1, "ash") for n in range(40))), ORDERED)
    assert t.upsert(batch(*(drop(n, 2) for n in range(40))))["deleted"] == 40


@pytest.mark.parametrize("condition", ["act = ", "akt = 'drop'", "true; SELECT 1"])
def test_a_wrong_delete_condition_creates_nothing(t, condition):
    flags = f'--key id --delete-when "{condition}"'
    result = t.run("upsert", batch(put(1, 1, "ash")), flags, status=None)
    assert result.returncode in (2, 3)
    assert_mentions(result.stderr, "--delete-when")
    assert t.stored() == {}


@pytest.mark.parametrize("condition", ["act = ", "act IN ('drop'", "act = 'drop' FROM t"])
def test_a_syntax_error_speaks_only_of_what_was_typed(t, condition):
    flags = f'--key id --delete-when "{condition}"'
    assert ")" not in t.refuse("upsert", batch(put(1, 1, "ash")), flags, status=USAGE)


def test_a_column_absent_from_a_change_is_null_unless_partial(t):
    t.upsert("id,wood,bay\n1,ash,B1\n2,yew,B2\n", "--key id")
    t.upsert("id,bay\n1,B7\n")
    t.upsert("id,bay\n2,B8\n3,B9\n", "--partial")
    assert t.rows() == [(1, None, "B7"), (2, "yew", "B8"), (3, None, "B9")]


@pytest.mark.parametrize("size", [1, 5])
def test_partial_changes_build_on_each_other_but_not_across_a_delete(t, size):
    stored = [{"id": key, "rev": 1, "act": "put", "a": "a0", "b": "b0"} for key in (1, 2)]
    t.upsert(stored, f"{ORDERED} --partial")
    changes = [
        {"id": 1, "rev": 3, "a": "a3"},
        {"id": 1, "rev": 2, "b": "stale"},
        {"id": 2, "rev": 2, "act": "drop"},
        {"id": 2, "rev": 3, "b": "b3"},
        {"id": 1, "rev": 4},
    ]
    for start in range(0, len(changes), size):
        t.upsert([{"act": "put"} | change for change in changes[start : start + size]], "--partial")
    assert t.rows() == [(1, 4, "a3", "b0"), (2, 3, None, "b3")]


def test_a_partial_change_to_the_stored_value_is_no_change(t):
    t.upsert("id,wood,bay\n1,ash,B1\n", "--key id")
    assert t.upsert([{"id": 1, "bay": "B1"}], "--partial")["unchanged"] == 1


def test_a_dump_sets_right_whatever_changes_did(t):
    t.snapshot(numbered(6), "--key id")
    assert counts(t.upsert("act,id,v\nput,1,x\ndrop,2,\nput,9,x\n", DELETES)) == (1, 1, 1)
    assert counts(t.snapshot(numbered(6))) == (1, 1, 1)
    assert t.rows() == [(n, f"v{n}") for n in range(6)]


def test_dump_rows_obey_the_order(ordered):
    ordered.upsert(batch(drop(3, 70)))
    summary = ordered.snapshot("id,rev,wood\n1,40,old\n2,60,new\n3,60,old\n")
    assert (*counts(summary), summary["stale"]) == (0, 1, 0, 2)
    assert ordered.rows() == [(1, 50, "ash"), (2, 60, "new")]


def test_a_late_change_cannot_revive_what_a_dump_deleted(ordered):
    assert ordered.snapshot("id,rev,wood\n2,50,yew\n")["deleted"] == 1
    assert ordered.upsert(batch(put(1, 49, "oak")))["stale"] == 1


def event(key, lsn, v):
    return logged("u", lsn, {"id": key, "v": v})


def test_a_dump_on_a_table_ordered_by_a_log_must_state_its_position(t):
    t.upsert([event(1, 100, "a")], "--key id")
    assert_mentions(t.refuse("snapshot", "id,v\n1,b\n", status=USAGE), "--position")


def test_a_dump_leaves_alone_the_keys_changed_since_its_position(t):
    early = [event(1, 100, "log"), event(2, 110, "log")]
    since = [event(3, 900, "log"), event(4, 1000, "log"), logged("d", 1100, before={"id": 5})]
    t.upsert(early + since, "--key id")
    summary = t.snapshot("id,v\n1,dump\n3,dump\n5,dump\n6,dump\n", "--position 500")
    assert counts(summary) == (1, 1, 1)
    assert t.rows() == [(1, "dump"), (3, "log"), (4, "log"), (6, "dump")]


def test_a_dump_neither_raises_nor_lowers_a_position(t):
    t.upsert([event(1, 100, "log"), event(2, 100, "log")], "--key id")
    t.snapshot("id,v\n1,dump\n2,dump\n3,dump\n", "--position 500")
    assert t.upsert([event(1, 101, "log"), event(2, 99, "log"), event(3, 1, "log")])["stale"] == 1
    assert t.rows() == [(1, "log"), (2, "dump"), (3, "log")]


def test_a_log_can_take_over_from_a_first_dump(t):
    t.snapshot(numbered(2), "--key id")
    assert t.upsert([event(1, 20, "new")])["updated"] == 1
    assert t.upsert([event(1, 10, "late")])["stale"] == 1
    assert t.rows() == [(0, "v0"), (1, "new")]
