import csv
import os

import pytest
from support import (
    FIXTURES,
    SALES_PATH,
    generate_baskets,
    get_items,
    run_cli,
    run_csv,
    run_expecting_error,
)

PAPER_ARGUMENTS = ["rules", SALES_PATH, "--min-support", "0.2", "--max-length", "3"]


def get_rule_tuples(rows):
    return {(*sorted(get_items(row, "lhs")), row["rhs"]) for row in rows}


def test_paper_rules_match_fixture():
    with open(FIXTURES / "paper" / "expected_rules.csv") as file:
        expected = sorted(map(tuple, map(dict.items, csv.DictReader(file))))
    rules = run_csv(*PAPER_ARGUMENTS)
    assert sorted(map(tuple, map(dict.items, rules))) == expected
    assert (len(rules), sum(row["interaction"] == "true" for row in rules)) == (205, 30)


def test_rule_counts_match_paper():
    rules = run_csv(*PAPER_ARGUMENTS, "--rhs", "bologna", "--rhs", "bread")
    assert (len(rules), sum(row["interaction"] == "true" for row in rules)) == (45, 7)
    assert run_cli(*PAPER_ARGUMENTS, "--count").stdout == "205\n"


def test_shortlist_matches_explicit_default_options():
    default_flags = [
        "--min-support",
        3,
        "--sort",
        "excess",
        "--top",
        1000,
        "--prune",
        "--test",
        "--max-length",
        3,
    ]
    shortlist = run_csv("rules", SALES_PATH)
    assert shortlist and shortlist == run_csv("rules", SALES_PATH, *default_flags)
    assert list(shortlist[0])[-4:] == ["adjusted_lift", "p_value", "significant", "excess"]


@pytest.mark.parametrize("unrelated_basket_count", [0, 3, 90, 997])
def test_min_confidence_is_inclusive(write_baskets, unrelated_basket_count):
    path = write_baskets(*["a b"] * 8, "a", "a", *["c"] * unrelated_basket_count)
    assert ("a", "b") in get_rule_tuples(
        run_csv("rules", path, "--min-support", 1, "--min-confidence", "0.8")
    )


def test_min_confidence_one_returns_only_exact_rules(write_baskets):
    rules = run_csv(
        "rules", write_baskets("a b", "a b", "b", "c"), "--min-support", 0.25, "--min-confidence", 1
    )
    assert get_rule_tuples(rules) == {("a", "b")}


def test_equal_lift_is_not_an_interaction(write_baskets):
    path = write_baskets(*["a b c"] * 4, "a b", "a b", "a c", "a c", "a", "b")
    (rule,) = run_csv("rules", path, "--min-support", 1, "--rhs", "c", "--min-length", 3)
    assert float(rule["lift"]) == float(rule["lhs1_lift"]) == 10 / 9
    assert rule["interaction"] == "false"


def test_max_rhs_allows_multi_item_consequents(write_baskets):
    rules = run_csv("rules", write_baskets("a b c"), "--min-support", 1, "--max-rhs", 2, "--columns", "count")
    assert len(rules) == 12
    assert list(rules[0]) == ["lhs1", "lhs2", "rhs1", "rhs2", "count"]


def test_empty_result_prints_header_and_hint(write_baskets):
    result = run_cli("rules", write_baskets("a", "b", "c"), "--min-support", 0.9)
    assert result.stdout == "lhs1,rhs,count,support,confidence,lift,leverage,lhs1_lift,interaction\n"
    assert "Hint" in result.stderr


@pytest.mark.parametrize("flags", [["--min-support", 8, "--sort", "none"], ["--min-support", 8], []])
def test_output_is_identical_across_thread_counts_and_simd_levels(write_baskets, flags):
    path = write_baskets(
        *(" ".join(map(str, [99, *basket])) for basket in generate_baskets(1, 2000, 40, 0.15))
    )
    settings = [(1, "portable"), (2, "avx2"), (3, "avx512")]
    outputs = {
        run_cli(
            "rules", path, *flags, "--threads", thread_count, env=os.environ | {"BASKETRY_SIMD": simd_level}
        ).stdout
        for thread_count, simd_level in settings
    }
    assert len(outputs) == 1 and len(outputs.pop()) > 10_000


@pytest.mark.parametrize(
    "flags, exit_code, expected_message",
    [
        (["--min-support", "0"], 2, "count of baskets"),
        (["--min-support", "-1"], 2, "count of baskets"),
        (["--min-support", "1.5"], 2, "above 1"),
        (["--min-support", "21"], 1, "exceeds the 20 baskets"),
        (["--min-confidence", "80"], 2, "80%"),
        (["--rhs", "bred"], 1, "did you mean 'bread'"),
        (["--columns", "lfit"], 2, "did you mean 'lift'"),
        (["--sort", "value"], 2, "--value"),
        (["--max-length", "1"], 2, "2 or more"),
        (["--min-support", "1", "--max-results", "50"], 1, "Try --min-support"),
    ],
)
def test_invalid_options_report_cause_and_preserve_existing_output(
    write_file, flags, exit_code, expected_message
):
    existing_path = write_file("old", "rules.csv")
    assert expected_message in run_expecting_error(
        "rules", SALES_PATH, *flags, "-o", existing_path, exit_code=exit_code
    )
    assert existing_path.read_text() == "old"
