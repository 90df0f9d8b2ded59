"""`varve snapshot`: the table becomes the dump, and the summary tells how."""

from decimal import Decimal

import pytest

from harness import USAGE, assert_mentions, counts, numbered

MONDAY = "sku,wood,boards\nA1,ash,12\nB2,birch,7\nC3,cedar,30\n"
TUESDAY = "sku,wood,boards\nD4,deal,1\nC3,cedar,30\nA1,ash,11\n"


def test_the_first_dump_creates_the_table(t):
    summary = t.snapshot(MONDAY, "--key sku")
    assert t.rows() == [("A1", "ash", 12), ("B2", "birch", 7), ("C3", "cedar", 30)]
    assert counts(summary) == (3, 0, 0)
    assert [summary[name] for name in ("unchanged", "stale", "rejected")] == [0, 0, 0]
    assert int(summary["snapshot_id"]) == t.iceberg().current_snapshot().snapshot_id


def test_the_next_dump_needs_no_flags(t):
    t.snapshot(MONDAY, "--key sku")
    summary = t.snapshot(TUESDAY)
    assert (*counts(summary), summary["unchanged"], summary["rows"]) == (1, 1, 1, 1, 3)
    assert t.rows() == [("A1", "ash", 11), ("C3", "cedar", 30), ("D4", "deal", 1)]


def test_earlier_days_stay_readable(t):
    monday = int(t.snapshot(MONDAY, "--key sku")["snapshot_id"])
    t.snapshot(TUESDAY)
    assert t.rows("sku", "boards", snapshot_id=monday) == [("A1", 12), ("B2", 7), ("C3", 30)]


def test_two_dumps_may_alternate(t):
    t.snapshot(MONDAY, "--key sku")
    for dump, total in [(TUESDAY, 42), (MONDAY, 49)] * 2:
        assert counts(t.snapshot(dump)) == (1, 1, 1)
        assert sum(boards for (boards,) in t.rows("boards")) == total


def test_a_new_table_must_be_told_its_key(t):
    assert_mentions(t.refuse("snapshot", MONDAY, status=USAGE), "--key", "--no-key")


@pytest.mark.parametrize("flags", ["--key wood", "--key sku,wood", "--no-key"])
def test_the_stored_key_cannot_be_contradicted(t, flags):
    t.snapshot(MONDAY, "--key sku")
    assert_mentions(t.refuse("snapshot", TUESDAY, flags, status=USAGE), "sku")


def test_the_stored_key_may_be_repeated_in_any_case(t):
    t.snapshot(MONDAY, "--key sku")
    assert counts(t.snapshot(TUESDAY, "--key SKU")) == (1, 1, 1)


def test_a_mistyped_key_gets_the_nearest_column(t):
    result = t.run("snapshot", MONDAY, "--key bords", status=None)
    assert result.returncode != 0
    assert_mentions(result.stderr, "bords", "boards")
    assert not t.exists()


def test_a_key_of_several_columns_matches_on_all_of_them(t):
    t.snapshot("bay,shelf,n\nab,c,1\na,bc,2\nc,ab,3\n", "--key bay,shelf")
    assert counts(t.snapshot("bay,shelf,n\nab,c,1\na,bc,9\nbc,a,3\n")) == (1, 1, 1)
    assert t.rows() == [("a", "bc", 9), ("ab", "c", 1), ("bc", "a", 3)]


def test_keys_that_only_look_alike_are_different_keys(t):
    keys = ["caf\u00e9", "cafe\u0301", "CAF\u00c9", "caf\u00e9 ", " caf\u00e9", ""]
    t.snapshot("name,n\n" + "".join(f'"{key}",1\n' for key in keys), "--key name")
    assert t.rows("name") == [(key,) for key in sorted(keys)]


def test_a_table_may_be_all_key(t):
    t.snapshot("a,b\n1,2\n2,1\n", "--key a,b")
    assert counts(t.snapshot("a,b\n2,1\n2,2\n")) == (1, 0, 1)
    assert t.rows() == [(2, 1), (2, 2)]


@pytest.mark.parametrize(
    ("cells", "row"), [("xy,", ("xy", None)), (",xy", (None, "xy")), ('"",xy', ("", "xy"))]
)
def test_text_that_moves_between_columns_is_a_change(t, cells, row):
    t.snapshot("id,a,b\n1,x,y\n", "--key id")
    assert counts(t.snapshot(f"id,a,b\n1,{cells}\n")) == (0, 1, 0)
    assert t.rows("a", "b") == [row]


def test_another_spelling_of_the_same_values_is_no_change(t):
    t.snapshot("id,kg,at\n8,4.50,2031-05-06T10:00:00Z\n", "--key id")
    summary = t.snapshot('id,kg,at\n8.0,"4.500",2031-05-06 12:00:00.000+02:00\n')
    assert (*counts(summary), summary["unchanged"]) == (0, 0, 0, 1)
    assert t.rows("id", "kg") == [(8, Decimal("4.50"))]


def test_a_dry_run_counts_and_writes_nothing(t):
    assert counts(t.snapshot(MONDAY, "--key sku --dry-run")) == (3, 0, 0)
    assert t.stored() == {}
    t.snapshot(MONDAY, "--key sku")
    before = t.stored()
    assert counts(t.snapshot(TUESDAY, "--dry-run")) == (1, 1, 1)
    assert t.stored() == before
    assert counts(t.snapshot(TUESDAY)) == (1, 1, 1)


def test_a_dump_dated_before_the_last_is_refused(t):
    t.snapshot(MONDAY, "--key sku --as-of 2024-06-11")
    assert_mentions(t.refuse("snapshot", TUESDAY, "--as-of 2024-06-10"), "--as-of")
    assert counts(t.snapshot(TUESDAY, "--as-of 2024-06-11")) == (1, 1, 1)


def test_a_table_may_start_empty(t):
    t.snapshot("id,v\n", "--key id --schema 'id BIGINT, v VARCHAR'")
    assert (t.types(), t.rows()) == ({"id": "long", "v": "string"}, [])
    assert counts(t.snapshot(numbered(2))) == (2, 0, 0)


def test_without_a_key_an_edit_is_a_delete_and_an_insert(t):
    t.snapshot(MONDAY, "--no-key")
    assert counts(t.snapshot(TUESDAY)) == (2, 0, 2)
    assert t.rows("sku", "boards") == [("A1", 11), ("C3", 30), ("D4", 1)]


def test_without_a_key_the_number_of_copies_rises_and_falls(t):
    held = 0
    for copies in (2, 5, 1, 0, 3):
        summary = t.snapshot("tool,size\nsaw,1\n" + "awl,\n" * copies, "--no-key")
        assert summary["deleted"] == max(held - copies, 0)
        assert t.rows() == [("awl", None)] * copies + [("saw", 1)]
        held = copies


def test_without_a_key_a_row_of_nulls_is_a_row(t):
    t.snapshot("a,b\n1,2\n,\n,\n", "--no-key")
    assert t.rows() == [(1, 2), (None, None), (None, None)]


def test_only_records_that_differ_are_parsed(t):
    t.snapshot(numbered(900), "--key id")
    dump = numbered(900, start=2).replace(",v500\n", ",edited\n")
    summary = t.snapshot(dump)
    assert (*counts(summary), summary["records"], summary["parsed"]) == (2, 1, 2, 900, 3)
    assert t.snapshot(dump)["parsed"] == 0
    assert t.snapshot(dump, "--full-parse")["parsed"] == 900


def test_a_new_spelling_is_remembered(t):
    t.snapshot(numbered(900), "--key id")
    quoted = "id,v\n" + "".join(f'{n},"v{n}"\n' for n in range(900))
    assert t.snapshot(quoted)["unchanged"] == 900
    assert t.snapshot(quoted)["parsed"] == 0


def test_known_bytes_are_read_again_when_their_meaning_changes(t):
    dump = "id,grade\n1,none\n2,good\n"
    t.snapshot(dump, "--key id")
    assert counts(t.snapshot(dump, "--null none")) == (0, 1, 0)
    assert t.rows() == [(1, None), (2, "good")]


def test_the_number_of_threads_changes_nothing(t):
    t.snapshot(numbered(60_000), "--key id --threads 1")
    for day, threads in enumerate((7, 2), start=1):
        summary = t.snapshot(numbered(60_000, start=500 * day), f"--threads {threads}")
        assert counts(summary) == (500, 0, 500)
    assert t.rows() == [(n, f"v{n}") for n in range(1000, 61_000)]
