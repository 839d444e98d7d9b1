"""The time and store columns that the significance test adjusts for, and the counts that it needs."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, NumericType, TimestampNTZType, TimestampType

from .. import _native
from .._types import Keywords
from ._blocks import Batches, coalesce_batches
from ._compat import collect_arrow, quote_column
from ._vocabulary import ConfounderCounts, Vocabulary, from_list_buffers

_DATE_TYPES = (DateType, TimestampType, TimestampNTZType)
#: The name of each confounder's option, which is also its column in a frame of baskets.
_ROLES = ("time", "store")


def find_confounder_columns(frame: DataFrame, item_column: str, options: Keywords) -> dict[str, str]:
    """Returns the column of `frame` for each of the time and the store, as `options` name or imply them."""
    fields = [field for field in frame.schema if field.name != item_column]
    detected_columns = _native.find_confounder_columns(
        [(field.name, isinstance(field.dataType, _DATE_TYPES)) for field in fields]
    )
    columns = {role: options.get(role, column) for role, column in zip(_ROLES, detected_columns, strict=True)}
    return {role: column for role, column in columns.items() if column not in (None, "none")}


def select_confounder(frame: DataFrame, role: str, name: str) -> Column:
    """Selects the column `name` as text. Times are truncated to days, so that few distinct values are collected."""
    column = quote_column(name)
    column_type = frame.select(column).schema[0].dataType
    if role == "time" and isinstance(column_type, _DATE_TYPES):
        column = column.cast("date")
    elif role == "time" and isinstance(column_type, NumericType):
        day_start = column.cast("long")
        for units in (1, 10**3, 10**6, 10**9):
            unix_day_start = F.floor(column / (86_400 * units)) * 86_400
            day_start = F.when(column >= 3 * 10**8 * units, unix_day_start).otherwise(day_start)
        column = day_start
    elif role == "time":
        column = F.regexp_replace(column, r"(?<=.{6})[T ]\d{1,2}:.*", "")
    return F.nullif(F.trim(column.cast("string")), F.lit("")).alias(role)


@dataclass(frozen=True)
class _Confounder:
    role: str
    column: str
    #: The distinct values, and the code of each.
    values: Any
    codes: NDArray[np.int64]

    def encode(self, batch: Any) -> NDArray[np.int64]:
        cells = batch[self.role].cast(pa.string()).fill_null("")
        codes: NDArray[np.int64] = self.codes[pc.index_in(cells, self.values).to_numpy()]
        return codes


def _iter_confounders(
    baskets: DataFrame, columns: dict[str, str], options: Keywords
) -> Iterator[_Confounder]:
    for role, column in columns.items():
        cells = sorted(cell or "" for (cell,) in baskets.select(role).distinct().collect())
        try:
            codes = _native.rank_confounder_values(column, cells, role == "time", options)
        except ValueError as error:
            if role in options:
                raise
            warnings.warn(f"did not adjust for the time in '{column}': {error}", stacklevel=2)
        else:
            yield _Confounder(role, column, pa.array(cells, pa.string()), np.array(codes, np.int64))


def add_size_statistics(
    baskets: DataFrame, vocabulary: Vocabulary, columns: dict[str, str], options: Keywords
) -> Vocabulary:
    """Counts the baskets by item and by size, in all and for each value of each confounder in `columns`."""
    confounders = list(_iter_confounders(baskets, columns, options))
    is_frequent = np.array(vocabulary.item_counts) >= vocabulary.min_count

    def count_batches(batches: Batches) -> Iterator[Any]:
        plan = vocabulary.build_plan()
        for batch in coalesce_batches(batches):
            offsets, items = from_list_buffers(plan.deduplicate_baskets(vocabulary.encode(batch["items"])))
            sizes, item_keys = np.diff(offsets), items.astype(np.int64) << 32
            histograms = [item_keys, sizes << 32]
            for codes in (confounder.encode(batch) for confounder in confounders):
                histograms += [(item_keys | codes.repeat(sizes))[is_frequent[items]], sizes << 32 | codes]
            for histogram, keys in enumerate(histograms):
                keys, counts = np.unique(keys, return_counts=True)
                yield pa.record_batch(
                    {"histogram": np.full(len(keys), histogram), "key": keys, "count": counts}
                )

    partial_counts = baskets.mapInArrow(count_batches, "histogram long, key long, count long")
    table = collect_arrow(partial_counts.groupBy("histogram", "key").sum("count")).sort_by("key")
    histograms, keys, counts = (column.to_numpy() for column in table)
    entries = np.column_stack([keys >> 32, keys & 0xFFFFFFFF, counts]).astype(np.uint32)

    def to_dense_counts(histogram: int, min_length: int) -> list[int]:
        indices, _, counts = entries[histograms == histogram].T
        return list(np.bincount(indices, counts, min_length).astype(np.int64).tolist())

    def to_confounder_counts(index: int, confounder: _Confounder) -> ConfounderCounts:
        item_entries, size_entries = (entries[histograms == 2 * index + offset] for offset in (2, 3))
        offsets = 2 * np.searchsorted(item_entries[:, 0], np.arange(len(vocabulary.names) + 1))
        item_counts = (offsets.astype(np.int64), item_entries[:, 1:].ravel())
        return confounder.column, confounder.role == "time", size_entries.ravel(), item_counts

    confounder_counts = [to_confounder_counts(*entry) for entry in enumerate(confounders)]
    statistics = (to_dense_counts(0, len(vocabulary.names)), to_dense_counts(1, 1), confounder_counts)
    return replace(vocabulary, size_statistics=statistics)
