"""Shuffles serialized blocks of baskets or itemsets between Spark stages, keyed by group."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ._compat import get_partition_keys

Batches = Iterable[Any]

#: Number of baskets routed at once. Larger batches merge more identical prefixes.
_ROUTING_BATCH_SIZE = 100_000


def coalesce_batches(batches: Batches) -> Iterator[Any]:
    pending_batches: list[Any] = []
    for batch in batches:
        pending_batches.append(batch)
        if sum(map(len, pending_batches)) >= _ROUTING_BATCH_SIZE:
            yield from pa.Table.from_batches(pending_batches).combine_chunks().to_batches()
            pending_batches.clear()
    if pending_batches:
        yield from pa.Table.from_batches(pending_batches).combine_chunks().to_batches()


def shuffle_blocks(
    frame: DataFrame, group_count: int, route_batches: Callable[[Batches], Iterator[list[bytes]]]
) -> DataFrame:
    keys = get_partition_keys(frame.sparkSession, group_count)

    def to_block_batches(batches: Batches) -> Iterator[Any]:
        for routed_blocks in route_batches(batches):
            nonempty_groups = [group for group, block in enumerate(routed_blocks) if block]
            columns = {
                "key": pa.array([keys[group] for group in nonempty_groups], pa.int64()),
                "group": pa.array(nonempty_groups, pa.int32()),
                "block": pa.array([routed_blocks[group] for group in nonempty_groups], pa.binary()),
            }
            yield pa.RecordBatch.from_pydict(columns)

    return frame.mapInArrow(to_block_batches, "key long, group int, block binary").repartition(
        group_count, "key"
    )


def group_blocks(batches: Batches) -> Iterable[tuple[int, list[bytes]]]:
    blocks = defaultdict(list)
    for batch in batches:
        for group, block in zip(batch["group"].to_pylist(), batch["block"].to_pylist(), strict=True):
            blocks[group].append(block)
    return blocks.items()


def union_tagged(first: DataFrame, second: DataFrame, group_count: int) -> DataFrame:
    """Co-partitions two shuffles by group. Blocks of `second` are tagged with the group id `-1 - group`."""
    return first.union(second.withColumn("group", -1 - F.col("group"))).repartition(group_count, "key")


def group_tagged_blocks(batches: Batches) -> Iterator[tuple[int, tuple[list[bytes], list[bytes]]]]:
    blocks = dict(group_blocks(batches))
    return (
        (group, (first_blocks, blocks.get(-1 - group, [])))
        for group, first_blocks in blocks.items()
        if group >= 0
    )
