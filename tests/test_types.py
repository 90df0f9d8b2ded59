"""Inference, fitting and widening, as another engine sees their results."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import USAGE, counts


def column(*cells):
    """A dump whose column v holds `cells`."""
    return "".join(f"{n or 'id'},{cell}\n" for n, cell in enumerate(["v", *cells]))


def values(table):
    return [value for _, value in table.rows("id", "v")]


@pytest.mark.parametrize(
    ("cells", "kind", "read"),
    [
        (["-9223372036854775808", '"7"'], "long", int),
        (["9" * 38, "-1"], "decimal(38, 0)", Decimal),
        (["9" * 39, "1"], "string", str),
        (["0042", "42"], "string", str),
        (["1.50", "-0.05", "3"], "decimal(18, 2)", Decimal),
        (["1.5", "0.30000000000000004", "5e-324"], "double", float),
        (["1.5", "0.1234567890123456789"], "decimal(38, 19)", Decimal),
        (["0001-01-01", "9999-12-31"], "date", dt.date.fromisoformat),
        (["2025-03-09", "1969-12-31 23:59:59.999999"], "timestamp", dt.datetime.fromisoformat),
        (["2025-03-09T02:30:00+05:30"], "timestamptz", dt.datetime.fromisoformat),
        (["2025-03-09T02:30:00Z", "2025-03-09T02:30:00"], "string", str),
        (["2025-03-09T02:30:00.1234567"], "string", str),
    ],
)
def test_inference_loses_nothing(t, cells, kind, read):
    t.snapshot(column(*cells), "--key id")
    assert t.types()["v"] == kind
    assert values(t) == [read(cell.strip('"')) for cell in cells]


def test_every_format_carries_the_same_row(t, tmp_path):
    t.snapshot("id,n,day,at,ok\n1,2.50,2025-01-02,2025-01-02T03:04:05Z,TRUE\n", "--key id")
    event = '{"id":1.0,"n":25e-1,"day":"2025-01-02","at":"2025-01-02T04:04:05+01:00","ok":true}'
    typed = {
        "id": pa.array([1], pa.uint8()),
        "n": [2.5],
        "day": [dt.date(2025, 1, 2)],
        "at": [dt.datetime(2025, 1, 2, 3, 4, 5, tzinfo=dt.UTC)],
        "ok": [True],
    }
    pq.write_table(pa.table(typed), tmp_path / "same.parquet")
    european = "id;n;day;at;ok\n1;2,5;2 Jan 2025;2025-01-02 03:04:05 UTC;true\n"
    for same in ([event], tmp_path / "same.parquet", european):
        assert counts(t.snapshot(same)) == (0, 0, 0)


def test_only_a_declared_column_drops_leading_zeros(t):
    t.snapshot("id,a,b\n1,0042,42\n", "--key id --schema 'a INTEGER'")
    assert t.rows() == [(1, 42, 42)]
    message = t.refuse("snapshot", "id,a,b\n1,0042,0042\n")
    assert all(part in message for part in ("0042", "BIGINT", "--null", "varve alter"))


def test_a_quoted_empty_cell_is_null_only_when_asked(t):
    t.snapshot(column("1"), "--key id")
    assert "--null" in t.refuse("snapshot", column('""'))
    t.snapshot(column('""'), "--null ''")
    assert values(t) == [None]


@pytest.mark.parametrize(
    ("first", "second", "kind", "read"),
    [
        ("1.25", "9" * 20, "decimal(38, 2)", Decimal),
        ("9007199254740993", "0.5", "decimal(38, 1)", Decimal),
        ("1.5e0", "9007199254740993", "decimal(18, 1)", Decimal),
        ("1", "1e+300", "double", float),
    ],
)
def test_widening_keeps_stored_values(t, first, second, kind, read):
    t.snapshot(column(first), "--key id")
    assert counts(t.snapshot(column(first, second))) == (1, 0, 0)
    assert t.types()["v"] == kind
    assert values(t) == [read(first), read(second)]


def test_no_widening_rounds_a_stored_value(t):
    t.write("upsert", column("9007199254740993"), "--key id")
    assert "1e+300" in t.refuse("upsert", "id,v\n2,1e+300\n")


def test_order_values_compare_across_a_widening(t):
    t.write("upsert", "id,seq,v\n1,10,a\n2,10,a\n", "--key id --order-by seq")
    assert t.write("upsert", "id,seq,v\n1,9.75,b\n2,10.25,b\n")["stale"] == 1
    assert values(t) == ["a", "b"]


@pytest.mark.parametrize(
    ("first", "second", "first_after"),
    [
        (None, 7, None),
        (None, {"a": [1]}, None),
        ([], [7], []),
        ([None], ["x"], [None]),
        ({}, {"a": 1}, {"a": None}),
        ({"a": None}, {"a": 1}, {"a": None}),
        ({"a": 1, "b": None}, {"a": 2, "b": True, "c": "x"}, {"a": 1, "b": None, "c": None}),
        ([{"a": 1}], [{"a": 0.5}], [{"a": 1}]),
    ],
)
def test_shapes_grow_and_stored_rows_stay(t, first, second, first_after):
    t.write("upsert", [{"id": 1, "v": first}], "--key id")
    t.write("upsert", [{"id": 2, "v": second}])
    assert values(t) == [first_after, second]
    assert t.query("SELECT v FROM t ORDER BY id") == [(first_after,), (second,)]
    assert counts(t.write("upsert", [{"id": 1, "v": first}])) == (0, 0, 0)


def test_the_order_of_day_and_month_is_proved_or_given(t):
    t.snapshot(column("3/4/2025", "4/25/2025"), "--key id")
    assert values(t)[0] == dt.date(2025, 3, 4)
    assert "--date-format" in t.refuse("upsert", column("25/6/2025"))
    t.write("upsert", column("5/6/2025"), "--date-format %d/%m/%Y")
    assert values(t)[0] == dt.date(2025, 6, 5)


def test_one_column_proves_the_decimal_mark_of_another(t):
    t.snapshot("id;price;stock\n1;1.234,50;1.500\n", "--key id")
    assert t.rows() == [(1, Decimal("1234.50"), 1500)]


@pytest.mark.parametrize(("mark", "value"), [("comma", Decimal("1.5")), ("point", 1500)])
def test_an_ambiguous_mark_is_asked_for(t, mark, value):
    dump = "id;v;version\n1;1,500;3.10\n"
    assert "--decimal-mark" in t.refuse("snapshot", dump, "--key id")
    t.snapshot(dump, f"--key id --decimal-mark {mark}")
    assert values(t) == [value]


@pytest.mark.parametrize(
    ("flag", "hint"), [("--schema 'v BIGNIT'", "BIGINT"), ("--date-format dd/mm/yyyy", "%d/%m/%Y")]
)
def test_a_mistyped_declaration_is_a_usage_error(t, flag, hint):
    assert hint in t.refuse("snapshot", column("1"), f"--key id {flag}", status=USAGE)
