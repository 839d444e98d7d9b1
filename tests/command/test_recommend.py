import pytest
from support import (
    FIXTURES,
    SALES_BASKETS,
    SALES_PATH,
    SPECIAL_NAMES,
    get_items,
    run_cli,
    run_csv,
    run_expecting_error,
    write_csv,
)

FORMATS = ["csv", "tsv", "parquet", "jsonl", "xlsx"]


def test_recommends_top_ranked_items_absent_from_each_basket():
    flags = ["rules", SALES_PATH, "--min-support", 3]
    run_cli(*flags, "-o", "saved.parquet")
    rules = sorted(
        run_csv(*flags), key=lambda rule: (-float(rule["confidence"]), -float(rule["lift"]), rule["rhs"])
    )
    recommendations = run_csv("recommend", SALES_PATH, "--rules", "saved.parquet", "--top", 3)
    for basket_id, basket in enumerate(map(set, SALES_BASKETS), 1):
        expected_items = dict.fromkeys(
            rule["rhs"] for rule in rules if get_items(rule, "lhs") <= basket and rule["rhs"] not in basket
        )
        basket_rows = [row for row in recommendations if row["basket"] == str(basket_id)]
        assert [row["item"] for row in basket_rows] == list(expected_items)[:3]
        assert all(get_items(row, "lhs") <= basket for row in basket_rows)


def test_with_option_recommends_for_single_basket():
    run_cli("rules", SALES_PATH, "--min-support", 4, "-o", "saved.csv")
    (row,) = run_csv("recommend", "--rules", "saved.csv", "--with", "Chips", "--top", 1)
    assert (row["item"], row["confidence"], row["lhs1"]) == ("soda", "1.0", "chips")


def test_rules_without_metric_columns_are_rejected(write_file):
    assert "confidence" in run_expecting_error(
        "recommend", SALES_PATH, "--rules", write_file("lhs1,rhs\nbread,soda\n")
    )


@pytest.fixture
def special_names_path(tmp_path):
    lines = [
        (basket, name)
        for index in range(len(SPECIAL_NAMES))
        for basket in (index, f"{index}b")
        for name in SPECIAL_NAMES[index : index + (3 if basket == index else 2)]
    ]
    return write_csv(tmp_path / "awkward.csv", [("basket", "item"), *lines])


def assert_rules_round_trip(rules_path, input_path):
    mined_rules = run_csv("rules", input_path, "--min-support", 1)
    measured_rules = run_csv("measure", input_path, "--rules", rules_path)
    assert [{name: row[name] for name in mined_rules[0]} for row in measured_rules] == mined_rules
    for name in ["count", "support", "confidence", "lift", "leverage", "interaction"]:
        assert [row[f"saved_{name}"] for row in measured_rules] == [row[name] for row in mined_rules]


@pytest.mark.parametrize("extension", FORMATS)
def test_saved_rules_round_trip(special_names_path, extension):
    run_cli("rules", special_names_path, "--min-support", 1, "-o", f"saved.{extension}")
    assert_rules_round_trip(f"saved.{extension}", special_names_path)


@pytest.mark.parametrize("extension", FORMATS)
def test_loads_rules_saved_by_released_version(special_names_path, extension):
    assert_rules_round_trip(FIXTURES / "saved" / f"rules.{extension}", special_names_path)


@pytest.mark.parametrize("extension", FORMATS)
def test_empty_rule_set_round_trips(extension):
    run_cli("rules", SALES_PATH, "--min-support", 20, "-o", f"saved.{extension}")
    assert run_csv("recommend", SALES_PATH, "--rules", f"saved.{extension}") == []


STORES_CSV = "store,order,item\n=N,1,a\n=N,1,c\n=N,2,a\n=N,2,b\nS,3,a\nS,3,c\nS,4,a\nS,4,c\nS,5,a\n"


@pytest.mark.parametrize("extension", FORMATS)
def test_grouped_rules_apply_only_to_their_group(write_file, extension):
    path, rules_path = write_file(STORES_CSV), f"saved.{extension}"
    run_cli("rules", path, "--by", "store", "--min-support", 1, "-o", rules_path)
    measured_rules = run_csv("measure", path, "--by", "store", "--rules", rules_path)
    assert len(measured_rules) == 6
    assert all(
        row["confidence"] == row["saved_confidence"] and row["change"] == "too few" for row in measured_rules
    )
    recommendations = run_csv("recommend", path, "--by", "store", "--rules", rules_path)
    assert [(row["basket"], row["item"], float(row["confidence"])) for row in recommendations] == [
        ("1", "b", 0.5),
        ("2", "c", 0.5),
        ("5", "c", 2 / 3),
    ]
    assert "grouped by store" in run_cli("recommend", path, "--rules", rules_path, exit_code=2).stderr
    renamed_store_path = write_file(STORES_CSV.replace("=N", "W"), "south.csv")
    assert (
        "Left out 4 saved rules"
        in run_cli("measure", renamed_store_path, "--by", "store", "--rules", rules_path).stderr
    )


def test_saved_bins_preserve_their_bounds(write_file):
    def write_staff_csv(ages, file_name):
        return write_file(
            "age,site,hurt\n"
            + "".join(f"{age},{'ab'[age % 2]},{'yes' if age > 50 else 'no'}\n" for age in [*ages] * 2),
            file_name,
        )

    run_cli(
        "rules",
        write_staff_csv(range(20, 60), "old.csv"),
        "--min-support",
        5,
        "--rhs",
        "hurt=yes",
        "--max-length",
        2,
        "-o",
        "saved.csv",
    )
    for ages in [range(35, 80), [20, 52, 55, 70]]:
        path = write_staff_csv(ages, "new.csv")
        rows = {row["lhs1"]: row for row in run_csv("measure", path, "--rules", "saved.csv")}
        assert int(rows["age=50 to 59"]["count"]) == 2 * sum(50 < age < 60 for age in ages)
    assert "overlap" in run_expecting_error("rules", path, "--lhs", "age=20 to 40", "--lhs", "age=30 to 50")


def test_measure_report_summarizes_saved_rule_status(tmp_path):
    run_cli("rules", SALES_PATH, "--min-support", 4, "--top", 7, "-o", "saved.csv")
    run_cli("measure", SALES_PATH, "--rules", "saved.csv", "-o", "again.html")
    assert "7 of 7 rules held" in (tmp_path / "again.html").read_text()
