import pytest
from support import (
    SALES_BASKETS,
    SALES_PATH,
    brute_force_itemsets,
    generate_baskets,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
)


def test_paper_itemsets_are_sorted_by_descending_count():
    assert mine_itemsets(SALES_PATH, min_support=4) == brute_force_itemsets(SALES_BASKETS, 4)
    support_counts = [int(row["count"]) for row in run_csv("itemsets", SALES_PATH, "--min-support", 4)]
    assert len(support_counts) == 131 and support_counts == sorted(support_counts, reverse=True)


def test_min_support_is_inclusive(write_baskets):
    for percent in range(1, 100):
        path = write_baskets(*["a b"] * percent, *["c"] * (100 - percent))
        assert mine_itemsets(path, min_support=f"0.{percent:02}")[frozenset("ab")] == percent


@pytest.mark.parametrize(
    "rows, min_support, min_count",
    [(["a b", "a c", "a"], "1.0", 3), (["a b c d"], 1, 1), (["a b"] * 3 + ["c"], 0.5, 2)],
)
def test_small_inputs_match_brute_force(write_baskets, rows, min_support, min_count):
    assert mine_itemsets(write_baskets(*rows), min_support=min_support) == brute_force_itemsets(
        map(str.split, rows), min_count
    )


def test_closed_and_length_filtered_maximal_itemsets_match_brute_force():
    frequent_itemsets = brute_force_itemsets(SALES_BASKETS, 3)
    closed_itemsets = {
        itemset: count
        for itemset, count in frequent_itemsets.items()
        if not any(
            itemset < other_itemset and count == other_count
            for other_itemset, other_count in frequent_itemsets.items()
        )
    }
    maximal_itemsets = {
        itemset: count
        for itemset, count in frequent_itemsets.items()
        if not any(itemset < other_itemset for other_itemset in frequent_itemsets) and len(itemset) <= 3
    }
    assert mine_itemsets(SALES_PATH, "--closed", min_support=3) == closed_itemsets
    assert mine_itemsets(SALES_PATH, "--maximal", "--max-length", 3, min_support=3) == maximal_itemsets


def test_numeric_items_sort_numerically(write_baskets, tmp_path):
    run_cli("itemsets", write_baskets("10 9 100"), "--min-support", 1, "--min-length", 3, "-o", "sets.txt")
    assert (tmp_path / "sets.txt").read_text() == "9 10 100 (1)\n"


def make_wide_basket(item_count):
    return " ".join(map(str, range(10, 10 + item_count)))


def test_wide_basket_is_counted_but_not_enumerated(write_baskets):
    path = write_baskets(*["1 2"] * 9, make_wide_basket(60))
    assert run_cli("itemsets", path, "--min-support", 1, "--count").stdout == f"{2**60 - 1 + 3}\n"
    for command in ["itemsets", "rules"]:
        assert "basket 10 contains 60 items" in run_expecting_error(command, path, "--min-support", 1)


def test_count_overflow_is_an_error(write_baskets):
    assert "overflowed" in run_expecting_error(
        "itemsets", write_baskets(make_wide_basket(200)), "--min-support", 1, "--count"
    )


def test_very_wide_basket_is_rejected_only_if_its_items_are_frequent(write_baskets):
    assert mine_itemsets(
        write_baskets(*["1 2"] * 199_999, make_wide_basket(20_000)), min_support=0.02
    ) == brute_force_itemsets([["1", "2"]] * 199_999)
    path = write_baskets(*["1 2"] * 999, make_wide_basket(20_000))
    assert "20,000 items" in run_expecting_error("itemsets", path, "--min-support", 1, "--max-length", 2)
    assert "20,000 items" in run_expecting_error("pairs", path)


@pytest.mark.parametrize("name_padding", [0, 20, 70])
@pytest.mark.parametrize("length_flags", [[], ["--min-length", 3, "--max-length", 5]])
def test_unsorted_text_output_contains_all_itemsets(write_baskets, tmp_path, name_padding, length_flags):
    rows = [
        [f"{item:x}" * (1 + name_padding * (item % 2)) for item in row]
        for row in generate_baskets(name_padding, 30, 12, 0.6)
    ]
    run_cli(
        "itemsets",
        write_baskets(*map(" ".join, rows)),
        "--min-support",
        1,
        "--sort",
        "none",
        *length_flags,
        "-o",
        "sets.txt",
    )
    expected_itemsets = {
        items: count
        for items, count in brute_force_itemsets(rows).items()
        if not length_flags or 3 <= len(items) <= 5
    }
    expected_lines = [f"{' '.join(sorted(items))} ({count})" for items, count in expected_itemsets.items()]
    assert sorted((tmp_path / "sets.txt").read_text().splitlines()) == sorted(expected_lines)


def test_top_k_bounds_search_that_exceeds_result_limit(write_baskets):
    path = write_baskets(*(" ".join(f"i{item}" for item in range(size)) for size in range(1, 61)))
    rows = run_csv("itemsets", path, "--layout", "baskets", "--min-support", 1, "--top", 7)
    assert [row["count"] for row in rows] == ["60", "59", "59", "58", "58", "58", "58"]


def test_itemset_too_wide_for_parquet_is_rejected(write_baskets, tmp_path):
    path = write_baskets(*[" ".join(f"i{item}" for item in range(10_001))] * 2)
    assert ".txt" in run_expecting_error(
        "itemsets", path, "--layout", "baskets", "--min-support", 2, "--closed", "-o", "o.parquet"
    )
    assert [
        file.name for file in tmp_path.iterdir() if "parquet" in file.name or file.name.startswith(".")
    ] == []
