"""A doubtful dump is refused, with its cause and the flag that settles it, and touches no file."""

import pyarrow as pa
import pytest

from harness import assert_mentions, counts, numbered


@pytest.mark.parametrize(("held", "kept"), [(30, 10), (200, 150), (2, 1)])
def test_deletes_up_to_twenty_rows_or_a_quarter_pass(t, held, kept):
    t.snapshot(numbered(held), "--key id")
    assert counts(t.snapshot(numbered(kept))) == (0, 0, held - kept)


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
@pytest.mark.parametrize(("held", "kept"), [(30, 9), (200, 149), (2, 0)])
def test_one_delete_more_is_refused(t, key, held, kept):
    t.snapshot(numbered(held), key)
    assert_mentions(t.refuse("snapshot", numbered(kept)), str(held - kept), "--max-deletes")


def test_inserts_do_not_excuse_deletes(t):
    t.snapshot(numbered(3), "--key id")
    assert_mentions(t.refuse("snapshot", numbered(500, start=3)), "--max-deletes")


def test_updates_are_not_deletes(t):
    t.snapshot(numbered(90), "--key id")
    assert counts(t.snapshot(numbered(90).replace(",v", ",w").replace("id,w", "id,v"))) == (
        0,
        90,
        0,
    )


@pytest.mark.parametrize(("limit", "allowed"), [("0", 0), ("3", 3), ("5%", 4), ("50%", 40)])
def test_max_deletes_replaces_the_default(t, limit, allowed):
    t.snapshot(numbered(80), "--key id")
    t.refuse("snapshot", numbered(79 - allowed), f"--max-deletes {limit}")
    assert t.snapshot(numbered(80 - allowed), f"--max-deletes {limit}")["deleted"] == allowed


def test_a_table_can_be_emptied_on_purpose_and_filled_again(t):
    t.snapshot(numbered(4), "--key id")
    assert counts(t.snapshot(numbered(0), "--max-deletes 100%")) == (0, 0, 4)
    assert t.rows() == []
    assert counts(t.snapshot(numbered(4))) == (4, 0, 0)
    t.refuse("snapshot", numbered(0))


def test_a_dry_run_is_guarded_too(t):
    t.snapshot(numbered(4), "--key id")
    assert_mentions(t.refuse("snapshot", numbered(0), "--dry-run"), "--max-deletes")


TWICE = "code,n\nkx,1\nky,2\nkx,3\n"


def test_a_repeated_key_is_named_with_its_line(t):
    message = t.refuse("snapshot", t.file(TWICE, "twice.csv"), "--key code")
    assert_mentions(message, "twice.csv", "kx", "4", "--duplicates")


@pytest.mark.parametrize("stored", [1, 2, 3], ids=["the-first", "neither", "the-last"])
@pytest.mark.parametrize(("rule", "winner"), [("first", 1), ("last", 3)])
def test_duplicates_picks_a_row_whichever_is_stored(t, stored, rule, winner):
    t.snapshot(f"code,n\nkx,{stored}\nky,2\n", "--key code")
    assert counts(t.snapshot(TWICE, f"--duplicates {rule}")) == (0, int(stored != winner), 0)
    assert t.rows() == [("kx", winner), ("ky", 2)]
    t.refuse("snapshot", TWICE)


def test_a_key_is_repeated_whatever_its_spelling(t):
    t.snapshot(numbered(9), "--key id")
    assert_mentions(t.refuse("snapshot", numbered(9) + '"4.0",v4\n'), "--duplicates")


def test_a_key_is_repeated_across_parts(t):
    message = t.refuse("snapshot", (numbered(5), numbered(5, start=4)), "--key id")
    assert_mentions(message, "--duplicates")


def test_expect_rows_counts_records_and_not_lines(t):
    dump = 'id,v\n1,"two\nlines"\n\n2,b\n'
    assert t.snapshot(dump, "--key id --expect-rows 2")["inserted"] == 2


@pytest.mark.parametrize("expected", [16, 18])
def test_expect_rows_counts_unchanged_records_too(t, expected):
    t.snapshot(numbered(17), "--key id --expect-rows 17")
    message = t.refuse("snapshot", numbered(17), f"--expect-rows {expected}")
    assert_mentions(message, "17", str(expected), "--expect-rows")
    assert t.snapshot(numbered(19))["inserted"] == 2


@pytest.mark.parametrize("flags", ["", "--max-errors 9"])
@pytest.mark.parametrize("tail", ['3,"pl', '3,"plank\n4,rafter\n', "3"])
def test_a_cut_off_dump_is_refused_even_where_bad_records_are_allowed(t, tail, flags):
    t.snapshot(numbered(5), "--key id")
    message = t.refuse("snapshot", t.file(numbered(3) + tail, "cut.csv"), flags)
    assert_mentions(message, "cut.csv", "line 5")


@pytest.mark.parametrize("dump", ["", "\n\n", "\ufeff"], ids=["nothing", "blank-lines", "a-mark"])
def test_an_empty_file_never_empties_a_table(t, dump):
    t.snapshot(numbered(5), "--key id")
    assert_mentions(t.refuse("snapshot", t.file(dump, "void.csv")), "void.csv")


def test_a_missing_final_newline_is_normal(t):
    t.snapshot(numbered(5), "--key id")
    assert t.snapshot(numbered(5).rstrip())["unchanged"] == 5


def test_a_misfit_is_located_past_line_breaks_in_cells(t):
    t.snapshot("id,note,boards\n1,a,5\n2,b,6\n", "--key id")
    dump = t.file('id,note,boards\n1,"a\nb\nc",5\n2,b,plenty\n', "stock.csv")
    message = t.refuse("snapshot", dump)
    assert_mentions(message, "stock.csv", "line 5", "boards", "plenty", "--null", "varve alter")


def test_a_bad_record_is_located_deep_in_a_dump_of_known_records(t):
    t.snapshot(numbered(150_000), "--key id")
    message = t.refuse("snapshot", numbered(150_000).replace("\n140000,", "\nx,"))
    assert_mentions(message, "line 140002")


@pytest.mark.parametrize("record", ["2", "2,b,c", ",b"], ids=["short", "long", "null-key"])
def test_a_malformed_record_is_refused(t, record):
    t.snapshot(numbered(4), "--key id")
    message = t.refuse("snapshot", numbered(4).replace("2,v2", record))
    assert_mentions(message, "line 4", "--max-errors")


def test_a_refusal_lists_every_problem(t):
    t.snapshot("id,kg,cut\n1,5,2030-01-01\n", "--key id")
    dump = "id,kg,cut\n1,heavy,2030-01-01\n2,5,never\n3,5,2030-01-01\n3,6,2030-01-01\n"
    message = t.refuse("snapshot", dump, "--expect-rows 9")
    assert_mentions(message, "heavy", "never", "--duplicates", "--expect-rows")


def test_a_flood_of_bad_records_makes_a_short_message(t):
    t.snapshot(numbered(3), "--key id")
    message = t.refuse("snapshot", "id,v\n" + "".join(f"x{n},v\n" for n in range(20_000)))
    assert_mentions(message, "line 2")
    assert len(message) < 5000


def test_a_floating_point_key_is_refused(t):
    result = t.run("snapshot", pa.table({"weight": [0.5, 1.25]}), "--key weight", status=None)
    assert result.returncode in (2, 3)
    assert_mentions(result.stderr, "weight")
    assert t.stored() == {}


def test_null_never_touches_a_key(t):
    t.snapshot("country,dial\nNA,264\nAQ,NA\n", "--key country --null NA")
    assert t.rows() == [("AQ", None), ("NA", 264)]


def test_too_many_columns_are_refused_with_the_limit(t):
    names = ",".join(f"c{n}" for n in range(10_001))
    message = t.refuse("snapshot", f"{names}\n{names}\n", "--key c0")
    assert "10000" in message.replace(",", "")
