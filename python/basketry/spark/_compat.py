"""Equivalents of newer Spark features that also work on Spark 3.5 and Spark Connect."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

_partition_key_cache: dict[int, list[int]] = {}


def collect_arrow(frame: DataFrame) -> Any:
    """Collects `frame` to the driver as an Arrow table, preserving row order."""

    def serialize_batches(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch([pa.array([stream.getvalue().to_pybytes()], pa.binary())], names=["block"])

    tables = [
        pa.ipc.open_stream(bytes(block)).read_all()
        for (block,) in frame.mapInArrow(serialize_batches, "block binary").collect()
    ]
    return pa.concat_tables(tables) if tables else to_arrow_schema(frame.schema).empty_table()


def get_parallelism(session: SparkSession) -> int:
    """Returns the default parallelism of `session`, measured as the partition count of a range."""
    ((last_partition,),) = (
        session.range(1 << 16)
        .select(F.spark_partition_id().alias("partition"))
        .agg(F.max("partition"))
        .collect()
    )
    return int(last_partition) + 1


def get_partition_keys(session: SparkSession, partition_count: int) -> list[int]:
    """Returns a key that hashes to each partition, so that no two groups share a task."""
    if partition_count not in _partition_key_cache:
        hashed_keys = session.range(32 * partition_count, numPartitions=1).select(
            F.pmod(F.hash("id"), F.lit(partition_count)), "id"
        )
        key_by_partition = {partition: key for partition, key in hashed_keys.collect()}
        _partition_key_cache[partition_count] = [
            key_by_partition.get(partition, partition) for partition in range(partition_count)
        ]
    return _partition_key_cache[partition_count]


def quote_column(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")
