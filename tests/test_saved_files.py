"""Files as people save them give the clean file's table, or a refusal that names the flag."""

import csv
import gzip
import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import Table, counts, numbered

HEADER = ["id", "name", "price"]
ROWS = [
    (1, "Zoë “Z” Ash", Decimal("1.50")),
    (2, 'Bo; "the|2nd",\tjr', Decimal("20.25")),
    (3, "two\nlines", None),
]


def saved(header=HEADER, rows=ROWS, delimiter=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="\r\n", **options).writerows(
        [header, *rows]
    )
    return out.getvalue().replace("\r\n", end)


CLEAN = saved()
DECIMAL_COMMAS = [(n, name, price and str(price).replace(".", ",")) for n, name, price in ROWS]
SAVED = {
    "mark": CLEAN.encode("utf-8-sig"),
    "crlf": saved(end="\r\n"),
    "cr": saved(end="\r"),
    "doubled-cr": saved(end="\r\r\n"),
    "no-final-newline": CLEAN[:-1],
    "tabs": saved(delimiter="\t"),
    "pipes": saved(delimiter="|"),
    "semicolons": saved(rows=DECIMAL_COMMAS, delimiter=";").encode("cp1252"),
    "sep-line": "sep=;\n" + saved(delimiter=";"),
    "utf-16": saved(delimiter="\t").encode("utf-16"),
    "utf-16le-no-mark": CLEAN.encode("utf-16-le"),
    "utf-16be-no-mark": CLEAN.encode("utf-16-be"),
    "utf-16-gzip": gzip.compress(CLEAN.encode("utf-16")),
    "title": "Prices\n" + CLEAN,
    "padded-title": "Prices,,\n,,\n" + CLEAN,
    "notes": "Made by,Jo\nMade on,2025-01-02\n\n" + CLEAN,
    "blank-rows": "\n" + saved(end="\n\n") + "  \n",
    "trailing-delimiters": saved(end=",\n"),
    "parts": (saved(rows=ROWS[:1]), saved(rows=ROWS[1:], delimiter="\t").encode("utf-16")),
    "joined-parts": saved(rows=ROWS[:1]) + saved(rows=ROWS[1:]),
}


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_the_clean_table(t, name, key):
    t.snapshot(SAVED[name], key)
    assert list(t.types()) == HEADER
    assert t.rows() == ROWS
    assert counts(t.snapshot(CLEAN)) == (0, 0, 0)
    assert counts(t.snapshot(SAVED[name])) == (0, 0, 0)


def test_change_files_are_read_the_same_way(t):
    t.write("upsert", SAVED["semicolons"], "--key id")
    assert counts(t.write("upsert", SAVED["notes"].encode("utf-16"))) == (0, 0, 0)
    assert t.rows() == ROWS


def test_json_may_be_utf16(t):
    t.snapshot(t.file('{"id": 1, "name": "Zoë"}\r\n'.encode("utf-16"), "export.txt"), "--key id")
    assert t.rows() == [(1, "Zoë")]


def test_parquet_is_known_by_its_content(t):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": [1, 2]}), out)
    t.snapshot(t.file(gzip.compress(out.getvalue()), "export"), "--key id")
    assert t.rows() == [(1,), (2,)]


def test_standard_input_may_be_compressed(t):
    t.do("snapshot", "- --key id", stdin=gzip.compress(SAVED["semicolons"]))
    assert t.rows() == ROWS


def test_a_row_of_delimiters_is_data_only_without_a_key(t, tmp_path):
    dump = "id,v\n1,a\n,\n"
    t.snapshot(dump, "--key id")
    assert t.rows() == [(1, "a")]
    keyless = Table(tmp_path / "keyless")
    keyless.snapshot(dump, "--no-key")
    assert keyless.rows() == [(1, "a"), (None, None)]


@pytest.mark.parametrize(
    ("dump", "flag", "rows"),
    [
        ("a;b, c\nw;x, y\n", "--delimiter ';'", [("w", "x, y")]),
        ("Made by,Jo\n\na,b\n1,x\n", "--skip-lines 2", [(1, "x")]),
        ("tag\nw;x\ny;z\n", "--skip-lines 0", [("w;x",), ("y;z",)]),
        ("1,2\n3,4\n", "--no-header --schema 'a BIGINT, b BIGINT'", [(1, 2), (3, 4)]),
        (b"a\n\xe9\n\xc3\xa9\n", "--encoding windows-1252", [("Ã©",), ("é",)]),
    ],
    ids=["delimiter", "notes", "one-column", "no-header", "encoding"],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(t, dump, flag, rows):
    assert flag.split()[0] in t.refuse("snapshot", dump, "--no-key")
    t.snapshot(dump, f"--no-key {flag}")
    assert t.rows() == rows


def test_what_was_assumed_is_said(t):
    said = t.run("snapshot", ("Prices\n" + CLEAN).encode("cp1252"), "--key id").stderr
    assert "--skip-lines" in said
    assert "Windows-1252" in said


def test_an_unnamed_column_is_kept_when_it_has_values(t):
    t.snapshot(",id,\n0,7,\n", "--key id")
    assert t.records() == [{"unnamed_1": 0, "id": 7}]


def test_a_late_value_under_no_name_is_not_dropped(t):
    dump = numbered(20_000).replace("\n", ",\n") + "20000,v,late\n"
    flag = "--schema 'unnamed_3 VARCHAR'"
    assert flag in t.refuse("snapshot", dump, "--key id")
    t.snapshot(dump, f"--key id {flag}")
    assert t.rows()[-1] == (20_000, "v", "late")


def test_the_same_bytes_can_mean_other_values(t):
    t.snapshot("a,b\nw,x;y\n", "--no-key")
    t.snapshot("a;b\nw,x;y\n", "--max-deletes 100%")
    assert t.rows() == [("w,x", "y")]


@pytest.mark.parametrize(
    "ending", [b'50,"v', b"50", b"50\n"], ids=["open-quote", "short", "short-line"]
)
def test_max_errors_does_not_excuse_a_cut(t, ending):
    t.snapshot(numbered(51), "--key id")
    message = t.refuse("snapshot", numbered(50).encode() + ending, "--max-errors 10")
    assert "line 52" in message
    assert "cut off" in message


def test_a_missing_part_is_refused(t, tmp_path):
    for part in range(3):
        t.file(numbered(5, start=5 * part), f"dump/part-{part}.csv")
    t.snapshot(tmp_path / "dump", "--key id")
    (tmp_path / "dump/part-1.csv").unlink()
    assert "part-1.csv is missing" in t.refuse("snapshot", tmp_path / "dump")


def test_the_portable_scanner_sees_the_same_records(t):
    rows = [(n, ['5" pipe', '"a\r\n""b"""', "plain"][n % 3]) for n in range(100_000)]
    dump = "id,v\r\n" + "".join(f"{n},{v}\r\n" for n, v in rows)
    t.snapshot(dump, "--key id")
    changed = dump.replace("\n50000,plain", "\n50000,new")
    assert counts(t.snapshot(changed, env={"VARVE_SIMD": "off"})) == (0, 1, 0)
    assert t.rows()[49_998:50_001] == [(49_998, '5" pipe'), (49_999, 'a\r\n"b"'), (50_000, "new")]
