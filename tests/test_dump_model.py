"""Seeded series of dumps. The scanner's shortcut, its portable fallback and a full parse must each
give the table and the counts of a model that knows only values."""

import random
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import pytest

from harness import Table

COLUMNS = ("id", "note", "alias", "price")
SCHEMA = "--schema 'id BIGINT, note VARCHAR, alias VARCHAR, price DECIMAL(9,2)'"
PIECES = [
    "oak",
    "é",
    "木",
    " ",
    ",",
    ";",
    '"',
    '""',
    "\n",
    "\r\n",
    "\n7,a,b,1.00\n",
    "\\",
    "x" * 61,
]
WAYS = {
    "copying": ("--write-mode copy-on-write", {}),
    "shortcut": ("", {}),
    "portable": ("", {"VARVE_SIMD": "off"}),
    "full": ("--full-parse", {}),
}


@dataclass(frozen=True)
class Record:
    values: tuple
    cells: tuple


class Source:
    """Makes each day's dump. Its habits may rightly defeat the shortcut: "repeats" of rows,
    "strays" (quotes in unquoted fields), and "drift" of the header and the line ends."""

    def __init__(self, seed, size, habits):
        self.rng, self.habits = random.Random(seed), habits.split()
        self.order, self.line_end = [0, 1, 2, 3], self.rng.choice(["\n", "\r\n"])
        self.next_id, self.gone = size, []
        self.records = [self.invent(key) for key in range(size)]

    def text(self):
        if self.rng.random() < 0.15:
            return None
        return "".join(self.rng.choices(PIECES, k=self.rng.randrange(4)))

    def invent(self, key):
        price = self.rng.choice([None, Decimal(self.rng.randrange(-40, 400) * 25) / 100])
        return self.spell((key, self.text(), self.text(), price))

    def spell(self, values):
        return Record(values, tuple(self.cell(value) for value in values))

    def cell(self, value):
        if value is None:
            return ""
        text = str(value)
        if not isinstance(value, str):
            text = self.rng.choice([text, f"{value:.2f}", f"{value:.3f}"])
        needs_quotes = '"' in text and (text.startswith('"') or "strays" not in self.habits)
        if not text or needs_quotes or set(text) & set(",\r\n") or self.rng.random() < 0.3:
            return '"' + text.replace('"', '""') + '"'
        return text

    def tomorrow(self, record):
        fate = self.rng.random()
        if fate < 0.04:
            self.gone.append(record)
            return None
        if fate < 0.09:
            return self.invent(record.values[0])
        return self.spell(record.values) if fate < 0.14 else record

    def advance(self):
        returning, self.gone = self.gone[::2], []
        fresh = range(self.next_id, self.next_id + self.rng.randrange(12))
        self.next_id = fresh.stop
        self.records = [record for record in map(self.tomorrow, self.records) if record]
        self.records += returning + [self.invent(key) for key in fresh]
        if self.rng.random() < 0.5:
            self.rng.shuffle(self.records)
        if "drift" in self.habits and self.rng.random() < 0.5:
            self.order[1:3] = self.order[2:0:-1]
            self.line_end = self.rng.choice(["\n", "\r\n"])

    def export(self):
        records = list(self.records)
        for _ in range(self.rng.choice([0, 8, 30]) if "repeats" in self.habits else 0):
            model = self.rng.choice(records)
            repeat = self.rng.choice(
                [model, self.spell(model.values), self.invent(model.values[0])]
            )
            records.insert(self.rng.randint(0, len(records)), repeat)
        return records

    def parts(self, records):
        cut = self.rng.randrange(len(records))
        return tuple(map(self.csv, self.rng.choice([[records], [records[:cut], records[cut:]]])))

    def csv(self, records):
        lines = (COLUMNS, *(record.cells for record in records))
        text = self.line_end.join(",".join(cells[at] for at in self.order) for cells in lines)
        return text + self.rng.choice(["", self.line_end])


def by_key(records, duplicates):
    arrivals = reversed(records) if duplicates == "first" else records
    return {record.values[0]: record.values for record in arrivals}


def by_occurrence(records):
    copies = Counter(record.values for record in records)
    return {(values, n): values for values, count in copies.items() for n in range(count)}


def net_effect(old, new):
    unchanged = sum(old.get(key) == row for key, row in new.items())
    return {
        "inserted": len(new.keys() - old.keys()),
        "updated": len(new.keys() & old.keys()) - unchanged,
        "deleted": len(old.keys() - new.keys()),
        "unchanged": unchanged,
    }


def check_series(folder, source, keyed, days):
    tables = {way: Table(folder / way) for way in WAYS}
    model, spelled_as_written = {}, set()
    for day in range(days):
        records, duplicates = source.export(), source.rng.choice(["first", "last"])
        flags = f"{SCHEMA} --threads {source.rng.randint(1, 4)} "
        flags += f"--key id --duplicates {duplicates}" if keyed else "--no-key"
        old, model = model, by_key(records, duplicates) if keyed else by_occurrence(records)
        effect, held = net_effect(old, model), set(old.values())
        recognisable = spelled_as_written.intersection(records)
        spelled_as_written = recognisable | {r for r in records if r.values not in held}
        parts = source.parts(records)
        for way, (more, env) in WAYS.items():
            summary = tables[way].snapshot(parts, f"{flags} {more} --max-deletes 100%", env=env)
            assert {name: summary[name] for name in effect} == effect, (day, way)
            found = Counter(tuple(row.values()) for row in tables[way].records())
            assert found == Counter(model.values()), (day, way)
            assert summary["records"] == len(records)
            if way == "full":
                assert summary["parsed"] == len(records)
            elif day and not source.habits:
                assert summary["parsed"] <= len(records) - len(recognisable) < len(records) * 0.6
        source.advance()


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
@pytest.mark.parametrize(
    ("seed", "habits"), list(enumerate(["", "repeats", "strays", "repeats strays drift"]))
)
def test_every_way_of_reading_gives_the_models_table(tmp_path, seed, habits, keyed):
    check_series(tmp_path, Source(seed, 200, habits), keyed, days=5)


@pytest.mark.parametrize(("keyed", "habits"), [(True, ""), (False, "repeats strays")])
def test_dumps_that_span_many_chunks(tmp_path, keyed, habits):
    check_series(tmp_path, Source(5, 40_000, habits), keyed, days=2)
