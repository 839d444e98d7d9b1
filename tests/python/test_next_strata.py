"""`next` with groups and adjustment, against a naive enumeration of the transitions."""

import random
from collections import defaultdict
from itertools import pairwise, product
from statistics import median

import basketry
import pandas as pd
import pytest
from support import run_csv, run_expecting_error

ITEMS = "abcde"
COLUMN_OPTIONS = {"basket": "order", "item": "item", "customer": "customer", "time": "day"}


def generate_visits(seed, customer_count, get_probability):
    """Returns each customer's visits as `(day, season, store, items)`, in time order."""
    rng = random.Random(seed)

    def generate_visit(day):
        season = "summer" if day < 100 else "winter"
        items = {item for item in ITEMS if rng.random() < get_probability(item, season)}
        return day, season, rng.choice(["north", "south"]), items | {"bag"}

    return [
        [generate_visit(day) for day in sorted(rng.sample(range(200), 16))] for _ in range(customer_count)
    ]


def write_visits(customers):
    rows = [
        (f"{customer}-{day}", customer, day, season, store, item)
        for customer, visits in enumerate(customers)
        for day, season, store, items in visits
        for item in sorted(items)
    ]
    pd.DataFrame(rows, columns=["order", "customer", "day", "season", "store", "item"]).to_csv(
        "visits.csv", index=False
    )
    return [
        "next",
        "visits.csv",
        "--basket",
        "order",
        "--item",
        "item",
        "--customer",
        "customer",
        "--time",
        "day",
    ]


@pytest.mark.parametrize(("is_grouped", "is_adjusted"), [(True, False), (False, True), (True, True)])
def test_counts_and_expected_counts_match_naive_oracle(is_grouped, is_adjusted):
    customers = generate_visits(1, 30, lambda item, season: 0.4)
    strata_by_group = defaultdict(lambda: defaultdict(list))
    for customer, visits in enumerate(customers):
        for (day, season, store, items), (next_day, _, _, next_items) in pairwise(visits):
            stratum = strata_by_group[store if is_grouped else None][customer, is_adjusted and season]
            stratum.append((items, next_items, next_day - day))
    flags = ["--by", "store"] * is_grouped + ["--adjust-for", "season"] * is_adjusted
    rows = run_csv(*write_visits(customers), *flags, "--min-support", 1, "--max-length", 2, "--test")
    rules = {(row.get("store"), row["lhs1"], row["rhs"]): row for row in rows}
    for (group, strata), lhs, rhs in product(strata_by_group.items(), ITEMS, ITEMS):
        transitions = [transition for stratum in strata.values() for transition in stratum]
        lags = [lag for items, next_items, lag in transitions if lhs in items and rhs in next_items]
        expected_count = sum(
            sum(lhs in entry[0] for entry in stratum)
            * sum(rhs in entry[1] for entry in stratum)
            / len(stratum)
            for stratum in strata.values()
        )
        actual = [
            float(rules[group, lhs, rhs][name])
            for name in ["count", "support", "adjusted_lift", "median_days"]
        ]
        assert actual == pytest.approx(
            [len(lags), len(lags) / len(transitions), len(lags) / expected_count, median(lags)]
        )


def test_adjustment_removes_seasonal_rules_and_keeps_planted_rule():
    customers = generate_visits(
        2, 300, lambda item, season: 0.6 if item in "ab" and season == "summer" else 0.1
    )
    for visits in customers:
        for (*_, items), (*_, next_items) in pairwise(visits):
            next_items.update("e" if "d" in items else "")
    command = [*write_visits(customers), "--significant", "--max-length", 2]
    assert {("a", "b"), ("d", "e")} <= {(row["lhs1"], row["rhs"]) for row in run_csv(*command)}
    assert [(row["lhs1"], row["rhs"]) for row in run_csv(*command, "--adjust-for", "season")] == [("d", "e")]


def test_alpha_is_divided_among_groups():
    customers = generate_visits(3, 40, lambda item, season: 0.4)
    for visits in customers[:25]:
        for (*_, items), (*_, next_items) in pairwise(visits):
            next_items.update("e" if "d" in items else "")
    north, south = (
        [[(day, season, store, items) for day, season, _, items in visits] for visits in customers]
        for store in ["north", "south"]
    )

    def find_min_alpha_exponent(customers, by):
        """Returns the least `k` for which d → e is significant at an alpha of `2 ** k` times its p-value."""
        write_visits(customers)
        baskets = basketry.read("visits.csv", **COLUMN_OPTIONS, by=by)

        def mine_rule(alpha):
            rules = baskets.next(min_support=1, max_length=2, test=True, alpha=alpha).to_pandas()
            return rules.query("lhs1 == 'd' and rhs == 'e'").iloc[0]

        p_value = mine_rule(0.05)["p_value"]
        return next(exponent for exponent in range(12) if mine_rule(p_value * 2**exponent)["significant"])

    assert find_min_alpha_exponent(north + south, "store") == find_min_alpha_exponent(north, None) + 1


def test_consequent_may_occur_only_in_another_group():
    visits = [(1, "summer", "north", {"paint", "bag"}), (4, "summer", "south", {"cleaner", "bag"})]
    write_visits([visits] * 3)
    baskets = basketry.read("visits.csv", **COLUMN_OPTIONS, by="store")
    rules = baskets.next(min_support=1, max_length=2, lhs="paint", rhs="cleaner").to_pandas()
    assert rules[["store", "count", "median_days"]].to_numpy().tolist() == [["north", 3, 3]]


def test_adjust_for_none_is_rejected_with_its_cause():
    command = write_visits(generate_visits(4, 5, lambda item, season: 0.4))
    assert "their own usual rate" in run_expecting_error(*command, "--adjust-for", "none", exit_code=2)
