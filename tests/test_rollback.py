"""Going back to an earlier snapshot, with all that belongs to it."""

import json
import shutil

import pytest

from harness import FAILED, USAGE, assert_mentions, counts, varve
from other_engine import OtherEngine
from test_iceberg_format import newest

ORDERED = "--key id --order-by seq --delete-when 'v IS NULL'"


def rollback(t, snapshot):
    return json.loads(t.do("rollback", f"{snapshot} --json"))


def refusal(t, snapshot, status):
    before = t.stored()
    message = varve("rollback", t.path, snapshot, status=status).stderr
    assert t.stored() == before
    return message


@pytest.fixture
def ids(t):
    first = t.upsert("id,seq,v\n1,10,a\n2,10,b\n3,10,\n", ORDERED)
    second = t.upsert("id,seq,v\n1,30,x\n2,30,\n3,30,c\nbad\n", "--max-errors 1")
    return first["snapshot_id"], second["snapshot_id"]


def test_order_values_deletes_and_dead_letters_go_back(t, ids):
    done = rollback(t, ids[0])
    assert (done["snapshot_id"], done["rows"], done["committed"]) == (ids[0], 2, True)
    assert t.rows("v") == [("a",), ("b",)]
    assert t.listed("dead-letters") == []
    summary = t.upsert("id,seq,v\n1,20,m\n2,20,n\n3,5,late\n")
    assert (*counts(summary), summary["stale"]) == (0, 2, 0, 1)
    t.do("verify")


def test_a_rollback_can_be_undone_and_repeated(t, ids):
    rollback(t, ids[0])
    assert not rollback(t, ids[0])["committed"]
    t.upsert("id,seq,v\n4,1,d\n")
    t.do("expire")
    rollback(t, ids[1])
    assert t.rows("v") == [("c",), ("x",)]
    assert len(t.listed("dead-letters")) == 1
    log = [entry["snapshot-id"] for entry in newest(t)["snapshot-log"]]
    assert (log[:3], log[4:]) == ([*ids, ids[0]], [ids[1]])
    t.do("expire", "--older-than 0s")
    t.do("verify")


@pytest.mark.parametrize("first_flags", ["", "--partition-by v"])
def test_schema_settings_and_partitions_go_back(t, first_flags):
    first = t.snapshot("id,v\n1,a\n", f"--key id {first_flags}")["snapshot_id"]
    before = newest(t)
    flags = "--rename id=no --partition-by region --write-mode copy-on-write --null NA"
    second = t.snapshot("no,v,region\n1,a,north\n", flags)["snapshot_id"]
    after = newest(t)
    for snapshot, wanted in [(first, before), (second, after), (first, before)]:
        rollback(t, snapshot)
        for name in ("properties", "current-schema-id", "default-spec-id", "refs"):
            assert newest(t)[name] == wanted[name]
    assert counts(t.snapshot("id,v,other\n1,a,\n2,NA,7\n")) == (1, 0, 0)
    assert t.rows() == [(1, "a", None), (2, "NA", 7)]
    assert t.iceberg().schema().find_field("other").field_id == 4


def test_it_needs_nothing_of_the_current_snapshot(t, ids):
    (t.state / f"state/{ids[1]}").unlink()
    next(t.path.glob(f"metadata/snap-{ids[1]}-*")).unlink()
    rollback(t, ids[0])
    assert counts(t.upsert("id,seq,v\n1,11,z\n")) == (0, 1, 0)
    assert t.rows("v") == [("b",), ("z",)]
    t.do("expire", "--older-than 0s")
    assert len(newest(t)["snapshots"]) == 1


@pytest.mark.parametrize("lost", ["t_varve/state/*", "t_varve/index/*", "t/data/*/*"])
def test_a_snapshot_that_has_lost_a_file_is_refused(t, lost):
    first = t.snapshot("id,v\n1,a\n", "--key id")["snapshot_id"]
    (path,) = t.path.parent.glob(lost)
    t.snapshot("id,v\n1,b\n")
    path.unlink()
    assert_mentions(refusal(t, first, FAILED), path.name, "varve log")


@pytest.mark.filterwarnings("ignore:Merge on read")
def test_another_engines_snapshot_can_be_left_but_not_chosen(t):
    first = t.snapshot("id,v\n1,a\n2,b\n", "--key id")["snapshot_id"]
    OtherEngine(t).delete("id = 1")
    theirs = newest(t)["current-snapshot-id"]
    rollback(t, first)
    assert "another engine" in refusal(t, theirs, USAGE)
    assert t.snapshot("id,v\n1,a\n2,b\n")["unchanged"] == 2


def test_a_copy_cannot_go_back_to_the_originals_files(t, ids):
    copy = type(t)(t.path.parent / "copy")
    shutil.copytree(t.path, copy.path)
    shutil.copytree(t.state, copy.state)
    assert "--relocate" in refusal(copy, ids[0], USAGE)
    copy.do("alter", "--relocate")
    assert "moved" in refusal(copy, ids[0], USAGE)


def test_a_cut_manifest_points_to_rollback_which_works(t):
    sound = t.snapshot("id,v\n1,a\n", "--key id")["snapshot_id"]
    earlier = set(t.path.glob("metadata/*-m0.avro"))
    t.upsert("id,v\n2,b\n")
    (manifest,) = set(t.path.glob("metadata/*-m0.avro")) - earlier
    manifest.write_bytes(manifest.read_bytes()[:-9])
    message = t.refuse("upsert", "id,v\n3,c\n", status=FAILED)
    assert_mentions(message, manifest.name, "varve rollback")
    t.do("rollback", str(sound))
    assert t.rows() == [(1, "a")]
