"""mlxtend's four mining functions, which all use one search. Its performance options are ignored."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from .. import _native
from .._frames import get_sparse_entries


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disables the cyclic garbage collector, which would repeatedly scan the new frozensets and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _build_masks(values: Any, null_values: bool) -> tuple[Any, Any]:
    """Returns the masks of the true and the null `values`. The second is `None` if there are no nulls."""
    if values.dtype == bool:
        return values, None
    null_mask = pd.isna(values)
    if null_mask.any() and not null_values:
        raise ValueError("NaN values are not permitted in the DataFrame when null_values=False.")
    filled_values = np.where(null_mask, 0, values) if null_mask.any() else values
    present_mask = filled_values == 1
    if (invalid_values := filled_values[~present_mask & (filled_values != 0)]).size:
        allowed_values = "True, False, 0, 1" + (", NaN" if null_values else "")
        raise ValueError(
            f"The allowed values for a DataFrame are {allowed_values}. Found value {invalid_values[0]}"
        )
    return present_mask, null_mask if null_mask.any() else None


def to_one_hot_matrix(df: pd.DataFrame, null_values: bool) -> _native.OneHotMatrix:
    if entries := get_sparse_entries(df):
        rows, columns, values = entries
        flat_indices, is_row_major = columns * len(df) + rows, False
        present_indices, null_indices = (
            None if mask is None else flat_indices[mask] for mask in _build_masks(values, null_values)
        )
    else:
        values = df.to_numpy()
        is_row_major = not values.flags.f_contiguous
        masks = _build_masks(values.ravel("C" if is_row_major else "F"), null_values)
        present_indices, null_indices = (None if mask is None else np.flatnonzero(mask) for mask in masks)
    if df.size and not null_values and not all(map(pd.api.types.is_bool_dtype, set(df.dtypes))):
        warnings.warn("A DataFrame of bool is faster to mine than other dtypes", DeprecationWarning, 4)
    assert present_indices is not None
    return _native.OneHotMatrix(df.shape, is_row_major, present_indices, null_indices)


def _mine_itemsets(
    df: pd.DataFrame,
    min_support: float,
    null_values: bool,
    use_colnames: bool,
    max_len: int | None,
    maximal: bool = False,
) -> pd.DataFrame:
    if not 0 < min_support <= 1:
        raise ValueError(
            f"`min_support` must be a positive number within the interval `(0, 1]`. Got {min_support}."
        )
    labels = list(df.columns if use_colnames else range(df.shape[1]))
    # In mlxtend, the int 1 is a fraction, not a count.
    options = {
        "min_support": 1.0 if min_support == 1 else min_support,
        "max_length": max_len or None,
        "maximal": maximal,
    }
    with pause_gc():
        supports, itemsets = to_one_hot_matrix(df, null_values).mine_itemsets(labels, options)
        return pd.DataFrame(
            {"support": np.frombuffer(supports), "itemsets": np.fromiter(itemsets, object, len(itemsets))},
            copy=False,
        )


def apriori(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Returns the frequent itemsets of the one-hot `df`, shortest first, as `support` and `itemsets`."""
    return _mine_itemsets(df, min_support, False, use_colnames, max_len)


def fpgrowth(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Like `apriori`. With `null_values`, an itemset's support excludes rows where any item is null."""
    return _mine_itemsets(df, min_support, null_values, use_colnames, max_len)


def fpmax(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Like `fpgrowth`, but returns only the itemsets that have no frequent superset."""
    return _mine_itemsets(df, min_support, null_values, use_colnames, max_len, maximal=True)


def hmine(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Like `apriori`, but `support` has dtype object, as in mlxtend."""
    return _mine_itemsets(df, min_support, False, use_colnames, max_len).astype({"support": object})
