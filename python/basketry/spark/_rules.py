"""Mines basketry's standard rule table from a Spark frame."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, IntegralType, StringType

from .. import _native
from .._help import document_options
from .._results import Rules
from .._types import Keywords
from ._compat import collect_arrow, quote_column
from ._confounders import add_size_statistics, find_confounder_columns, select_confounder
from ._engine import Itemsets, ValueCounts, check_result_limit, to_id_lists, unpersist_on_finalize
from ._vocabulary import NO_ITEM, Vocabulary


def _validate_options(options: Keywords) -> tuple[Keywords, int | None]:
    """Returns the validated non-`None` options, and separately the Spark-only option `groups`."""
    options = {name: value for name, value in options.items() if value is not None}
    group_count = options.pop("groups", None)
    _native.check_cluster_options(None, options)
    return {"max_results": _native.DEFAULT_MAX_RESULTS} | options, group_count


def _drop_returns(frame: DataFrame, quantity_column: str) -> DataFrame:
    text = F.coalesce(quote_column(quantity_column).cast("string"), F.lit(""))
    is_return_by_value = {
        cell: _native.is_return(cell) for (cell,) in frame.select(text).distinct().collect()
    }
    for cell in sorted(cell for cell, is_return in is_return_by_value.items() if is_return is None):
        raise ValueError(
            f"'{cell}' in column '{quantity_column}' is not a number. quantity=\"none\" ignores that column"
        )
    return frame.where(~text.isin([cell for cell, is_return in is_return_by_value.items() if is_return]))


def _clean_id_batches(id_count: int, batches: Iterable[Any]) -> Iterator[Any]:
    """Normalizes the string id columns, which are the first `id_count`. Missing-value markers become null."""

    def clean_id_column(ids: Any) -> Any:
        if not pa.types.is_string(ids.type) and not pa.types.is_large_string(ids.type):
            return ids
        encoded_ids = ids.fill_null("").dictionary_encode()
        return pa.array(
            [id or None for id in _native.clean_ids(encoded_ids.dictionary.to_pylist())], ids.type
        ).take(encoded_ids.indices)

    for batch in batches:
        yield pa.record_batch(
            [*map(clean_id_column, batch.columns[:id_count]), *batch.columns[id_count:]],
            names=batch.schema.names,
        )


def _find_item_column(frame: DataFrame, options: Keywords) -> str:
    array_columns = [field.name for field in frame.schema if isinstance(field.dataType, ArrayType)]
    item_column = options.get("item", array_columns[0] if len(array_columns) == 1 else None)
    if item_column is None:
        raise ValueError(f"the item column is not specified: set item= to one of {', '.join(frame.columns)}")
    return str(item_column)


def _build_baskets(frame: DataFrame, options: Keywords, confounder_columns: dict[str, str]) -> DataFrame:
    """Returns an array column, `items`, cleaned in the same way as in a local run, and one for each confounder."""
    item_column = _find_item_column(frame, options)
    confounders = [select_confounder(frame, *entry) for entry in confounder_columns.items()]
    items = frame.select(quote_column(item_column).alias("items"), *confounders)
    if isinstance(items.schema[0].dataType, ArrayType):
        return items
    if "basket" not in options:
        raise ValueError(
            "the basket id column is not specified: set basket=, or set item= to an array column"
        )

    key_columns = [options["basket"]] if isinstance(options["basket"], str) else list(options["basket"])
    quantity_candidates = (
        name
        for name in frame.columns
        if _native.is_quantity_column(name) and name not in (item_column, *key_columns)
    )
    quantity_column = options.get("quantity", next(quantity_candidates, "none"))
    if quantity_column != "none":
        frame = _drop_returns(frame, quantity_column)
    lines = frame.select(
        *(quote_column(key).alias(f"key{index}") for index, key in enumerate(key_columns)),
        quote_column(item_column).alias("item"),
        *confounders,
    )
    key_names = lines.columns[: len(key_columns)]
    if any(isinstance(lines.schema[name].dataType, StringType) for name in key_names):
        lines = lines.mapInArrow(partial(_clean_id_batches, len(key_names)), lines.schema)
    return (
        lines.dropna(subset=key_names)
        .groupBy(key_names)
        .agg(F.collect_list("item").alias("items"), *(F.min(role).alias(role) for role in confounder_columns))
        .drop(*key_names)
    )


def _reject_customer_column(frame: DataFrame, options: Keywords, is_tested: bool) -> None:
    """Rejects a customer column: the distributed test cannot adjust for repeat customers."""
    key_columns = options.get("basket", [])
    used_columns = [options.get("item"), *([key_columns] if isinstance(key_columns, str) else key_columns)]
    unused_columns = (name for name in frame.columns if name not in used_columns)
    detected_column = (
        next(filter(_native.is_customer_column, unused_columns), "none") if is_tested else "none"
    )
    if (customer_column := options.get("customer", detected_column)) != "none":
        raise ValueError(
            f"adjusting for repeat customers by '{customer_column}' is not available across a cluster. "
            'Test on one machine, or set customer="none" to treat baskets as independent'
        )


def _build_vocabulary(value_counts: ValueCounts, options: Keywords, group_count: int | None) -> Vocabulary:
    exact_names, min_count = options.get("exact_names", False), value_counts.compute_min_count(options)
    names, id_buffer = _native.normalize_item_names(
        value_counts.values.cast(pa.string()).to_pylist(),
        value_counts.occurrence_counts.tolist(),
        exact_names,
    )
    item_ids = np.frombuffer(id_buffer, np.uint32)
    has_item = item_ids != NO_ITEM
    counts = np.bincount(item_ids[has_item], value_counts.occurrence_counts[has_item], len(names)).astype(
        np.int64
    )
    # Significance tests need infrequent items too: they affect basket sizes and the Bonferroni correction.
    is_retained = (counts >= min_count) | _native.needs_subsets(options)[1]
    # Retain the items in `lhs` and `rhs`: an infrequent one yields no rules, but an unknown one is an error.
    is_retained[_native.find_items(names, exact_names, options)] = True
    is_value_retained = np.append(is_retained, False)[np.minimum(item_ids, len(names))]
    names = [name for name, should_retain in zip(names, is_retained, strict=True) if should_retain]
    retained_ids = (is_retained.cumsum() - 1).astype(np.uint32)[item_ids[is_value_retained]]
    output_values = pa.array(names, pa.string()).cast(value_counts.values.type)
    group_count = value_counts.compute_group_count(group_count)
    return Vocabulary(
        value_counts.values.filter(is_value_retained),
        retained_ids,
        output_values,
        names,
        counts[is_retained].tolist(),
        exact_names,
        value_counts.basket_count,
        min_count,
        group_count,
    )


def _select_measure(name: str, spark_type: str = "double") -> Column:
    if match := re.fullmatch(r"lhs(\d+)_lift", name):
        return F.get("item_lifts", int(match[1]) - 1).alias(name)
    return F.col(name).cast(spark_type).alias(name)


class _MinedRules:
    """The persisted rules that match `options`, with at least the columns in `measures`."""

    def __init__(
        self, frame: DataFrame, options: Keywords, group_count: int | None, measures: list[str]
    ) -> None:
        (_, is_tested), item_column = _native.needs_subsets(options), _find_item_column(frame, options)
        confounder_columns = find_confounder_columns(frame, item_column, options) if is_tested else {}
        baskets = _build_baskets(frame, options, confounder_columns)
        _reject_customer_column(frame, options, is_tested)
        element_type = baskets.schema[0].dataType.elementType  # type: ignore[attr-defined]
        if not isinstance(element_type, IntegralType | StringType):
            raise TypeError(
                f"items must be text or integers, not {element_type.simpleString()}: cast that column"
            )
        self.has_integer_items = isinstance(element_type, IntegralType)
        search_options = {
            "max_length": options.get("max_length"),
            "max_results": max(options["max_results"], _native.DEFAULT_MAX_RESULTS),
        }
        self.itemsets = Itemsets.mine_baskets(
            baskets,
            lambda value_counts: _build_vocabulary(value_counts, options, group_count),
            search_options,
            partial(add_size_statistics, columns=confounder_columns, options=options) if is_tested else None,
        )
        self.adjustment = self.itemsets.vocabulary.format_adjustment()

        self.sort_key, _ = _native.get_rule_schema(options, 0)
        item_sort_columns = {"none": [], "lhs": ["lhs_ids", "rhs_id"], "rhs": ["rhs_id", "lhs_ids"]}
        required_measures = dict.fromkeys([*measures, self.sort_key])
        native_measures = [
            name
            for name in required_measures
            if name not in item_sort_columns and not re.fullmatch(r"lhs\d+_lift", name)
        ]
        rule_frame = self.itemsets.generate_rules(
            options | {"max_results": search_options["max_results"]}, native_measures, include_item_lifts=True
        )
        self.sort_columns: list[Column | str] = [
            *item_sort_columns.get(self.sort_key, item_sort_columns["lhs"])
        ]
        if self.sort_key not in item_sort_columns:
            score = (
                -_select_measure(self.sort_key)
                if self.sort_key.endswith("p_value")
                else _select_measure(self.sort_key)
            )
            self.sort_columns.insert(0, score.desc_nulls_last())
        self.frame = (
            rule_frame.orderBy(*self.sort_columns).limit(options["top"]) if "top" in options else rule_frame
        ).persist()

        ((rule_count, max_lhs_length),) = self.frame.agg(F.count("*"), F.max(F.size("lhs"))).collect()
        self.max_lhs_length = max_lhs_length or 1
        if rule_count > options["max_results"]:
            self.frame.unpersist()
        check_result_limit(rule_count, options["max_results"], "rules")

    def to_sorted_frame(self) -> DataFrame:
        return self.frame.orderBy(*self.sort_columns) if self.sort_columns else self.frame


@document_options("spark")
def rules(frame: DataFrame, **options: Any) -> DataFrame:
    """Mines every rule with `min_support`, as a Spark frame with the standard rule columns.

    A long frame needs `basket` and `item`; a frame with an array column needs at most `item`. `groups` is the
    number of mining tasks. The other options are:
    """
    options, group_count = _validate_options(options)
    mined_rules = _MinedRules(
        frame, options, group_count, [name for name, _ in _native.get_rule_schema(options, 0)[1]]
    )
    _, columns = _native.get_rule_schema(options, mined_rules.max_lhs_length)
    lhs_columns = [
        F.get("lhs", index).alias(f"lhs{index + 1}") for index in range(mined_rules.max_lhs_length)
    ]
    table = mined_rules.to_sorted_frame().select(
        *lhs_columns, F.col("rhs"), *(_select_measure(*column) for column in columns)
    )
    if mined_rules.adjustment and "columns" not in options and "adjusted_lift" in table.columns:
        table = table.withColumn("adjusted_for", F.lit(mined_rules.adjustment))
    unpersist_on_finalize(table, mined_rules.frame)
    return table


def collect_rules(frame: DataFrame, **options: Any) -> Rules:
    """Like `rules`, but collects them to the driver as a `Rules` result, which can write the report."""
    options, group_count = _validate_options(options)
    mined_rules = _MinedRules(frame, options, group_count, ["count", "lhs_count"])
    itemset_column = F.array_sort(F.array_append("lhs_ids", F.col("rhs_id"))).alias("itemset")
    table = collect_arrow(
        mined_rules.to_sorted_frame().select(
            F.col("lhs_ids"),
            F.col("rhs_id"),
            itemset_column,
            F.col("statistics"),
            _select_measure("lhs_count", "long"),
            _select_measure("count", "long"),
        )
    )
    mined_rules.frame.unpersist()
    short_itemsets = mined_rules.itemsets.short_itemsets
    itemsets = pa.chunked_array(
        [
            chunk.cast(short_itemsets["items"].type)
            for lists in (short_itemsets["items"], table["lhs_ids"], table["itemset"])
            for chunk in lists.chunks
        ],
        short_itemsets["items"].type,
    )
    counts = np.concatenate([short_itemsets["freq"], table["lhs_count"], table["count"]]).astype(np.uint32)
    rule_sides = [
        [lhs, [rhs]]
        for lhs, rhs in zip(table["lhs_ids"].to_pylist(), table["rhs_id"].to_pylist(), strict=True)
    ]
    statistics = pa.compute.list_flatten(table["statistics"]).to_numpy()
    plan = mined_rules.itemsets.vocabulary.build_plan()
    return Rules(
        plan.build_outcome(
            rule_sides,
            (to_id_lists(itemsets), counts),
            statistics,
            mined_rules.has_integer_items,
            mined_rules.adjustment,
            options,
        )
    )
