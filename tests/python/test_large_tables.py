"""Input and output of tables that span many chunks, pages and row groups."""

import basketry
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal


def generate_lines(item_count, has_names):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"order": np.arange(150_000) // 3 * 31, "item": rng.integers(item_count, size=150_000)}
    )
    frame["store"] = (frame["order"] % 7).astype(str)
    # Name lengths vary, and some exceed the size of the fixed-width copy fast paths.
    names = frame["item"].map(lambda item: f"é{item}" + "x" * (item % 61))
    return frame.assign(item=names) if has_names else frame


@pytest.mark.parametrize(
    "item_count, has_names, group_by", [(200_000, True, None), (300, False, "store"), (60, True, None)]
)
def test_parquet_and_dataframe_outputs_match_csv(item_count, has_names, group_by):
    rules = basketry.read(
        generate_lines(item_count, has_names), basket="order", item="item", by=group_by
    ).rules(1)
    rules.write("rules.csv", "rules.parquet")
    expected = pl.read_csv("rules.csv", schema=rules.to_polars().schema)
    assert len(expected) > 50_000
    assert_frame_equal(rules.to_polars(), expected, check_exact=True)
    assert_frame_equal(pl.from_pandas(rules.to_pandas()), expected, check_exact=True)
    assert_frame_equal(pl.read_parquet("rules.parquet"), expected, check_exact=True)
    assert_frame_equal(pl.from_arrow(pq.read_table("rules.parquet")), expected, check_exact=True)


def test_boolean_columns_are_nullable():
    saved_rules = pd.DataFrame(
        {"lhs1": [1, 2, 1], "rhs": [2, 1, 3], "confidence": 1.0, "lift": [2.0, None, 2.0]}
    )
    result = basketry.read([[1, 2], [1, 2], [3]] * 10).measure(rules=saved_rules)
    result.write("held.parquet")
    assert pq.read_table("held.parquet")["held"].to_pylist() == [True, None, False]
    assert result.to_pandas()["held"].tolist() == [True, pd.NA, False]


def test_mutating_dataframe_does_not_modify_result():
    rules = basketry.read([[1, 2, 3], [1, 2]]).rules(1)
    frame, original_frame = rules.to_pandas(), rules.to_polars()
    frame.loc[0, ["lhs1", "lhs2", "count", "lift", "interaction"]] = [9, 9, 9, 9.0, True]
    assert frame.loc[0, ["lhs2", "count", "lift"]].tolist() == [9, 9, 9]
    assert_frame_equal(rules.to_polars(), original_frame)


@pytest.mark.parametrize("is_list_layout", [False, True])
@pytest.mark.parametrize(
    "writer_options",
    [{"row_group_size": 7_001}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 999}],
)
def test_parquet_input_is_independent_of_writer_options(writer_options, is_list_layout):
    frame = generate_lines(30_000, True)[["order", "item"]].sample(frac=1, random_state=1)
    frame.loc[frame.index[::50], "item"] = None
    table = pa.table(
        frame.groupby("order")["item"].agg(list).reset_index()
        if is_list_layout
        else frame.reset_index(drop=True)
    )
    pq.write_table(table, "lines.parquet", **writer_options)
    itemsets = basketry.read("lines.parquet").itemsets(1, max_length=1).to_pandas()
    assert dict(itemsets[["item1", "count"]].values) == frame.groupby("item")["order"].nunique().to_dict()


def test_reads_row_group_larger_than_one_block():
    row_indices = np.arange(1_200_000)
    pq.write_table(
        pa.table({"order": row_indices // 4, "item": row_indices % 8}),
        "lines.parquet",
        row_group_size=len(row_indices),
    )
    itemsets = basketry.read("lines.parquet").itemsets(1, maximal=True).to_pandas()
    assert itemsets[["item1", "item4", "count"]].values.tolist() == [[0, 3, 150_000], [4, 7, 150_000]]


def test_unsorted_pairs_contain_same_rows_as_sorted_pairs():
    baskets = basketry.read(generate_lines(60, True), basket="order", item="item")
    assert_frame_equal(
        baskets.pairs(sort="none").to_polars(), baskets.pairs().to_polars(), check_row_order=False
    )
