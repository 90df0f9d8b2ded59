"""Tables that earlier versions wrote must open, whole, and take writes.

`python tests/test_fixtures.py NAME` adds an archive of this version's. Never replace an old one.
"""

import datetime as dt
import fcntl
import shutil
import sys
import tarfile
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pytest

from harness import ROOT, Table, counts, logged, numbered

ARCHIVES = ROOT / "tests" / "fixtures"
# Iceberg names files by absolute path, so the tables go back where they were written.
HOME = Path("/tmp/varve-fixtures")

SCHEMA = (
    "id BIGINT, ok BOOLEAN, small INTEGER, wide DECIMAL(38,4), ratio DOUBLE, rough FLOAT, "
    "day DATE, clock TIME, wall TIMESTAMP, moment TIMESTAMPTZ, note VARCHAR, tags VARCHAR[], "
    "home STRUCT(city VARCHAR, zip BIGINT)"
)
TYPED = {
    "id": 1,
    "ok": True,
    "small": -7,
    "wide": "123456789012345678901234.5",
    "ratio": 0.1,
    "rough": 2.5,
    "day": "1969-12-31",
    "clock": "23:59:59.000001",
    "wall": "2025-03-09T02:30:00",
    "moment": "2025-03-09T02:30:00+02:00",
    "note": "größe",
    "tags": ["a", None],
    "home": {"city": "Oslo", "zip": None},
}
COPIES = "wood,n\noak,1\noak,1\nelm,\n"
ORDERED = "--key id --order-by day,rev --delete-when \"act = 'drop'\" --exclude act,rev"
LOG = [logged("c", 1, {"id": 1}), logged("t", 5), logged("c", 6, {"id": 2})]


def change(act, key, day, rev, boards=1):
    return f"act,id,day,rev,boards\n{act},{key},2025-01-{day:02},{rev},{boards}\n"


def write_tables():
    dumps, typed, copies, ordered, log = tables()
    dumps.snapshot(numbered(40), "--key id --partition-by 'bucket(2, id)'")
    dumps.snapshot(numbered(38).replace("id,v", "id,name"), "--rename v=name")
    typed.upsert([TYPED], f"--key id --schema '{SCHEMA}'")
    copies.snapshot(COPIES, "--no-key")
    ordered.upsert((change("put", 1, 5, 5), change("drop", 2, 5, 5)), ORDERED)
    ordered.upsert(change("put", 3, 5, 5, "?"), "--max-errors 1")
    log.upsert([*LOG, logged("c", 7, {"id": 3})], "--key id")
    log.do("erase", "3")


def tables():
    return [Table(HOME / name) for name in ("dumps", "typed", "copies", "ordered", "log")]


@contextmanager
def empty_home():
    with (ARCHIVES / "README.md").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir()
        try:
            yield
        finally:
            shutil.rmtree(HOME)


def check_dumps(table):
    assert table.rows() == [(n, f"v{n}") for n in range(38)]
    assert table.snapshot(numbered(38))["unchanged"] == 38
    assert counts(table.snapshot(numbered(39))) == (1, 0, 0)


def check_typed(table):
    (row,) = table.records()
    assert row["wide"] == Decimal(TYPED["wide"])
    assert row["moment"] == dt.datetime(2025, 3, 9, 0, 30, tzinfo=dt.UTC)
    assert table.upsert([TYPED])["unchanged"] == 1
    assert counts(table.upsert([{"id": 1, "small": 8}], "--partial")) == (0, 1, 0)
    assert table.records() == [row | {"small": 8}]


def check_copies(table):
    assert counts(table.snapshot(COPIES + "oak,1\n")) == (1, 0, 0)
    assert table.rows() == [("elm", None), *[("oak", 1)] * 3]


def check_ordered(table):
    assert table.upsert((change("put", 1, 5, 4), change("put", 2, 4, 9)))["stale"] == 2
    table.upsert(change("put", 1, 5, 6, 2))
    table.do("replay", "--null ?")
    assert table.rows("id", "boards") == [(1, 2), (3, None)]


def check_log(table):
    assert table.upsert([*LOG, logged("c", 7, {"id": 3})])["stale"] == 2
    assert counts(table.upsert([logged("c", 8, {"id": 1})])) == (1, 0, 0)
    assert table.rows() == [(1,), (2,)]


@pytest.mark.parametrize("archive", sorted(ARCHIVES.glob("*.tar.gz")), ids=lambda path: path.name)
def test_old_tables_open_and_take_writes(archive):
    checks = (check_dumps, check_typed, check_copies, check_ordered, check_log)
    with empty_home():
        shutil.unpack_archive(archive, HOME)
        for table, check in zip(tables(), checks, strict=True):
            table.do("verify")
            check(table)
            table.do("compact")
            table.do("expire")
            table.do("verify")


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    with empty_home(), tarfile.open(ARCHIVES / f"{sys.argv[1]}.tar.gz", "x:gz") as out:
        write_tables()
        for folder in sorted(path for path in HOME.iterdir() if path.is_dir()):
            out.add(folder, folder.name, filter=anonymous)
