"""The same rows give the same table, however they are carried."""

import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pytest
import zstandard

from harness import FAILED, assert_mentions, counts, numbered, parquet

ROWS = [
    (1, "ash, white", Decimal("4.50"), dt.date(2030, 1, 31), True),
    (2, "", None, None, False),
    (3, None, Decimal("-0.05"), dt.date(1969, 12, 31), None),
]
NAMES = ["id", "wood", "price", "felled", "dry"]
CSV = b"""id,wood,price,felled,dry
1,"ash, white",4.50,2030-01-31,true
2,"",,,false
3,,-0.05,1969-12-31,
"""
OBJECTS = [
    b'{"id":1,"wood":"ash, white","price":4.50,"felled":"2030-01-31","dry":true}',
    b'{"dry":false,"id":2,"wood":"","price":null,"felled":null}',
    b'{"id":3,"wood":null,"price":-0.05,"felled":"1969-12-31","dry":null}',
]
JSON_LINES = b"\n".join(OBJECTS)
PARQUET = parquet(pa.table(list(zip(*ROWS, strict=True)), NAMES))
CARRIERS = {
    "stock.csv.gz": gzip.compress(CSV),
    "stock.csv.zst": zstandard.compress(CSV),
    "members.csv.gz": gzip.compress(CSV[:40]) + gzip.compress(CSV[40:]),
    "frames.csv.zst": zstandard.compress(CSV[:40]) + zstandard.compress(CSV[40:]),
    "stock.parquet": PARQUET,
    "stock.parquet.gz": gzip.compress(PARQUET),
    "stock.jsonl": JSON_LINES,
    "stock.jsonl.zst": zstandard.compress(JSON_LINES),
    "stock.json": b"[\n  " + b",\n  ".join(OBJECTS) + b"\n]\n",
    "unnamed-gzip": gzip.compress(CSV),
    "unnamed-parquet": PARQUET,
}


@pytest.mark.parametrize("name", CARRIERS)
def test_every_carrier_gives_the_rows_of_the_plain_csv(t, name):
    t.snapshot(t.file(CARRIERS[name], name), "--key id")
    assert t.rows() == ROWS
    assert t.snapshot(CSV)["unchanged"] == 3


@pytest.mark.parametrize("name", ["stock.csv.gz", "stock.parquet", "stock.json"])
def test_standard_input_is_recognised_by_its_content(t, name):
    t.snapshot(CSV, "--no-key")
    assert t.snapshot((), "-", stdin=CARRIERS[name])["unchanged"] == 3


def test_standard_input_can_be_read_twice_to_widen_a_column(t):
    t.snapshot((), "- --key id", stdin=numbered(30_000))
    assert counts(t.snapshot((), "-", stdin=f"{numbered(30_000)}{10**22},far\n")) == (1, 0, 0)
    assert t.rows()[-2:] == [(29_999, "v29999"), (10**22, "far")]


def test_a_refusal_names_standard_input(t):
    message = t.refuse("snapshot", (), "- --key id", stdin='id,v\n1,"open')
    assert_mentions(message, "standard input", "line 2")


def test_compression_does_not_hide_known_records(t):
    t.snapshot(numbered(500), "--key id")
    summary = t.snapshot(t.file(zstandard.compress(numbered(501).encode()), "next.csv.zst"))
    assert (summary["inserted"], summary["parsed"]) == (1, 1)


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


LONG = numbered(3000).encode()
BROKEN = {
    "no-trailer.csv.gz": gzip.compress(LONG)[:-4],
    "bad-checksum.csv.gz": flip(gzip.compress(LONG), -6),
    "cut.csv.zst": zstandard.compress(LONG)[:-1],
    "bad-checksum.csv.zst": flip(zstandard.ZstdCompressor(write_checksum=True).compress(LONG), -1),
    "no-footer.parquet": PARQUET[:-9],
    "unclosed.json": b'[{"id": 1, "v": "a"}, {"id": 2, "v": "b"}',
    "cut.jsonl": b'{"id": 1, "v": "a"}\n{"id": 2, "v": "b',
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_container_is_refused_however_much_is_forgiven(t, name):
    t.snapshot(numbered(3), "--key id")
    message = t.refuse("snapshot", t.file(BROKEN[name], name), "--max-errors 9 --max-deletes 100%")
    assert_mentions(message, name)


def test_a_file_that_does_not_exist_is_named(t, tmp_path):
    t.snapshot(numbered(3), "--key id")
    message = t.refuse("snapshot", (numbered(4), tmp_path / "absent.csv"), status=FAILED)
    assert_mentions(message, "absent.csv")


def test_parts_may_differ_in_format_and_column_order(t):
    parts = ("id,v\n1,a", "v,id\nb,2\n", "id,v\n", pa.table({"id": [3], "v": ["c"]}))
    t.snapshot((*parts, [{"v": "d", "id": 4}]), "--key id")
    assert t.rows() == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]


def test_inference_holds_across_parts(t):
    t.snapshot(("id,bin\n1,15\n", "id,bin\n2,015\n"), "--key id")
    assert t.rows() == [(1, "15"), (2, "015")]


def test_a_part_that_lacks_a_column_is_refused(t):
    t.snapshot(numbered(2), "--key id")
    message = t.refuse("snapshot", (numbered(2), t.file("id\n2\n", "narrow.csv")))
    assert_mentions(message, "narrow.csv", "--missing-columns")


def save_parts(t, numbers):
    paths = [t.file(numbered(10, start=10 * n), f"export/part-{n:05}.csv") for n in numbers]
    return paths[0].parent


def test_a_folder_is_one_dump_without_its_markers(t):
    t.file("", "export/_SUCCESS")
    t.file("not a dump", "export/.part-00000.csv.crc")
    assert t.snapshot(save_parts(t, range(3)), "--key id")["inserted"] == 30


def test_a_gap_in_numbered_parts_is_refused(t):
    assert_mentions(t.refuse("snapshot", save_parts(t, [0, 1, 3]), "--key id"), "part-00002.csv")


def test_a_lost_first_part_is_a_gap(t):
    assert_mentions(t.refuse("snapshot", save_parts(t, [1, 2]), "--key id"), "part-00000.csv")


def test_a_record_count_vouches_for_parts_with_a_gap(t):
    folder = save_parts(t, [0, 1, 3])
    assert_mentions(t.refuse("snapshot", folder, "--key id"), "--expect-rows")
    assert_mentions(t.refuse("snapshot", folder, "--key id --expect-rows 40"), "30 records")
    assert t.snapshot(folder, "--key id --expect-rows 30")["inserted"] == 30


def test_a_dump_that_spark_has_not_finished_is_refused(t):
    folder = save_parts(t, [0, 1])
    t.file(numbered(5, start=20), "export/_temporary/0/part-00002.csv")
    assert_mentions(t.refuse("snapshot", folder, "--key id"), "_temporary", "--expect-rows")
    t.file("", "export/_SUCCESS")
    assert t.snapshot(folder, "--key id")["inserted"] == 20


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
    ],
)
def test_the_folder_of_a_lake_table_is_no_input(t, marker, kind):
    t.file("{}", f"export/{marker}")
    assert_mentions(t.refuse("upsert", save_parts(t, [0]), "--key id"), kind)


@pytest.mark.parametrize("name", ["day.csv.bak", "day.csv~", "next.csv.tmp", "next.csv.PART"])
def test_a_leftover_file_is_read_only_when_named(t, name):
    folder = t.file("id,wood\n1,oak\n", "drop/day.csv").parent
    leftover = t.file("id,wood\n1,as", f"drop/{name}")
    assert_mentions(t.refuse("upsert", folder, "--key id"), name)
    assert t.upsert(leftover, "--key id")["inserted"] == 1


def test_dms_folders_of_two_tables_are_not_merged(t):
    logs = t.file("id,name\n1,oak\n", "mill/logs/LOAD00000001.csv").parent
    staff = t.file("id,name\n2,Ines\n", "mill/staff/LOAD00000001.csv").parent
    assert_mentions(t.refuse("upsert", logs.parent, "--key id"), "logs", "staff", "two tables")
    assert t.upsert((logs, staff), "--key id")["inserted"] == 2


def test_values_in_folder_names_are_not_lost_silently(t):
    north = t.file("id\n1\n", "yards/yard=north/a.csv").parent
    t.file("id\n2\n", "yards/yard=north/more/b.csv")
    t.file("id\n3\n", "yards/yard=south/a.csv")
    assert not t.run("upsert", north, "--key id").stderr
    assert_mentions(t.run("upsert", north.parent).stderr, "yard=south", "adds no column")


@pytest.mark.parametrize(
    "rounded",
    ["id\n4.00638E+12\n", "id;v\n4,00638E+12;\n", pa.table({"id": [float(2**60 + 1)]})],
    ids=["spreadsheet", "decimal-comma", "double"],
)
def test_a_key_that_was_rounded_names_no_row(t, rounded):
    t.upsert("id\n4006381333931\n", "--key id")
    assert_mentions(t.refuse("upsert", rounded), '"id"', "last digits")
    assert t.upsert("id\n4.006381333931E+12\n")["unchanged"] == 1
    assert t.upsert(pa.table({"id": [4006381333931.0]}))["unchanged"] == 1


def test_a_misfit_names_only_flags_that_help(t):
    t.upsert("id,price\n1,4.50\n", "--key id")
    assert "--null" not in t.refuse("upsert", "id,price\nx,4.50\n")
    quoted = [{"id": 1, "price": "4.75"}]
    assert_mentions(t.refuse("upsert", quoted), "--schema declares")
    assert t.upsert(quoted, "--schema 'price DECIMAL(18,2)'")["updated"] == 1


def test_an_empty_folder_is_refused(t, tmp_path):
    t.snapshot(numbered(3), "--key id")
    (tmp_path / "export").mkdir()
    assert_mentions(t.refuse("snapshot", tmp_path / "export"), "export")


def test_a_file_name_is_never_a_pattern(t):
    t.file(pa.table({"id": [2]}), "it's a.parquet")
    t.snapshot(t.file(pa.table({"id": [1]}), "it's [a]*.parquet"), "--key id")
    assert t.rows() == [(1,)]


def test_a_dump_without_a_header_is_remembered_as_such(t):
    t.snapshot("1,ash\n2,yew\n", "--no-header --key id --schema 'id INTEGER, wood VARCHAR'")
    assert counts(t.snapshot("1,elm\n2,yew\n")) == (0, 1, 0)
    assert t.records(row_filter="id = 1") == [{"id": 1, "wood": "elm"}]


def test_a_parquet_dump_of_many_row_groups_keeps_its_order_of_arrival(t):
    rows = pa.table({"id": [n % 1000 for n in range(20_000)], "n": range(20_000)})
    t.snapshot(t.file(parquet(rows, row_group_size=700), "a.parquet"), "--key id --duplicates last")
    assert t.rows() == [(n, 19_000 + n) for n in range(1000)]


def test_a_field_that_some_json_records_lack_is_null(t):
    t.snapshot([{"id": 1, "v": "a"}, {"id": 2, "v": "b"}], "--key id")
    assert counts(t.snapshot([{"id": 1}, {"id": 2, "v": "b"}])) == (0, 1, 0)
    assert t.rows() == [(1, None), (2, "b")]


def test_a_field_that_every_json_record_lacks_is_a_missing_column(t):
    t.snapshot([{"id": 1, "wood": "ash"}], "--key id")
    assert_mentions(t.refuse("snapshot", [{"id": 1}]), "wood", "--missing-columns")


def test_a_json_dump_is_never_taken_for_an_envelope(t):
    row = {"id": 1, "op": "d", "before": {"id": 1}, "after": None, "source": {"lsn": 4}}
    t.snapshot(t.file(json.dumps([row]), "audit.json"), "--key id")
    assert t.records() == [row]
