"""Converts Python inputs to the two forms that the native reader accepts: paths and Arrow frames."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, Protocol


class Frame(Protocol):
    def read_batches(self, row_count: int | None, column_indices: list[int] | None) -> Any:
        """Returns the first `row_count` rows of `column_indices` as an Arrow C stream. `None` means all."""


def to_inputs(data: Any) -> list[str | Frame]:
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return [_to_frame(data)]


def is_single_basket(data: Any) -> bool:
    return isinstance(data, str | int) or _is_list(data) and not any(map(_is_list, data))


def _is_instance(data: Any, module: str, class_name: str) -> bool:
    """Like `isinstance`, but does not import `module`."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], class_name))


def _to_frame(data: Any) -> Frame:
    if isinstance(data, _PandasFrame | _PolarsFrame | _ArrowFrame):
        return data
    if _is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    if _is_instance(data, "pandas", "Series") or _is_instance(data, "polars", "Series"):
        data = data.to_frame("items")
    if _is_instance(data, "polars", "DataFrame"):
        return _PolarsFrame(data.clone())
    if _is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data)

    import pyarrow as pa

    if _is_instance(data, "scipy.sparse", "sparray") or _is_instance(data, "scipy.sparse", "spmatrix"):
        return _ArrowFrame(_sparse_to_table(data))
    if _is_instance(data, "numpy", "ndarray") and _is_one_hot(data):
        return _ArrowFrame(_coordinates_to_table(data.nonzero(), len(data)))
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _ArrowFrame(pa.table({"items": data}))
    if hasattr(data, "__arrow_c_stream__"):
        return _ArrowFrame(pa.table(data))
    if isinstance(data, Mapping):
        return _ArrowFrame(_mapping_to_table(data))
    if isinstance(data, Iterable) and not isinstance(data, bytes) and not hasattr(data, "read"):
        baskets = list(data)
        if baskets and all(isinstance(row, Mapping) for row in baskets):
            return _ArrowFrame(pa.Table.from_struct_array(pa.array(baskets)))
        if baskets and all(map(_is_basket_item_pair, baskets)):
            return _ArrowFrame(
                _mapping_to_table(dict(zip(["basket", "item"], zip(*baskets, strict=True), strict=True)))
            )
        if all(_is_list(basket) or basket is None for basket in baskets):
            return _ArrowFrame(pa.table({"items": _to_list_array(baskets)}))
    raise TypeError(
        f"cannot read this {type(data).__name__}: expected a path, a data frame, a sparse matrix or lists of items"
    )


def _is_one_hot(array: Any) -> bool:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        return False
    if array.dtype.kind == "b" or ((array == 0) | (array == 1)).all():
        return True
    if ((array == 0).sum(axis=1) > 1).any():
        raise ValueError(
            "ambiguous array: its values may be quantities or padded item ids. Pass `array > 0`, or lists of items"
        )
    return False


def _is_basket_item_pair(row: Any) -> bool:
    """Whether `row` is a `(basket id, item name)` tuple, as a database cursor returns."""
    return isinstance(row, tuple) and len(row) == 2 and isinstance(row[0], int) and isinstance(row[1], str)


def _mapping_to_table(data: Mapping[Any, Any]) -> Any:
    """Converts a mapping of column names to columns, or of basket ids to baskets."""
    import pyarrow as pa

    if not all(map(_is_list, data.values())):
        raise TypeError("every value of a dict must be a list: either a column or a basket")
    if all(isinstance(name, str) for name in data) and len(set(map(len, data.values()))) == 1:
        return pa.table({name: _to_array(list(cells)) for name, cells in data.items()})
    return pa.table({"basket": _to_array(list(data)), "items": _to_list_array(list(data.values()))})


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | range | AbstractSet) or getattr(cell, "ndim", 0) == 1


def _format_cell(cell: Any) -> str | None:
    """Formats `cell` as the native reader formats a value in a column of that type."""
    import pandas as pd

    if pd.isna(cell) is True:
        return None
    if pd.api.types.is_bool(cell):
        return str(cell).lower()
    return str(int(cell) if pd.api.types.is_float(cell) and cell.is_integer() else cell)


def _to_array(cells: Any) -> Any:
    """Converts `cells` to an Arrow array of their common type, or of strings if the types are mixed."""
    import pyarrow as pa

    is_type_inferred = getattr(cells, "dtype", object) == object
    if is_type_inferred and any(map(_is_list, cells[:1000])):
        return _to_list_array(cells)
    try:
        array = pa.array(cells, from_pandas=True)
        # Inferring floats would round large ints, and the native reader does not support extension types.
        value_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not (
            is_type_inferred
            and pa.types.is_floating(value_type)
            or isinstance(value_type, pa.BaseExtensionType)
        ):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array(map(_format_cell, cells), pa.large_string())


def _to_list_array(baskets: Sequence[Any]) -> Any:
    import pyarrow as pa

    items: list[Any] = []
    offsets = [0]
    for basket in baskets:
        items.extend(basket if _is_list(basket) else [basket])
        offsets.append(len(items))
    return pa.LargeListArray.from_arrays(pa.array(offsets, pa.int64()), _to_array(items))


def _coordinates_to_table(
    coordinates: tuple[Any, ...], basket_count: int, names: list[str] | None = None
) -> Any:
    """Converts `(rows, columns)` coordinates to a list per row, of `names` or else of column indices."""
    import numpy as np
    import pyarrow as pa

    rows, columns = coordinates
    items = pa.array(columns[np.argsort(rows, kind="stable")])
    offsets = np.concatenate([[0], np.bincount(rows, minlength=basket_count).cumsum()])
    values = items if names is None else pa.DictionaryArray.from_arrays(items, names)
    return pa.table({"items": pa.LargeListArray.from_arrays(offsets, values)})


def _sparse_to_table(matrix: Any) -> Any:
    return _coordinates_to_table((matrix.tocsr() > 0).nonzero(), matrix.shape[0])


def get_sparse_entries(frame: Any) -> tuple[Any, Any, Any] | None:
    """Returns the stored rows, columns and values of a sparse pandas frame with fill value 0, or `None`."""
    import numpy as np
    import pandas as pd

    if frame.empty or not all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in frame.dtypes
    ):
        return None
    arrays = [column.array for _, column in frame.items()]
    rows = [array.sp_index.to_int_index().indices for array in arrays]
    columns = np.repeat(np.arange(len(rows)), [len(row_indices) for row_indices in rows])
    return np.concatenate(rows), columns, np.concatenate([array.sp_values for array in arrays])


def _from_pandas(frame: Any) -> Frame:
    import numpy as np

    # Drop constant outer column levels, such as the name of a pivot table's values.
    while frame.columns.nlevels > 1 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)
    if entries := get_sparse_entries(frame):
        rows, columns, values = entries
        # A column that is mostly above 1 may be an id or a total, which only schema inference can tell.
        if 2 * np.bincount(columns[values > 1], minlength=1).max() <= len(frame):
            names, is_present = [str(name) for name in frame.columns], values > 0
            return _ArrowFrame(
                _coordinates_to_table((rows[is_present], columns[is_present]), len(frame), names)
            )
    # A named index is data, such as the ids after a pivot. An unnamed index is ignored.
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return _PandasFrame(frame.reset_index(index_names) if index_names else frame.copy(deep=False))


def copy_unread_columns(inputs: Iterable[str | Frame]) -> None:
    """Copies the columns that a later query may load, because the caller can still write to their buffers."""
    for source in inputs:
        if isinstance(source, _PandasFrame):
            for index in set(range(source.frame.shape[1])) - source.read_indices:
                source.frame.isetitem(index, source.frame.iloc[:, index].array.copy())


class _PandasFrame:
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.read_indices: set[int] = set()

    def read_batches(self, row_count: int | None, column_indices: list[int] | None) -> Any:
        import pyarrow as pa

        if row_count is None:
            self.read_indices.update(range(self.frame.shape[1]) if column_indices is None else column_indices)
        frame = self.frame if row_count is None else self.frame.iloc[:row_count]
        selected_columns = list((frame if column_indices is None else frame.iloc[:, column_indices]).items())
        return pa.table(
            [self.convert_column(column) for _, column in selected_columns],
            names=[str(name) for name, _ in selected_columns],
        )

    @staticmethod
    def convert_column(column: Any) -> Any:
        import numpy as np
        import pandas as pd

        is_numpy_compatible = isinstance(column.dtype, pd.SparseDtype | np.dtype)
        return _to_array(column.to_numpy() if is_numpy_compatible else column.array)


class _PolarsFrame:
    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def read_batches(self, row_count: int | None, column_indices: list[int] | None) -> Any:
        import polars as pl

        def to_exportable(column: Any) -> Any:
            if column.dtype == pl.Object:
                return pl.Series(column.name, _to_array(column.to_list()))
            # polars exports its Null type with a buffer that Arrow forbids.
            if column.dtype == pl.List(pl.Null):
                return column.cast(pl.List(pl.String))
            return column.cast(pl.String) if column.dtype == pl.Null else column

        frame = self.frame if row_count is None else self.frame.head(row_count)
        selected_indices = range(frame.width) if column_indices is None else column_indices
        return pl.DataFrame([to_exportable(frame.to_series(index)) for index in selected_indices])


class _ArrowFrame:
    def __init__(self, table: Any) -> None:
        self.table = table

    def read_batches(self, row_count: int | None, column_indices: list[int] | None) -> Any:
        return (self.table if column_indices is None else self.table.select(column_indices)).slice(
            0, row_count
        )
