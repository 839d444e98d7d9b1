"""Labels, categories, companions and model recommendations, checked by brute force and on the example shop."""

import itertools
import random
from collections import Counter

import basketry
import numpy as np
import pandas as pd
import pytest
from support import ROOT, run_cli, run_csv, run_expecting_error, write_csv

SHOP_PATH, PRODUCTS_PATH = ROOT / "examples/shop.csv", ROOT / "examples/products.csv"


def generate_shop(seed):
    """Returns random baskets, the category of each product, and a long DataFrame of both."""
    rng = random.Random(seed)
    categories = {f"p{item}": rng.choice(["x", "y", "z", ""]) for item in range(9)} | {"p0": "x"}
    baskets = [
        {item for item in categories if rng.random() < 0.35} | {f"p{order % 9}"} for order in range(80)
    ]
    rows = [
        (order, 1 + order % 17, item, categories[item], rng.randrange(1, 9))
        for order, items in enumerate(baskets)
        for item in sorted(items)
    ]
    return (
        baskets,
        categories,
        pd.DataFrame(rows, columns=["order_id", "customer_id", "product", "kind", "amount"]),
    )


def get_rule_counts(rules):
    return {
        (frozenset({row["lhs1"], row.get("lhs2")} - {None}), row["rhs"]): row["count"]
        for row in rules.to_arrow().to_pylist()
    }


def brute_force_rules(baskets):
    return Counter(
        (frozenset(lhs), rhs)
        for basket in baskets
        for rhs in basket
        for size in (1, 2)
        for lhs in itertools.combinations(basket - {rhs}, size)
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("has_catalog", [False, True])
def test_attribute_filtered_counts_match_brute_force(seed, has_catalog):
    baskets, categories, lines = generate_shop(seed)
    catalog = write_csv("kinds.csv", [["id", "kind"], *categories.items()]) if has_catalog else None
    dataset = basketry.read(lines.drop(columns=["kind"] * has_catalog), catalog=catalog)
    all_counts = brute_force_rules(baskets)
    for option, is_same_category in [("across", False), ("within", True)]:
        expected_counts = {
            (lhs, rhs): count
            for (lhs, rhs), count in all_counts.items()
            if all((categories[item] == categories[rhs]) == is_same_category for item in lhs)
        }
        assert get_rule_counts(dataset.rules(1, max_length=3, **{option: "kind"})) == expected_counts
        top_rules = dataset.rules(1, max_length=3, top=5, sort="count", **{option: "kind"})
        assert list(get_rule_counts(top_rules).values()) == sorted(expected_counts.values(), reverse=True)[:5]
    merged_counts = brute_force_rules(
        [{"kind=x" if categories[item] == "x" else item for item in basket} for basket in baskets]
    )
    assert get_rule_counts(dataset.rules(1, max_length=3, rhs="kind=x")) == {
        rule: count for rule, count in merged_counts.items() if rule[1] == "kind=x"
    }
    assert get_rule_counts(dataset.pairs(lhs="kind=x")) == {
        rule: count for rule, count in merged_counts.items() if rule[0] == {"kind=x"}
    }
    assert get_rule_counts(dataset.rules(1, max_length=3, level="kind")) == brute_force_rules(
        [{categories[item] or "(none)" for item in basket} for basket in baskets]
    )
    labelled_pairs = dataset.pairs(label="kind", unordered=True).to_pandas()
    assert labelled_pairs["rhs_label"].tolist() == [
        categories[item] or "(none)" for item in labelled_pairs["rhs"]
    ]
    assert 2 * len(labelled_pairs) == sum(len(lhs) == 1 for lhs, _ in all_counts)
    assert (labelled_pairs["confidence"] >= labelled_pairs["reverse_confidence"]).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "options",
    [
        {"sort": "value"},
        {"sort": "excess_value"},
        {"sort": "excess_value", "min_customers": 9},
        {"all": True},
    ],
)
def test_top_pairs_are_prefix_of_all_pairs(seed, options):
    dataset = basketry.read(generate_shop(seed)[2], value="amount")
    pd.testing.assert_frame_equal(
        dataset.pairs(top=3, **options).to_pandas(), dataset.pairs(**options).to_pandas().head(3)
    )


def test_category_items_do_not_increase_basket_size():
    dataset = basketry.read(SHOP_PATH, catalog=PRODUCTS_PATH)
    rules = dataset.rules(lhs="category=Beer", significant=True).to_pandas()
    assert rules["rhs_label"].tolist() == ["Crisps"]
    independent_rule = dataset.measure(lhs="Soap", rhs="category=Meat", test=True).to_pandas()
    assert independent_rule["adjusted_lift"][0] == pytest.approx(1, abs=0.25)


def test_missing_and_duplicate_labels_are_reported(write_file):
    sales_path, catalog_path = (
        write_file("order,item\n1,1\n1,2\n2,3\n2,4\n"),
        write_file("id,name\n1,Tea\n2,Milk\n3,Milk\n", "p.csv"),
    )
    flags = ["pairs", sales_path, "--catalog", catalog_path]
    assert "lacks 1 item, such as '4'" in run_cli(*flags).stderr
    assert [(row["rhs"], row["rhs_label"]) for row in run_csv(*flags, "--lhs", "tea", "--lhs", 3)] == [
        ("2", "Milk"),
        ("4", "(none)"),
    ]
    assert "shared by 2 items, such as 2, 3" in run_expecting_error(*flags, "--lhs", "Milk")
    assert "did you mean 'Tea'" in run_expecting_error(*flags, "--lhs", "Teas")
    assert "no column 'kind'" in run_expecting_error(*flags, "--across", "kind")
    assert "has the value 'Rum' for attribute 'name'" in run_expecting_error(*flags, "--rhs", "name=Rum")
    assert "Milk [2]" in repr(basketry.read(sales_path, catalog=catalog_path).pairs())


def test_companions_exclude_single_customer_pairs_and_best_sellers():
    dataset = basketry.read(SHOP_PATH, catalog=PRODUCTS_PATH)
    companions = dataset.companions(fallback="category").to_pandas()
    companions_by_item = companions.groupby("lhs1_label")["rhs_label"].agg(list)
    assert companions_by_item["Spaghetti"][:2] == ["Tomato sauce", "Parmesan"]
    assert companions.query("lhs1_label == 'Smoked porter'")[["rhs_label", "basis"]].to_numpy().tolist() == [
        ["Crisps", "category"]
    ]
    assert not {"Bananas", "Seaweed", "Goat's kefir"} & set(companions["rhs_label"])
    item_level_rows = companions.query("basis == 'own'")
    measured_rows = dataset.measure(rules=item_level_rows, test=True).to_pandas()
    assert (
        measured_rows[["count", "adjusted_lift"]].to_numpy().tolist()
        == item_level_rows[["count", "adjusted_lift"]].to_numpy().tolist()
    )
    joined_companions = dataset.companions(2, joined=True).to_pandas().set_index("item_label")["companions"]
    assert joined_companions["Spaghetti"] == "1019,1009"


def test_model_scores_match_ridge_regression():
    baskets, categories, lines = generate_shop(0)
    incidence = np.array([[item in basket for item in categories] for basket in baskets], float)
    gram_matrix = incidence.T @ (incidence / np.sqrt(incidence.sum(axis=1, keepdims=True)))
    penalty, expected_scores = 3 * np.sqrt(gram_matrix.diagonal().mean()), {}
    for index, item in list(enumerate(categories))[2:]:
        predictor_mask = np.arange(9) != index
        weights = np.linalg.solve(
            gram_matrix[predictor_mask][:, predictor_mask] + penalty * np.eye(8),
            gram_matrix[predictor_mask, index],
        )
        expected_scores[item] = (pytest.approx(weights[:2].sum(), abs=1e-4), f"p{weights[:2].argmax()}")
    recommendations = basketry.read(lines).recommend(with_=["p0", "p1"], top=9).to_pandas()
    assert {row.item: (row.score, row.lhs1) for row in recommendations.itertuples()} == expected_scores
    assert recommendations["score"].is_monotonic_decreasing


def test_model_recommends_for_rare_and_unknown_items(write_file):
    rng = random.Random(0)
    training_baskets = [[f"i{rng.randrange(5000)}" for _ in range(12)] for _ in range(3000)] + [
        ["rare", "rarer"]
    ] * 2
    recommendations = basketry.read([["rare"], ["unheard of"]]).recommend(
        from_=training_baskets, top=3, exclude="i1"
    )
    assert recommendations.to_pandas().groupby("basket").size().tolist() == [3, 3]
    assert recommendations.to_arrow().to_pylist()[0].items() >= {"item": "rarer", "lhs1": "rare"}.items()
    assert "lacks 1 item, such as 'unheard of'" in recommendations.summary


def test_cli_fits_and_evaluates_recommender():
    arguments = ["recommend", "--from", SHOP_PATH, "--catalog", PRODUCTS_PATH]
    assert run_csv(*arguments, "--with", "bagels")[0]["item_label"] == "Cream cheese"
    model_hit_rate, baseline_hit_rate = (
        float(row["hit_rate"]) for row in run_csv(*arguments, "--evaluate", "--top", 2)
    )
    assert (
        model_hit_rate > baseline_hit_rate + 0.02
        and "the latest fifth by 'date'" in run_cli(*arguments, "--evaluate").stderr
    )
    assert (
        basketry.read(SHOP_PATH).recommend(evaluate=True, top=2).to_pandas()["hit_rate"][0] == model_hit_rate
    )
    run_cli("rules", SHOP_PATH, "--catalog", PRODUCTS_PATH, "-o", "saved.csv")
    assert run_csv("recommend", "--rules", "saved.csv", "--with", "Bagels")[0]["item_label"] == "Cream cheese"


def test_basket_attribute_is_rejected_as_category_and_membership_is_not_significant():
    lines = generate_shop(0)[2]
    with pytest.raises(ValueError, match="is a basket attribute"):
        basketry.read(lines.assign(country=np.where(lines["order_id"] % 5, "UK", "FR"))).rules(
            rhs="country=FR"
        )
    assert basketry.read(lines).measure("p0", "kind=x", test=True).to_pandas()["p_value"][0] == 1
