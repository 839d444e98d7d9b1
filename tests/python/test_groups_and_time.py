"""Group comparisons, sequential rules, and validation of saved rules on new data."""

import itertools
import random
import statistics
from collections import defaultdict

import basketry
import numpy as np
import pandas as pd
import pytest
from support import ROOT, run_cli, run_csv, run_expecting_error

SHOP_PATH, PRODUCTS_PATH = ROOT / "examples/shop.csv", ROOT / "examples/products.csv"


def generate_stores(seed, odds_multiplier, basket_count=6000, store_count=3):
    """Generates baskets in which items a and b have odds ratio 3, or `3 * odds_multiplier` in store 0.

    Store 0 also has larger baskets and a higher base rate of b.
    """
    rng = np.random.default_rng(seed)
    store_ids = np.arange(basket_count) % store_count
    incidence = rng.random((basket_count, 8)) < np.where(store_ids == 0, 0.35, 0.2)[:, None]
    odds = np.where(store_ids == 0, 0.3, 0.1) * np.where(
        incidence[:, 0], np.where(store_ids == 0, 3 * odds_multiplier, 3), 1
    )
    incidence[:, 1] = rng.random(basket_count) < odds / (1 + odds)
    return basketry.read(
        pd.DataFrame(incidence, columns=list("abcdefgh")).assign(store=store_ids),
        by="store",
        adjust_for="none",
    )


def test_compare_ignores_differences_in_marginal_rates():
    has_change_by_seed = [
        generate_stores(seed, 1).compare().to_pandas()["change"].isin(["stronger", "weaker"]).any()
        for seed in range(20)
    ]
    assert sum(has_change_by_seed) <= 1


def test_planted_change_ranks_first_and_interval_covers_true_ratio():
    top_rows = pd.concat(generate_stores(seed, 3).compare().to_pandas().head(1) for seed in range(40))
    assert (
        set(top_rows["store"].astype(str)) == {"0"}
        and set(top_rows["change"]) == {"stronger"}
        and set(top_rows["rhs"]) <= {"a", "b"}
    )
    assert ((top_rows["ratio_low"] < 3) & (top_rows["ratio_high"] > 3)).mean() >= 0.85


def test_compare_measures_each_rule_in_each_group():
    dataset = basketry.read(SHOP_PATH, catalog=PRODUCTS_PATH)
    comparison = dataset.compare(by="date:month").to_pandas()
    assert comparison.groupby(["lhs1", "rhs"]).size().eq(12).all()
    rule_rows = comparison.query("lhs1_label == 'Bagels' and rhs_label == 'Cream cheese'")
    measured_rows = dataset.measure("Bagels", "Cream cheese", by="date:month").to_pandas()
    columns = ["date", "count", "support", "confidence", "lift"]
    assert rule_rows[columns].to_numpy().tolist() == measured_rows[columns].to_numpy().tolist()
    assert {"too few", "same"} <= set(comparison["change"]) <= {"too few", "same", "not sold"}
    top_change = dataset.compare(by="date:weekend").to_pandas().query("change == 'stronger'").iloc[0]
    assert top_change["date"] == "weekend" and {top_change["lhs1_label"], top_change["rhs_label"]} == {
        "Burgers",
        "Burger buns",
    }


def test_periods_are_sorted_chronologically(write_file):
    path = write_file("order,item,at\n1,a,2024-07-06 10:00\n2,a,2024-06-30 09:59\n3,a,2024-07-01 23:00\n")
    get_period_labels = lambda period: [
        row["at"]
        for row in run_csv("itemsets", path, "--layout", "long", "--min-support", 1, "--by", f"at:{period}")
    ]
    assert get_period_labels("hour") == ["09", "10", "23"] and get_period_labels("weekend") == [
        "weekday",
        "weekend",
    ]
    assert get_period_labels("2024-07-01") == ["before 2024-07-01", "from 2024-07-01"]


@pytest.mark.parametrize("seed, window_days", list(itertools.product(range(4), [None, 3])))
def test_sequential_rules_match_brute_force(seed, window_days):
    rng, visits = random.Random(seed), defaultdict(lambda: defaultdict(set))
    rows = [(order, f"C{rng.randrange(12)}", rng.randrange(25), item) for order in range(150) for item in "a"]
    rows = [(*row[:3], item) for row in rows for item in rng.sample("abcdef", rng.randint(1, 3))]
    for _, customer, day, item in rows:
        visits[customer][day].add(item)
    delays_by_rule, expected_counts = defaultdict(list), defaultdict(float)
    for items_by_day in visits.values():
        visit_days = sorted(items_by_day)
        windows = [
            (
                visit_day,
                [
                    later_day
                    for later_day in visit_days
                    if visit_day < later_day <= (visit_day + window_days if window_days else next_day)
                ],
            )
            for visit_day, next_day in itertools.pairwise(visit_days)
        ]
        for (visit_day, following_days), rhs in itertools.product(windows, "abcdef"):
            rate = statistics.mean(
                any(rhs in items_by_day[later_day] for later_day in later_days) for _, later_days in windows
            )
            for lhs in itertools.chain(
                *(itertools.combinations(sorted(items_by_day[visit_day]), size) for size in (1, 2))
            ):
                expected_counts[lhs, rhs] += rate
                delays_by_rule[lhs, rhs] += [
                    later_day - visit_day for later_day in following_days if rhs in items_by_day[later_day]
                ][:1]
    dataset = basketry.read(
        pd.DataFrame(rows, columns=["order_id", "customer_id", "day", "item"]), basket="order_id"
    )
    rules = dataset.next(1, max_length=3, days=window_days, columns="count,excess").to_arrow().to_pylist()
    assert {
        (tuple(filter(None, [row["lhs1"], row["lhs2"]])), row["rhs"]): [
            row["count"],
            row["excess"],
            row["median_days"],
        ]
        for row in rules
    } == {
        rule: pytest.approx(
            [len(delays), len(delays) - expected_counts[rule], statistics.median(delays)], abs=1e-9
        )
        for rule, delays in delays_by_rule.items()
        if delays
    }
    all_rules = dataset.next(
        3, max_length=3, prune=True, min_customers=3, sort="excess", days=window_days
    ).to_pandas()
    assert (
        dataset.next(top=7, days=window_days).to_pandas()["excess"].tolist()
        == all_rules["excess"].head(7).tolist()
    )


def test_next_detects_sequence_and_adjusts_for_customer():
    rules = basketry.read(SHOP_PATH, catalog=PRODUCTS_PATH).next(significant=True).to_pandas()
    assert rules[["lhs1_label", "rhs_label"]].to_numpy().tolist() == [["Paint", "Brush cleaner"]]
    rng = random.Random(0)
    rows = [
        (customer_id, day, item)
        for customer_id in range(1, 200)
        for day in range(20)
        for item in ["bread", *["nappies", "baby food"] * (customer_id % 5 == 0)]
        if rng.random() < 0.6
    ]
    rule = (
        basketry.read(pd.DataFrame(rows, columns=["who", "when", "item"]), customer="who", time="when")
        .next(lhs="nappies", rhs="baby food")
        .to_pandas()
        .iloc[0]
    )
    assert (
        rule["lift"] > 2.5 and rule["adjusted_lift"] == pytest.approx(1, abs=0.1) and not rule["significant"]
    )


def test_compare_and_next_report_missing_prerequisites(write_file):
    csv_text = "order,item,customer_id,date\n1,a,C1,2024-01-02\n1,b,C1,2024-01-02\n2,a,C2,2024-01-03\n2,b,C2,2024-01-03\n"
    assert "only one group" in run_expecting_error("compare", write_file(csv_text), "--by", "date:year")
    assert "no time of day" in run_expecting_error("compare", write_file(csv_text), "--by", "date:hour")
    assert "visits at two different times" in run_expecting_error("next", write_file(csv_text))
    assert "set --customer" in run_expecting_error(
        "next", write_file(csv_text.replace("customer_id", "till")), exit_code=2
    )
    assert "set --time" in run_expecting_error(
        "next", write_file("order,item,customer_id\n1,a,C1\n1,b,C1\n"), exit_code=2
    )
    assert "--date-order" in run_expecting_error(
        "next", write_file(csv_text.replace("2024-01-02", "01/02/2024").replace("2024-01-03", "01/03/2024"))
    )
    assert (
        "1 basket with no time"
        in run_cli("next", write_file(csv_text + "3,a,C1,2024-02-01\n4,a,C1,\n")).stderr
    )


@pytest.mark.parametrize(
    "joint_count, lhs_only_count, expected_change, expected_held",
    [
        (90, 10, "same", True),
        (1, 0, "too few", False),
        (0, 0, "not sold", False),
        (300, 0, "weaker", True),
        (900, 0, "weaker", False),
    ],
)
def test_held_column_requires_replicated_association(
    joint_count, lhs_only_count, expected_change, expected_held
):
    def make_dataset(joint_count, lhs_only_count):
        return basketry.read(
            [["a", "b"]] * joint_count
            + [["a"]] * lhs_only_count
            + [["b"]] * 5 * (joint_count > 1)
            + [["c"]] * 1000
            + [["b"]] * 300 * (joint_count == 1),
            adjust_for="none",
        )

    saved_rules = make_dataset(92, 8).rules(lhs="a")
    assert make_dataset(joint_count, lhs_only_count).measure(
        rules=pd.concat([saved_rules.to_pandas(), saved_rules.to_pandas().assign(lhs1="c")])
    ).to_pandas()[["change", "held"]].iloc[0].tolist() == [expected_change, expected_held]
