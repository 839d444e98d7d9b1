"""`--join` and `--join-on`, checked against left merges in pandas."""

import random

import basketry
import pandas as pd
import pytest
from support import brute_force_itemsets, get_items, mine_itemsets, run_csv, run_expecting_error

SCHEMA = {"layout": "long", "basket": "order_id", "item": "item"}
SCHEMA_FLAGS = ["--layout", "long", "--basket", "order_id", "--item", "item"]


@pytest.fixture
def lines():
    rng, items = random.Random(0), ["bread", "butter", "jam", "milk", "tea"]
    rows = [(order_id, item) for order_id in range(100, 160) for item in rng.sample(items, rng.randint(1, 4))]
    return pd.DataFrame(rows, columns=["order_id", "item"])


@pytest.fixture
def orders():
    rng = random.Random(1)
    rows = [
        (order_id, f"C{rng.randrange(8)}", rng.choice(["north", "south"])) for order_id in range(100, 160)
    ]
    return pd.DataFrame(rng.sample(rows, len(rows)), columns=["order_id", "customer_id", "region"])


@pytest.fixture
def customers():
    return pd.DataFrame(
        {"customer_id": [f"C{index}" for index in range(8)], "segment": ["home", "trade"] * 4}
    )


def write_table(table, name):
    table.to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def build_arguments(lines, **tables):
    join_flags = [flag for name, table in tables.items() for flag in ("--join", write_table(table, name))]
    return [write_table(lines, "lines"), *join_flags]


def count_itemsets(rows, basket="order_id"):
    counts = brute_force_itemsets(rows.groupby(basket)["item"].agg(list))
    assert counts
    return counts


def to_itemset_counts(result):
    return {get_items(row, "item"): row["count"] for row in result.to_arrow().to_pylist()}


@pytest.mark.parametrize("flags", [[], SCHEMA_FLAGS, ["--join-on", "order_id"]])
def test_key_is_shared_column(lines, orders, flags):
    actual = mine_itemsets(*build_arguments(lines, orders=orders), *flags, "--where", "region=north")
    assert actual == count_itemsets(lines.merge(orders).query("region == 'north'"))


def test_key_detection_skips_shared_column_with_repeats(lines, orders):
    arguments = build_arguments(lines.assign(currency="EUR"), orders=orders.assign(currency="EUR"))
    actual = mine_itemsets(*arguments, "--where", "region=north")
    assert actual == count_itemsets(lines.merge(orders).query("region == 'north'"))


def test_join_on_maps_different_names(lines, orders):
    arguments = build_arguments(lines, orders=orders.rename(columns={"order_id": "ref"}))
    error = run_expecting_error("rules", *arguments)
    assert "orders.csv" in error and "--join-on LEFT=RIGHT" in error and "ref" in error
    actual = mine_itemsets(*arguments, "--join-on", "order_id=ref", "--where", "region=north")
    assert actual == count_itemsets(lines.merge(orders).query("region == 'north'"))


@pytest.mark.parametrize("flags", [[], ["--join-on", "order_id", "--join-on", "customer_id"]])
def test_chained_joins(lines, orders, customers, flags):
    arguments = build_arguments(lines, orders=orders, customers=customers)
    actual = mine_itemsets(*arguments, *flags, "--where", "segment=home", "--where", "region=north")
    rows = lines.merge(orders).merge(customers)
    assert actual == count_itemsets(rows.query("segment == 'home' and region == 'north'"))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_join_takes_frames(lines, orders, customers, library):
    module = pytest.importorskip(library)
    convert = getattr(module, {"pandas": "DataFrame", "polars": "from_pandas", "pyarrow": "table"}[library])
    result = basketry.read(lines, join=[convert(orders), convert(customers)]).itemsets(
        1, where="segment=home"
    )
    assert to_itemset_counts(result) == count_itemsets(
        lines.merge(orders).merge(customers).query("segment == 'home'")
    )


def test_each_query_uses_its_own_joined_frame(lines, orders):
    dataset = basketry.read(lines)
    for table in (orders, orders.assign(region=orders["region"].to_numpy()[::-1])):
        result = dataset.itemsets(1, join=table, where="region=north")
        assert to_itemset_counts(result) == count_itemsets(lines.merge(table).query("region == 'north'"))


@pytest.mark.parametrize("flags", [[], ["--join-on", "order_id"]])
def test_repeated_key_error_shows_key(lines, orders, flags):
    arguments = build_arguments(lines, orders=pd.concat([orders, orders.query("order_id == 137")]))
    error = run_expecting_error("rules", *arguments, *flags)
    assert "orders.csv" in error and "'137' is repeated in column 'order_id'" in error


def test_ambiguous_key_error_lists_candidates(lines, orders):
    lines, orders = (table.assign(invoice=table["order_id"] + 9000) for table in (lines, orders))
    error = run_expecting_error("rules", *build_arguments(lines, orders=orders), *SCHEMA_FLAGS)
    assert "--join-on order_id" in error and "--join-on invoice" in error
    with pytest.raises(basketry.AmbiguousReading) as error_info:
        basketry.read(lines, **SCHEMA, join=orders)
    assert len(error_info.value.readings) == 2
    for keywords in error_info.value.readings:
        result = basketry.read(lines, **SCHEMA, join=orders, **keywords).itemsets(1, where="region=north")
        assert to_itemset_counts(result) == count_itemsets(lines.merge(orders).query("region == 'north'"))


@pytest.mark.parametrize("key", ["absent", "absent=order_id", "order_id=absent"])
def test_unknown_key_error_names_column(lines, orders, key):
    assert "'absent'" in run_expecting_error(
        "rules", *build_arguments(lines, orders=orders), "--join-on", key
    )


def test_join_on_is_required_once_for_each_join(lines, orders, customers):
    arguments = build_arguments(lines, orders=orders, customers=customers)
    assert "--join-on" in run_expecting_error("rules", *arguments, "--join-on", "order_id", exit_code=2)


def test_key_with_no_matches_is_error(lines, orders):
    arguments = build_arguments(lines, orders=orders.assign(order_id=orders["order_id"] + 500))
    assert "no value of 'order_id', such as '100'" in run_expecting_error("rules", *arguments)


def test_unmatched_rows_stay_and_are_counted(lines, orders):
    orders = orders.query("order_id % 7 > 0")
    rows, dataset = lines.merge(orders, how="left"), basketry.read(lines, join=orders)
    assert to_itemset_counts(dataset.itemsets(1)) == count_itemsets(lines)
    actual = to_itemset_counts(dataset.itemsets(1, where="region!=north"))
    assert actual == count_itemsets(rows.query("region != 'north'"))
    (diagnostic,) = (entry for entry in dataset.details["diagnostics"] if entry["code"] == "table_joined")
    assert diagnostic["unmatched_count"] == rows["region"].isna().sum() > 0


@pytest.mark.parametrize("left_type", [int, float, str])
@pytest.mark.parametrize("right_type", [int, float, str])
@pytest.mark.parametrize("is_csv", [False, True])
def test_keys_match_across_types(lines, orders, left_type, right_type, is_csv):
    left, right = lines.astype({"order_id": left_type}), orders.astype({"order_id": right_type})
    if is_csv:
        left, right = write_table(left, "lines"), write_table(right, "orders")
    result = basketry.read(left, **SCHEMA, join=right).itemsets(1, where="region=north")
    assert to_itemset_counts(result) == count_itemsets(lines.merge(orders).query("region == 'north'"))


def test_basket_from_joined_table(lines, orders):
    actual = mine_itemsets(
        *build_arguments(lines, orders=orders), "--basket", "customer_id", "--item", "item"
    )
    assert actual == count_itemsets(lines.merge(orders), basket="customer_id")


@pytest.mark.parametrize("flags", [[], ["--basket", "order_id"]])
def test_item_from_joined_table(lines, flags):
    products = pd.DataFrame({"product_id": range(1, 6), "title": sorted(set(lines["item"]))})
    coded_lines = lines.merge(products, left_on="item", right_on="title")[["order_id", "product_id"]]
    actual = mine_itemsets(*build_arguments(coded_lines, products=products), *flags, "--item", "title")
    assert actual == count_itemsets(lines)


@pytest.mark.parametrize("flags", [[], ["--customer", "customer_id"]])
def test_customer_from_joined_table(lines, orders, flags):
    pairs = run_csv("pairs", *build_arguments(lines, orders=orders), *flags, "--min-support", 1, "--test")
    rows = lines.merge(orders)
    expected = (
        rows.merge(lines, on="order_id")
        .query("item_x != item_y")
        .groupby(["item_x", "item_y"])["customer_id"]
    )
    assert {
        (pair["lhs1"], pair["rhs"]): int(pair["customers"]) for pair in pairs
    } == expected.nunique().to_dict()


@pytest.mark.parametrize("flags", [[], ["--use", "region", "--use", "segment"]])
def test_table_layout_uses_joined_columns(orders, customers, flags):
    rows = orders.merge(customers)
    actual = mine_itemsets(*build_arguments(orders, customers=customers), "--layout", "table", *flags)
    assert actual == mine_itemsets(write_table(rows, "merged"), "--layout", "table", *flags)
    for (region, segment), count in rows.groupby(["region", "segment"]).size().items():
        assert actual[frozenset([f"region={region}", f"segment={segment}"])] == count
