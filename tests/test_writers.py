"""Several processes on one table."""

import contextlib
import fcntl
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import TIME_LIMIT, command, numbered
from test_iceberg_format import newest, newest_path


def start(t, content, flags=""):
    arguments = t.arguments("upsert", content, flags)
    return subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def repeating(*steps):
    """Runs each step over and over, with a rising number, in a thread of its own. Gives a list that
    afterwards has how often each ran."""
    stop = threading.Event()
    totals = []

    def repeat(step):
        count = 0
        while not stop.is_set():
            step(count)
            count += 1
        return count

    with ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(repeat, step) for step in steps]
        try:
            yield totals
        finally:
            stop.set()
        totals += [future.result() for future in futures]


@contextlib.contextmanager
def holding_the_turn(t):
    folder = os.open(t.path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def test_writers_that_all_create_the_table_land_with_one_row_a_key(t):
    runs = [start(t, f"id,seq\n{n},0\n100,{n}\n", "--key id --order-by seq") for n in range(8)]
    assert [run.wait(TIME_LIMIT) for run in runs] == [0] * 8
    assert t.rows() == [(n, 0) for n in range(8)] + [(100, 7)]
    assert not newest_path(t).with_name("v9.metadata.json").exists()
    assert len(list(t.state.glob("state/*"))) == len(newest(t)["snapshots"]) == 8
    t.do("verify")


def test_a_slow_writer_gets_its_turn_beside_a_quick_one(t):
    t.upsert("id,v\n-1,start\n", "--key id")
    large = t.file(numbered(300_000))
    with repeating(lambda n: t.upsert(f"id,v\n{-2 - n},quick\n")) as totals:
        assert t.upsert(large, "--threads 1")["inserted"] == 300_000
    assert t.query("SELECT count(*), count(DISTINCT id) FROM t") == [(300_001 + totals[0],) * 2]


def test_writers_outlast_expiry_that_removes_files_under_them(t):
    t.snapshot(numbered(10), "--key id")
    with repeating(lambda _: t.do("compact"), lambda _: t.do("expire", "--older-than 0s")):
        for n in range(10):
            assert t.upsert(f"id,v\n{n},new\n")["updated"] == 1
    assert t.rows() == [(n, "new") for n in range(10)]
    t.do("verify")


def test_an_erase_beside_a_writer_takes_none_of_its_rows(t):
    t.snapshot(numbered(4), "--key id")
    with repeating(lambda n: t.upsert(f"id,v\n{100 + n},new\n")) as totals:
        for key in range(4):
            t.do("erase", str(key))
    assert t.rows("id") == [(100 + n,) for n in range(totals[0])]
    t.do("verify")


def test_writers_wait_for_the_turn_and_can_be_stopped(t):
    t.upsert("id,v\n1,a\n", "--key id")
    with holding_the_turn(t):
        patient, stopped = start(t, "id,v\n2,b\n"), start(t, "id,v\n3,c\n")
        assert t.upsert("id,v\n4,d\n", "--dry-run")["inserted"] == 1
        assert t.query("SELECT id FROM t") == [(1,)]
        time.sleep(0.3)
        assert (patient.poll(), stopped.poll()) == (None, None)
        stopped.send_signal(signal.SIGTERM)
        assert stopped.wait(10) != 0
    assert patient.wait(TIME_LIMIT) == 0
    assert t.rows("id") == [(1,), (2,)]
