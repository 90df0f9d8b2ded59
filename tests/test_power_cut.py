"""What a power cut could leave, just before each sync of a job and after its end.

A file's contents are safe once the file is synced, and a name once the folder that holds it is.
Whatever is not safe may or may not have reached the disk.
"""

import contextlib
import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from fault_cases import FAULTY, MAIN_CASES, OTHER_CASES, STRIDE, noted, prepare
from harness import TIME_LIMIT

# The names that a folder has after the cut, from the safe ones and the latest.
SURVIVORS = {
    "only what was synced": lambda folder, safe, latest: safe,
    "every name, without its contents": lambda folder, safe, latest: latest,
    "the metadata first": lambda folder, safe, latest: latest if folder == "metadata" else safe,
    "the metadata last": lambda folder, safe, latest: safe if folder == "metadata" else latest,
}


@dataclass
class Disk:
    """By inode: a file's bytes, or a folder's inodes by name."""

    root: int
    safe: dict
    latest: dict

    def after_cut(self, survivors):
        """Pairs of a path and its bytes, or None for a folder; parents first."""

        def walk(path, inode):
            latest = self.latest[inode]
            if isinstance(latest, bytes):
                yield path, self.safe.get(inode, b"")
                return
            yield path, None
            for name, child in sorted(
                survivors(path.name, self.safe.get(inode, {}), latest).items()
            ):
                yield from walk(path / name, child)

        return tuple(walk(Path(), self.root))


class Watcher:
    """Follows a folder in which everything is safe at first."""

    def __init__(self, folder, handles):
        self.folder, self.handles, self.latest = folder, handles, {}
        self.root = self.scan(folder)
        self.safe = dict(self.latest)

    def scan(self, path):
        inode = path.stat().st_ino
        if inode not in self.latest:
            # While it is open, no other file can get its number.
            self.handles.callback(os.close, os.open(path, os.O_RDONLY))
        if path.is_dir():
            self.latest[inode] = {child.name: self.scan(child) for child in path.iterdir()}
        else:
            self.latest[inode] = path.read_bytes()
        return inode

    def look(self):
        self.scan(self.folder)
        return Disk(self.root, dict(self.safe), dict(self.latest))

    def sync(self, path):
        if path.is_relative_to(self.folder):
            inode = path.stat().st_ino
            self.safe[inode] = self.latest[inode]


def watch(case):
    """Runs the job, and yields the disk before each sync and at the end."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(TIME_LIMIT)
    with contextlib.ExitStack() as handles:
        watcher = Watcher(case.folder.resolve(), handles)
        with theirs:
            process = subprocess.Popen(
                [FAULTY, *map(str, case.arguments)],
                env=os.environ | {"SYNC_SOCKET": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
            )
        with process, ours:
            while path := ours.recv(4096):
                yield watcher.look()
                watcher.sync(Path(os.fsdecode(path)))
                ours.send(b"!")
        assert process.returncode == 0
        yield watcher.look()


def rebuild(folder, files):
    shutil.rmtree(folder)
    for path, content in files:
        if content is None:
            (folder / path).mkdir()
        else:
            (folder / path).write_bytes(content)


@pytest.mark.parametrize("make", MAIN_CASES + OTHER_CASES)
def test_a_power_cut_leaves_the_old_table_or_the_new_and_undoes_no_finished_job(make, tmp_path):
    case = prepare(make, tmp_path)
    *during, end = watch(case)
    assert during
    cuts = {
        disk.after_cut(survivors): f"{kind}, before sync {number}"
        for number, disk in enumerate(during, 1)
        for kind, survivors in SURVIVORS.items()
    }
    for files, what in list(cuts.items())[::STRIDE]:
        rebuild(case.folder, files)
        with noted(what):
            case.assert_recovers()
    for kind, survivors in SURVIVORS.items():
        rebuild(case.folder, end.after_cut(survivors))
        with noted(f"{kind}, after the end"):
            case.assert_finished()
