"""Clustering by customer, shortlist ranking and thresholds, and alpha correction across groups."""

import itertools
import random
from fractions import Fraction

import basketry
import numpy as np
import pandas as pd
import pytest
from basketry.mlxtend import apriori
from support import run_csv, run_expecting_error


def to_long_frame(baskets, customers):
    rows = [(order_id, item, customers[order_id]) for order_id, items in enumerate(baskets) for item in items]
    return pd.DataFrame(rows, columns=["order_id", "item", "household_id"])


def generate_shop(seed, basket_count=300, item_count=12):
    rng = random.Random(seed)
    rates = [rng.choice([0.1, 0.2, 0.5]) for _ in range(basket_count)]
    baskets = [{f"i{item}" for item in range(item_count) if rng.random() < rate} | {"i0"} for rate in rates]
    return baskets, [rng.choice([None, 1 + rng.randrange(3), 1 + rng.randrange(40)]) for _ in baskets]


def test_significance_requires_support_from_many_customers():
    rng = random.Random(0)
    customers = [1 + order % 100 for order in range(4000)]
    baskets = [{f"i{rng.randrange(30)}", f"i{rng.randrange(30)}"} for _ in customers]
    for basket, customer in zip(baskets, customers, strict=True):
        basket |= {"kelp", "tonic"} if customer == 7 else {"gin", "lime"} if rng.random() < 0.02 else set()
        basket |= {"a", "b", "c"} if customer in (8, 9) else set()
    dataset = basketry.read(to_long_frame(baskets, customers))
    assert set(dataset.rules(5, significant=True).to_pandas()["rhs"]) == {"gin", "lime"}
    assert "kelp" in set(dataset.rules(5, significant=True, customer="none").to_pandas()["rhs"])
    assert not {"kelp", "a"} & set(dataset.rules().to_pandas().query("lhs1 in ('tonic', 'b')")["rhs"])


@pytest.mark.parametrize("seed", range(8))
def test_shortlist_matches_top_k_of_exhaustive_search(seed):
    baskets, customers = generate_shop(seed)
    dataset, top_k = basketry.read(to_long_frame(baskets, customers)), [5, 40, 1000][seed % 3]
    all_rules = dataset.rules(
        1, max_length=3, prune=True, columns="count,excess,customers,adjusted_lift"
    ).to_pandas()
    for row in all_rules.itertuples():
        rule_items = {row.lhs1, row.lhs2, row.rhs} & set(itertools.chain(*baskets))
        rule_customers = {
            customer or -order for order, customer in enumerate(customers) if rule_items <= baskets[order]
        }
        assert row.customers == len(rule_customers) and row.excess == pytest.approx(
            row.count * (1 - 1 / row.adjusted_lift)
        )
    expected_excess = all_rules.query("customers >= 3")["excess"].nlargest(top_k)
    assert dataset.rules(top=top_k).to_pandas()["excess"].tolist() == expected_excess.tolist()
    assert (
        dataset.rules(1, max_length=3, prune=True, min_customers=9, count=True)
        == (all_rules["customers"] >= 9).sum()
    )


def test_shortlist_adjusts_for_basket_size():
    rng = np.random.default_rng(0)
    incidence = rng.random((6000, 40)) < rng.choice([0.03, 0.5], (6000, 1))
    incidence[:, 38] = incidence[:, 39] = rng.random(6000) < 0.03
    top_rule = basketry.read(pd.DataFrame(incidence).add_prefix("i")).rules().to_pandas().iloc[0]
    assert {top_rule["lhs1"], top_rule["rhs"]} == {"i38", "i39"}


def test_shortlist_falls_back_to_pairs_for_large_bundles():
    rules = basketry.read(
        [*map(list, generate_shop(0)[0]), *[[f"part{index}" for index in range(150)]] * 200]
    ).rules()
    assert len(rules) == 1000 and "these are pairs" in str(rules.details["findings"])


def test_customer_column_must_be_constant_within_basket():
    frame = to_long_frame(*generate_shop(0)).assign(household_id=lambda frame: frame.index % 50)
    assert "customers" not in basketry.read(frame, basket="order_id").rules().to_pandas()
    with pytest.raises(ValueError, match="has both"):
        basketry.read(frame, basket="order_id", customer="household_id")


def test_alpha_is_corrected_across_groups():
    def count_significant_pairs(seed):
        incidence = np.random.default_rng(seed).random((200 * 200, 8)) < 0.3
        frame = pd.DataFrame(incidence).add_prefix("i").assign(store=np.arange(len(incidence)) % 200)
        return len(basketry.read(frame, by="store").pairs(significant=True))

    assert sum(count_significant_pairs(seed) > 0 for seed in range(10)) <= 1


@pytest.mark.parametrize("basket_count", [6, 7, 11, 49, 100])
def test_float_thresholds_are_inclusive(basket_count):
    for count in range(1, basket_count):
        frame = pd.DataFrame({"a": np.arange(basket_count) < count, "b": True})
        dataset = basketry.read(frame)
        assert (
            len(apriori(frame, count / basket_count))
            == len(dataset.itemsets(Fraction(count, basket_count)))
            == 3
        )
        assert len(dataset.rules(1, min_confidence=count / basket_count)) == 2
        assert len(dataset.itemsets(np.nextafter(count / basket_count, 1))) == 1


def test_grouped_rules_require_group_or_by_option(write_file):
    path = write_file("order,item,store\n1,a,N\n1,b,N\n2,a,S\n2,c,S\n")
    basketry.read(path, by="store").rules("1/2").write("saved.csv")
    arguments = ["recommend", "--rules", "saved.csv", "--with", "a"]
    assert "--group N" in run_expecting_error(
        *arguments, exit_code=2
    ) and "--by store" in run_expecting_error("measure", path, "--rules", "saved.csv", exit_code=2)
    assert [row["item"] for row in run_csv(*arguments, "--group", "s")] == ["c"]
