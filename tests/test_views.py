"""A query on a view equals the same query on data that pandas merged, filtered and grouped."""

import datetime
import functools
import random
from collections import defaultdict
from pathlib import Path

import basketry
import pandas as pd
import pytest
from support import brute_force_itemsets, get_items, mine_itemsets, run_cli, run_csv

SEED_COUNT = 102
INPUT_FORMATS = ["csv", "parquet", "frame"]
SCHEMA = {"layout": "long", "basket": "order_id", "item": "sku"}
SCHEMA_FLAGS = ["--layout", "long", "--basket", "order_id", "--item", "sku"]
BLANK_GROUP = "(none)"
# Each condition with its pandas predicate. A missing value satisfies only `!=`.
CONDITIONS = {
    "channel=web": lambda rows: rows["channel"] == "web",
    "aisle!=2": lambda rows: rows["aisle"] != 2,
    "discount<0.5": lambda rows: rows["discount"] < 0.5,
    "date>=2024-02-01": lambda rows: rows["date"] >= "2024-02-01",
    "date<=2024-02-29": lambda rows: rows["date"] < "2024-03-01",
    "date>=11:00": lambda rows: rows["date"].dt.hour >= 11,
    "time<12:00": lambda rows: get_minutes(rows) < 720,
    "store!=north": lambda rows: rows["store"] != "north",
    "age>=25": lambda rows: rows["age"] >= 25,
    "age!=45": lambda rows: rows["age"] != 45,
    "segment=family": lambda rows: rows["segment"] == "family",
    "department!=dairy": lambda rows: rows["department"] != "dairy",
    "shelf_price>1.5": lambda rows: rows["shelf_price"] > 1.5,
}
GROUPINGS = {
    "channel": lambda rows: rows["channel"],
    "store": lambda rows: rows["store"],
    "segment": lambda rows: rows["segment"],
    "date:month": lambda rows: rows["date"].dt.strftime("%Y-%m"),
    "date:2024-02-15": lambda rows: (rows["date"] >= "2024-02-15").map(
        {False: "before 2024-02-15", True: "from 2024-02-15"}
    ),
    "time:11:00,14:00": lambda rows: label_ranges(
        get_minutes(rows), [660, 840], ["before 11:00", "11:00 to 14:00", "from 14:00"]
    ),
    "age:25,45": lambda rows: label_ranges(rows["age"], [25, 45], ["under 25", "25 to under 45", "from 45"]),
}
LEVELS = [[], ["department"], ["brand"], ["aisle"], ["department", "brand"], ["brand", "aisle"]]


def get_minutes(rows):
    return rows["time"].map(lambda time: time.hour * 60 + time.minute, na_action="ignore").astype(float)


def label_ranges(values, bounds, labels):
    return pd.cut(values, [-float("inf"), *bounds, float("inf")], right=False, labels=labels).astype(object)


def get_diagnostic(result, code):
    (diagnostic,) = (entry for entry in result.details["diagnostics"] if entry["code"] == code)
    return diagnostic


def generate_tables(seed, order_count=90):
    """Returns shuffled lines, orders, customers and a catalogue. Some orders and customers have no row."""
    rng = random.Random(seed)
    catalog = pd.DataFrame(
        {
            "sku": [f"P{index}" for index in range(9)],
            "department": ["bakery", "dairy", "produce"] * 3,
            "brand": rng.sample(["acme", "bolt", "crest"] * 3, 9),
            "shelf_price": rng.sample([0.75, 1.5, 2.25, 2.5, 3.0, 4.5, 5.0, 6.25, 8.0], 9),
        }
    )
    customers = pd.DataFrame(
        {
            "customer_id": range(500, 518),
            "age": rng.sample([18, 24, 25, 44, 45, 70] * 3, 18),
            "segment": rng.sample(["family", "family", "single"] * 6, 18),
        }
    )
    lines, orders = [], []
    for order_id in range(1000, 1000 + order_count):
        date = datetime.datetime(2024, 1, 1) + datetime.timedelta(rng.randrange(91), hours=rng.randint(8, 20))
        time = datetime.time(rng.choice([9, 10, 11, 12, 13, 14]), rng.choice([0, 0, 59]))
        if order_id % 15:
            orders.append((order_id, rng.randrange(500, 520), time, rng.choice(["north", "south", "west"])))
        channel = rng.choice(["web", "web", "phone"])
        for index in rng.sample(range(9), rng.randint(1, 6)):
            lines.append((order_id, f"P{index}", date, channel, index // 3 + 1, rng.choice([0, 0.25, 0.5])))
    if seed % 2:
        rng.shuffle(lines)
    rng.shuffle(orders)
    return {
        "lines": pd.DataFrame(lines, columns=["order_id", "sku", "date", "channel", "aisle", "discount"]),
        "orders": pd.DataFrame(orders, columns=["order_id", "customer_id", "time", "store"]),
        "customers": customers,
        "catalog": catalog,
    }


def write_table(table, name, input_format="csv"):
    if input_format == "frame":
        return table
    path = Path(f"{name}.{input_format}")
    (table.to_csv if input_format == "csv" else table.to_parquet)(path, index=False)
    return path


def merge_tables(tables):
    rows = tables["lines"].merge(tables["orders"], how="left", on="order_id")
    rows = rows.merge(tables["customers"], how="left", on="customer_id")
    return rows.merge(tables["catalog"], how="left", on="sku").astype({"customer_id": "Int64"})


def generate_views(seed):
    """Returns the options of three views. The first always has a filter, a level and a grouping."""
    rng = random.Random(seed)
    return [
        {
            "where": rng.sample(list(CONDITIONS), rng.randint(is_complete, 2)),
            "level": rng.choice(LEVELS[is_complete:]),
            "by": rng.choice([*GROUPINGS, *([] if is_complete else [None, None])]),
            "exclude": rng.sample(["P0", "P4", "P8"], rng.randint(0, 1)),
        }
        for is_complete in (True, False, False)
    ]


def prepare_rows(rows, where, level, by, exclude):
    for condition in where:
        rows = rows[CONDITIONS[condition](rows)]
    items = functools.reduce(
        lambda a, b: a + " / " + b, [rows[name].astype(str) for name in level or ["sku"]]
    )
    # A basket whose items are all excluded still counts, so its lines are blanked and not dropped.
    return rows.assign(
        sku=items.mask(rows["sku"].isin(exclude), ""), group=GROUPINGS[by](rows) if by else BLANK_GROUP
    )


def to_sorted_rows(result, has_groups=False):
    """Returns the rows as dicts, sorted by group and items, with the group column renamed to `group`."""
    table = result.to_arrow()
    if has_groups:
        table = table.rename_columns(["group", *table.column_names[1:]])
    key_columns = table.column_names[: table.column_names.index("count")]
    return sorted(table.to_pylist(), key=lambda row: [row[name] or "" for name in key_columns])


def count_itemsets(rows):
    baskets = defaultdict(lambda: defaultdict(list))
    for group, order_id, item in zip(
        rows["group"].fillna(BLANK_GROUP), rows["order_id"], rows["sku"], strict=True
    ):
        if item:
            baskets[group][order_id].append(item)
    return {
        (group, items): count
        for group, group_baskets in baskets.items()
        for items, count in brute_force_itemsets(group_baskets.values()).items()
    }


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_view_matches_prepared_file(seed):
    tables, input_format = generate_tables(seed), INPUT_FORMATS[seed % 3]
    sources = {
        name: write_table(tables[name], name, input_format) for name in ("lines", "orders", "customers")
    }
    lookups = {
        "join": [sources["orders"], sources["customers"]],
        "catalog": write_table(tables["catalog"], "catalog", "parquet" if seed % 3 else "csv"),
    }
    read_options, query_options = (lookups, {}) if seed % 4 < 2 else ({}, lookups)
    dataset, merged_rows = basketry.read(sources["lines"], **SCHEMA, **read_options), merge_tables(tables)
    for view in generate_views(seed):
        rows, has_groups = prepare_rows(merged_rows, **view), view["by"] is not None
        prepared = basketry.read(write_table(rows, "prepared"), **SCHEMA, by="group" if has_groups else None)
        for command in ("rules", "pairs", "itemsets"):
            actual = to_sorted_rows(getattr(dataset, command)(1, **view, **query_options), has_groups)
            expected = to_sorted_rows(getattr(prepared, command)(1), has_groups)
            assert actual == expected, (command, view)
            assert len(actual) > 0, (command, view)
        actual_counts = {
            (row.get("group") or BLANK_GROUP, get_items(row, "item")): row["count"] for row in actual
        }
        assert actual_counts == count_itemsets(rows), view


@pytest.mark.parametrize("column", ["Financial Status", "channel"])
def test_first_line_column_filters_whole_baskets(column):
    baskets = [["tea", "jam", "bread"][: 2 + index % 2] for index in range(40)]
    lines = [
        (f"#{1000 + index}", "" if position else "paid" if index % 10 < 7 else "pending", item, 1)
        for index, basket in enumerate(baskets)
        for position, item in enumerate(basket)
    ]
    path = write_table(
        pd.DataFrame(lines, columns=["Name", column, "Lineitem name", "Lineitem quantity"]), "s"
    )
    flags = ["--basket", "Name", "--item", "Lineitem name"] if column == "channel" else []
    expected = brute_force_itemsets(basket for index, basket in enumerate(baskets) if index % 10 < 7)
    for condition in (f"{column}=paid", f"{column}!=pending"):
        assert mine_itemsets(path, *flags, "--where", condition) == expected


@pytest.mark.parametrize("condition", ["discount<0.5", "department!=dairy"])
def test_summary_counts_baskets_that_where_splits(condition):
    tables = generate_tables(1)
    rows = merge_tables(tables)
    is_retained = CONDITIONS[condition](rows)
    expected_count = is_retained.groupby(rows["order_id"]).nunique().eq(2).sum()
    dataset = basketry.read(tables["lines"], **SCHEMA, catalog=write_table(tables["catalog"], "catalog"))
    result = dataset.itemsets(1, where=condition)
    assert get_diagnostic(result, "partial_baskets")["basket_count"] == expected_count
    assert get_diagnostic(result, "rows_filtered")["row_count"] == (~is_retained).sum()
    assert f"In {expected_count} baskets" in result.summary
    assert "removed some lines" not in dataset.itemsets(1, where="channel=web").summary


def test_category_count_is_independent_of_level(write_file):
    catalog_path = write_file(
        "sku,type,category\nP0,PREMIUM,BACON\nP1,ECONOMY,BACON\nP2,PREMIUM,ICE CREAM\nP3,P3,EGGS\n",
        "catalog.csv",
    )
    lines = generate_tables(2)["lines"].query("sku <= 'P3'")
    baskets = lines.groupby("order_id")["sku"].agg(set)
    bacon_baskets = [basket for basket in baskets if basket & {"P0", "P1"}]
    expected_count = sum("P3" in basket for basket in bacon_baskets)
    arguments = ["measure", write_table(lines, "lines"), *SCHEMA_FLAGS, "--catalog", catalog_path]
    arguments += ["--lhs", "category=BACON", "--rhs", "P3"]
    for flags in ([], ["--level", "type"]):
        (row,) = run_csv(*arguments, *flags)
        assert int(row["count"]) == expected_count
        assert float(row["confidence"]) == pytest.approx(expected_count / len(bacon_baskets))
    summary = run_cli(*arguments, "--level", "type").stderr
    assert "PREMIUM" in summary and "ECONOMY" not in summary


@pytest.mark.parametrize("expression", ["date:month", "date:2024-02-15", "time:11:00,14:00", "age:25,45"])
def test_adjust_for_expression_matches_precomputed_column(expression):
    rows = merge_tables(generate_tables(3, order_count=400))
    path = write_table(rows.assign(stratum=GROUPINGS[expression](rows)), "rows")
    dataset = basketry.read(path, **SCHEMA)
    actual, expected, baseline = (
        pd.DataFrame(to_sorted_rows(dataset.pairs(1, adjust_for=column)))
        for column in (expression, "stratum", "channel")
    )
    assert actual.pop(actual.columns[-1])[0].endswith(f"adjust_for={expression}")
    pd.testing.assert_frame_equal(actual, expected.iloc[:, :-1], rtol=1e-9)
    assert not actual["adjusted_lift"].equals(baseline["adjusted_lift"])


def test_catalog_without_name_column_keeps_item_names():
    tables = generate_tables(4)
    arguments = ["rules", write_table(tables["lines"], "lines"), *SCHEMA_FLAGS, "--min-support", 5]
    catalog_path = write_table(tables["catalog"][["sku", "department"]], "catalog")
    run_cli(*arguments, "--catalog", catalog_path, "-o", "report.html")
    assert Path("report.html").read_text(encoding="utf-8").lower().startswith("<!doctype html")
    rules = run_csv(*arguments, "--catalog", catalog_path)
    assert rules == run_csv(*arguments) and {rule["rhs"] for rule in rules} == set(tables["catalog"]["sku"])


def test_catalog_column_is_price():
    tables = generate_tables(5)
    tables["lines"]["quantity"] = tables["lines"].index % 3 + 1
    rows = merge_tables(tables)
    amounts = rows.assign(amount=rows["quantity"] * rows["shelf_price"]).pivot(
        index="order_id", columns="sku", values="amount"
    )
    paths = [write_table(tables[name], name) for name in ("lines", "catalog")]
    pairs = run_csv(
        "pairs", paths[0], *SCHEMA_FLAGS, "--min-support", 1, "--catalog", paths[1], "--price", "shelf_price"
    )
    assert len(pairs) == 72
    for pair in pairs:
        assert float(pair["value"]) == (amounts[pair["lhs1"]] + amounts[pair["rhs"]]).sum()


def test_sheet_is_repeatable():
    lines = generate_tables(6)["lines"][["order_id", "sku"]]
    sheet_indices = lines["order_id"] % 3
    with pd.ExcelWriter("sales.xlsx") as writer:
        for index, name in enumerate(["Jan", "Feb", "Mar"]):
            lines[sheet_indices == index].to_excel(writer, sheet_name=name, index=False)
    expected = brute_force_itemsets(lines[sheet_indices != 1].groupby("order_id")["sku"].agg(list))
    assert mine_itemsets("sales.xlsx", "--sheet", "Jan", "--sheet", "Mar") == expected
    assert mine_itemsets("sales.xlsx", "--sheet", 3, "--sheet", "Jan") == expected
    assert len(basketry.read("sales.xlsx", sheet=["Jan", "Mar"])) == 60
