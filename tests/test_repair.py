"""verify finds damage and names the way out; repair mends what state can, and says what is lost."""

import ctypes
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import FAILED, REFUSED, assert_mentions, command, counts, logged, numbered, varve

ORDERED = "--key id --order-by seq --delete-when \"op = 'D'\" --exclude op"


def remove(path):
    path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0x10
    path.write_bytes(content)


def state_file(t):
    return t.state / t.iceberg().current_snapshot().summary["varve.state"]


def named_by_state(t, member, folder=""):
    state = json.loads(state_file(t).read_text().split("\n", 1)[1])
    return [t.state / folder / item["name"] for item in state[member]]


def runs(t):
    return named_by_state(t, "index", "index")


def iceberg_file(t, content):
    files = t.iceberg().inspect.files().to_pylist()
    return Path(next(file["file_path"] for file in files if file["content"] == content))


def faults(t):
    before = t.stored()
    message = varve("verify", t.path, status=FAILED).stderr
    assert t.stored() == before
    return message


def repair(t):
    """Returns the notices, having checked that no file went or changed and that all is well."""
    kept = {path: path.read_bytes() for path in t.stored() if path.name != "version-hint.text"}
    notices = varve("repair", t.path).stderr
    assert all(path.read_bytes() == content for path, content in kept.items())
    t.do("verify")
    return notices


def test_a_sound_table_is_left_alone_whatever_lies_about(t):
    t.snapshot(numbered(100), "--key id")
    t.snapshot(numbered(99) + "bad\n100,x\n", "--max-errors 1")
    for folder in (t.path / "data", t.path / "metadata", t.state / "index", t.state / "state"):
        (folder / "never-committed").write_text("junk")
    for cache in (t.state / "prints").iterdir():
        flip(cache)
    before = t.stored()
    assert json.loads(t.do("verify", "--json"))["rows"] == 101
    assert not json.loads(t.do("repair", "--json"))["committed"]
    assert t.stored() == before


@pytest.mark.parametrize(
    ("kind", "damage"),
    [("state", flip), ("state", cut), ("run", remove), ("run", flip), ("letters", cut)],
)
def test_damaged_state_is_named_and_repaired(t, kind, damage):
    t.snapshot(numbered(100), "--key id")
    t.upsert("id,v\nbad\n1,x\n", "--max-errors 1")
    path = {"state": state_file(t), "run": runs(t)[0]}.get(kind)
    path = path or named_by_state(t, "dead-letters")[0]
    damage(path)
    assert_mentions(faults(t), path.name, "varve repair")
    assert ("dead letter" in repair(t)) == (kind != "run")
    assert len(t.listed("dead-letters")) == (kind == "run")
    assert counts(t.snapshot(numbered(100))) == (0, 1, 0)


@pytest.mark.parametrize("verb", ["compact", "snapshot"])
def test_a_delete_file_that_lost_a_row_stops_what_would_trust_it(t, verb):
    t.snapshot(numbered(100), "--key id")
    t.upsert("id,v\n3,x\n")
    first = iceberg_file(t, 1)
    t.upsert("id,v\n4,x\n")
    files = t.iceberg().inspect.files().to_pylist()
    [second] = {Path(file["file_path"]) for file in files if file["content"] == 1} - {first}
    shutil.copy(second, first)
    before = t.stored()
    inputs = [t.file(numbered(100))] if verb == "snapshot" else []
    assert "disagree" in varve(verb, t.path, *inputs, status=FAILED).stderr
    assert t.stored() == before
    assert faults(t)


def test_file_numbers_run_out_rather_than_wrap_around(t):
    t.snapshot(numbered(3), "--key id")
    state = json.loads(state_file(t).read_text().split("\n", 1)[1])
    body = json.dumps(state | {"last-file": 2**31 - 2}).encode()
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    head = b"varve state 1 %016x\n" % checksum(body, ctypes.c_size_t(len(body)))
    state_file(t).write_bytes(head + body)
    t.upsert("id,v\n1,last\n")
    before = t.stored()
    refused = varve("upsert", t.path, t.file("id,v\n2,late\n"), status=REFUSED)
    assert_mentions(refused.stderr, "file numbers")
    assert t.stored() == before
    assert t.rows() == [(0, "v0"), (1, "last"), (2, "v2")]


def test_each_fault_has_a_line(t):
    t.snapshot(numbered(100), "--key id")
    t.upsert("id,v\n1,x\n")
    lost = [iceberg_file(t, 0), iceberg_file(t, 1), runs(t)[0]]
    for path in lost:
        path.unlink()
    lines = faults(t).splitlines()
    assert [sum(path.name in line for line in lines) for path in lost] == [1, 1, 1]


def test_without_any_state_stored_orders_are_recovered_and_deletes_are_not(t):
    t.upsert("op,id,seq\nI,1,10\nD,2,30\n", ORDERED)
    shutil.rmtree(t.state)
    before = t.stored()
    assert_mentions(varve("repair", t.path, "--dry-run").stderr, "would be rebuilt")
    assert t.stored() == before
    notices = repair(t)
    assert_mentions(notices, "remembered deletes", "dead letters")
    assert "--order-by" not in notices
    t.upsert("op,id,seq\nU,1,9\nU,2,20\n")
    assert t.rows() == [(1, 10), (2, 20)]


def test_a_keyless_table_is_repaired(t):
    t.snapshot("v\na\na\nb\na\nc\n", "--no-key")
    t.snapshot("v\na\na\nb\nb\nc\n")
    shutil.rmtree(t.state)
    repair(t)
    assert counts(t.snapshot("v\na\nb\nb\nb\nc\n")) == (1, 0, 1)


def test_a_large_table_is_repaired_on_threads_in_little_memory(t):
    t.snapshot(numbered(150_000), "--key id")
    t.upsert("id,v\n" + "".join(f"{n},x\n" for n in range(0, 150_000, 100)))
    shutil.rmtree(t.state)
    t.do("repair", "--threads 3 --memory-limit 64MB")
    t.do("verify", "--threads 1")
    assert counts(t.snapshot(numbered(150_000))) == (0, 1500, 0)


def test_an_older_state_keeps_the_positions_that_it_knew(t):
    t.upsert([logged("c", 10, {"id": 1}), logged("d", 20, before={"id": 2})], "--key id")
    t.upsert([logged("c", 30, {"id": 3})])
    state_file(t).unlink()
    assert_mentions(repair(t), "some log positions", "some remembered deletes")
    assert t.upsert([logged("d", 5, before={"id": 1}), logged("c", 15, {"id": 2})])["stale"] == 2
    assert t.rows() == [(1,), (3,)]


def test_the_sound_runs_of_a_damaged_index_keep_their_deletes(t):
    t.upsert("op,id,seq\n" + "".join(f"I,{n},10\n" for n in range(5000)), ORDERED)
    t.upsert("op,id,seq\nD,1,30\n")
    flip(runs(t)[0])
    repair(t)
    assert t.upsert("op,id,seq\nU,1,20\nU,2,5\n")["stale"] == 2


def test_orders_that_a_rollback_undid_do_not_return(t):
    first = t.upsert("op,id,seq\nI,1,10\n", ORDERED)["snapshot_id"]
    t.upsert("op,id,seq\nU,1,50\n")
    t.do("rollback", str(first))
    state_file(t).unlink()
    repair(t)
    assert counts(t.upsert("op,id,seq\nU,1,20\n")) == (0, 1, 0)


def test_letters_that_were_dealt_with_do_not_return(t):
    t.upsert("id,v\nbad\n1,x\n", "--key id --max-errors 1")
    t.do("replay", "--discard")
    state_file(t).unlink()
    repair(t)
    assert len(t.listed("dead-letters")) == 0


def test_the_state_of_an_earlier_snapshot_is_checked_until_a_repair(t):
    first = t.upsert("op,id,seq\nI,1,10\nD,2,30\n", ORDERED)["snapshot_id"]
    path = state_file(t)
    t.upsert("op,id,seq\nI,3,10\n")
    path.unlink()
    assert_mentions(faults(t), str(first), "varve repair")
    assert "remembered" not in repair(t)
    assert t.upsert("op,id,seq\nU,2,20\n")["stale"] == 1


@pytest.mark.parametrize(
    ("kind", "damage"), [("data", cut), ("deletes", remove), ("manifest", cut), ("list", remove)]
)
def test_damaged_table_files_are_not_repaired(t, kind, damage):
    t.snapshot(numbered(100), "--key id")
    t.upsert("id,v\n1,x\n")
    table = t.iceberg()
    path = {
        "data": iceberg_file(t, 0),
        "deletes": iceberg_file(t, 1),
        "manifest": Path(table.current_snapshot().manifests(table.io)[0].manifest_path),
        "list": Path(table.current_snapshot().manifest_list),
    }[kind]
    damage(path)
    assert_mentions(faults(t), path.name, "restore", "varve rollback")
    before = t.stored()
    assert_mentions(varve("repair", t.path, status=FAILED).stderr, path.name, "varve rollback")
    assert t.stored() == before


@pytest.mark.parametrize("key", ["--key id", "--no-key"])
def test_a_value_that_changed_on_disk_is_found_and_not_accepted(t, key):
    t.snapshot("id,v\n1,aaaa\n2,mqxzkw\n3,zzzz\n", key)
    path = iceberg_file(t, 0)
    assert b"mqxzkw" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"mqxzkw", b"mqxzkv"))
    message = faults(t)
    assert_mentions(message, path.name, "1 row", "restore")
    assert "repair" not in message
    assert_mentions(varve("repair", t.path, status=FAILED).stderr, path.name, "restore")


def newest_metadata(t):
    version = (t.path / "metadata" / "version-hint.text").read_text()
    return t.path / "metadata" / f"v{version}.metadata.json"


def test_an_index_that_passes_its_checksums_is_still_held_against_the_rows(t):
    t.snapshot(numbered(100), "--key id")
    t.snapshot(numbered(100, start=2))
    metadata = json.loads(newest_metadata(t).read_text())
    first, second = metadata["snapshots"]
    second["manifest-list"] = first["manifest-list"]
    newest_metadata(t).write_text(json.dumps(metadata))
    message = faults(t)
    assert_mentions(message, iceberg_file(t, 0).name, "about 2 rows", "has 2 rows", "miscounts")
    repair(t)
    assert counts(t.snapshot(numbered(100))) == (0, 0, 0)


@pytest.mark.parametrize("way_out", ["restore", "upgrade"])
def test_cut_or_newer_metadata_is_not_repaired(t, way_out):
    t.snapshot(numbered(3), "--key id")
    metadata = json.loads(newest_metadata(t).read_text())
    metadata["properties"]["varve.format-version"] = "99"
    newest_metadata(t).write_text(json.dumps(metadata)[: 200 if way_out == "restore" else None])
    before = t.stored()
    assert_mentions(faults(t), way_out)
    assert_mentions(varve("repair", t.path, status=FAILED).stderr, way_out)
    assert t.stored() == before


def test_a_file_of_an_earlier_snapshot_is_missed(t):
    first = t.snapshot("id,v\n1,a\n", "--key id")["snapshot_id"]
    path = iceberg_file(t, 0)
    t.snapshot("id,v\n1,b\n")
    path.unlink()
    assert_mentions(faults(t), path.name, str(first), "varve expire")


def test_state_of_a_newer_format_is_not_set_aside(t):
    t.snapshot(numbered(3), "--key id")
    path = state_file(t)
    path.write_bytes(path.read_bytes().replace(b"varve state 1", b"varve state 2"))
    before = t.stored()
    assert_mentions(varve("repair", t.path, status=FAILED).stderr, path.name, "upgrade")
    assert t.stored() == before


def test_verify_finds_no_fault_while_others_write_compact_and_expire(t):
    t.snapshot(numbered(2000), "--key id")
    steps = []
    for n in range(6):
        steps += [t.arguments("upsert", f"id,v\n{n},x\n"), ["compact", t.path]]
        steps += [["expire", t.path, "--older-than", "0s"]]
    script = " && ".join(subprocess.list2cmdline(command(*step)) for step in steps)
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.DEVNULL) as writer:
        while writer.poll() is None:
            t.do("verify")
    assert writer.returncode == 0
