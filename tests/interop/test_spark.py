"""Spark, with executors in processes of their own. The command writes a twin of each table.

This file runs itself again where there is only loopback.
"""

import datetime as dt
import os
import signal
import subprocess
import sys
import threading
import time
from decimal import Decimal

import pyarrow as pa
import pytest

import history_support
import varve
from harness import ROOT, Table, assert_mentions, parquet
from services import isolation
from services import spark as service

LIGHT_JVM = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"
COUNTS = ("inserted", "updated", "deleted", "unchanged", "stale", "rows")


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="module")
def spark(tmp_path_factory, warehouse):
    light = {f"spark.{side}.extraJavaOptions": LIGHT_JVM for side in ("driver", "executor")}
    folder = tmp_path_factory.mktemp("spark")
    with service.session(folder, "local-cluster[2,1,1024]", warehouse, **light) as running:
        yield running


class Twins:
    def __init__(self, spark, folder):
        self.spark, self.name = spark, f"lake.{folder.name}.ours"
        self.ours, self.twin = Table(folder / "ours"), Table(folder / "twin")

    def write(self, verb, frame, flags="", **options):
        """`flags` say to the command what `options` say to Spark."""
        expected = self.twin.write(verb, frame.toArrow(), flags)
        done = getattr(varve.spark, verb)(self.ours.path, frame, **options)
        assert [getattr(done, name) for name in COUNTS] == [expected[name] for name in COUNTS]
        return done

    def check(self):
        assert self.ours.types() == self.twin.types()
        assert self.ours.rows() == self.twin.rows()
        read = self.spark.table(self.name).toArrow().sort_by("id").to_pylist()
        assert read == sorted(self.twin.records(), key=lambda record: record["id"])
        self.ours.do("verify")


@pytest.fixture
def twins(spark, warehouse, request):
    return Twins(spark, warehouse / request.node.name)


def orders(spark, first, end, version, *more):
    value = f"concat('v', if(id % 10 = 0, {version}, 0)) AS v"
    return spark.range(first, end, 1, 3).selectExpr("id", value, "int(id % 5) AS day", *more)


def kill_an_executor_once_a_task_has_written(spark, table, killed):
    """Runs until the table gets its next commit, at the latest."""
    hint = table.path / "metadata" / "version-hint.text"
    version, files = hint.read_text(), set(table.path.glob("data/*/*.parquet"))
    deadline = time.monotonic() + 300
    while hint.read_text() == version and time.monotonic() < deadline:
        if set(table.path.glob("data/*/*.parquet")) - files:
            killed.append(service.executors(spark)[0])
            os.kill(killed[0], signal.SIGKILL)
            return
        time.sleep(0.01)


class SparkCases:
    def test_a_killed_executor_changes_nothing(self, spark, twins):
        twins.write(
            "snapshot", orders(spark, 0, 20_000, 1), "--key id --history", key="id", history=True
        )
        assert len(service.executors(spark)) == 2
        killed = []
        killer = threading.Thread(
            target=kill_an_executor_once_a_task_has_written, args=(spark, twins.ours, killed)
        )
        killer.start()
        done = twins.write("snapshot", orders(spark, 500, 21_000, 2), tasks=8)
        killer.join()
        assert killed[0] not in service.executors(spark)
        assert (done.inserted, done.updated, done.deleted) == (1000, 1950, 500)
        twins.check()
        history_support.assert_ends_in_the_table(twins.ours)
        assert spark.table(f"{twins.name}_history").count() == 23_450

    def test_takes_turns_with_the_command_and_with_iceberg(self, spark, twins):
        for table in (twins.ours, twins.twin):
            table.snapshot(orders(spark, 0, 1000, 1).toArrow(), "--key id --partition-by day")
        extract = orders(spark, 50, 1100, 2).where("day >= 3")
        twins.write("window", extract, "--on day --from 3", on="day", from_=3)
        every_file = "options => map('rewrite-all', 'true')"
        rewritten = spark.sql(f"CALL lake.system.rewrite_data_files('{twins.name}', {every_file})")
        assert rewritten.first().added_data_files_count
        # Each key comes many times, and in every partition: the last must win.
        changes = spark.range(0, 600, 1, 3).selectExpr(
            "id % 70 AS id", "string(id) AS v", "int(id % 5) AS day", "id % 7 = 0 AS gone"
        )
        rule = {"delete_when": "gone", "exclude": "gone"}
        twins.write("upsert", changes, "--delete-when gone --exclude gone", **rule)
        twins.check()
        assert varve.spark.compact(twins.ours.path).committed
        assert spark.table(f"{twins.name}.delete_files").count() == 0
        twins.check()

    def test_keeps_every_type_and_name(self, spark, twins):
        given = pa.table(
            {
                "id": [1, 2],
                "a.b `c`": [Decimal("1.50"), None],
                "at": [dt.datetime(2025, 3, 1, 12, tzinfo=dt.UTC), None],
                "day": [dt.date(2025, 3, 1), None],
                "bytes": [b"\0\1", None],
                "tags": [{"x": [1.5], "y": ""}, None],
            }
        )
        frame = spark.read.parquet(str(twins.ours.file(given)))
        twins.write("snapshot", frame, "--key id", key="id")
        twins.check()
        twins.write("upsert", frame.limit(0))

    def test_the_sessions_time_zone_moves_no_value(self, spark, twins):
        twice = dt.datetime(2025, 11, 2, 5, 30, tzinfo=dt.UTC)  # 01:30 comes twice in New York
        never = dt.datetime(2025, 3, 9, 2, 30)
        given = pa.table(
            {
                "id": [twice, twice + dt.timedelta(hours=1)],
                "wall": [never, dt.datetime(1900, 1, 1)],
                "nested": [{"zoned": [twice], "wall": never}, None],
            }
        )
        twins.ours.snapshot(given, "--key id")
        spark.conf.set("spark.sql.session.timeZone", "America/New_York")
        try:
            frame = spark.read.parquet(str(twins.ours.file(given)))
            done = varve.spark.snapshot(twins.ours.path, frame)
        finally:
            spark.conf.set("spark.sql.session.timeZone", "UTC")
        assert (done.unchanged, done.committed) == (2, False)

    def test_a_bad_row_or_a_guard_fails_the_job_with_its_cause(self, spark, twins):
        twins.ours.snapshot(orders(spark, 0, 100, 1).toArrow(), "--key id")
        before = twins.ours.stored()
        bad = orders(spark, 0, 9, 2).selectExpr("nullif(id, 4) AS id", "v", "day")
        with pytest.raises(varve.RefusedError) as refusal:
            varve.spark.upsert(twins.ours.path, bad)
        assert_mentions(str(refusal.value), "partition 1, row 2", "NULL")
        with pytest.raises(varve.RefusedError, match="every row"):
            varve.spark.snapshot(twins.ours.path, bad.limit(0))
        for value in ("parse_json('1')", "INTERVAL 1 DAY", "array(INTERVAL 1 YEAR)", "array()"):
            with pytest.raises(varve.RefusedError, match='"j"'):
                varve.spark.upsert(twins.ours.path, bad.selectExpr("id", f"{value} AS j"))
        with pytest.raises(Exception, match="the source is down"):
            varve.spark.upsert(
                twins.ours.path, bad.where("raise_error('the source is down') IS NULL")
            )
        assert twins.ours.stored() == before

    def test_a_restarted_query_writes_each_batch_once(self, spark, twins, tmp_path):
        inbox, written = tmp_path / "inbox", []
        inbox.mkdir()
        (inbox / "0.parquet").write_bytes(parquet(pa.table({"id": [1, 2], "v": ["a", "a"]})))

        def write(frame, batch_id):
            done = varve.spark.upsert(twins.ours.path, frame, batch_id=batch_id, key="id")
            written.append((batch_id, done.committed))
            if len(written) == 1:
                raise RuntimeError("lost before the checkpoint")

        def drain():
            source = spark.readStream.schema("id long, v string").parquet(str(inbox))
            # With state, which Spark expects even a skipped batch to bring up to date.
            sink = source.distinct().writeStream.foreachBatch(write).trigger(availableNow=True)
            sink.option(
                "checkpointLocation", str(tmp_path / "checkpoint")
            ).start().awaitTermination()

        with pytest.raises(Exception, match="lost before the checkpoint"):
            drain()
        twins.ours.upsert("id,v\n1,command\n")
        (inbox / "1.parquet").write_bytes(parquet(pa.table({"id": [2], "v": ["b"]})))
        drain()
        assert written == [(0, True), (0, False), (1, True)]
        assert twins.ours.rows() == [(1, "command"), (2, "b")]


if isolation.is_isolated():

    class TestSpark(SparkCases):
        pass

else:

    def test_with_loopback_alone():
        service.prepare()
        command = isolation.isolated(sys.executable, "-m", "pytest", "--quiet", __file__)
        assert subprocess.run(command, cwd=ROOT, check=False).returncode == 0
