"""The stages of distributed mining, as Spark jobs."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, AtomicType

from .. import _native
from .._types import Keywords
from ._blocks import (
    Batches,
    coalesce_batches,
    group_blocks,
    group_tagged_blocks,
    shuffle_blocks,
    union_tagged,
)
from ._compat import collect_arrow, get_parallelism
from ._vocabulary import ListArrays, Vocabulary, compute_offsets, from_list_buffers, to_list_array

CountedArrays = tuple[ListArrays, NDArray[np.uint32]]
#: Yields the itemsets in the batches, up to an optional maximum length.
ItemsetReader = Callable[[Vocabulary, Batches, int | None], Iterator[CountedArrays]]

_TARGET_LINES_PER_GROUP = 20_000_000
#: Target number of itemsets from which one group generates rules.
_TARGET_ITEMSETS_PER_GROUP = 2_000_000


def unpersist_on_finalize(owner: object, frame: DataFrame) -> None:
    """Unpersists `frame` when `owner` is garbage collected. Spark recomputes it if it is used later."""

    def unpersist_frame() -> None:
        with suppress(Exception):  # The session may have ended.
            frame.unpersist()

    weakref.finalize(owner, unpersist_frame).atexit = False


def route_baskets(baskets: DataFrame, vocabulary: Vocabulary) -> DataFrame:
    def route_batches(batches: Batches) -> Iterator[list[bytes]]:
        plan = vocabulary.build_plan()
        return (plan.route_baskets(vocabulary.encode(batch[0])) for batch in coalesce_batches(batches))

    return shuffle_blocks(baskets.select("items"), vocabulary.group_count, route_batches)


def _mine_itemsets(
    max_length: int | None, vocabulary: Vocabulary, batches: Batches, length_limit: int | None
) -> Iterator[CountedArrays]:
    for group, blocks in group_blocks(batches):
        itemsets = vocabulary.build_plan().mine_itemsets(
            group, blocks, min(filter(None, (max_length, length_limit)), default=None)
        )
        for lists, counts in map(itemsets.get_chunk, range(itemsets.chunk_count())):
            yield from_list_buffers(lists), np.frombuffer(counts, np.uint32)


def _read_stored_itemsets(
    vocabulary: Vocabulary, batches: Batches, length_limit: int | None
) -> Iterator[CountedArrays]:
    for batch in batches:
        filtered_batch = (
            batch.filter(np.diff(compute_offsets(batch[0])) <= length_limit) if length_limit else batch
        )
        yield vocabulary.encode(filtered_batch[0]), filtered_batch[1].to_numpy().astype(np.uint32)


def get_item_type(frame: DataFrame) -> str:
    column_type = frame.schema["items"].dataType
    if not isinstance(column_type, ArrayType) or not isinstance(column_type.elementType, AtomicType):
        raise TypeError(f"each basket must be an array of atomic values, not {column_type.simpleString()}")
    return column_type.elementType.simpleString()


def to_id_lists(lists: Any) -> ListArrays:
    """Converts an Arrow array of lists of item ids to offsets and values."""
    return compute_offsets(lists), pa.compute.list_flatten(lists).to_numpy().astype(np.uint32)


@dataclass(frozen=True)
class Itemsets:
    """Frequent itemsets, which are mined again on every read because that is faster than storing them."""

    vocabulary: Vocabulary
    item_type: str
    source: DataFrame
    read_itemsets: ItemsetReader
    itemset_count: int

    @classmethod
    def mine_baskets(
        cls,
        baskets: DataFrame,
        build_vocabulary: Callable[["ValueCounts"], Vocabulary],
        options: Keywords,
        add_statistics: Callable[[DataFrame, Vocabulary], Vocabulary] | None = None,
    ) -> "Itemsets":
        """Mines `baskets`, which has an array column, `items`."""
        item_type = get_item_type(baskets)
        # Persist, so that every pass reads the same baskets even if the source is nondeterministic.
        was_persisted = baskets.storageLevel.useMemory or baskets.storageLevel.useDisk
        persisted_baskets = baskets if was_persisted else baskets.persist()
        try:
            vocabulary = build_vocabulary(ValueCounts.from_baskets(persisted_baskets))
            return cls._from_baskets(
                persisted_baskets,
                add_statistics(persisted_baskets, vocabulary) if add_statistics else vocabulary,
                item_type,
                options,
            )
        finally:
            if not was_persisted:
                persisted_baskets.unpersist()

    @classmethod
    def _from_baskets(
        cls, baskets: DataFrame, vocabulary: Vocabulary, item_type: str, options: Keywords
    ) -> "Itemsets":
        """Counts the itemsets first, so that exceeding `max_results` fails before any are materialized."""
        routed_baskets, max_results = route_baskets(baskets, vocabulary).persist(), options["max_results"]

        def count_batches(batches: Batches) -> Iterator[Any]:
            for group, blocks in group_blocks(batches):
                try:
                    itemset_count = vocabulary.build_plan().count_itemsets(group, blocks, options)
                    error_message = ""
                except (ValueError, MemoryError) as error:
                    itemset_count, error_message = 0, str(error)
                yield pa.record_batch({"itemset_count": [itemset_count], "error_message": [error_message]})

        group_results = routed_baskets.mapInArrow(
            count_batches, "itemset_count long, error_message string"
        ).collect()
        itemsets = cls(
            vocabulary,
            item_type,
            routed_baskets,
            partial(_mine_itemsets, options.get("max_length")),
            sum(group.itemset_count for group in group_results),
        )
        unpersist_on_finalize(itemsets, routed_baskets)
        if error_message := max((group.error_message for group in group_results), default=""):
            raise ValueError(error_message)
        check_result_limit(itemsets.itemset_count, max_results, "itemsets")
        return itemsets

    @classmethod
    def from_stored(cls, frame: DataFrame, vocabulary: Vocabulary, item_type: str) -> "Itemsets":
        return cls(vocabulary, item_type, frame, _read_stored_itemsets, frame.count())

    def _map_itemsets(
        self, length_limit: int | None, convert_items: Callable[[ListArrays], Any], item_type: str
    ) -> DataFrame:
        read_itemsets, vocabulary = self.read_itemsets, self.vocabulary

        def to_record_batches(batches: Batches) -> Iterator[Any]:
            for lists, counts in read_itemsets(vocabulary, batches, length_limit):
                yield pa.record_batch({"items": convert_items(lists), "freq": counts.astype(np.int64)})

        return self.source.mapInArrow(to_record_batches, f"items array<{item_type}>, freq long")

    def to_frame(self) -> DataFrame:
        return self._map_itemsets(None, self.vocabulary.decode, self.item_type)

    @cached_property
    def short_itemsets(self) -> Any:
        """The frequent items and pairs, as item ids. Every group needs them to measure its rules."""
        return collect_arrow(
            self._map_itemsets(2, lambda lists: to_list_array(lists[0], lists[1].astype(np.int32)), "int")
        )

    def generate_rules(self, options: Keywords, measures: list[str], include_item_lifts: bool) -> DataFrame:
        """Generates the rules as a frame.

        Its columns are `lhs`, `rhs`, their item ids `lhs_ids` and `rhs_id`, `item_lifts`, `statistics` and
        `measures`.
        """
        read_itemsets, mining_vocabulary = self.read_itemsets, self.vocabulary
        vocabulary = replace(
            mining_vocabulary,
            group_count=max(mining_vocabulary.group_count, self.itemset_count // _TARGET_ITEMSETS_PER_GROUP),
        )
        short_itemsets = (
            to_id_lists(self.short_itemsets["items"]),
            self.short_itemsets["freq"].to_numpy().astype(np.uint32),
        )

        def route_batches(batches: Batches) -> Iterator[list[bytes]]:
            plan = vocabulary.build_plan()
            return (
                plan.route_itemsets(*counted_sets)
                for counted_sets in read_itemsets(mining_vocabulary, batches, None)
            )

        def build_requests(batches: Batches) -> Iterator[list[bytes]]:
            plan, mining_plan = vocabulary.build_plan(), mining_vocabulary.build_plan()
            return (
                plan.build_subset_requests(group, blocks, short_itemsets, options, mining_plan)
                for group, blocks in group_blocks(batches)
            )

        def count_subsets(batches: Batches) -> Iterator[list[bytes]]:
            plan = mining_vocabulary.build_plan()
            return (
                plan.count_requested_subsets(*blocks, vocabulary.group_count)
                for _, blocks in group_tagged_blocks(batches)
            )

        def generate_batches(batches: Batches) -> Iterator[Any]:
            for group, blocks in group_tagged_blocks(batches):
                chunks = vocabulary.build_plan().generate_rules(
                    group, blocks, short_itemsets, options, measures, include_item_lifts
                )
                for lhs_buffers, rhs_buffer, measure_buffer, lift_buffer, statistics_buffer in chunks:
                    lhs, rhs = from_list_buffers(lhs_buffers), np.frombuffer(rhs_buffer, np.uint32)
                    statistics = np.frombuffer(statistics_buffer)
                    columns = {
                        "lhs": vocabulary.decode(lhs),
                        "rhs": vocabulary.output_values.take(rhs),
                        "lhs_ids": to_list_array(lhs[0], lhs[1].astype(np.int32)),
                        "rhs_id": rhs.astype(np.int32),
                        "item_lifts": to_list_array(lhs[0] * include_item_lifts, np.frombuffer(lift_buffer)),
                        "statistics": to_list_array(
                            np.arange(len(rhs) + 1) * (len(statistics) // len(rhs)), statistics
                        ),
                    }
                    values = np.frombuffer(measure_buffer).reshape(len(measures), len(rhs))
                    yield pa.record_batch(
                        columns
                        | {
                            name: pa.array(column, from_pandas=True)
                            for name, column in zip(measures, values, strict=True)
                        }
                    )

        side_schema = f"lhs array<{self.item_type}>, rhs {self.item_type}, lhs_ids array<int>, rhs_id int, item_lifts array<double>"
        schema = ", ".join(
            [side_schema, "statistics array<double>", *(f"`{name}` double" for name in measures)]
        )
        routed_itemsets = shuffle_blocks(self.source, vocabulary.group_count, route_batches)
        if _native.needs_subsets(options)[0]:
            requests = union_tagged(
                self.source,
                shuffle_blocks(routed_itemsets, mining_vocabulary.group_count, build_requests),
                mining_vocabulary.group_count,
            )
            routed_itemsets = union_tagged(
                routed_itemsets,
                shuffle_blocks(requests, vocabulary.group_count, count_subsets),
                vocabulary.group_count,
            )
        return routed_itemsets.mapInArrow(generate_batches, schema)


def check_result_limit(result_count: int, max_results: int, result_name: str) -> None:
    if result_count > max_results:
        raise ValueError(
            f"more than {max_results:,} {result_name}, the limit (max_results): there are {result_count:,}. Raise the minimum support, or set a maximum length"
        )


@dataclass(frozen=True)
class ValueCounts:
    """The distinct values in a frame of baskets, the occurrence count of each, and the basket count."""

    values: Any
    occurrence_counts: NDArray[np.int64]
    basket_count: int
    parallelism: int

    @classmethod
    def from_baskets(cls, baskets: DataFrame) -> "ValueCounts":
        lines = baskets.select(F.posexplode_outer("items").alias("index", "value"))
        first_line_count = F.count_if(F.coalesce("index", F.lit(0)) == 0).alias("first_line_count")
        table = collect_arrow(
            lines.groupBy("value").agg(F.count("*").alias("occurrence_count"), first_line_count)
        )
        basket_count = int(table["first_line_count"].to_numpy().sum())
        table = table.drop_null().sort_by("value")
        task_count = get_parallelism(baskets.sparkSession)
        return cls(
            table["value"].combine_chunks(), table["occurrence_count"].to_numpy(), basket_count, task_count
        )

    def compute_min_count(self, options: Keywords) -> int:
        return _native.check_cluster_options(self.basket_count, options) or 1

    def compute_group_count(self, requested_count: int | None) -> int:
        """Returns `requested_count`, or one group per core, or more to limit each to a few gigabytes."""
        if requested_count is not None and requested_count < 1:
            raise ValueError(f"the number of groups must be 1 or more, not {requested_count}")
        return requested_count or max(
            self.parallelism, int(self.occurrence_counts.sum()) // _TARGET_LINES_PER_GROUP
        )
