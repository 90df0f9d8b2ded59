"""A table that takes small commits for a long time, with nobody to look after it."""

import json
import os
import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path

from bench import workload
from bench.jobs import DELETE_RULE, Job, Runner, log
from bench.measure import execute, module

BATCH = 1000
# What makes a moment a bad one for readers.
BURDENS = {"deleted_share": "the most deleted rows", "live_files": "the most files"}


@dataclass(frozen=True)
class Moment:
    """The table after a commit and its upkeep. Stored files include the state's."""

    commit: int
    seconds: float
    snapshot_id: int
    snapshots: int
    live_files: int
    deleted_share: float
    stored_files: int
    stored_bytes: int
    metadata_bytes: int


class Soak:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.site = runner.site("varve", runner.options.rows)
        self.table = self.site.folder / "orders"
        self.moments: list[Moment] = []

    def run(self) -> None:
        options = self.runner.options
        shape = (options.rows, options.commits, BATCH)
        stream, expected = workload.stream(*shape), workload.streamed(*shape)
        job = Job("Soak", "changes", options.rows, stream, ".parquet", expected)
        batches = self.site.folder.with_name("batches")
        execute(module("soak_tools", "split", self.runner.source(job), batches, str(BATCH)))
        self.runner.restore_loaded("varve", options.rows)
        os.sync()
        for commit in range(1, options.commits + 1):
            self._commit(commit, batches / f"{commit}.parquet")
        self._keep_if_worst(self.moments[-1])
        if options.check:
            self.runner.check(job, "varve")
            self._varve("verify")

    def worst(self, burden: str) -> Moment:
        return max(self.moments, key=lambda moment: getattr(moment, burden))

    def scan_ratio(self, burden: str) -> float:
        """PyIceberg's time at the worst moment, against that once the table is compacted."""
        _link_tree(self._kept(burden), self.site.folder)
        burdened = self._scan(self.worst(burden).snapshot_id)
        return burdened / self._scan(json.loads(self._varve("compact")[0])["snapshot_id"])

    def _varve(self, verb: str, *arguments: str | Path) -> tuple[str, float, int]:
        return execute([self.runner.options.varve, verb, self.table, *arguments, "--json"])

    def _commit(self, commit: int, batch: Path) -> None:
        seconds = self._varve("upsert", batch, *DELETE_RULE)[1]
        status, files = json.loads(self._varve("status")[0]), self.site.files()
        metadata = self.table / "metadata"
        now = Moment(
            commit=commit,
            seconds=seconds,
            snapshot_id=status["snapshot_id"],
            snapshots=status["snapshots"],
            live_files=status["data_files"] + status["delete_files"],
            deleted_share=status["deleted_share"],
            stored_files=len(files),
            stored_bytes=sum(files.values()),
            metadata_bytes=sum(size for path, size in files.items() if path.parent == metadata),
        )
        self.moments.append(now)
        if commit > 1:
            self._keep_if_worst(self.moments[-2])
        if commit % 100 == 0:
            log(f"Soak, commit {commit:,}: {seconds:.3f} s, {now.live_files:,} files")

    def _kept(self, burden: str) -> Path:
        return self.site.folder.with_name(f"worst-{burden}")

    def _keep_if_worst(self, moment: Moment) -> None:
        """A peak shows one commit later, when its snapshot is still too new to have expired."""
        for burden in BURDENS:
            if self.worst(burden) is moment:
                _link_tree(self.site.folder, self._kept(burden))

    def _scan(self, snapshot_id: int) -> float:
        command = module("soak_tools", "scan", self.table, str(snapshot_id))
        repetitions = range(self.runner.options.repetitions)
        return statistics.median(float(execute(command)[0]) for _ in repetitions)


def _link_tree(source: Path, target: Path) -> None:
    """Varve never changes a file in place, so links are as good as copies."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, copy_function=os.link)
