"""Partitions. PyIceberg works out each row's partition again, and skips files by them."""

import datetime as dt
import math
import random
import resource
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyiceberg.expressions import EqualTo, GreaterThanOrEqual, IsNaN, IsNull, LessThan

from harness import REFUSED, USAGE, assert_mentions, counts, numbered, varve

STOCK = "id,wood,boards\n1,ash,12\n2,yew,7\n3,ash,5\n"
ROWS = [(1, "ash", 12), (2, "yew", 7), (3, "ash", 5)]
EPOCH = dt.datetime(1970, 1, 1)
MOMENTS = [
    EPOCH + dt.timedelta(hours=hours, microseconds=micros)
    for hours in (-600_000, -24 * 365, -24, -1, 0, 24 * 59, 474_768)
    for micros in (-1, 0)
]
COLUMNS = {
    "i": (pa.int32(), [-(2**31) + 10, -11, -10, -1, 0, 9, 10, 2**31 - 1]),
    "n": (pa.int64(), [-(2**62), -(2**31) - 1, -1, 0, 34, 2**31, 2**63 - 1]),
    "m": (pa.decimal128(9, 2), [Decimal(n).scaleb(-2) for n in (-1005, -128, -1, 0, 128, 1000)]),
    "w": (pa.decimal128(38, 1), [Decimal(f"{sign}{'7' * 26}.{n}") for sign in "+-" for n in "07"]),
    "s": (pa.string(), ["", "a", "a\0", "ab", "abc", "a/b c", "é😀x", "é😀y", "z" * 5000]),
    "b": (pa.binary(), [b"", b"\0", b"\0\1\2\3", b"\xff\xfe", b"\xff\xfe\xfd"]),
    "f": (pa.float32(), [-math.inf, -1.5, 0.0, 0.125, 2.0**100]),
    "o": (pa.bool_(), [False, True]),
    "d": (pa.date32(), sorted({moment.date() for moment in MOMENTS})),
    "c": (pa.time64("us"), [dt.time(), dt.time(22, 31, 8), dt.time(23, 59, 59, 999_999)]),
    "at": (pa.timestamp("us"), MOMENTS),
    "z": (pa.timestamp("us", "UTC"), [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]),
}
TERMS = [
    (pattern.format(column), column)
    for pattern, columns in [
        ("{}", COLUMNS),
        ("year({})", ["d", "at", "z"]),
        ("month({})", ["d", "at", "z"]),
        ("day({})", ["d", "at", "z"]),
        ("hour({})", ["at", "z"]),
        ("bucket(5, {})", ["i", "n", "m", "w", "s", "b", "d", "c", "at", "z"]),
        ("truncate(10, {})", ["i", "n", "m", "w"]),
        ("truncate(2, {})", ["s", "b"]),
    ]
    for column in columns
]


@pytest.fixture
def stock(t):
    t.snapshot(STOCK, "--key id --partition-by wood")
    return t


def spec(t):
    table = t.iceberg()
    name = table.schema().find_column_name
    return [f"{field.transform}({name(field.source_id)})" for field in table.spec().fields]


def live_files(t):
    table = t.iceberg()
    manifests = table.current_snapshot().manifests(table.io)
    return [entry.data_file for m in manifests for entry in m.fetch_manifest_entry(table.io)]


def partitions(t, content=0):
    return sorted((tuple(f.partition) for f in live_files(t) if f.content == content), key=repr)


def told(t, flags):
    return varve("alter", t.path, *flags).stderr


def assert_rows_are_in_their_partitions(t):
    table = t.iceberg()
    files = {file.file_path: file for file in live_files(t)}
    for path, file in files.items():
        rows = pq.ParquetFile(path).read()
        if file.content:
            targets = [files[name] for name in rows["file_path"].to_pylist() if name in files]
            assert {(f.spec_id, f.partition) for f in targets} <= {(file.spec_id, file.partition)}
            continue
        for at, field in enumerate(table.specs()[file.spec_id].fields):
            source = table.schema().find_field(field.source_id)
            column = rows[source.name]
            if pa.types.is_temporal(column.type):
                column = column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
            transform = field.transform.transform(source.field_type)
            assert {transform(value) for value in column.to_pylist()} == {file.partition[at]}


@pytest.mark.parametrize("seed", range(8))
def test_skipping_by_partition_hides_no_row(t, seed):
    """Between them the seeds use every transform on every type that it suits."""
    rng = random.Random(seed)
    terms = TERMS[seed::8]
    names = sorted({column for _, column in terms})
    schema = pa.schema([("id", pa.int64()), *((name, COLUMNS[name][0]) for name in names)])
    model = {}
    for term, name in terms:
        for key in rng.sample(sorted(model), len(model) // 8):
            del model[key]
        for key in rng.sample(range(30), 14):
            model[key] = {"id": key} | {n: rng.choice([None, *COLUMNS[n][1]]) for n in names}
        dump = pa.Table.from_pylist(list(model.values()), schema)
        t.snapshot(dump, f"--key id --partition-by '{term}, bucket(2, id)' --upkeep off")

        value = rng.choice([row[name] for row in model.values() if row[name] is not None])
        present = {key: row[name] for key, row in model.items() if row[name] is not None}
        for condition, wanted in [
            (IsNull(name), set(model) - set(present)),
            (EqualTo(name, value), {key for key, own in present.items() if own == value}),
            rng.choice(
                [
                    (LessThan(name, value), {k for k, own in present.items() if own < value}),
                    (GreaterThanOrEqual(name, value), {k for k in present if present[k] >= value}),
                ]
            ),
        ]:
            assert t.rows("id", row_filter=condition) == [(k,) for k in sorted(wanted)], condition
    assert_rows_are_in_their_partitions(t)
    assert sorted(t.records(), key=lambda row: row["id"]) == [model[key] for key in sorted(model)]
    assert t.query("SELECT id FROM t ORDER BY id") == [(key,) for key in sorted(model)]


def test_the_reading_commands_follow_a_row_that_moves(stock):
    assert counts(stock.upsert("id,wood,boards\n1,oak,12\n")) == (0, 1, 0)
    assert stock.query("SELECT id, wood FROM t ORDER BY id") == [(1, "oak"), (2, "yew"), (3, "ash")]
    assert stock.listed("get", "1") == [{"id": 1, "wood": "oak", "boards": 12}]
    assert {row["id"] for row in stock.listed("changes")} == {1}
    assert stock.rows(row_filter="wood = 'ash'") == [(3, "ash", 5)]


def test_a_partial_change_keeps_its_partition(stock):
    stock.upsert("id,boards\n2,8\n", "--partial")
    assert stock.rows(row_filter="wood = 'yew'") == [(2, "yew", 8)]


def test_each_partition_has_its_own_deletes_until_they_name_nothing(t):
    dump = "id,v\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(4))
    t.snapshot(dump, "--key id --partition-by v --upkeep off")
    t.upsert("id,v\n0,c\n1,c\n")
    assert partitions(t, content=1) == [("a",), ("b",)]
    t.upsert("id,v\n2,c\n")
    assert partitions(t, content=1) == [("b",)]
    assert t.rows() == [(0, "c"), (1, "c"), (2, "c"), (3, "b")]


@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
def test_upkeep_keeps_rows_in_their_partitions(t, mode):
    rng = random.Random(4)
    model = {key: key % 3 for key in range(60)}
    t.snapshot(
        [{"id": key, "v": value} for key, value in model.items()],
        f"--key id --partition-by v --write-mode {mode}",
    )
    for _ in range(14):
        moves = {key: rng.randrange(3) for key in rng.sample(range(60), 12)}
        t.upsert([{"id": key, "v": value} for key, value in moves.items()])
        model |= moves
    assert_rows_are_in_their_partitions(t)
    assert t.rows() == sorted(model.items())


def test_nan_and_both_zeros_are_partitions(t):
    def put(rows):
        batch = pa.table({"id": list(rows), "x": pa.array(rows.values(), pa.float32())})
        t.upsert(batch, "--key id --partition-by x --upkeep off")

    put({1: math.nan, 2: math.nan, 3: -0.0, 4: 0.0})
    put({5: math.nan, 6: math.nan})
    put({1: 0.5, 5: 0.5})
    assert repr(partitions(t)) == "[(-0.0,), (0.0,), (0.5,), (nan,), (nan,)]"
    assert repr(t.rows()) == "[(1, 0.5), (2, nan), (3, -0.0), (4, 0.0), (5, 0.5), (6, nan)]"
    assert t.rows("id", row_filter=IsNaN("x")) == [(2,), (6,)]


def test_fingerprints_follow_their_rows(t):
    dump = numbered(3000)
    t.snapshot(dump, "--key id --partition-by 'bucket(7, id)'")
    summary = t.snapshot(dump.replace("\n5,v5\n", "\n").replace(",v2000\n", ",new\n"))
    assert (counts(summary), summary["parsed"]) == ((0, 1, 1), 1)
    assert t.rows() == [(n, "new" if n == 2000 else f"v{n}") for n in range(3000) if n != 5]


def test_many_partitions_need_few_open_files(t):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    t.snapshot(numbered(150), "--key id --partition-by id", preexec_fn=limit)
    assert len(partitions(t)) == 150
    assert t.rows(row_filter="id = 123") == [(123, "v123")]


def test_countless_partitions_are_refused(t):
    message = t.refuse("snapshot", numbered(100_001), "--key id --partition-by v")
    assert_mentions(message, "100000 partitions", "--partition-by")


def test_a_new_spec_leaves_old_files_alone(stock):
    files = {file.file_path for file in live_files(stock)}
    assert "partitioned by bucket(2, id)" in told(stock, ["--partition-by", "bucket(2, id)"])
    assert {file.file_path for file in live_files(stock)} == files
    stock.upsert("id,wood,boards\n1,ash,13\n", "--upkeep off")
    assert "no longer partitioned" in told(stock, ["--partition-by", "none"])
    stock.upsert("id,wood,boards\n4,elm,1\n")
    assert_rows_are_in_their_partitions(stock)
    assert stock.rows() == [(1, "ash", 13), *ROWS[1:], (4, "elm", 1)]
    told(stock, ["--partition-by", "WOOD"])
    assert (stock.iceberg().spec().spec_id, len(stock.iceberg().specs())) == (0, 3)


def test_the_same_spec_again_commits_nothing(stock):
    before = stock.stored()
    stock.snapshot(STOCK, "--partition-by 'identity( \"wood\" )'")
    stock.snapshot(STOCK, "--partition-by boards --dry-run")
    assert stock.stored() == before


def test_names_may_need_quotes_and_never_clash_with_columns(t):
    dump = 'id,"a,(""b)",at,at_day,none,cut on\n1,x,2025-01-02,y,z,2025-03-04\n'
    terms = '"a,(""b)", Days(at), "none", bucket(id, 4), year(cut on)'
    t.snapshot(dump, f"--key id --partition-by '{terms}'")
    assert partitions(t) == [("x", 20090, "z", 0, 55)]
    assert "at_day" not in {field.name for field in t.iceberg().spec().fields}


@pytest.mark.parametrize(
    ("terms", "phrases"),
    [
        ("wod", ['"wod"', 'did you mean "wood"']),
        ("mnth(wood)", ["did you mean month"]),
        ("day(wood)", ["day(wood)", "date or timestamp", "VARCHAR"]),
        ("bucket(id)", ["bucket(16, id)"]),
        ("truncate(0, id)", ["from 1"]),
        ("bucket(4, id", ["the end"]),
        ("wood,", ["a column"]),
        ('"wood', ["closing quote"]),
        ("wood, Wood", ["keep one"]),
        ("boards", ["excludes"]),
    ],
)
def test_a_wrong_spec_is_a_usage_error(t, terms, phrases):
    flags = f"--key id --exclude boards --partition-by '{terms}'"
    assert_mentions(t.refuse("snapshot", STOCK, flags, USAGE), "--partition-by", *phrases)


def test_a_double_cannot_partition(t):
    flags = "--key id --schema 'boards DOUBLE' --partition-by boards"
    assert_mentions(t.refuse("snapshot", STOCK, flags, USAGE), '"boards"', "DECIMAL")


def test_compaction_sorts_within_the_partitions_of_the_new_spec(stock):
    stock.upsert("id,wood,boards\n4,ash,\n5,ash,-1\n6,yew,2\n2,yew,8\n", "--upkeep off")
    stock.do("alter", "--partition-by 'truncate(1, wood)'")
    stock.do("compact", "--sort-by boards")
    held = {f.partition[0]: pq.read_table(f.file_path)["id"].to_pylist() for f in live_files(stock)}
    assert held == {"a": [5, 3, 1, 4], "y": [6, 2]}
    assert counts(stock.upsert("id,wood,boards\n3,ash,6\n")) == (0, 1, 0)
    assert stock.rows("id", "boards") == [(1, 12), (2, 8), (3, 6), (4, None), (5, -1), (6, 2)]


def test_a_partition_beyond_its_type_is_refused(t):
    flags = "--key id --schema 'n DECIMAL(3,2)' --partition-by 'truncate(100, n)'"
    assert_mentions(t.refuse("snapshot", "id,n\n1,-9.99\n", flags, REFUSED), "-9.99", "--schema")


def test_a_source_column_may_be_renamed(stock):
    stock.do("alter", "--rename wood=timber")
    stock.upsert("id,timber,boards\n2,ash,7\n")
    assert spec(stock) == ["identity(timber)"]
    assert stock.rows("id", row_filter="timber = 'ash'") == [(1,), (2,), (3,)]


def test_a_source_column_goes_only_with_its_partitions(stock):
    refused = varve("alter", stock.path, "--drop", "wood", status=USAGE).stderr
    assert_mentions(refused, '"wood"', "--partition-by none")
    assert_mentions(stock.refuse("snapshot", STOCK, "--exclude wood", USAGE), '"wood"')
    stock.do("alter", "--drop wood --partition-by none")
    assert stock.rows() == [(1, 12), (2, 7), (3, 5)]


def test_a_source_column_that_widens_leaves_old_snapshots_readable(t):
    first = t.snapshot(STOCK, "--key id --partition-by 'boards, bucket(4, boards)'")["snapshot_id"]
    t.upsert("id,wood,boards\n2,yew,7.5\n")
    assert spec(t) == ["identity(boards)", "bucket[4](boards)"]
    assert_rows_are_in_their_partitions(t)
    assert t.rows("id", row_filter="boards = 7.5 OR boards = 12.0") == [(1,), (2,)]
    assert t.rows(snapshot_id=first) == ROWS
    assert t.query("SELECT * FROM t ORDER BY id", f"--at {first}") == ROWS
    t.do("rollback", str(first))
    t.upsert("id,wood,boards\n2,yew,5\n")
    assert t.iceberg().spec().spec_id == 0
    assert t.rows("id", row_filter="boards = 5") == [(2,), (3,)]


def test_a_promoted_source_column_keeps_its_spec(t):
    t.snapshot(STOCK, "--key id --schema 'boards INTEGER' --partition-by boards")
    t.upsert(f"id,wood,boards\n1,ash,{2**40}\n", "--schema 'boards BIGINT'")
    assert len(t.iceberg().specs()) == 1
    assert t.rows("id", row_filter="boards >= 7") == [(1,), (2,)]


def test_a_new_type_must_suit_the_transform(t):
    t.snapshot("id,at\n1,2025-01-02\n", "--key id --partition-by 'day(at)'")
    refused = varve("alter", t.path, "--retype", "at VARCHAR", status=USAGE).stderr
    assert_mentions(refused, "day(at)", "VARCHAR")
    t.do("alter", "--retype 'at TIMESTAMP'")
    assert t.rows("id", row_filter="at = '2025-01-02T00:00:00'") == [(1,)]


def test_a_column_of_nulls_joins_the_spec_with_its_first_value(t):
    result = t.run("upsert", "id,v,at\n1,a,\n", "--key id --partition-by 'v, month(at)'")
    assert "only NULLs" in result.stderr
    assert spec(t) == ["identity(v)"]
    t.upsert("id,v,at\n2,a,1970-03-01\n", "--upkeep off")
    assert partitions(t) == [("a", 2), ("a",)]
    assert t.rows("id", row_filter="at IS NULL") == [(1,)]
    assert t.iceberg().inspect.files().num_rows == 2


def dated(days):
    """A million rows over so many days, and a few that are far from them."""
    made = pa.array([-20_000, *range(20_000, 20_000 + days), 2_000_000], pa.int32())
    picks = pa.array(range(1_000_000), pa.int32())
    spread = pc.add(pc.divide(pc.multiply(picks.cast(pa.int64()), days), 1_000_000), 1)
    spread = pc.if_else(pc.less(picks, 2), pc.multiply(picks, days + 1), spread)
    column = made.take(spread).cast(pa.date32())
    return pa.table({"id": picks, "updated": column, "made": column})


@pytest.mark.parametrize(("days", "chosen"), [(1, "day(made)"), (90, "month(made)"), (900, "none")])
def test_auto_goes_by_volume(t, days, chosen):
    result = t.run("snapshot", dated(days), "--key id --partition-by auto")
    assert f"chose {chosen}" in result.stderr
    assert (spec(t) or ["none"]) == [chosen]


def test_auto_decides_once_there_are_rows_and_then_no_more(t):
    flags = "--key id --partition-by auto"
    assert "once the table has rows" in t.run("upsert", dated(1).slice(0, 0), flags).stderr
    assert "chose none" in t.run("upsert", dated(1).slice(0, 5)).stderr
    assert "chose" not in t.run("upsert", dated(1), flags).stderr
    assert spec(t) == []
    told(t, ["--partition-by", "none"])
    assert "chose day(made)" in told(t, ["--partition-by", "auto"])
