"""`items`, `bundles`, `switching`, `lhs_where`, `no_variants` and `next_basket`, against pandas oracles."""

import pickle
from collections import Counter
from itertools import combinations, pairwise

import basketry
import numpy as np
import pandas as pd
import pytest
from support import ROOT, get_items, run_cli, run_csv, run_expecting_error

GROCER_PATH, HOUSEHOLDS_PATH = ROOT / "examples/grocer.csv", ROOT / "examples/households.csv"
COLUMNS = {"layout": "long", "basket": "order", "item": "item", "customer": "customer", "time": "date"}
parametrize_seeds = pytest.mark.parametrize("seed", range(12))


def generate_lines(seed, basket_count=160, item_count=9):
    """Returns shuffled lines with repeats, anonymous baskets, negative amounts, and receipts under an hour apart."""
    rng = np.random.default_rng(seed)
    minutes = rng.integers(25, size=basket_count) * 1440 + rng.choice([0, 20, 300], basket_count)
    orders = pd.DataFrame(
        {
            "order": range(basket_count),
            "customer": [f"C{number}" if number else None for number in rng.integers(14, size=basket_count)],
            "date": pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min"),
            "region": rng.choice(["north", "south", "west"], basket_count),
        }
    )
    lines = orders.loc[orders.index.repeat(rng.integers(1, 8, basket_count))].sample(
        frac=1, random_state=seed
    )
    items = rng.integers(item_count, size=len(lines))
    return lines.reset_index(drop=True).assign(
        item=[f"p{item}" for item in items],
        kind=[f"k{item % 3}" for item in items],
        amount=rng.integers(-20, 200, len(lines)) / 8 * (1 + 9 * (items == 0)),
        discount=rng.choice([0, 0, 0.5], len(lines)),
    )


def add_visits(lines):
    """Returns the identified lines with `visit`, the time of the first of a run of receipts under an hour apart."""
    orders = lines.dropna(subset="customer").drop_duplicates("order").sort_values(["customer", "date"])
    is_continued = orders.groupby("customer")["date"].diff() < pd.Timedelta(hours=1)
    return lines.merge(orders[["order"]].assign(visit=orders["date"].mask(is_continued).ffill()))


def describe_items(lines, visit_lines):
    cells = lines.groupby(["order", "item"], as_index=False)["amount"].sum()
    by_order = cells.groupby("order")["amount"]
    cells = cells.assign(size=by_order.transform("size"), other=by_order.transform("sum") - cells["amount"])
    purchases = visit_lines.drop_duplicates(["customer", "visit", "item"]).sort_values("visit")
    days = purchases.groupby(["item", "customer"])["visit"].diff() / pd.Timedelta(days=1)
    visit_counts, by_item = purchases.groupby(["item", "customer"]).size(), cells.groupby("item")
    return pd.DataFrame(
        {
            "count": by_item.size(),
            "support": by_item.size() / lines["order"].nunique(),
            "mean_basket_size": by_item["size"].mean(),
            "customers": visit_counts.groupby("item").size(),
            "repeat_rate": (visit_counts > 1).groupby("item").mean(),
            "median_days": days.groupby(purchases["item"]).median(),
            "value": by_item["amount"].sum(),
            "attached_value": by_item["other"].sum(),
        }
    )


@parametrize_seeds
def test_item_statistics_equal_pandas(seed):
    lines = generate_lines(seed)
    baskets, visit_lines = basketry.read(lines, **COLUMNS, value="amount"), add_visits(lines)
    actual = baskets.items().to_pandas().set_index("item")
    assert actual["count"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(actual.sort_index(), describe_items(lines, visit_lines), check_dtype=False)
    for region, rows in baskets.items(by="region").to_pandas().groupby("region"):
        expected = describe_items(*(frame[frame["region"] == region] for frame in [lines, visit_lines]))
        actual = rows.set_index("item").sort_index()[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


@parametrize_seeds
def test_item_ratio_is_mantel_haenszel_and_p_value_is_fishers(seed):
    from scipy.stats import hypergeom

    lines = generate_lines(seed)
    baskets = basketry.read(lines, **COLUMNS | {"customer": "none"}, by="region")
    indicators = pd.crosstab(lines["order"], lines["item"]) > 0
    orders = lines.drop_duplicates("order").set_index("order").loc[indicators.index]
    strata = orders["date"] < "2024-03-10"
    adjusted = baskets.items(adjust_for="date:2024-03-10")
    assert "basket size" not in adjusted.summary
    for row in adjusted.to_pandas().itertuples():
        is_inside, has_item, terms = orders["region"] == row.region, indicators[row.item], np.zeros(2)
        for stratum in [strata, ~strata]:
            inside, outside = has_item[stratum & is_inside], has_item[stratum & ~is_inside]
            terms += np.array([inside.sum() * len(outside), outside.sum() * len(inside)]) / stratum.sum()
        assert row.ratio == pytest.approx(terms[0] / terms[1]) and row.ratio_low < row.ratio < row.ratio_high
    for row in baskets.items(adjust_for="none").to_pandas().itertuples():
        null = hypergeom(len(orders), indicators[row.item].sum(), (orders["region"] == row.region).sum())
        tail = null.sf(row.count - 1) if row.count > null.mean() else null.cdf(row.count)
        assert row.p_value == pytest.approx(min(1, 2 * tail), rel=1e-3)


def generate_loyal_households(seed):
    """Returns lines of households that differ in their number of visits, their basket size and their tastes."""
    rng, rows = np.random.default_rng(seed), []
    for household in range(150):
        rates = np.minimum(rng.gamma(0.3, 0.25, 40) * rng.uniform(0.4, 2), 0.95)
        visits, items = np.nonzero(rng.random((int(rng.gamma(1.2, 20)) + 1, 40)) < rates)
        rows.append(
            pd.DataFrame({"order": 1000 * household + visits, "item": items, "customer": household + 1})
        )
    return pd.concat(rows, ignore_index=True)


@pytest.mark.parametrize("fractions", [[0.5, 0.5], [0.04, 0.16, 0.8]])
def test_random_groups_of_loyal_households_do_not_differ(fractions):
    lines, failure_counts = generate_loyal_households(1), Counter()
    for seed in range(20):
        groups = np.random.default_rng(seed).choice(len(fractions), 151, p=fractions)
        grouped_lines = lines.assign(group=groups[lines["customer"]])
        for customer in ["customer", "none"]:
            baskets = basketry.read(grouped_lines, basket="order", item="item", customer=customer, by="group")
            failure_counts[customer] += baskets.items().to_pandas()["change"].isin(["higher", "lower"]).any()
    assert failure_counts["customer"] <= 1 and failure_counts["none"] == 20


def test_groups_that_differ_only_in_basket_size_do_not_differ():
    rng = np.random.default_rng(3)
    sizes = np.where(np.arange(4000) % 2, rng.integers(1, 6, 4000), rng.integers(2, 14, 4000))
    rows = [
        (order, item, order % 2) for order, size in enumerate(sizes) for item in rng.choice(25, size, False)
    ]
    baskets = basketry.read(
        pd.DataFrame(rows, columns=["order", "item", "shop"]), basket="order", item="item"
    )
    assert set(baskets.items(by="shop").to_pandas()["change"]) == {"same"}
    assert set(baskets.items(by="shop", adjust_for="none").to_pandas()["change"]) == {"higher", "lower"}


def test_missing_values_are_not_differences():
    rows = [
        (site, "" if site == "a" and index % 4 < 2 else "yn"[index % 2])
        for site in "ab"
        for index in range(800)
    ]
    table = basketry.read(pd.DataFrame(rows, columns=["site", "injury"]), layout="table", by="site")
    assert set(table.items().to_pandas()["change"]) == {"same"}


def test_planted_differences_lead_items_and_compare():
    rows = run_csv("items", GROCER_PATH, "--join", HOUSEHOLDS_PATH, "--by", "children")
    assert [(row["children"], row["item"]) for row in rows if row["change"] == "higher"] == [
        ("yes", "Fish fingers")
    ]
    result = basketry.read(GROCER_PATH).compare(by="date:12:00")
    codes = [diagnostic["code"] for diagnostic in result.details["diagnostics"]]
    assert codes.index("item_differences") < codes.index("items_compared") < codes.index("rules_compared")
    assert "is before 12:00: Croissants" in result.details["findings"][0]


def test_item_that_a_group_lacks_has_a_row():
    rows = [(order, item, order % 2) for order in range(200) for item in ["tea", "jam"][: 1 + order % 2]]
    baskets = basketry.read(
        pd.DataFrame(rows, columns=["order", "item", "shop"]), basket="order", item="item"
    )
    row = baskets.items(by="shop").to_pandas().query("item == 'jam' and shop == '0'").iloc[0]
    assert (row["count"], row["ratio"], row["change"]) == (0, 0, "lower") and 0 < row["ratio_high"] < 0.1


@parametrize_seeds
@pytest.mark.parametrize("has_money", [False, True])
def test_bundles_equal_greedy_selection_over_all_rules(seed, has_money):
    lines, size = generate_lines(seed, 300, 14), 2 + seed % 3
    baskets = basketry.read(lines, **COLUMNS, value="amount" if has_money else None)
    rules = baskets.rules(3, min_length=size, max_length=size, columns="count,customers,excess,p_value")
    rules = rules.to_pandas()
    rules["items"] = rules.filter(regex="^[lr]hs").apply(lambda row: tuple(sorted(row)), axis=1)
    sets = rules.groupby("items").agg({"count": "min", "customers": "min", "excess": "min", "p_value": "max"})
    amounts = lines.pivot_table("amount", "order", "item", "sum")
    sets["value"] = [amounts[list(items)].dropna().to_numpy().sum() for items in sets.index]
    sets["excess_value"] = sets["value"] * sets["excess"] / sets["count"]
    customers = lines.groupby("order")["customer"].first()
    customers = customers.fillna(customers.index.to_series().astype(str))
    for items in sets.index if has_money else []:
        customer_values = amounts[list(items)].dropna().clip(lower=0).sum(axis=1).groupby(customers).sum()
        sets = sets.drop([items] if 2 * customer_values.max() > sets["value"][items] else [])
    score, used_items, expected = "excess_value" if has_money else "excess", set(), []
    sets = sets.query(f"customers >= 3 and excess > 1e-6 and {score} > 0")
    for items in sets.sort_values(score, ascending=False).index:
        if used_items.isdisjoint(items) and len(expected) < 4:
            used_items.update(items)
            expected.append(items)
    actual = baskets.bundles(size, 4).to_pandas()
    assert expected and list(actual.filter(regex=r"^item\d").itertuples(index=False, name=None)) == expected
    for column in ["count", "customers", "excess", "p_value", *["value", "excess_value"] * has_money]:
        assert list(actual[column]) == pytest.approx(list(sets[column][expected]), rel=1e-6)


def test_planted_bundles_lead_and_variants_can_be_left_out():
    kits = [{"Gin", "Tonic", "Limes"}, {"Taco shells", "Salsa", "Guacamole"}]
    bags = {f"Canvas tote bag {colour}" for colour in ["red", "green", "blue"]}
    for flags, expected in [([], [*kits, bags]), (["--no-variants"], kits)]:
        rows = run_csv("bundles", GROCER_PATH, "--significant", *flags)
        assert {get_items(row, "item") for row in rows} == set(map(frozenset, expected))
    assert get_items(run_csv("bundles", GROCER_PATH, "--price", "price")[0], "item") == kits[0]


@pytest.mark.parametrize("extension", ["csv", "parquet", "jsonl", "xlsx"])
def test_saved_bundles_are_rechecked(extension):
    baskets = basketry.read(GROCER_PATH)
    bundles = baskets.bundles(where="date<2025-07-01", top=3)
    bundles.write(f"bundles.{extension}")
    later_lines = pd.read_csv(GROCER_PATH).query("date >= '2025-07-01'")
    is_gin = later_lines["product"] == "Gin"
    later_lines.loc[is_gin, ["order_id", "customer_id", "date"]] = (
        later_lines.drop_duplicates("order_id")
        .sample(is_gin.sum(), random_state=1)[["order_id", "customer_id", "date"]]
        .to_numpy()
    )
    later_baskets = basketry.read(later_lines, basket="order_id", item="product")
    actual = later_baskets.measure(rules=f"bundles.{extension}").to_pandas()
    assert list(actual["saved_count"]) == list(bundles.to_pandas()["count"])
    assert list(actual["held"]) == list(actual["item1"] != "Gin") and actual["held"].sum() == 2
    pd.testing.assert_frame_equal(later_baskets.measure(rules=bundles).to_pandas(), actual)


def test_saved_itemsets_are_counted_in_each_group():
    baskets = basketry.read(generate_lines(1), **COLUMNS)
    itemsets = baskets.itemsets(4, max_length=3, by="region")
    actual, expected = baskets.measure(rules=itemsets, by="region").to_pandas(), itemsets.to_pandas()
    key_columns = ["region", "item1", "item2", "item3", "count"]
    pd.testing.assert_frame_equal(actual[key_columns], expected[key_columns])
    assert list(actual["held"].isna()) == list(actual["item2"].isna())
    with pytest.raises(ValueError, match="requires rules, but these are saved bundles or itemsets"):
        baskets.recommend(baskets.itemsets(4))


@parametrize_seeds
def test_switches_equal_pandas(seed):
    lines = generate_lines(seed)
    purchases = add_visits(lines).drop_duplicates(["customer", "visit", "item"])
    single_purchases = purchases[
        purchases.groupby(["customer", "visit", "kind"])["item"].transform("size") == 1
    ]
    switchers = {}
    for (customer, _), rows in single_purchases.sort_values("visit").groupby(["customer", "kind"]):
        for pair in pairwise(rows["item"]):
            switchers.setdefault(frozenset(pair), []).append(customer)
    is_exclusive = purchases.groupby(["customer", "kind"])["item"].transform("nunique") == 1
    counts = lines.drop_duplicates(["order", "item"]).groupby(["kind", "item"]).size()
    market_shares = (counts / counts.groupby("kind").transform("sum")).droplevel("kind")
    actual = basketry.read(lines, **COLUMNS).switching("kind").to_pandas()
    assert len(actual) == 9 * 2 and list(actual.groupby("item")["share"].sum()) == pytest.approx([1] * 9)
    for row in actual.itertuples():
        customers = switchers.get(frozenset([row.item, row.substitute]), [])
        assert (row.switches, row.customers) == (len(customers), len(set(customers)))
        assert row.exclusive_share == pytest.approx(is_exclusive[purchases["item"] == row.item].mean())
        assert row.affinity == pytest.approx(row.share / market_shares[row.substitute])
    assert (actual.groupby("item")["share"].diff().dropna() <= 0).all()


def test_planted_switching_is_found():
    rows = run_csv("switching", GROCER_PATH, "--within", "category", "--top", 1)
    colas = {row["item"]: row["substitute"] for row in rows if row["item"].startswith("Fizz")}
    assert colas == {"Fizz diet": "Bolt diet", "Fizz regular": "Bolt regular"}


@parametrize_seeds
def test_lhs_where_restricts_only_the_antecedent(seed):
    lines = generate_lines(seed)
    baskets = basketry.read(lines, **COLUMNS, value="amount", by="region" if seed % 2 else None)
    amounts, marked_amounts = (
        frame.pivot_table("amount", "order", "item", "sum") for frame in [lines, lines.query("discount > 0")]
    )
    rules = baskets.rules(
        1, max_length=3, lhs_where="discount>0", columns="count,lhs_count,rhs_count,cases,value"
    )
    actual, expected = {}, {}
    for row in rules.to_pandas().fillna("").to_dict("records"):
        key = (row.get("region", ""), get_items(row, "lhs"), row["rhs"])
        actual[key] = [row[name] for name in ["count", "lhs_count", "rhs_count", "cases", "value"]]
    for region, orders in lines.groupby(lines["region"] if seed % 2 else lambda _: "")["order"]:
        group_amounts = amounts.loc[orders.unique()]
        for lhs in [*combinations(amounts, 1), *combinations(amounts, 2)]:
            lhs_amounts = marked_amounts[list(lhs)].reindex(group_amounts.index).dropna().sum(axis=1)
            for rhs in set(amounts) - set(lhs):
                values = (lhs_amounts + group_amounts[rhs]).dropna()
                counts = [len(values), len(lhs_amounts), group_amounts[rhs].count(), len(group_amounts)]
                expected |= {(region, frozenset(lhs), rhs): [*counts, values.sum()]} if len(values) else {}
    assert actual == expected


def test_lhs_where_is_saved_and_applies_to_categories():
    flags = ["--lhs", "Hot dogs", "--rhs", "Buns", "--test"]
    (discounted,), (regular,) = (
        run_csv("measure", GROCER_PATH, *flags, "--lhs-where", test) for test in ["discount>0", "discount=0"]
    )
    assert (discounted["significant"], regular["significant"]) == ("true", "false")
    run_cli("measure", GROCER_PATH, *flags, "--lhs-where", "discount>0", "-o", "saved.csv")
    (rechecked,) = run_csv("measure", GROCER_PATH, "--rules", "saved.csv")
    assert (rechecked["count"], rechecked["lhs_where"]) == (discounted["count"], "discount>0")
    rows = run_csv(
        "rules", GROCER_PATH, "--lhs", "category=Chilled", "--lhs-where", "discount>0", "--significant"
    )
    assert [(row["lhs1"], row["rhs"], row["count"]) for row in rows] == [
        ("category=Chilled", "Buns", discounted["count"])
    ]


@pytest.mark.parametrize("sort", ["excess", "count", "leverage"])
def test_top_rules_without_variants_are_exact(sort):
    baskets = basketry.read(GROCER_PATH)
    rules = baskets.rules(3, max_length=3, prune=True, sort=sort, min_customers=3).to_pandas()
    is_bag = rules.filter(regex="^[lr]hs\\d?$").fillna("").map(lambda name: "bag" in name)
    expected = rules[~(is_bag["rhs"] & (is_bag["lhs1"] | is_bag["lhs2"]))].head(15)
    actual = baskets.rules(no_variants=True, top=15, sort=sort).to_pandas()
    assert list(actual[sort]) == pytest.approx(list(expected[sort])) and len(expected) == 15


def test_preview_shows_one_rule_for_each_family_of_variants():
    lines = repr(basketry.read(GROCER_PATH).rules()).splitlines()
    assert sum(line.count("Canvas") > 1 for line in lines) == 1
    assert "have no words to compare" in basketry.read([[1, 2]] * 9).rules(no_variants=True).summary


def test_next_basket_ranks_each_customers_favourite_first():
    lines = pd.read_csv(GROCER_PATH)
    result = basketry.read(GROCER_PATH).recommend(next_basket=True, top=4, exclude="Hot dogs")
    rows, counts = result.to_pandas(), lines.groupby(["customer_id", "product"]).size()
    assert list(rows) == ["customer", "rank", "item", "probability", "is_repeat"]
    assert list(rows["rank"]) == [1, 2, 3, 4] * 100 and "Hot dogs" not in set(rows["item"])
    assert list(rows["is_repeat"]) == [
        key in counts for key in zip(rows["customer"], rows["item"], strict=True)
    ]
    assert (rows.groupby("customer")["probability"].diff().dropna() <= 0).all()
    favourites = {item for item in counts.groupby("customer_id").idxmax()}
    first_rows = rows[rows["rank"] == 1]
    assert len(favourites & set(zip(first_rows["customer"], first_rows["item"], strict=True))) > 85
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).to_pandas(), rows)
    single_thread = basketry.read(GROCER_PATH, threads=1).recommend(
        next_basket=True, top=4, exclude="Hot dogs"
    )
    pd.testing.assert_frame_equal(single_thread.to_pandas(), rows)


def test_next_basket_evaluation_equals_predictions_from_earlier_visits():
    lines = generate_loyal_households(2).assign(date=lambda lines: lines["order"] % 1000)
    is_last = lines["date"] == lines.groupby("customer")["date"].transform("max")
    history = lines[~is_last]
    targets = lines[is_last & lines["customer"].isin(history["customer"])]
    predictions = basketry.read(history, **COLUMNS).recommend(next_basket=True, top=5).to_pandas()
    targets = targets.assign(
        is_hit=targets.merge(predictions, "left", ["customer", "item"])["rank"].notna().to_numpy()
    )
    actual = basketry.read(lines, **COLUMNS).recommend(next_basket=True, evaluate=True, top=5).to_pandas()
    assert list(actual["method"]) == ["basketry", "personal frequency", "best sellers"]
    assert actual["recall"][0] == pytest.approx(targets.groupby("customer")["is_hit"].mean().mean())
    assert predictions["probability"].sum() == pytest.approx(targets["is_hit"].sum(), rel=0.2)
    best_sellers = history.groupby("item").size().sort_values(ascending=False, kind="stable").index[:5]
    assert actual["recall"][2] == pytest.approx(
        targets["item"].isin(best_sellers).groupby(targets["customer"]).mean().mean()
    )
    assert (
        actual["recall"][0] > 1.5 * actual["recall"][2]
        and actual["customers"][0] == targets["customer"].nunique()
    )


def test_non_products_are_left_out_of_bundles_switching_and_next_baskets():
    lines = pd.read_csv(GROCER_PATH).replace("Gin", "Postage")
    baskets = basketry.read(lines, basket="order_id", item="product")
    for run_query in [
        baskets.bundles,
        lambda **options: baskets.switching("category", **options),
        lambda **options: baskets.recommend(next_basket=True, top=30, **options),
    ]:
        outputs = [run_query(keep_non_products=flag).to_pandas().to_csv() for flag in [None, True]]
        assert ["Postage" in output for output in outputs] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "dropped_column", "expected"),
    [
        (["switching", "--within", "category"], "customer_id", "--customer"),
        (["switching", "--within", "category"], "date", "--time"),
        (["recommend", "--next-basket", "--from"], "customer_id", "--customer"),
        (["recommend", "--next-basket", "--from"], "date", "--time"),
        (["items", "--sort", "repeat_rate"], "customer_id", "--customer"),
        (["items", "--sort", "median_days"], "date", "--time"),
        (["items", "--sort", "attached_value"], "price", "--value or --price"),
    ],
)
def test_missing_column_error_names_the_flag(arguments, dropped_column, expected):
    pd.read_csv(GROCER_PATH).drop(columns=dropped_column).to_csv("lines.csv", index=False)
    assert expected in run_expecting_error(*arguments, "lines.csv", exit_code=2)


def test_items_skips_dates_that_cannot_be_read():
    lines = generate_lines(1).assign(
        date=lambda lines: [f"{1 + order % 9}/{1 + order % 7}/2024" for order in lines["order"]]
    )
    result = basketry.read(lines, basket="order", item="item").items()
    assert "median_days" not in result.to_pandas() and "Did not use the times in 'date'" in result.summary
