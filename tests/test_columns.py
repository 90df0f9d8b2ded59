"""Columns that come, go, change their names and outgrow their types."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from harness import REFUSED, USAGE, assert_mentions, counts

STOCK = "id,wood,boards\n1,ash,12\n2,yew,7\n"
ROWS = [(1, "ash", 12), (2, "yew", 7)]


@pytest.fixture
def stock(t):
    t.snapshot(STOCK, "--key id")
    return t


def field_id(table, name):
    return table.iceberg().schema().find_field(name).field_id


def test_names_match_whatever_their_case_order_and_padding(stock):
    assert stock.snapshot("BOARDS ,\ufeffWood,\tId\n12,ash,1\n7,yew,2\n")["unchanged"] == 2
    assert list(stock.types()) == ["id", "wood", "boards"]


def test_two_names_that_match_are_refused(stock):
    message = stock.refuse("snapshot", "id,Wood,boards, WOOD\n1,ash,12,oak\n")
    assert_mentions(message, "Wood", "WOOD")


def test_a_new_column_goes_last_and_changes_only_rows_that_fill_it(stock):
    assert counts(stock.snapshot("bay,id,wood,boards\nB4,1,ash,12\n,2,yew,7\n")) == (0, 1, 0)
    assert list(stock.types()) == ["id", "wood", "boards", "bay"]
    assert stock.rows() == [(1, "ash", 12, "B4"), (2, "yew", 7, None)]


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_a_new_column_of_nulls_changes_no_row(t, key):
    t.snapshot(STOCK, key)
    assert counts(t.snapshot("id,wood,boards,bay\n1,ash,12,\n2,yew,7,\n")) == (0, 0, 0)
    assert t.rows() == [(*row, None) for row in ROWS]


def test_a_refused_dump_adds_no_column(stock):
    stock.refuse("snapshot", "id,wood,boards,bay\n1,ash,12,B4\n1,yew,7,B5\n")
    assert stock.snapshot(STOCK)["unchanged"] == 2


def test_a_missing_column_is_refused_or_made_null(stock):
    dump = "id,wood\n1,ash\n2,yew\n"
    assert_mentions(stock.refuse("snapshot", dump), "boards", "--rename", "--missing-columns")
    assert counts(stock.snapshot(dump, "--missing-columns null")) == (0, 2, 0)
    assert stock.rows() == [(1, "ash", None), (2, "yew", None)]


def test_a_missing_key_is_never_made_null(stock):
    message = stock.refuse("snapshot", "wood,boards\nash,12\n", "--missing-columns null")
    assert_mentions(message, "id")


def test_yesterdays_bytes_lack_todays_column(stock):
    stock.upsert("id,wood,boards,bay\n3,elm,1,B4\n")
    assert_mentions(stock.refuse("snapshot", STOCK), "bay", "--missing-columns")


def test_a_renamed_column_keeps_its_id_and_answers_to_every_name(stock):
    before = field_id(stock, "wood")
    for name, flags in [
        ("timber", "--rename wood=timber"),
        ("timber", "--rename wood=timber"),
        ("species", "--rename timber=species"),
        ("wood", ""),
        ("timber", ""),
    ]:
        assert stock.snapshot(STOCK.replace("wood", name), flags)["unchanged"] == 2
    assert field_id(stock, "species") == before
    assert stock.rows() == ROWS


def test_the_key_can_be_renamed(stock):
    summary = stock.snapshot("lot,wood,boards\n1,ash,12\n2,yew,8\n", "--rename id=lot")
    assert counts(summary) == (0, 1, 0)
    assert counts(stock.snapshot(STOCK, "--key lot")) == (0, 1, 0)
    assert stock.rows("lot") == [(1,), (2,)]


def test_both_names_in_one_input_are_refused(stock):
    stock.snapshot(STOCK.replace("wood", "timber"), "--rename wood=timber")
    message = stock.refuse("snapshot", "id,wood,timber,boards\n1,ash,oak,12\n2,yew,fir,7\n")
    assert_mentions(message, "wood", "timber")


def test_an_excluded_column_is_neither_stored_nor_compared(t):
    t.snapshot("id,run,wood\n1,r1,ash\n", "--key id --exclude RUN")
    assert t.snapshot("id,run,wood\n1,r2,ash\n")["unchanged"] == 1
    assert t.snapshot("id,wood\n1,ash\n")["unchanged"] == 1
    assert t.records() == [{"id": 1, "wood": "ash"}]


def test_the_key_cannot_be_excluded(t):
    assert_mentions(t.refuse("snapshot", STOCK, "--key id --exclude id", status=USAGE), "id")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("7", "1" + "0" * 25),
        ("7", "0.125"),
        ("9007199254740993", "0.5"),
        ("0.25", "0.0625"),
        ("0.25", "1" * 30 + ".25"),
    ],
)
def test_a_number_column_widens_without_loss_and_says_so(t, old, new):
    t.snapshot(f"id,size\n1,{old}\n", "--key id")
    dump = f"id,size\n1,{old}\n2,{new}\n"
    assert_mentions(t.run("snapshot", dump).stderr, "size")
    assert [Decimal(size) for _, size in t.rows()] == [Decimal(old), Decimal(new)]
    assert t.snapshot(dump, "--full-parse")["unchanged"] == 2


def test_widening_keeps_rows_that_the_input_does_not_mention(stock):
    stock.upsert("id,wood,boards\n2,yew,8\n")
    assert counts(stock.upsert("id,wood,boards\n3,elm,0.5\n")) == (1, 0, 0)
    assert stock.rows() == [(1, "ash", 12), (2, "yew", 8), (3, "elm", 0.5)]
    assert counts(stock.upsert("id,wood,boards\n1,ash,13\n")) == (0, 1, 0)
    assert stock.rows("id", "boards") == [(1, 13), (2, 8), (3, 0.5)]


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_rows_are_still_recognised_after_their_key_widens(t, key):
    t.snapshot(STOCK, key)
    assert counts(t.snapshot(f"{STOCK}{10**24},elm,1\n")) == (1, 0, 0)
    assert counts(t.snapshot(STOCK, "--full-parse")) == (0, 0, 1)
    assert t.rows() == ROWS


def test_an_int_from_parquet_widens_to_a_long(t):
    t.snapshot(pa.table({"id": pa.array([1], pa.int32())}), "--key id")
    assert counts(t.snapshot(pa.table({"id": [1, 2**40]}))) == (1, 0, 0)
    assert (t.types(), t.rows()) == ({"id": "long"}, [(1,), (2**40,)])


def test_a_column_that_was_only_null_takes_the_type_of_its_first_value(t):
    t.snapshot("id,felled\n1,\n2,\n", "--key id")
    assert counts(t.snapshot("id,felled\n1,\n2,2029-11-30\n")) == (0, 1, 0)
    assert t.rows() == [(1, None), (2, dt.date(2029, 11, 30))]


@pytest.mark.parametrize("value", ["2147483648", "1.5"])
def test_a_declared_type_does_not_widen(t, value):
    t.snapshot(STOCK, "--key id --schema 'boards INTEGER'")
    assert_mentions(t.refuse("snapshot", f"{STOCK}3,elm,{value}\n"), value, "varve alter")


def test_alter_adds_a_column(stock):
    stock.do("alter", "--add 'price DECIMAL(7,2)'")
    assert stock.types()["price"] == "decimal(7, 2)"
    assert counts(stock.snapshot("id,wood,boards,price\n1,ash,12,3\n2,yew,7,\n")) == (0, 1, 0)
    assert stock.rows("price") == [(Decimal("3.00"),), (None,)]


def test_alter_renames_a_column(stock):
    stock.do("alter", "--rename wood=timber")
    assert stock.rows("timber") == [("ash",), ("yew",)]
    assert stock.snapshot(STOCK)["unchanged"] == 2


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_rows_are_unchanged_without_a_dropped_column(t, key):
    t.snapshot(STOCK, key)
    t.do("alter", "--drop wood")
    assert t.snapshot("id,boards\n1,12\n2,7\n")["unchanged"] == 2
    assert t.rows() == [(1, 12), (2, 7)]


def test_a_dropped_column_does_not_return_with_its_name(stock):
    stock.do("alter", "--drop wood")
    stock.do("alter", "--add 'wood VARCHAR'")
    assert stock.rows() == [(1, 12, None), (2, 7, None)]
    assert counts(stock.snapshot(STOCK)) == (0, 2, 0)


def test_retyping_to_text_settles_a_misfit(stock):
    dump = f"{STOCK}3,elm,a few\n"
    stock.refuse("snapshot", dump)
    stock.do("alter", "--retype 'boards VARCHAR'")
    assert counts(stock.snapshot(dump)) == (1, 0, 0)
    assert stock.rows("boards") == [("12",), ("7",), ("a few",)]


def test_a_retyped_key_still_finds_its_rows(stock):
    stock.do("alter", "--retype 'id VARCHAR'")
    assert counts(stock.upsert("id,wood,boards\n2,yew,8\n2b,fir,1\n")) == (1, 1, 0)
    assert stock.rows("id", "boards") == [("1", 12), ("2", 8), ("2b", 1)]


def test_retyping_never_merges_two_keys(t):
    t.snapshot("id,v\n07,a\n7,b\n", "--key id")
    t.refuse("alter", (), "--retype 'id BIGINT'")


@pytest.mark.parametrize(
    ("flags", "status", "named"),
    [
        ("--retype 'wood BIGINT'", REFUSED, "wood"),
        ("--retype 'boards DECIMAL(2,1)'", REFUSED, "12"),
        ("--drop id", USAGE, "id"),
        ("--drop bords", USAGE, "boards"),
        ("--add 'WOOD VARCHAR'", USAGE, "WOOD"),
        ("--rename wood=boards", USAGE, "boards"),
        ("--add 'bay VARCHAR' --drop id", USAGE, "id"),
    ],
)
def test_an_impossible_alteration_changes_nothing(stock, flags, status, named):
    assert_mentions(stock.refuse("alter", (), flags, status=status).lower(), named.lower())
