"""The item dictionary and the plan parameters that are sent to every task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .. import _native

#: An offsets array and a flat array of item ids.
ListArrays = tuple[NDArray[Any], NDArray[Any]]
#: A confounder's column, whether it is the time, flattened `[size, code, count]` triples, and each item's
#: flattened `[code, count]` pairs.
ConfounderCounts = tuple[str, bool, NDArray[Any], ListArrays]
NO_ITEM = np.uint32(0xFFFFFFFF)


def from_list_buffers(buffers: tuple[bytearray, bytearray]) -> ListArrays:
    return np.frombuffer(buffers[0], np.int64), np.frombuffer(buffers[1], np.uint32)


def compute_offsets(lists: Any) -> NDArray[np.int64]:
    """Returns the offsets of the Arrow `lists` into their flattened values. A null list is empty."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)])


def to_list_array(offsets: NDArray[Any], values: Any) -> Any:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


@dataclass(frozen=True)
class Vocabulary:
    #: The input values that map to frequent items, and the item id of each.
    raw_values: Any
    item_ids: NDArray[np.uint32]
    #: Indexed by item id: the value in results, the name, and an upper bound on the support count.
    output_values: Any
    names: list[str]
    item_counts: list[int]
    exact_names: bool
    basket_count: int
    min_count: int
    group_count: int
    #: For significance tests, basket counts per item, per size and per confounder. Infrequent items then
    #: have ids too.
    size_statistics: tuple[list[int], list[int], list[ConfounderCounts]] | None = None

    def build_plan(self) -> _native.ClusterPlan:
        return _native.ClusterPlan(
            self.names,
            self.item_counts,
            self.basket_count,
            self.min_count,
            self.group_count,
            self.exact_names,
            self.size_statistics,
        )

    def format_adjustment(self) -> str:
        """Returns the value of the `adjusted_for` column, which is empty if there is none."""
        confounders = self.size_statistics[2] if self.size_statistics else []
        return self.build_plan().format_adjustment([counts[0] for counts in confounders])

    def encode(self, lists: Any) -> ListArrays:
        values = pc.list_flatten(lists)
        indices = pc.index_in(values, self.raw_values.cast(values.type)).fill_null(-1).to_numpy()
        return compute_offsets(lists), np.append(self.item_ids, NO_ITEM)[indices]

    def decode(self, lists: ListArrays) -> Any:
        return to_list_array(lists[0], self.output_values.take(lists[1]))
