"""Rule generation from a frame of itemsets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import _native
from ._itemsets import pause_gc, to_one_hot_matrix

_METRICS = [
    "antecedent support",
    "consequent support",
    "support",
    "confidence",
    "lift",
    "representativity",
    "leverage",
    "conviction",
    "zhangs_metric",
    "jaccard",
    "certainty",
    "kulczynski",
]


def _get_column_indices(itemsets: list[frozenset[Any]], original_frame: pd.DataFrame) -> dict[Any, int]:
    """Maps each item to its column in `original_frame`. Integer items are indices (no `use_colnames`)."""
    are_indices = all(isinstance(item, int | np.integer) for item in itemsets[0])
    labels = range(original_frame.shape[1]) if are_indices else original_frame.columns
    column_indices = {label: index for index, label in enumerate(labels)}
    for unknown_item in frozenset().union(*itemsets) - column_indices.keys():
        raise KeyError(f"{unknown_item!r} is not a column of df_orig")
    return column_indices


def association_rules(
    df: pd.DataFrame,
    num_itemsets: int | None = 1,
    df_orig: pd.DataFrame | None = None,
    null_values: bool = False,
    metric: str = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: Sequence[str] = _METRICS,
) -> pd.DataFrame:
    """Returns every rule whose `metric` is at least `min_threshold`, with the columns `return_metrics`.

    `df` has columns `support` and `itemsets`, and must contain each itemset's subsets unless `support_only`.
    With `null_values`, `df_orig` is the one-hot frame and `num_itemsets` its number of rows.
    """
    if null_values and df_orig is None:
        raise TypeError("If null values exist, df_orig must be provided.")
    if null_values and num_itemsets in (1, None):
        raise TypeError("If null values exist, num_itemsets must be provided.")
    original_matrix = None if df_orig is None else to_one_hot_matrix(df_orig, null_values)
    if not len(df):
        raise ValueError("The input DataFrame `df` containing the frequent itemsets is empty.")
    if not {"support", "itemsets"} <= set(df.columns):
        raise ValueError("Dataframe needs to contain the columns 'support' and 'itemsets'")

    metric_names = ["support"] if support_only else list(return_metrics)
    with pause_gc():
        itemsets = list(map(frozenset, df["itemsets"].to_numpy()))
        codes, null_data = {}, None
        if null_values and original_matrix and df_orig is not None and num_itemsets and not support_only:
            codes, null_data = _get_column_indices(itemsets, df_orig), (original_matrix, float(num_itemsets))
        threshold = ("support" if support_only else metric, min_threshold)
        supports = df["support"].to_numpy(float)
        side_buffer, values = _native.generate_association_rules(
            itemsets, supports, codes, threshold, metric_names, support_only, null_data
        )
        if not side_buffer:
            return pd.DataFrame(columns=["antecedents", "consequents", *return_metrics])
        itemset_array = np.fromiter(itemsets, object, len(itemsets))
        side_indices = np.frombuffer(side_buffer, np.uint32)
        columns: dict[str, Any] = {
            "antecedents": itemset_array[side_indices[0::2]],
            "consequents": itemset_array[side_indices[1::2]],
        }
        columns |= dict.fromkeys(return_metrics, np.nan)
        columns |= zip(
            metric_names,
            np.frombuffer(values).reshape(len(metric_names), len(side_indices) // 2),
            strict=True,
        )
        return pd.DataFrame(columns, copy=False)
