"""What is on disk, and what becomes of it under races, crashes, damage and scarcity."""

import math
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFileContent

from harness import FAILED, Table, assert_mentions, command, counts, numbered


def rows_of(count, start=0):
    return [(n, f"v{n}") for n in range(start, start + count)]


def live_files(table, content):
    iceberg = table.iceberg()
    manifests = iceberg.current_snapshot().manifests(iceberg.io)
    entries = (entry for each in manifests for entry in each.fetch_manifest_entry(iceberg.io))
    return [entry.data_file for entry in entries if entry.data_file.content == content]


def local(file):
    return Path(file.file_path.removeprefix("file://"))


def test_a_small_file_has_dictionaries_only_where_values_repeat(t):
    rows = [(n, "ab"[n % 2]) for n in range(100)]
    t.snapshot("id,v\n" + "".join(f"{n},{v}\n" for n, v in rows), "--key id")
    (file,) = live_files(t, DataFileContent.DATA)
    group = pq.read_metadata(local(file)).row_group(0)
    columns = map(group.column, range(group.num_columns))
    assert [column.path_in_schema for column in columns if column.has_dictionary_page] == ["v"]
    assert t.rows() == rows


def test_a_change_adds_its_rows_and_position_deletes(t):
    t.snapshot(numbered(2000), "--key id")
    loaded = {local(file): local(file).read_bytes() for file in live_files(t, DataFileContent.DATA)}
    t.snapshot(numbered(1998, start=2).replace(",v700\n", ",edited\n"))

    assert sum(file.record_count for file in live_files(t, DataFileContent.DATA)) == 2001
    assert all(path.read_bytes() == content for path, content in loaded.items())
    assert live_files(t, DataFileContent.EQUALITY_DELETES) == []
    deleted = []
    for file in live_files(t, DataFileContent.POSITION_DELETES):
        places = [(row["file_path"], row["pos"]) for row in pq.read_table(local(file)).to_pylist()]
        assert places == sorted(places)
        deleted += [pq.read_table(path)["id"][pos].as_py() for path, pos in places]
    assert sorted(deleted) == [0, 1, 700]
    assert t.iceberg().properties["write.delete.mode"] == "merge-on-read"


def test_each_data_file_is_alone_in_a_numbered_folder_and_leads_with_its_positions(t):
    t.snapshot(numbered(3000), "--key id")
    t.upsert(numbered(5, start=3000))
    assert list(t.types()) == ["id", "v"]
    files = live_files(t, DataFileContent.DATA)
    assert len(files) > 1
    for path in map(local, files):
        assert list(path.parent.iterdir()) == [path]
        assert any(character.isdigit() for character in path.parent.name)
        rows = pq.ParquetFile(path).read()
        assert rows.column_names[0] == "_varve_pos"
        assert rows[0].to_pylist() == list(range(len(rows)))


EXTREMES = {
    "BIGINT": [-(2**63), 2**63 - 1, 0],
    "DECIMAL(9,2)": ["-1.28", "1.28", "0.00"],
    "DECIMAL(38,0)": [1 - 10**38, 2**64, -1],
    "DOUBLE": ["-1e300", "NaN", "5e-324"],
    "VARCHAR": ["a" * 300, "\U0010ffff" * 300, "\u00e9"],
    "DATE": ["0001-01-01", "9999-12-31", "1969-12-31"],
    "TIMESTAMP": [
        "1969-12-31 23:59:59.999999",
        "2262-04-12 00:00:00.000001",
        "2000-01-01 00:00:00",
    ],
}


@pytest.mark.parametrize("kind", EXTREMES)
def test_bounds_and_counts_are_true_of_each_file(t, kind):
    records = "".join(f"{key},{value}\n" for key, value in enumerate([*EXTREMES[kind], ""]))
    t.snapshot(f"id,x\n{records}", f"--key id --schema 'x {kind}'")
    field = t.iceberg().schema().find_field("x")
    files = live_files(t, DataFileContent.DATA)
    assert sum(file.null_value_counts[field.field_id] for file in files) == 1
    for file in files:
        assert file.file_size_in_bytes == local(file).stat().st_size
        column = pq.ParquetFile(local(file)).read()["x"]
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if kind == "DATE" else pa.int64())
        values = [
            v for v in column.drop_null().to_pylist() if kind != "DOUBLE" or not math.isnan(v)
        ]
        lower, upper = (
            bounds.get(field.field_id) for bounds in (file.lower_bounds, file.upper_bounds)
        )
        # NaN and text that cannot be rounded up may go without a bound.
        assert not values or kind in ("DOUBLE", "VARCHAR") or None not in (lower, upper)
        assert lower is None or all(from_bytes(field.field_type, lower) <= v for v in values)
        assert upper is None or all(from_bytes(field.field_type, upper) >= v for v in values)


def test_commits_are_labelled_append_or_overwrite(t):
    for dump in (numbered(5), numbered(6), numbered(6).replace("v0", "new"), numbered(5, start=1)):
        t.snapshot(dump, "--key id")
    snapshots = sorted(t.iceberg().snapshots(), key=lambda snapshot: snapshot.sequence_number)
    labels = [snapshot.summary.operation.value for snapshot in snapshots]
    assert labels == ["append", "append", "overwrite", "overwrite"]


def test_state_lies_beside_the_table_and_each_commit_names_it(t):
    t.snapshot(numbered(5), "--key id")
    t.upsert("id,v\n1,new\nx,bad\n", "--max-errors 1")
    assert sorted(path.name for path in t.path.iterdir()) == ["data", "metadata"]
    assert {path.suffix for path in (t.path / "data").rglob("*") if path.is_file()} == {".parquet"}

    def state_named(properties):
        names = {path.name for path in t.state.rglob("*") if path.is_file()}
        return {Path(value).name for value in properties.values()} & names

    iceberg = t.iceberg()
    named = state_named(iceberg.current_snapshot().summary.additional_properties)
    assert len(named) == 1
    assert state_named(iceberg.properties) == named


@pytest.mark.parametrize("verb", ["snapshot", "upsert"])
def test_a_run_that_changes_nothing_writes_nothing(t, verb):
    first = t.write(verb, numbered(300), "--key id")
    before = t.stored()
    again = t.write(verb, numbered(300))
    assert (again["unchanged"], again["snapshot_id"]) == (300, first["snapshot_id"])
    assert t.stored() == before


@pytest.mark.parametrize("verb", ["snapshot", "upsert"])
def test_lost_state_stops_writes_but_not_reads(t, verb):
    t.snapshot(numbered(5), "--key id")
    shutil.rmtree(t.state)
    assert_mentions(t.refuse(verb, numbered(6), status=FAILED), "varve repair")
    assert t.query("SELECT count(*) FROM t") == [(5,)]


DAMAGE = {
    "removed": lambda path: path.unlink(),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "scrambled": lambda path: path.write_bytes(
        bytes(byte ^ (at % 29 == 28) for at, byte in enumerate(path.read_bytes()))
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_state_file_stops_the_write_or_does_no_harm(tmp_path, damage):
    t, saved = Table(tmp_path / "live" / "t"), tmp_path / "saved"
    t.snapshot(numbered(200), "--key id")
    t.snapshot(numbered(200, start=5))
    dump = t.file(numbered(200, start=9).replace(",v50\n", ",edited\n"))
    expected = [(n, "edited" if n == 50 else v) for n, v in rows_of(200, start=9)]
    shutil.copytree(t.path.parent, saved)
    stopped = 0
    for path in [path for path in t.state.rglob("*") if path.is_file()]:
        DAMAGE[damage](path)
        result = t.run("snapshot", dump, status=None)
        if result.returncode:
            assert result.returncode == FAILED, result.stderr
            assert_mentions(result.stderr, "varve repair")
            stopped += 1
        assert t.rows() == (rows_of(200, start=5) if result.returncode else expected), path
        shutil.rmtree(t.path.parent)
        shutil.copytree(saved, t.path.parent)
    assert stopped >= 2, "neither the state file nor the index can be spared"


def test_a_lagging_version_hint_loses_no_commit(t):
    hint = t.path / "metadata" / "version-hint.text"
    t.upsert(numbered(1), "--key id")
    lagging = hint.read_bytes()
    t.upsert(numbered(1, start=1))
    hint.write_bytes(lagging)
    t.upsert(numbered(1, start=2))
    assert t.rows() == rows_of(3)


def race(t, verb, contents):
    files = [t.file(content) for content in contents]
    with ThreadPoolExecutor(len(files)) as pool:
        return list(pool.map(lambda file: t.write(verb, file, "--key id"), files))


def test_racing_writers_all_land_from_the_tables_creation_on(t):
    for start in (0, 400):
        shared = "-1,shared\n"
        summaries = race(t, "upsert", [numbered(100, start + 100 * n) + shared for n in range(4)])
        assert sum(summary["inserted"] for summary in summaries) == 400 + (start == 0)
    assert t.rows() == [(-1, "shared"), *rows_of(800)]
    assert len(t.iceberg().snapshots()) == 8


def test_of_racing_dumps_the_last_to_commit_is_the_table(t):
    t.snapshot(numbered(1000), "--key id")
    starts = (10, 20, 30)
    summaries = race(t, "snapshot", [numbered(1000, start) for start in starts])
    committed = [int(summary["snapshot_id"]) for summary in summaries]
    last = committed.index(t.iceberg().current_snapshot().snapshot_id)
    assert t.rows() == rows_of(1000, starts[last])


def test_a_killed_writer_leaves_the_old_table_or_the_new(t):
    began = time.monotonic()
    t.snapshot(numbered(5000), "--key id")
    duration = time.monotonic() - began
    for step in range(1, 7):
        old, new = rows_of(5000, 100 * (step - 1)), rows_of(5000, 100 * step)
        dump = t.file(numbered(5000, 100 * step))
        arguments = command(*t.arguments("snapshot", dump))
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as writer:
            time.sleep(duration * step / 6)
            writer.kill()
        assert t.rows() in (old, new)
        t.snapshot(dump)
        assert t.rows() == new


def files_up_to(size):
    """Makes a longer write fail, as it does on a full disk."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.mark.parametrize(("rows", "size"), [(3, 0), (3, 300), (3, 1500), (20_000, 30_000)])
def test_a_full_disk_leaves_the_table_as_it_was(t, rows, size):
    t.snapshot(numbered(2), "--key id")
    dump = numbered(rows, start=1)
    message = t.refuse("snapshot", dump, status=FAILED, preexec_fn=files_up_to(size))
    assert "too large" in message
    assert counts(t.snapshot(dump)) == (rows - 1, 0, 1)
    assert t.rows() == rows_of(rows, start=1)


# A child starts with its parent's peak, so a small process stands between pytest and the command.
PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def peak_megabytes(table, dump, flags):
    arguments = command(*table.arguments("snapshot", dump, flags))
    return int(subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK, *arguments]))


def test_a_dump_several_times_the_memory_limit(t, tmp_path):
    limit, count, rng = 32, 400_000, random.Random(7)
    texts = pa.array(rng.randbytes(160).hex() for _ in range(count + 1000))
    first = pa.table({"id": range(count), "text": texts[:count]})
    edited = pa.table({"id": range(1000, 2000), "text": texts[count:]})
    second = pa.concat_tables([edited, first[2000:]])
    dump, spill = tmp_path / "dump.csv", tmp_path / "spill"
    spill.mkdir()
    flags = f"--key id --memory-limit {limit}MB --temp-dir {spill} --threads 2"
    idle = peak_megabytes(Table(tmp_path / "tiny"), numbered(1), flags)
    for rows, more in ((first, ""), (second, ""), (first, "--full-parse")):
        pyarrow.csv.write_csv(rows, dump)
        assert dump.stat().st_size > 3.5 * limit * 2**20
        peak = peak_megabytes(t, dump, f"{flags} {more}")
        assert t.iceberg().scan().to_arrow().cast(rows.schema).sort_by("id").equals(rows)
        assert list(spill.iterdir()) == []
        # The sanitizer holds on to freed memory.
        assert "ASAN_OPTIONS" in os.environ or peak - idle < 2 * limit
