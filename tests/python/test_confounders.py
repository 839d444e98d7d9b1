"""With no options, seasons, stores, dominant accounts and non-products produce no findings and erase none."""

import basketry
import numpy as np
import pandas as pd
import pytest
from seasonal_data import START, add_assortment, add_launch, add_season, generate_lines
from support import ROOT, run_cli, run_csv

SHOP_PATH = ROOT / "examples" / "shop.csv"


def list_pairs(result):
    return {tuple(sorted(pair)) for pair in result.to_pandas()[["lhs1", "rhs"]].to_numpy().tolist()}


def count_significant(result):
    return int(result.to_pandas()["significant"].sum())


def list_diagnostics(result, code):
    return [entry for entry in result.details["diagnostics"] if entry["code"] == code]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("compute_rates", "option"), [(add_season, "time"), (add_assortment, "store")])
def test_shared_weeks_or_stores_are_not_associations(compute_rates, option, seed):
    lines = generate_lines(compute_rates, seed)
    dataset = basketry.read(lines.assign(week=(lines["date"] - START).dt.days // 7))
    assert count_significant(dataset.rules(**{option: "none"})) > 20
    rules = dataset.rules(20, max_length=3, test=True)
    # One seed has a chance association, which exact strata find too.
    stratified = dataset.rules(
        20, max_length=3, time="none", store="none", adjust_for=["week", "store"][option == "store"]
    )
    assert count_significant(rules) <= count_significant(stratified) <= 2
    assert f"{option} ('" in list_diagnostics(rules, "significance_test")[0]["message"]
    assert len(dataset.companions(**{option: "none"})) >= 40 and len(dataset.companions()) <= 2


@pytest.mark.parametrize("compute_rates", [add_season, add_assortment])
def test_expected_count_is_close_to_that_of_exact_strata(compute_rates):
    lines = generate_lines(compute_rates)
    dataset = basketry.read(lines.assign(week=(lines["date"] - START).dt.days // 7))
    column = "week" if compute_rates is add_season else "store"
    adjusted, stratified = (
        dataset.pairs(100, test=True, sort="lhs", **options).to_pandas()["adjusted_lift"]
        for options in [{}, {"time": "none", "store": "none", "adjust_for": column}]
    )
    assert len(adjusted) > 50 and adjusted.tolist() == pytest.approx(stratified.tolist(), rel=0.1)
    # A covariate that is also a stratum is not adjusted for twice.
    both = dataset.pairs(100, test=True, sort="lhs", adjust_for=column).to_pandas()["adjusted_lift"]
    assert both.tolist() == pytest.approx(stratified.tolist(), rel=0.02)


def test_seasonal_items_do_not_follow_each_other():
    dataset = basketry.read(generate_lines(add_season, order_count=30_000))
    assert count_significant(dataset.next(time="none")) > 20
    assert count_significant(dataset.next()) == 0


def test_replacement_is_not_a_substitute_but_avoidance_in_season_is():
    lines = generate_lines(add_launch)
    is_avoided = (lines["product"] == "p5") & lines["order_id"].isin(
        lines.query("product == 'p4'")["order_id"]
    )
    dataset = basketry.read(lines[~is_avoided])
    assert len(list_pairs(dataset.pairs(substitutes=True, time="none"))) > 10
    assert list_pairs(dataset.pairs(substitutes=True)) == {("p4", "p5")}


def test_launch_within_a_quarter_is_not_a_change():
    dataset = basketry.read(generate_lines(add_launch, order_count=30_000))
    changes = [
        set(dataset.compare(by="date:quarter", time=time).to_pandas()["change"]) for time in ["none", "date"]
    ]
    assert "stronger" in changes[0] and not {"stronger", "weaker"} & changes[1]


def test_planted_pair_and_triple_in_season_are_found():
    lines, rng = generate_lines(add_season), np.random.default_rng(1)
    orders = {item: set(lines.loc[lines["product"] == item, "order_id"]) for item in ["p0", "p2", "p3"]}
    first_lines = lines.drop_duplicates("order_id")
    planted_lines = [
        first_lines[first_lines["order_id"].isin(ids) & (rng.random(len(first_lines)) < 0.6)].assign(
            product=item
        )
        for ids, item in [(orders["p0"], "p1"), (orders["p2"] & orders["p3"], "p4")]
    ]
    rules = (
        basketry.read(pd.concat([lines, *planted_lines]))
        .rules(significant=True)
        .to_pandas()
        .fillna({"lhs2": ""})
    )
    sides = set(zip(rules["lhs1"], rules["lhs2"], rules["rhs"], strict=True))
    assert {("p0", "", "p1"), ("p2", "p3", "p4")} <= sides


def test_counts_do_not_depend_on_the_adjustment():
    dataset, columns = basketry.read(generate_lines(add_season)), ["count", "support", "confidence", "lift"]
    adjusted, unadjusted = (dataset.rules(50, test=True, time=time).to_pandas() for time in [None, "none"])
    assert adjusted[columns].equals(unadjusted[columns])


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%m/%d/%Y", "seconds", "milliseconds", "week"]
)
def test_result_is_independent_of_date_format(date_format):
    lines = generate_lines(add_season, order_count=3000)
    seconds = (lines["date"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    numbers = {
        "seconds": seconds,
        "milliseconds": 1000 * seconds,
        "week": (lines["date"] - START).dt.days // 7,
    }
    cells = numbers[date_format] if date_format in numbers else lines["date"].dt.strftime(date_format)
    lines.assign(date=cells).to_csv("lines.csv", index=False)
    rules = basketry.read("lines.csv").rules(time="date" if date_format == "week" else None)
    assert rules.to_pandas().equals(basketry.read(lines).rules().to_pandas())


@pytest.mark.parametrize(
    ("cells", "cause"), [(["01/02/2025", "03/04/2025"], "ambiguous"), (["2025-01-02", "soon"], "not dates")]
)
def test_unparsable_dates_are_skipped_unless_named(cells, cause):
    lines = generate_lines(add_season, order_count=500)
    dataset = basketry.read(lines.assign(date=np.array(cells)[lines["order_id"] % 2]))
    rules = dataset.rules()
    assert cause in list_diagnostics(rules, "time_column_skipped")[0]["message"]
    assert rules.to_pandas().equals(dataset.rules(time="none").to_pandas())
    with pytest.raises(ValueError, match="column 'date'"):
        dataset.rules(time="date")


def test_second_file_may_lack_the_inferred_columns():
    lines = generate_lines(add_season, order_count=400)
    lines[:400].to_csv("first.csv", index=False)
    lines[400:].drop(columns=["date", "store"]).to_csv("second.csv", index=False)
    rows = run_csv(
        "rules",
        "first.csv",
        "second.csv",
        "--basket",
        "order_id",
        "--item",
        "product",
        "--min-support",
        5,
        "--test",
    )
    assert [int(row["count"]) for row in rows] == basketry.read(lines).rules(5).to_pandas()["count"].tolist()


def test_small_file_with_no_season_keeps_its_rules():
    dataset = basketry.read(SHOP_PATH)
    assert count_significant(dataset.rules()) == count_significant(dataset.rules(time="none")) == 19


def list_significant_rules(result):
    return set(
        map(tuple, result.to_pandas().query("significant")[["lhs1", "lhs2", "rhs"]].fillna(0).to_numpy())
    )


def add_wholesaler(lines, order_count, basket_size):
    rng, products = np.random.default_rng(0), lines["product_id"].unique()
    templates = [rng.choice(products, basket_size, replace=False) for _ in range(2)]
    orders = [
        lines.sample(1, random_state=order).assign(
            order_id=10_000 + order, customer_id="TRADE", product_id=[templates[order % 2]]
        )
        for order in range(order_count)
    ]
    return pd.concat([lines, pd.concat(orders).explode("product_id").astype({"product_id": int})])


def add_placeholder(lines, name, share):
    return lines.assign(customer_id=lines["customer_id"].mask(lines["order_id"] % 100 < 100 * share, name))


@pytest.mark.parametrize(
    ("modify_lines", "code", "name"),
    [
        (lambda lines: add_wholesaler(lines, 52, 25), "bulk_account", "TRADE"),
        (lambda lines: add_wholesaler(lines, 400, 6), "bulk_account", "TRADE"),
        (lambda lines: add_placeholder(lines, "999999", 0.4), "placeholder_customer", "999999"),
        (
            lambda lines: add_placeholder(lines, "VENTA MOSTRADOR", 0.1),
            "placeholder_customer",
            "VENTA MOSTRADOR",
        ),
        (lambda lines: add_placeholder(lines, "現金", 0.9), "placeholder_customer", "現金"),
    ],
)
def test_one_account_neither_erases_nor_adds_findings(modify_lines, code, name):
    lines = pd.read_csv(SHOP_PATH)
    expected_rules, rules = (
        list_significant_rules(basketry.read(lines).rules()),
        basketry.read(modify_lines(lines)).rules(),
    )
    assert len(list_significant_rules(rules) & expected_rules) >= 0.9 * len(expected_rules)
    assert name in list_diagnostics(rules, code)[0]["message"]
    if code == "bulk_account":
        assert list_significant_rules(rules) <= expected_rules


def test_anonymous_baskets_are_a_stratum_and_are_reported_apart():
    def add_channel(days, stores, rates):
        rates[:, :8] = np.where(np.arange(len(days)) % 4 == 0, 0.3, 0.01)[:, None]

    lines = generate_lines(add_channel)
    lines["customer_id"] = lines["customer_id"].mask(lines["order_id"] % 4 == 0)
    first_lines = lines.drop_duplicates("order_id")[:400]
    dataset = basketry.read(
        pd.concat([lines, first_lines.assign(product="gin"), first_lines.assign(product="tonic")])
    )
    assert count_significant(dataset.rules(customer="none")) > 20
    rules = dataset.rules(significant=True)
    assert list_pairs(rules) == {("gin", "tonic")}
    rules.write("report.html")
    customer_count, anonymous_count = (
        first_lines["customer_id"].nunique(),
        first_lines["customer_id"].isna().sum(),
    )
    with open("report.html", encoding="utf-8") as page:
        assert f"From {customer_count} customers and {anonymous_count} anonymous baskets." in page.read()


def test_companions_control_the_false_discovery_rate():
    false_count = total_count = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        incidence = rng.random((4000, 600)) < 0.04 * rng.random(600) ** 2
        incidence[:, 1:200:2] |= incidence[:, 0:200:2] & (rng.random((4000, 100)) < 0.15)
        orders, items = incidence.nonzero()
        companions = basketry.read(pd.DataFrame({"order": orders, "item": items})).companions().to_pandas()
        is_planted = (companions["lhs1"] ^ companions["rhs"] == 1) & (companions["rhs"] < 200)
        false_count, total_count = false_count + (~is_planted).sum(), total_count + len(companions)
    assert total_count > 300 and false_count <= 0.05 * total_count


@pytest.fixture
def dataset_with_postage():
    lines = generate_lines(add_season, order_count=3000)
    postage = lines.query("product == 'p9' and order_id % 4 > 0").assign(product="Postage")
    names = {"p10": "NONE", "p11": "Postage stamps album"}
    return basketry.read(pd.concat([lines.replace({"product": names}), postage]))


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("rules", {}),
        ("companions", {}),
        ("compare", {"by": "store"}),
        ("compare", {"by": "store", "min_support": 5}),
        ("next", {}),
        ("next", {"min_support": 5, "max_length": 2}),
        ("recommend", {}),
    ],
)
def test_non_products_are_left_out_and_named(dataset_with_postage, command, options):
    result, kept = (
        getattr(dataset_with_postage, command)(keep_non_products=keep, **options) for keep in [None, True]
    )
    assert not result.to_pandas().isin(["Postage", "NONE"]).any(axis=None)
    assert list_diagnostics(result, "non_products_omitted")[0]["items"] == ["NONE", "Postage"]
    assert kept.to_pandas().isin(["Postage"]).any(axis=None) and not list_diagnostics(
        kept, "non_products_omitted"
    )


def test_listings_and_named_non_products_are_kept(dataset_with_postage):
    dataset = dataset_with_postage
    for result in [dataset.rules(5), dataset.pairs(), dataset.itemsets(5), dataset.rules(rhs="postage")]:
        assert result.to_pandas().isin(["Postage"]).any(axis=None)


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx", "jsonl"])
@pytest.mark.parametrize(
    "flags", [[], ["--adjust-for", "channel"], ["--time", "none"], ["--adjust-for", "none"]]
)
def test_saved_rules_are_rechecked_under_their_own_adjustment(extension, flags):
    def add_channel(days, stores, rates):
        add_season(days, stores, rates)
        rates[:, 8:12] = np.where(np.arange(len(days)) % 4 == 0, 0.4, 0.01)[:, None]

    lines = generate_lines(add_channel, order_count=4000)
    lines.assign(channel=lines["order_id"] % 4).to_csv("lines.csv", index=False)
    run_cli("rules", "lines.csv", "--top", 100, *flags, "-o", f"saved.{extension}")
    rows = run_csv("measure", "lines.csv", "--rules", f"saved.{extension}")
    assert {row["change"] for row in rows} <= {"same", "too few"}
    assert [float(row["adjusted_lift"]) for row in rows] == pytest.approx(
        [float(row["saved_adjusted_lift"]) for row in rows]
    )


def test_rules_saved_under_another_adjustment_compare_lifts():
    dataset = basketry.read(generate_lines(add_season))
    # A file from an earlier release has no adjusted_for column.
    saved_rules = dataset.rules(top=50, time="none", store="none").to_pandas()
    assert "adjusted_for" not in saved_rules
    rechecked = dataset.measure(rules=saved_rules).to_pandas()
    assert rechecked["adjusted_lift"].equals(saved_rules["adjusted_lift"]) and rechecked["held"].all()
    result = dataset.measure(rules=saved_rules, time="date")
    assert set(result.to_pandas()["change"]) == {"same"} and list_diagnostics(result, "adjustment_differs")
    assert result.to_pandas()["held"].sum() <= 10


def test_rules_saved_with_chosen_columns_compare_lifts():
    dataset = basketry.read(generate_lines(add_season))
    for time in [None, "none"]:
        saved_rules = dataset.rules(top=50, time=time, columns=["count", "lift", "adjusted_lift"]).to_pandas()
        result = dataset.measure(rules=saved_rules)
        assert set(result.to_pandas()["change"]) == {"same"} and list_diagnostics(
            result, "adjustment_differs"
        )


def test_constant_date_column_does_not_hide_the_sale_date():
    lines = generate_lines(add_season, order_count=3000)
    exported = lines.rename(columns={"date": "sold_on"})
    exported.insert(1, "exported_on", "2026-01-01")
    rules, expected = (basketry.read(frame).rules().to_pandas() for frame in [exported, lines])
    assert rules["adjusted_lift"].equals(expected["adjusted_lift"])


@pytest.mark.parametrize("date_format", ["%Y-%m", "%m/%Y", "%b %Y", "%YM%m"])
def test_months_are_periods(date_format):
    lines = generate_lines(add_season, order_count=3000)
    rules = basketry.read(lines.assign(date=lines["date"].dt.strftime(date_format))).rules()
    expected = basketry.read(lines.assign(date=12 * lines["date"].dt.year + lines["date"].dt.month)).rules(
        time="date"
    )
    assert rules.to_pandas().equals(expected.to_pandas())


def test_holdout_is_random_with_no_time():
    for flags, holdout in [([], "latest fifth"), (["--time", "none"], "seeded fifth")]:
        assert holdout in run_cli("recommend", "--from", SHOP_PATH, "--evaluate", *flags).stderr


def read_visits(times, items):
    rows = [
        (f"C{customer}", time, item) for customer in range(3) for time, item in zip(times, items, strict=True)
    ]
    return basketry.read(
        pd.DataFrame(rows, columns=["customer_id", "time", "item"]).rename_axis("order_id").reset_index(),
        basket="order_id",
        item="item",
        layout="long",
    )


@pytest.mark.parametrize(
    "times",
    [
        ["2025-03-01T18:00:00+09:00", "2025-03-01T10:00:00-08:00"],
        ["2025-03-01 18:00:00 +0900", "2025-03-01 10:00:00 -0800"],
        ["2025-03-01 14:30+05:30", "2025-03-01 18:00Z"],
        [1_740_819_600, 1_740_852_000],
        [1_740_819_600_000, 1_740_852_000_000],
    ],
)
def test_next_orders_visits_by_instant_in_days(times):
    dataset = read_visits(times, ["paint", "cleaner"])
    rules = dataset.next(1, days=0.5).to_pandas()
    assert rules[["lhs1", "rhs"]].to_numpy().tolist() == [["paint", "cleaner"]]
    assert rules["median_days"][0] == pytest.approx(0.375) and len(dataset.next(1, days=0.3)) == 0


def test_receipts_under_an_hour_apart_are_one_visit():
    times = [f"2025-03-01 {time}" for time in ["10:00", "10:02", "11:01", "12:01"]]
    rules = read_visits(times, ["petrol", "diesel", "coffee", "lunch"]).next(1, max_length=2)
    assert list_pairs(rules) == {("lunch", "petrol"), ("diesel", "lunch"), ("coffee", "lunch")}


def test_next_finds_customer_and_visit_number_in_compound_key():
    # The sample has only customer 1, whose ids look like a flag.
    rows = [
        (customer, order, f"p{(order + line) % 50}")
        for customer in range(1, 4)
        for order in range(200)
        for line in range(20)
    ]
    pd.DataFrame(rows, columns=["CUSTOMER_ID", "ORDER_NUMBER", "item"]).to_csv("lines.csv", index=False)
    flags = ["--basket", "CUSTOMER_ID", "--basket", "ORDER_NUMBER", "--item", "item", "--max-length", 2]
    summary = run_cli("next", "lines.csv", *flags).stderr
    assert "3 customers in 'CUSTOMER_ID'" in summary and "597 visits" in summary
