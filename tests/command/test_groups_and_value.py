import pytest
from support import (
    SALES_BASKETS,
    SALES_LINES,
    SALES_PATH,
    brute_force_itemsets,
    get_items,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
    write_csv,
)

HEADER = ("order", "item", "qty", "price", "amount", "store", "date")
ROWS = [
    (
        tid,
        item,
        index % 3 + 1,
        len(item) / 4,
        (index % 3 + 1) * len(item) / 4,
        "AB"[int(tid) % 3 == 0],
        f"{int(tid) + 5}/0{int(tid) % 4 + 1}/2024",
    )
    for index, (tid, item) in enumerate(SALES_LINES)
]


@pytest.fixture
def sales_path(tmp_path):
    return write_csv(tmp_path / "sales.csv", [HEADER, *ROWS])


@pytest.mark.parametrize("flags", [["--value", "amount"], ["--price", "price"]])
def test_rule_value_sums_line_amounts(sales_path, flags):
    rules = run_csv("rules", sales_path, "--min-support", 4, "--sort", "value", *flags)
    for rule in rules:
        items = get_items(rule, "lhs") | get_items(rule, "rhs")
        assert float(rule["value"]) == sum(
            row[4] for row in ROWS if row[1] in items and items <= set(SALES_BASKETS[int(row[0]) - 1])
        )
    assert run_csv(
        "rules", sales_path, "--min-support", 4, "--sort", "value", "--top", 9, *flags, "--columns", "value"
    ) == [
        {
            name: rule[name]
            for name in rule
            if get_items({name: 1}, "lhs")
            and any(top_rule[name] for top_rule in rules[:9])
            or name in ("rhs", "value")
        }
        for rule in rules[:9]
    ]


def test_non_numeric_amount_is_rejected(write_file):
    assert "line 3: 'free' in column 'amount'" in run_expecting_error(
        "rules", write_file("order,item,amount\n1,a,2\n1,b,free\n"), "--value", "amount"
    )


@pytest.mark.parametrize(
    "group_by, get_group_label",
    [
        ("store", lambda row: row[5]),
        ("date:month", lambda row: f"2024-{row[6][-7:-5]}"),
        ("date:quarter", lambda row: f"2024-Q{1 + (row[6][-6] == '4')}"),
    ],
)
def test_grouped_mining_matches_separate_runs(sales_path, tmp_path, group_by, get_group_label):
    flags = ["--min-support", "40%", "--max-length", 2]
    expected = []
    for group in sorted(set(map(get_group_label, ROWS))):
        group_path = write_csv(
            tmp_path / "alone.csv", [HEADER, *(row for row in ROWS if get_group_label(row) == group)]
        )
        expected += [{group_by.split(":")[0]: group} | rule for rule in run_csv("rules", group_path, *flags)]
    assert run_csv("rules", sales_path, *flags, "--by", group_by) == expected


def test_ambiguous_dates_require_date_order(write_file):
    path = write_file("order,item,date\n1,a,01/02/2024\n1,b,01/02/2024\n")
    assert "--date-order" in run_expecting_error("rules", path, "--by", "date:weekday")
    assert (
        run_csv("rules", path, "--by", "date:weekday", "--date-order", "dmy", "--min-support", 1)[0]["date"]
        == "Thursday"
    )


def test_catalog_level_maps_items_to_categories(write_file):
    categories = {"bread": "bakery", "buns": "bakery", "soda": "drinks", "milk": "drinks"}
    flags = [
        "--catalog",
        write_file("name,kind\n" + "".join(f"{name},{category}\n" for name, category in categories.items())),
        "--level",
        "kind",
    ]
    assert mine_itemsets(SALES_PATH, *flags, min_support=4) == brute_force_itemsets(
        [[categories.get(item, item) for item in basket] for basket in SALES_BASKETS], 4
    )
    assert (
        f"lacks {len({item for _, item in SALES_LINES} - set(categories))} items"
        in run_cli("inspect", SALES_PATH, *flags).stdout
    )


def test_conflicting_catalog_entries_are_rejected(write_file):
    message = run_expecting_error(
        "inspect",
        SALES_PATH,
        "--catalog",
        write_file("name,kind\nbread,bakery\nbread,dairy\n"),
        "--level",
        "kind",
    )
    assert "'bread' has two entries" in message
