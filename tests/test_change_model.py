"""Seeded mixes of dumps, late changes, deletes and key changes, cut into batches at random, against
a model that applies one change at a time."""

import itertools
import random

import pytest

from harness import counts, logged

KEYS = range(14)
UNAVAILABLE = "__debezium_unavailable_value"


class Model:
    def __init__(self):
        self.rows, self.orders = {}, {}

    def is_stale(self, key, order):
        return order < self.orders.get(key, order)

    def set(self, key, row):
        self.rows.pop(key, None)
        if row:
            self.rows[key] = row

    def change(self, key, order, row):
        """None deletes. Returns whether the change was stale."""
        if self.is_stale(key, order):
            return True
        self.orders[key] = order
        self.set(key, row)
        return False


class Feed:
    """Each change comes with the staleness of its parts: a key change has two."""

    def __init__(self, seed):
        self.rng, self.model, self.clock = random.Random(seed), Model(), 100

    def order(self):
        """Mostly rising, often late, and sometimes tied."""
        self.clock += self.rng.randrange(2)
        return self.clock - self.rng.choice([0, 0, 0, 1, 4, 15])

    def cells(self):
        return self.rng.choice(["ash", "yew", None]), self.rng.choice([1, 2, None])

    def exported_keys(self):
        return self.rng.sample(KEYS, self.rng.randint(6, len(KEYS)))


def csv(header, rows):
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
    return "".join(f"{line}\n" for line in (header, *lines))


class ColumnFeed(Feed):
    """CSV files that a column of the table orders."""

    flags = (
        """--key id --order-by rev --delete-when "act = 'drop'" --exclude act """
        "--schema 'id BIGINT, rev BIGINT, wood VARCHAR, boards BIGINT'"
    )

    def change(self):
        key, rev, deletes = self.rng.choice(KEYS), self.order(), self.rng.random() < 0.3
        row = (key, rev, *self.cells())
        stale = self.model.change(key, rev, None if deletes else row)
        return ("drop" if deletes else "put", *row), [stale]

    def file(self, changes):
        return csv("act,id,rev,wood,boards", changes)

    def dump(self):
        rows = {key: (key, self.order(), *self.cells()) for key in self.exported_keys()}
        rows |= {key: self.model.rows[key] for key in list(rows)[::2] if key in self.model.rows}
        for key in KEYS:
            if key in rows:
                self.model.change(key, rows[key][1], rows[key])
            else:
                self.model.set(key, None)
        return csv("id,rev,wood,boards", rows.values()), ""


class LogFeed(Feed):
    """Debezium events. Their positions are even and those of dumps odd, so the two never tie."""

    flags = "--key id --schema 'id BIGINT, wood VARCHAR, boards BIGINT'"

    def change(self):
        old, lsn, kind = self.rng.choice(KEYS), 2 * self.order(), self.rng.random()
        if kind < 0.25:
            return logged("d", lsn, before={"id": old}), [self.model.change(old, lsn, None)]
        key = self.rng.choice(KEYS) if kind < 0.5 else old
        wood, boards = self.cells()
        after = {"id": key, "wood": wood, "boards": boards}
        if old in self.model.rows and not self.model.is_stale(old, lsn) and self.rng.random() < 0.4:
            wood, after["wood"] = self.model.rows[old][1], UNAVAILABLE
        stale = [self.model.change(old, lsn, None)] if key != old else []
        stale.append(self.model.change(key, lsn, (key, wood, boards)))
        return logged("u", lsn, after, before={"id": old}), stale

    def file(self, changes):
        return list(changes)

    def dump(self):
        position = 2 * self.order() - 1
        rows = {key: (key, *self.cells()) for key in self.exported_keys()}
        for key in KEYS:
            if not self.model.is_stale(key, position):
                self.model.set(key, rows.get(key))
        return csv("id,wood,boards", rows.values()), f"--position {position}"


def upsert(table, feed):
    size = feed.rng.choice([1, 2, 5, 12, 60])
    changes, stale = zip(*(feed.change() for _ in range(size)), strict=True)
    cuts = sorted({0, size, *feed.rng.choices(range(size), k=feed.rng.randrange(3))})
    files = tuple(feed.file(changes[start:end]) for start, end in itertools.pairwise(cuts))
    summary = table.upsert(files, f"{feed.flags} --threads {feed.rng.randint(1, 3)}")
    assert sum(map(all, stale)) <= summary["stale"] <= sum(map(sum, stale))
    return summary


def snapshot(table, feed):
    dump, flags = feed.dump()
    return table.snapshot(dump, f"{flags} --max-deletes 100%")


@pytest.mark.parametrize(
    ("seed", "layout"),
    list(enumerate(["", "", "--write-mode copy-on-write", "--partition-by wood"])),
)
@pytest.mark.parametrize("kind", [ColumnFeed, LogFeed])
def test_any_mix_and_any_cuts_give_the_models_table(t, kind, seed, layout):
    feed = kind(seed)
    feed.flags += f" {layout}"
    for step in range(14):
        if seed % 2 and step % 3 == 2:
            t.do("compact")
        old = dict(feed.model.rows)
        write = snapshot if step and feed.rng.random() < 0.25 else upsert
        summary, new = write(t, feed), feed.model.rows
        assert t.rows() == [new[key] for key in sorted(new)], step
        updated = sum(new[key] != old[key] for key in new.keys() & old.keys())
        assert counts(summary) == (len(new.keys() - old), updated, len(old.keys() - new)), step
