"""PyIceberg as another engine that writes to a table, through a folder catalog."""

import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate, update_table_metadata
from pyiceberg.typedef import Record


class FolderCatalog(NoopCatalog):
    def __init__(self, ours):
        super().__init__("folder")
        self.ours = ours

    def load_table(self, identifier=("folder", "t")):
        static = self.ours.iceberg()
        return Table(identifier, static.metadata, static.metadata_location, static.io, self)

    def commit_table(self, table, requirements, updates):
        metadata = update_table_metadata(self.ours.iceberg().metadata, updates)
        hint = self.ours.path / "metadata" / "version-hint.text"
        version = int(hint.read_text()) + 1
        path = hint.with_name(f"v{version}.metadata.json")
        with path.open("x") as file:
            file.write(metadata.model_dump_json())
        hint.write_text(str(version))
        return CommitTableResponse(metadata=metadata, metadata_location=str(path))


class DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


class OtherEngine:
    def __init__(self, ours):
        self.catalog = FolderCatalog(ours)

    @property
    def table(self):
        return self.catalog.load_table()

    def arrow(self, rows):
        schema = self.table.schema().as_arrow()
        return pa.Table.from_pylist(
            [dict(zip(schema.names, row, strict=True)) for row in rows], schema
        )

    def append(self, *rows, **options):
        self.table.append(self.arrow(rows), **options)

    def delete(self, condition):
        self.table.delete(condition)

    def overwrite(self, condition, *rows):
        self.table.overwrite(self.arrow(rows), condition)

    def compact(self):
        """Writes the live rows again, backwards, in place of every data file."""
        rows = self.table.scan().to_arrow()
        self.table.overwrite(rows.take(list(reversed(range(len(rows))))))

    def expire_all_but_current(self):
        table = self.table
        others = [s.snapshot_id for s in table.snapshots() if s != table.current_snapshot()]
        table.maintenance.expire_snapshots().by_ids(others).commit()

    def roll_back(self, snapshot_id):
        self._make_current(snapshot_id)

    def _make_current(self, snapshot_id, *updates):
        branch = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot_id)
        self.catalog.commit_table(self.table, (), (*updates, branch))

    def _commit_manifests(self, choose):
        """`choose` gives the manifests of a new snapshot from its id and those of the current."""
        table = self.table
        parent = table.current_snapshot()
        snapshot_id = table.metadata.new_snapshot_id()
        sequence = table.metadata.next_sequence_number()
        path = f"{table.location()}/metadata/snap-{snapshot_id}.avro"
        with write_manifest_list(
            2, table.io.new_output(path), snapshot_id, parent.snapshot_id, sequence, "deflate"
        ) as writer:
            writer.add_manifests(choose(snapshot_id, list(parent.manifests(table.io))))
        snapshot = Snapshot(
            snapshot_id=snapshot_id,
            parent_snapshot_id=parent.snapshot_id,
            sequence_number=sequence,
            manifest_list=path,
            summary=Summary(Operation.OVERWRITE),
            schema_id=table.schema().schema_id,
        )
        self._make_current(snapshot_id, AddSnapshotUpdate(snapshot=snapshot))

    def drop_delete_files(self):
        self._commit_manifests(lambda _, old: [m for m in old if m.content == ManifestContent.DATA])

    def delete_positions(self, data_path, positions):
        """Commits a position-delete file, which PyIceberg itself never writes."""
        table = self.table
        fields = [
            pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
            pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
        ]
        path = f"{table.location()}/data/{uuid.uuid4()}-deletes.parquet"
        pq.write_table(pa.table([[data_path] * len(positions), positions], pa.schema(fields)), path)
        file = DataFile.from_args(
            content=DataFileContent.POSITION_DELETES,
            file_path=path,
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=len(positions),
            file_size_in_bytes=len(table.io.new_input(path)),
        )

        def with_deletes(snapshot_id, old):
            output = table.io.new_output(f"{table.location()}/metadata/{uuid.uuid4()}.avro")
            with DeleteManifestWriter(
                table.spec(), table.schema(), output, snapshot_id, "deflate"
            ) as writer:
                writer.add_entry(
                    ManifestEntry.from_args(
                        status=ManifestEntryStatus.ADDED, snapshot_id=snapshot_id, data_file=file
                    )
                )
            return [*old, writer.to_manifest_file()]

        self._commit_manifests(with_deletes)
