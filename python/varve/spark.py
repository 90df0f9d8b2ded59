"""Writes a Spark DataFrame to a table, with the work done on the executors.

Options are those of `varve.snapshot` and the others. `tasks` is how many ranges of keys are applied
side by side: by default, as many as the cluster has cores.
"""

import functools
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from varve._errors import RefusedError, UsageError
from varve._options import Option
from varve._tasks import MAX_TASKS, Batch, Compaction, Input, Round, lead_compact, lead_write
from varve._write import Location, Summary

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructField

__all__ = ["Compaction", "compact", "snapshot", "upsert", "window"]

# Rows cross the shuffle as pieces of Arrow, which Spark need not take apart.
_PIECES = "task int, rank long, piece binary"
_RESULTS = "result binary"
# As Arrow, these are structs of Spark's own encoding, which would pass for the user's.
_OPAQUE = ("variant", "geometry", "geography")


def snapshot(
    table: Location, frame: "DataFrame", *, tasks: int | None = None, **options: Option
) -> Summary:
    """Makes the table equal to a full dump, writing only the differences."""
    return _write("snapshot", table, frame, tasks, options)


def window(
    table: Location, frame: "DataFrame", *, tasks: int | None = None, **options: Option
) -> Summary:
    """Makes the rows with `from_ <= on < to` equal to an extract, and leaves the others alone."""
    return _write("window", table, frame, tasks, options)


def upsert(
    table: Location,
    frame: "DataFrame",
    *,
    batch_id: int | None = None,
    query_id: str | None = None,
    tasks: int | None = None,
    **options: Option,
) -> Summary:
    """Applies inserts, updates and deletes by key.

    In `foreachBatch`, give the `batch_id`: a batch that the table already has is skipped.
    `query_id` is by default that of the running query.
    """
    _check_frame(frame)
    if batch_id is None:
        if query_id is not None:
            raise UsageError("query_id needs a batch_id")
        return _write("upsert", table, frame, tasks, options)
    if not isinstance(batch_id, int) or not 0 <= batch_id < 2**63:
        raise UsageError("batch_id must be a whole number, from 0")
    context = _context_of(frame.sparkSession)
    query = query_id or (context and context.getLocalProperty("sql.streaming.queryId"))
    if not query:
        raise UsageError(
            "no streaming query is running here, so batch_id needs a query_id: any name that "
            "stays the same for one series of batches"
        )
    done = _write("upsert", table, frame, tasks, options, (str(query), batch_id))
    if not done.committed and not done.records:
        # Skipped. A query with state fails, at every restart, unless each batch is computed.
        _by_position(frame).write.format("noop").mode("append").save()
    return done


def compact(
    table: Location,
    spark: "SparkSession | None" = None,
    *,
    tasks: int | None = None,
    **options: Option,
) -> Compaction:
    """Folds the small files and every deleted row away. `spark` is by default the active one."""
    from pyspark.sql import SparkSession

    spark = spark or SparkSession.active()
    engine = functools.partial(_run_round, spark, None)
    return lead_compact(table, engine, _tasks_for(spark, tasks), options)


def _check_frame(frame: object) -> None:
    if not isinstance(frame, getattr(sys.modules.get("pyspark.sql"), "DataFrame", ())):
        raise UsageError(f"varve.spark takes a Spark DataFrame, not a {type(frame).__name__}")


def _is_opaque(kind: Any) -> bool:
    """`kind` is a type as Spark's JSON has it."""
    if isinstance(kind, str):
        return kind.startswith(_OPAQUE)
    inner = [kind.get(name) for name in ("elementType", "keyType", "valueType")]
    inner += [field["type"] for field in kind.get("fields", ())]
    return any(_is_opaque(part) for part in inner if part)


def _can_be_stored(field: "StructField") -> bool:
    from pyspark.sql.pandas.types import to_arrow_type

    try:
        to_arrow_type(field.dataType)
    except (TypeError, ValueError):  # months, or the elements of an empty literal
        return False
    return not _is_opaque(field.dataType.jsonValue())


def _write(
    command: str,
    table: Location,
    frame: "DataFrame",
    tasks: int | None,
    options: dict[str, Option],
    batch: tuple[str, int] | None = None,
) -> Summary:
    _check_frame(frame)
    from pyspark.sql.pandas.types import to_arrow_schema

    if frame.isStreaming:
        raise UsageError("a streaming DataFrame is written in foreachBatch, with its batch_id")
    for field in frame.schema:
        if not _can_be_stored(field):
            raise RefusedError(
                f'Iceberg v2 has no type for column "{field.name}": cast it, or leave it out'
            )
    spark = frame.sparkSession
    engine = functools.partial(_run_round, spark, frame)
    schema, count = to_arrow_schema(frame.schema), _tasks_for(spark, tasks)
    return lead_write(command, table, schema, engine, count, options, "the DataFrame", batch)


def _context_of(spark: "SparkSession") -> Any:
    """None under Spark Connect."""
    try:
        return spark.sparkContext
    except (AttributeError, NotImplementedError):
        return None


def _tasks_for(spark: "SparkSession", given: int | None) -> int:
    if given is not None:
        return given
    context = _context_of(spark)
    return min(int(context.defaultParallelism), MAX_TASKS) if context else 16


def _run_round(spark: "SparkSession", frame: "DataFrame | None", work: Round) -> Iterator[bytes]:
    if frame is None or work.input == Input.NO_ROWS:
        source, run = spark.range(0, work.tasks, 1, work.tasks), _run_alone
    elif work.input == Input.ANY_ROWS:
        source, run = _by_position(frame).coalesce(work.tasks), _run_on_part
    else:
        source, run = _shuffled(spark, frame, work), _run_routed
    results = source.mapInArrow(functools.partial(run, work), _RESULTS).collect()
    return (bytes(row[0]) for row in results)


def _by_position(frame: "DataFrame") -> "DataFrame":
    """mapInArrow looks columns up by name, and fails on some, such as those with a dot."""
    return frame.toDF(*(f"c{n}" for n in range(len(frame.columns))))


def _named(work: Round, batches: Iterable[Batch]) -> Iterator[Batch]:
    import pyarrow as pa

    assert work.schema is not None
    for batch in batches:
        yield pa.RecordBatch.from_arrays(batch.columns, names=work.schema.names)


def _shuffled(spark: "SparkSession", frame: "DataFrame", work: Round) -> "DataFrame":
    """Each task's pieces in order, after an empty one: a task with no rows may still delete."""
    from pyspark.sql.functions import array, col, lit

    empty = spark.range(0, work.tasks, 1, 1).selectExpr("int(id)", "-1L", "binary(null)")
    pieces = _by_position(frame).mapInArrow(functools.partial(_route, work), _PIECES).union(empty)
    label = array(*map(lit, _labels(work.tasks)))[col("task")]
    return pieces.repartition(work.tasks, label).sortWithinPartitions("task", "rank")


@functools.cache
def _labels(count: int) -> list[int]:
    """Numbers that Spark's hash puts in different partitions. Only speed depends on that."""
    found: dict[int, int] = {}
    for number in itertools.count():
        found.setdefault(_murmur3(number) % count, number)
        if len(found) == count:
            break
    return list(found.values())


def _murmur3(number: int) -> int:
    def times(value: int, factor: int) -> int:
        return value * factor & 0xFFFFFFFF

    def rotated(value: int, bits: int) -> int:
        return (value << bits | value >> (32 - bits)) & 0xFFFFFFFF

    mixed = 42 ^ times(rotated(times(number, 0xCC9E2D51), 15), 0x1B873593)
    mixed = (rotated(mixed, 13) * 5 + 0xE6546B64) & 0xFFFFFFFF ^ 4
    mixed = times(mixed ^ mixed >> 16, 0x85EBCA6B)
    mixed = times(mixed ^ mixed >> 13, 0xC2B2AE35)
    return mixed ^ mixed >> 16


# The rest run on executors.


def _route(work: Round, batches: Iterable[Batch]) -> Iterator[Batch]:
    import pyarrow as pa
    from pyspark import TaskContext

    context = TaskContext.get()
    assert context
    schema = pa.schema({"task": pa.int32(), "rank": pa.int64(), "piece": pa.binary()})
    for values in work.route(context.partitionId(), _named(work, batches)):
        yield pa.record_batch([[value] for value in values], schema=schema)


def _as_batch(result: bytes) -> Batch:
    import pyarrow as pa

    return pa.record_batch([pa.array([result], pa.binary())], names=["result"])


def _run_alone(work: Round, batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        for task in batch.column(0).to_pylist():
            yield _as_batch(work.run(task))


def _run_on_part(work: Round, batches: Iterable[Batch]) -> Iterator[Batch]:
    yield _as_batch(work.run(0, _named(work, batches)))


def _run_routed(work: Round, batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = (
        row
        for batch in batches
        for row in zip(batch.column("task").to_pylist(), batch.column("piece"), strict=True)
    )
    for task, own in itertools.groupby(rows, operator.itemgetter(0)):
        pieces = (piece.as_buffer() for _, piece in own if piece.is_valid)
        yield _as_batch(work.run_routed(task, pieces))
