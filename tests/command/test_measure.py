import pytest
from support import (
    FIXTURES,
    SALES_BASKETS,
    SALES_PATH,
    brute_force_itemsets,
    get_items,
    run_cli,
    run_csv,
    run_expecting_error,
)


def measure_rule(path, columns):
    (row,) = run_csv("measure", path, "--lhs", "a", "--rhs", "b", "--columns", columns)
    return list(row.values())[2:]


def test_degenerate_conviction_is_infinite_or_empty(write_baskets):
    assert measure_rule(write_baskets("a b", "b", "c"), "conviction") == ["inf"]
    assert measure_rule(write_baskets("a b", "b"), "conviction") == [""]


def test_contingency_counts_and_odds_ratio_are_exact(write_baskets):
    path = write_baskets(*["a b"] * 7, *["a"] * 3, *["c"] * 90)
    assert measure_rule(path, "count,lhs_count,rhs_count,odds_ratio") == ["7", "10", "7", "inf"]


def test_zero_support_rule_has_zero_measures(write_baskets):
    assert measure_rule(write_baskets("a", "b"), "count,confidence,lift") == ["0", "0.0", "0.0"]


def test_all_pairs_match_brute_force():
    rows, itemset_counts = (
        run_csv("pairs", FIXTURES / "paper" / "sales_lists.xlsx", "--all"),
        brute_force_itemsets(SALES_BASKETS),
    )
    assert len(rows) == 240
    for row in rows:
        count = itemset_counts.get(get_items(row, "lhs") | get_items(row, "rhs"), 0)
        assert (int(row["count"]), float(row["confidence"])) == (
            count,
            count / itemset_counts[get_items(row, "lhs")],
        )
    assert run_csv("pairs", SALES_PATH) == [row for row in rows if row["count"] != "0"]


def test_show_baskets_lists_supporting_baskets():
    rows = run_csv(
        "measure", SALES_PATH, "--lhs", "bread", "--lhs", "cheese", "--rhs", "bologna", "--show-baskets"
    )
    expected_basket_ids = [
        basket_id
        for basket_id, basket in enumerate(SALES_BASKETS, 1)
        if {"bread", "cheese", "bologna"} <= set(basket)
    ]
    assert [int(row["basket"]) for row in rows] == expected_basket_ids


def test_saved_rules_are_measured_on_new_data(write_baskets):
    run_cli(
        "rules",
        write_baskets(*["a b", "c d"] * 20),
        "--min-support",
        2,
        "--rhs",
        "b",
        "--rhs",
        "d",
        "-o",
        "saved.csv",
    )
    rows = run_csv("measure", write_baskets(*["a b", "c", "d"] * 20), "--rules", "saved.csv")
    metrics = [[row[name] for name in ["lhs1", "confidence", "saved_confidence", "held"]] for row in rows]
    assert metrics == [["a", "1.0", "1.0", "true"], ["c", "0.0", "1.0", "false"]]


@pytest.mark.parametrize(
    "rules_csv, expected_message",
    [
        ("lhs1,count\nbread,3\n", "no column 'rhs'"),
        ("lhs1,rhs\nx,y\n", "none of the saved rules' items"),
        ("lhs1,rhs,lift\nbread,soda,high\n", "line 2: 'high' in column 'lift'"),
        ("lhs1,rhs\nbread,\n", "empty side"),
    ],
)
def test_invalid_rules_file_is_rejected(write_file, rules_csv, expected_message):
    assert expected_message in run_expecting_error("measure", SALES_PATH, "--rules", write_file(rules_csv))


def test_unknown_items_in_saved_rules_are_reported(write_file):
    result = run_cli("measure", SALES_PATH, "--rules", write_file("lhs1,rhs\nbread,soda\ncaviar,soda\n"))
    assert "'caviar'" in result.stderr and "\ncaviar,soda,0," in result.stdout


def test_held_column_requires_half_of_saved_log_lift(write_baskets, write_file):
    rules_path = write_file(
        "lhs1,rhs,count,confidence,lift\na,b,9,0.9,5\nb,a,900,0.9,9\na,b,900,0.9,9.1\n", "saved.csv"
    )
    rows = run_csv(
        "measure", write_baskets(*["a b"] * 70, *["a", "b"] * 30, *["c"] * 300), "--rules", rules_path
    )
    # The lift is 3.01, whose square is between 9 and 9.1.
    assert [(row["change"], row["held"]) for row in rows] == [
        ("same", "true"),
        ("weaker", "true"),
        ("weaker", "false"),
    ]
