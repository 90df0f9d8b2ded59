"""What 50 pipelines cost while nothing arrives: on files, and on librdkafka's mock broker."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

from confluent_kafka import Producer

from bench.jobs import Runner, log
from bench.measure import BenchError
from bench.suites import MB, Figure, Figures

PIPELINES = 50
ROWS = 1000
FILES = 10
QUIET_SECONDS = 15
MEASURED_SECONDS = 30
PATIENCE_SECONDS = 300

Pipelines = dict[str, dict[str, str]]


def on_files(folder: Path) -> Pipelines:
    """Half follow folders, and half wait for a time."""
    pipelines = {}
    for number in range(PIPELINES):
        source = folder / f"in-{number}"
        source.mkdir(parents=True)
        for part in range(FILES):
            rows = (f"{n},row {n}\n" for n in range(part * ROWS, (part + 1) * ROWS))
            (source / f"part-{part}.csv").write_text("id,v\n" + "".join(rows))
        dump = {"mode": "snapshot", "schedule": "0 2 29 2 *"}
        how = dump if number % 2 else {"mode": "stream"}
        pipelines[f"table-{number}"] = how | {"source": source.name, "key": "id"}
    return pipelines


def on_kafka(mock: Producer) -> Pipelines:
    pipelines = {}
    for number in range(PIPELINES):
        topic = f"topic-{number}"
        (broker,) = mock.list_topics(topic).brokers.values()
        for n in range(ROWS * FILES):
            mock.produce(topic, json.dumps({"id": n, "v": f"row {n}"}))
        mock.flush()
        source = f"kafka://{broker.host}:{broker.port}/{topic}"
        pipelines[f"table-{number}"] = {"mode": "stream", "source": source, "key": "id"}
    return pipelines


def await_loads(process: subprocess.Popen[bytes], logged: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while logged.read_text().count(f'"rows":{ROWS * FILES},') < PIPELINES:
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError(f"the pipelines did not load their tables: {logged.read_text()}")
        time.sleep(0.2)


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def measure(runner: Runner, title: str, folder: Path, pipelines: Pipelines) -> Figures:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "pipelines.yaml"
    file.write_text(json.dumps({"pipelines": pipelines}))
    command: list[str | Path] = [runner.options.varve, "run", file, "--json"]
    logged = folder / "log"
    with logged.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            await_loads(process, logged)
            time.sleep(QUIET_SECONDS)
            before = processor_seconds(process.pid)
            time.sleep(MEASURED_SECONDS)
            share = (processor_seconds(process.pid) - before) / MEASURED_SECONDS
            resident, peak = memory(process.pid, "VmRSS"), memory(process.pid, "VmHWM")
        finally:
            process.terminate()
    log(f"{title}: {resident / MB:.0f} MB, {share:.2%} of a core")
    yield Figure(f"{title}, resident memory", resident / MB, "{:,.0f} MB", 200)
    yield Figure(f"{title}, share of one core", share, "{:.2%}", 0.01)
    yield Figure(f"{title}, peak resident memory while they all loaded", peak / MB, "{:,.0f} MB")


def idle(runner: Runner) -> Figures:
    folder = runner.site("idle", PIPELINES).folder
    yield from measure(runner, f"{PIPELINES} idle pipelines", folder, on_files(folder))
    mock = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    folder = runner.site("idle-kafka", PIPELINES).folder
    yield from measure(runner, f"{PIPELINES} idle Kafka pipelines", folder, on_kafka(mock))
