"""Worst-case inputs, on which a naive algorithm would need minutes of time or gigabytes of memory."""

import os
import pty
import random
import re
import select
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import generate_baskets, mine_itemsets, run_cli, run_csv, run_expecting_error


def write_dat(baskets):
    Path("baskets.dat").write_text("".join(" ".join(map(str, basket)) + "\n" for basket in baskets))
    return "baskets.dat"


@pytest.mark.parametrize("command", ["itemsets", "rules"])
def test_max_results_applies_across_groups(command):
    lines = [
        (index, f"i{item}", f"s{index % 20}")
        for index, basket in enumerate(generate_baskets(1, 400, 10, 0.7))
        for item in basket
    ]
    pd.DataFrame(lines, columns=["basket", "item", "store"]).to_csv("lines.csv", index=False)
    flags = [command, "lines.csv", "--by", "store", "--min-support", 6]
    result_count = len(run_csv(*flags))
    assert len(run_csv(*flags, "--max-results", result_count)) == result_count
    assert "the groups together" in run_expecting_error(*flags, "--max-results", result_count - 1)


def test_top_k_completes_on_dense_data():
    """20 items have support 0.9 and 20 have support 0.75, so billions of itemsets reach support 10%."""
    rng = random.Random(1)
    baskets = [
        [item for item in range(40) if rng.random() < (0.9 if item < 20 else 0.75)]
        + [100, 101] * (index % 5 < 3)
        + [102]
        for index in range(1000)
    ]
    path = write_dat(baskets)
    assert [row["count"] for row in run_csv("itemsets", path, "--min-support", "10%", "--top", 1)] == ["1000"]
    top_rules = run_csv("rules", path, "--min-support", "10%", "--top", 4, "--columns", "count,leverage")
    assert [(row["count"], row["leverage"]) for row in top_rules] == [("600", "0.24")] * 4


@pytest.mark.parametrize("mode_flag", ["--closed", "--maximal"])
def test_closed_and_maximal_mining_handles_two_very_wide_baskets(mode_flag):
    rng = random.Random(2)
    wide_baskets = [rng.sample(range(8000), 5000) for _ in range(2)]
    path = write_dat([*(rng.sample(range(8000), rng.randint(2, 9)) for _ in range(5000)), *wide_baskets])
    run_cli("itemsets", path, "--min-support", 2, mode_flag, "-o", "sets.txt")
    *longest_itemset, count = max(Path("sets.txt").read_text().splitlines(), key=len).split()
    assert (set(map(int, longest_itemset)), count) == (set(wide_baskets[0]) & set(wide_baskets[1]), "(2)")


@pytest.mark.parametrize("seed", range(12))
def test_rare_items_are_not_inferred_as_ids(seed):
    rng = random.Random(seed)
    baskets = [rng.sample(range(3000 << seed % 4), rng.randint(2, 11)) for _ in range(300)]
    itemsets = mine_itemsets(write_dat(baskets), "--max-length", 1)
    assert sum(itemsets.values()) == sum(map(len, baskets))


def test_wide_parquet_matches_csv():
    frame = pd.DataFrame(np.random.default_rng(1).random((300, 5000)) < 0.01).add_prefix("c")
    frame.to_parquet("wide.parquet", row_group_size=110)
    frame.to_csv("wide.csv", index=False)
    assert mine_itemsets("wide.parquet", min_support=3) == mine_itemsets("wide.csv", min_support=3) != {}


def test_reads_table_with_3000_columns():
    cells = np.array(list("abc"))[np.random.default_rng(1).integers(3, size=(50, 3000))]
    pd.DataFrame(cells).add_prefix("c").to_csv("wide.csv", index=False)
    assert "50 baskets, 9,000 items" in run_cli("inspect", "wide.csv").stdout


def test_schema_inference_samples_enough_rows_of_very_wide_table():
    cells = np.array(list("abc"))[np.random.default_rng(1).integers(3, size=(30, 40_000))]
    lines = [[f"c{index}" for index in range(cells.shape[1])], *cells]
    Path("wide.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    assert "30 baskets, 1" in run_cli("inspect", "wide.csv").stdout


def write_wide_survey(column_count, missing_rate):
    """Writes wide.csv and returns the index of each item and the item-by-item excess matrix.

    80% of the values are "never", so the most frequent pairs have no excess. Column 1 nearly duplicates column 0.
    """
    rng = np.random.default_rng(column_count)
    cells = rng.choice(["never", "often", "once"], (150, column_count), p=[0.8, 0.12, 0.08])
    cells[20:, 1] = cells[20:, 0]
    cells[rng.random(cells.shape) < missing_rate] = ""
    header = [f"q{column_index}" for column_index in range(column_count)]
    Path("wide.csv").write_text("".join(",".join(line) + "\n" for line in [header, *cells]))
    items = [
        (column_index, value) for column_index in range(column_count) for value in ("never", "often", "once")
    ]
    incidence = np.array([cells[:, column_index] == value for column_index, value in items], float)
    non_missing = np.array([cells[:, column_index] != "" for column_index, _ in items], float)
    joint_counts, complete_case_counts = incidence @ incidence.T, incidence @ non_missing.T
    excess = np.where(
        joint_counts >= 5,
        joint_counts - complete_case_counts * complete_case_counts.T / (non_missing @ non_missing.T),
        0,
    )
    np.fill_diagonal(excess, 0)
    return {
        f"q{column_index}={value}": item_index for item_index, (column_index, value) in enumerate(items)
    }, excess


@pytest.mark.parametrize("missing_rate", [0, 0.1])
@pytest.mark.parametrize(("column_count", "flags"), [(500, ["--max-length", 2]), (1500, [])])
def test_wide_table_top_pairs_are_exact(column_count, flags, missing_rate):
    item_indices, excess = write_wide_survey(column_count, missing_rate)
    rules = run_csv("rules", "wide.csv", "--layout", "table", "--top", 300, *flags)
    assert [float(rule["excess"]) for rule in rules] == pytest.approx(np.sort(excess, None)[:-301:-1])
    for rule in rules:
        assert float(rule["excess"]) == pytest.approx(
            excess[item_indices[rule["lhs1"]], item_indices[rule["rhs"]]]
        )
    assert {rules[0]["lhs1"], rules[0]["rhs"]} == {"q0=never", "q1=never"}


@pytest.mark.parametrize("direction", ["down", "both"])
@pytest.mark.parametrize(("column_count", "flags"), [(100, []), (500, ["--max-length", 2])])
def test_wide_table_top_pairs_are_exact_for_down_and_both_directions(column_count, flags, direction):
    _, excess = write_wide_survey(column_count, 0.1)
    rules = run_csv("rules", "wide.csv", "--layout", "table", "--direction", direction, "--top", 300, *flags)
    pair_scores = [abs(float(rule["excess"])) for rule in rules if not rule.get("lhs2")]
    expected_scores = -excess if direction == "down" else abs(excess)
    assert pair_scores and pair_scores == pytest.approx(
        np.sort(expected_scores, None)[::-1][: len(pair_scores)]
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--significant"],
        ["--sort", "p_value"],
        ["--min-lift", 1.5],
        ["--max-length", 3],
        ["--adjust-for", "q9"],
    ],
)
def test_raised_min_count_retains_top_pairs(flags):
    write_wide_survey(1500, 0)
    result = run_cli("rules", "wide.csv", "--layout", "table", *flags)
    assert "and the leading rarer pairs" in result.stderr
    assert re.search("^q0=often,+q1=often,", result.stdout, re.MULTILINE)


def test_wide_table_top_rule_for_fixed_rhs_is_exact():
    item_indices, excess = write_wide_survey(1500, 0)
    rules = run_csv("rules", "wide.csv", "--layout", "table", "--rhs", "q0=often", "--top", 5)
    assert (rules[0]["lhs1"], rules[0].get("lhs2", "")) == ("q1=often", "")
    assert float(rules[0]["excess"]) == pytest.approx(excess[item_indices["q0=often"]].max())


def test_count_progress_shows_eta():
    path, (master_fd, slave_fd), output = write_dat(generate_baskets(1, 2000, 100, 0.7)), pty.openpty(), ""
    arguments = ["basketry", "itemsets", path, "--min-support", "1%", "--count"]
    with subprocess.Popen(arguments, stderr=slave_fd, env=os.environ | {"TERM": "xterm"}) as process:
        while "to go" not in output and len(output) < 1 << 20 and select.select([master_fd], [], [], 60)[0]:
            output += os.read(master_fd, 4096).decode(errors="replace")
        process.kill()
    assert re.search(r"0\.0+[1-9]\d*%, roughly \d+ (days|weeks|years) to go", output)
