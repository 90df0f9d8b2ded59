"""The metadata files themselves: what readers forgive but the format requires, and what other
engines write."""

import datetime
import decimal
import json
import shutil
from pathlib import Path

import fastavro
import pyarrow as pa
import pytest
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import DecimalType, LongType, NestedField, StringType, TimestampType

from harness import FAILED, USAGE, numbered, varve

EXISTING, ADDED, DELETED = range(3)


def newest_path(t):
    version = (t.path / "metadata/version-hint.text").read_text()
    return t.path / f"metadata/v{version}.metadata.json"


def newest(t):
    return json.loads(newest_path(t).read_text())


def read_avro(path):
    with Path(path).open("rb") as file:
        reader = fastavro.reader(file)
        return reader.metadata, list(reader)


def manifests(snapshot):
    return read_avro(snapshot["manifest-list"])[1]


class FolderCatalog(NoopCatalog):
    """Lets PyIceberg commit to a folder, as another engine would."""

    def __init__(self, folder):
        super().__init__("folder")
        self.folder = folder / "metadata"

    def publish(self, metadata):
        self.folder.mkdir(parents=True, exist_ok=True)
        version = len(list(self.folder.glob("v*.metadata.json"))) + 1
        path = self.folder / f"v{version}.metadata.json"
        path.write_text(metadata.model_dump_json())
        (self.folder / "version-hint.text").write_text(str(version))
        return str(path)

    def commit_table(self, table, _requirements, updates):
        metadata = update_table_metadata(table.metadata, updates)
        return CommitTableResponse(metadata=metadata, metadata_location=self.publish(metadata))


def opened_by_pyiceberg(t):
    table = t.iceberg()
    return Table(("t",), table.metadata, table.metadata_location, table.io, FolderCatalog(t.path))


def created_by_pyiceberg(t, kind, properties):
    """A table of the columns id and p, partitioned by p."""
    schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "p", kind))
    spec = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "p"))
    metadata = new_table_metadata(schema, spec, UNSORTED_SORT_ORDER, t.path.as_uri(), properties)
    catalog = FolderCatalog(t.path)
    return Table(("t",), metadata, catalog.publish(metadata), PyArrowFileIO(), catalog)


def append(table, **columns):
    table.append(pa.table(columns, schema=table.schema().as_arrow()))


@pytest.fixture
def changed(t):
    t.snapshot(numbered(50), "--key id")
    t.write("upsert", "id,v\n1,x\n70,y\n")
    t.write("upsert", "id,v\n1,z\n70,z\n")
    return t


def test_snapshots_form_a_chain_with_its_logs(changed):
    metadata = newest(changed)
    snapshots = metadata["snapshots"]
    ids = [snapshot["snapshot-id"] for snapshot in snapshots]
    assert [snapshot["sequence-number"] for snapshot in snapshots] == [1, 2, 3]
    assert [snapshot.get("parent-snapshot-id") for snapshot in snapshots] == [None, *ids[:-1]]
    assert [entry["snapshot-id"] for entry in metadata["snapshot-log"]] == ids
    assert metadata["refs"] == {"main": {"snapshot-id": ids[-1], "type": "branch"}}
    assert all(0 < snapshot_id < 2**53 for snapshot_id in ids)
    assert len(metadata["metadata-log"]) == 2
    for entry in metadata["metadata-log"]:
        earlier = json.loads(Path(entry["metadata-file"]).read_text())
        assert earlier["last-updated-ms"] == entry["timestamp-ms"] < metadata["last-updated-ms"]
        assert earlier["table-uuid"] == metadata["table-uuid"]


def test_the_key_is_the_identifier(t):
    t.snapshot("a,v,b\n1,x,k\n", "--key b,a")
    assert t.iceberg().schema().identifier_field_names() == {"a", "b"}


def test_manifests_carry_the_required_header_keys(changed):
    metadata = newest(changed)
    listed = manifests(metadata["snapshots"][-1])
    assert {manifest["content"] for manifest in listed} == {0, 1}
    for manifest in listed:
        header, _ = read_avro(manifest["manifest_path"])
        assert json.loads(header["schema"]) == metadata["schemas"][int(header["schema-id"])]
        assert (header["partition-spec"], header["partition-spec-id"]) == ("[]", "0")
        assert header["format-version"] == "2"
        assert header["content"] == ["data", "deletes"][manifest["content"]]


def assert_list_entry_is_true(manifest):
    _, entries = read_avro(manifest["manifest_path"])
    assert manifest["manifest_length"] == Path(manifest["manifest_path"]).stat().st_size
    for status, name in [(EXISTING, "existing"), (ADDED, "added"), (DELETED, "deleted")]:
        rows = [e["data_file"]["record_count"] for e in entries if e["status"] == status]
        assert manifest[f"{name}_files_count"] == len(rows)
        assert manifest[f"{name}_rows_count"] == sum(rows)
    assert all((e["sequence_number"] is None) == (e["status"] == ADDED) for e in entries)
    kept = [e["sequence_number"] for e in entries if e["status"] == EXISTING]
    assert manifest["min_sequence_number"] == min([manifest["sequence_number"], *kept])


def test_manifests_merge_and_lists_and_totals_stay_true(t):
    t.snapshot(numbered(100), "--key id")
    for n in range(24):
        t.write("upsert", f"id,v\n{n},new\n{1000 + n % 20},{n}\n")
    for snapshot in newest(t)["snapshots"]:
        assert len(manifests(snapshot)) <= 18
        for manifest in manifests(snapshot):
            assert_list_entry_is_true(manifest)
    table = t.iceberg()
    files = table.inspect.files().to_pylist()
    data, deletes = ([f["record_count"] for f in files if f["content"] == c] for c in (0, 1))
    totals = {
        "total-data-files": len(data),
        "total-delete-files": len(deletes),
        "total-records": sum(data),
        "total-position-deletes": sum(deletes),
        "total-files-size": sum(Path(f["file_path"]).stat().st_size for f in files),
    }
    assert {name: int(table.current_snapshot().summary[name]) for name in totals} == totals
    assert t.rows("id") == [(n,) for n in [*range(100), *range(1000, 1020)]]
    assert len(t.rows(row_filter="v = 'new'")) == 24


def test_bounds_still_filter_after_a_promotion(t):
    t.snapshot("id,n\n1,5\n2,-7\n", "--key id --schema 'n INTEGER'")
    t.do("alter", "--retype 'n BIGINT'")
    t.write("upsert", f"id,n\n3,{2**40}\n")
    assert t.rows("id", row_filter="n < 0") == [(2,)]
    assert t.rows("id", row_filter="n > 5") == [(3,)]


def test_what_another_engine_adds_to_the_metadata_is_kept(changed):
    other = opened_by_pyiceberg(changed)
    tagged = other.snapshots()[0].snapshot_id
    other.manage_snapshots().create_tag(tagged, "audit").commit()
    other.update_schema().update_column("v", doc="the value").commit()
    other.transaction().set_properties(owner="ann").commit_transaction()
    changed.write("upsert", "id,v,extra\n2,x,1\n")
    table = changed.iceberg()
    assert table.refs()["audit"].snapshot_id == tagged
    assert table.schema().find_field("v").doc == "the value"
    assert table.properties["owner"] == "ann"
    assert changed.rows(row_filter="id = 2") == [(2, "x", 1)]


def test_another_engine_can_build_on_our_manifests(t):
    t.snapshot(numbered(3), "--key id")
    t.write("upsert", "id,v\n1,x\n")
    append(opened_by_pyiceberg(t), id=[9], v=["theirs"])
    expected = [(0, "v0"), (1, "x"), (2, "v2"), (9, "theirs")]
    assert t.rows() == t.query("SELECT * FROM t ORDER BY id") == expected


@pytest.mark.parametrize(
    ("kind", "value", "codec"),
    [
        (StringType(), "é/x", "gzip"),
        (DecimalType(20, 2), decimal.Decimal("-1.25"), "zstd"),
        (TimestampType(), datetime.datetime(1960, 1, 2), "null"),
    ],
)
@pytest.mark.parametrize("version", ["1", "2"])
def test_another_engines_partitioned_table_can_be_read(t, kind, value, codec, version):
    properties = {"format-version": version, "write.avro.compression-codec": codec}
    other = created_by_pyiceberg(t, kind, properties)
    append(other, id=[1, 2], p=[value, None])
    other.transaction().upgrade_table_version(2).commit_transaction()
    append(other, id=[3, 4], p=[value, value])
    other.delete("id = 3")
    found = t.query("SELECT id, p::VARCHAR FROM t ORDER BY id")
    assert found == [(1, str(value)), (2, None), (4, str(value))]


def test_format_version_1_is_refused(t):
    created_by_pyiceberg(t, StringType(), {"format-version": "1"})
    assert "format version 1" in varve("query", t.path, status=FAILED).stderr


@pytest.mark.parametrize("victim", ["metadata", "list", "manifest"])
def test_a_cut_off_file_is_named_and_never_read_as_fewer_rows(changed, victim):
    snapshot = newest(changed)["snapshots"][-1]
    path = {
        "metadata": newest_path(changed),
        "list": Path(snapshot["manifest-list"]),
        "manifest": Path(manifests(snapshot)[0]["manifest_path"]),
    }[victim]
    whole = path.read_bytes()
    after_header = whole.index(whole[-16:]) + 16
    for length in {0, len(whole) - 1, after_header} - {len(whole)}:
        path.write_bytes(whole[:length])
        assert path.name in varve("query", changed.path, status=FAILED).stderr
        assert path.name in changed.refuse("upsert", "id,v\n5,x\n", status=FAILED)


def test_a_folder_of_another_catalog_is_left_alone(changed):
    shutil.rmtree(changed.state)
    folder = changed.path / "metadata"
    (folder / "version-hint.text").unlink()
    for path in folder.glob("v*.metadata.json"):
        path.rename(folder / f"0000{path.name[1]}-abc.metadata.json")
    assert "another catalog" in changed.refuse("snapshot", numbered(3), "--key id", status=USAGE)
