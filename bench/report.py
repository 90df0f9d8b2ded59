"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from bench.jobs import ENGINES, Runner
from bench.suites import MB, Figure


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {cores} cores, {gibibytes:.0f} GiB"


def verdict(figure: Figure) -> str:
    def meets(bound: float) -> bool:
        return figure.value >= bound if figure.higher_is_better else figure.value <= bound

    if figure.must is None:
        return ""
    if figure.aim is not None and meets(figure.aim):
        return "aim met"
    return "must met" if meets(figure.must) else "**missed**"


def figure_rows(figures: Iterable[Figure]) -> Iterator[Sequence[str]]:
    for figure in figures:
        numbers = (figure.value, figure.must, figure.aim)
        cells = ("" if number is None else figure.unit.format(number) for number in numbers)
        yield [figure.title, *cells, verdict(figure)]


def result_rows(runner: Runner) -> Iterator[Sequence[str]]:
    for (job, engine), result in runner.results.items():
        yield [
            job.title,
            f"{job.rows:,}",
            ENGINES[engine],
            f"{result.seconds:.3f}",
            f"{result.peak_bytes / MB:,.0f}",
            f"{result.written_bytes / MB:,.2f}",
        ]


def report(runner: Runner, figures: Iterable[Figure], failures: Sequence[str]) -> str:
    options, curves = runner.options, runner.curves
    peers = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "deltalake", "pyiceberg"))
    checked = "Each table listed held the expected rows." if options.check else "Rows not checked."
    return "\n\n".join(
        [
            f"{options.rows:,} rows on {hardware()}; {peers}.\n"
            f"Times are the median of {options.repetitions}, with a warm cache. {checked}",
            table(["Target", "Measured", "Must", "Aim", "Verdict"], figure_rows(figures)),
            table(["Job", "Rows", "Engine", "Seconds", "Peak MB", "Added MB"], result_rows(runner)),
            *([table(list(curves[0]), (list(p.values()) for p in curves))] if curves else []),
            *(f"**{failure}**" for failure in failures),
        ]
    )
