"""How the Presto view follows commits, in a mock of Glue. Real engines read it in tests/interop."""

import base64
import json
import random
import re
import subprocess
import threading
import time
from pathlib import Path

import duckdb
import pytest

from harness import FAILED, USAGE, assert_mentions, command, numbered
from mock_catalogs import Glue, glue_error
from mock_server import Reply
from services.process import DUMMY_AWS

VIEW = ("default", "t_view")
CHANGES = "--delete-when \"op = 'D'\" --exclude op"


class GlueWithPartitions(Glue):
    def __init__(self):
        super().__init__()
        self.partitions = {}

    def answer(self, request):
        operation, given = request.headers["X-Amz-Target"], json.loads(request.body)
        if "Partition" not in operation:
            return super().answer(request)
        if (given["DatabaseName"], given["TableName"]) not in self.tables:
            return glue_error("EntityNotFoundException")
        own = self.partitions.setdefault(given["TableName"], {})
        for added in given.get("PartitionInputList", []):
            own[added["Values"][0]] = added["StorageDescriptor"]["Location"]
        for dropped in given.get("PartitionsToDelete", []):
            own.pop(dropped["Values"][0], None)
        return Reply(body={"Partitions": [{"Values": [value]} for value in own]})

    def definition(self):
        return json.loads(base64.b64decode(self.tables[VIEW]["ViewOriginalText"].split()[3]))

    def registered(self):
        places = (place for own in self.partitions.values() for place in own.values())
        return {Path(place.removeprefix("file://")) for place in places}

    def rows(self):
        """Runs the view's own SQL in DuckDB, over the files that its partitions name."""
        with duckdb.connect() as db:
            db.sql("CREATE MACRO element_at(list, n) AS list[n]; CREATE MACRO fail(s) AS error(s)")
            db.sql("CREATE MACRO bitwise_or_agg(n) AS bit_or(n)")
            db.sql("CREATE MACRO bitwise_and(a, b) AS a & b")
            for name, own in self.partitions.items():
                files = (f"SELECT *, {n} _varve_file FROM '{own[n][7:]}/*.parquet'" for n in own)
                if own:
                    db.sql(f"CREATE VIEW {name} AS {' UNION ALL '.join(files)}")
            sql = re.sub(r'\) (f|"\w+")', r") AS \1", self.definition()["originalSql"])
            return sorted(db.sql(sql).fetchall())


def moves_view(request):
    return request.headers["X-Amz-Target"].endswith("UpdateTable") and b"t_view" in request.body


@pytest.fixture
def glue(monkeypatch, t):
    with GlueWithPartitions() as mock:
        for name, value in (DUMMY_AWS | {"AWS_ENDPOINT_URL": mock.endpoint}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("VARVE_HTTP_BACKOFF", "0.001")
        t.snapshot(numbered(3), "--key id")
        t.do("publish", "glue --hive-view")
        yield mock


def folders(t):
    return set(t.path.glob("data/*"))


def test_it_has_the_models_rows(t, glue):
    draw, model = random.Random(3), {n: f"v{n}" for n in range(3)}
    for step in range(14):
        changes = {draw.randrange(12): draw.choice("UUD") for _ in range(4)}
        lines = (f"{key},{op},w{step}\n" for key, op in changes.items())
        t.upsert("".join(["id,op,v\n", *lines]), CHANGES)
        model |= dict.fromkeys(changes, f"w{step}")
        model = {key: value for key, value in model.items() if changes.get(key) != "D"}
        if step == 5:
            t.do("alter", "--rename v=renamed")
        assert glue.rows() == sorted(model.items())


def test_a_delete_hides_its_own_position_alone(t, glue):
    t.snapshot(numbered(400))
    gone = {*random.Random(4).sample(range(400), 60), *range(62, 68), *range(120, 200)}
    t.upsert("".join(["id,op,v\n", *(f"{key},D,\n" for key in gone)]), CHANGES)
    assert glue.rows() == [(n, f"v{n}") for n in range(400) if n not in gone]


def test_a_lagging_view_keeps_its_files_until_the_next_run_moves_it(t, glue):
    old = glue.rows()
    glue.fail(Reply(500), moves_view, times=float("inf"))
    assert_mentions(t.run("upsert", "id,v\n1,new\n").stderr, "until the next run")
    t.do("compact")
    t.do("expire", "--older-than 0s", status=FAILED)
    assert glue.rows() == old
    glue.faults.clear()
    t.upsert("id,v\n1,new\n")
    assert (1, "new") in glue.rows()


def test_a_slow_writer_does_not_take_it_back(t, glue):
    arrived, resumed, take = threading.Event(), threading.Event(), glue.take

    def hold_first(request):
        if moves_view(request) and not arrived.is_set():
            arrived.set()
            resumed.wait(60)
        return take(request)

    glue.take = hold_first
    with subprocess.Popen(command(*t.arguments("upsert", "id,v\n1,slow\n"))) as slow:
        assert arrived.wait(60)
        t.upsert("id,v\n1,newest\n")
        resumed.set()
    assert slow.returncode == 0
    assert (1, "newest") in glue.rows()


def test_replaced_files_wait_for_the_grace_time(t, glue):
    t.upsert("id,v\n1,new\n")
    t.do("compact")
    before = folders(t)
    time.sleep(1.1)
    t.do("expire", "--older-than 1s")
    assert folders(t) == before == glue.registered()
    t.do("expire")
    assert folders(t) == before
    t.do("publish", "--view-grace 1s")
    time.sleep(1.1)
    t.do("expire")
    assert len(folders(t)) == 1
    assert folders(t) == glue.registered()
    assert not list(t.state.glob("retired/*"))


def test_erase_does_not_wait(t, glue):
    t.upsert("id,v\n1,secret\n")
    t.do("erase", "1")
    assert folders(t) == glue.registered()
    assert len(folders(t)) == 1
    assert glue.rows() == [(0, "v0"), (2, "v2")]


def test_its_settings_and_its_end(t, glue):
    t.do("publish", "--view-catalog lake")
    t.upsert("id,v\n1,new\n")
    assert glue.definition()["catalog"] == "lake"
    t.do("publish", "--drop-hive-view")
    t.upsert("id,v\n1,newer\n")
    assert list(glue.tables) == [("default", "t")]

    glue.tables[VIEW] = {"Name": "t_view", "VersionId": "0"}
    assert_mentions(t.refuse("publish", (), "--hive-view", status=USAGE), "default.t_view")


def test_publishing_warns_of_a_type_that_presto_cannot_open(t, glue):
    t.do("alter", "--add 'opens TIME'")
    assert_mentions(t.run("publish", (), "--hive-view").stderr, "Presto", "TIME")


def test_it_needs_a_catalog(t):
    t.snapshot(numbered(3), "--key id")
    t.refuse("publish", (), "--hive-view", status=USAGE)
