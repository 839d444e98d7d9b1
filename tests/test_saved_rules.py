"""Rules saved by a released version open with every item, label and measure intact."""

import csv

import basketry
import pandas as pd
import pytest
from support import FIXTURES, ROOT

EXTENSIONS = ["csv", "tsv", "parquet", "xlsx", "jsonl"]
ITEM_COLUMNS = r"^[lr]hs\d*(_label)?$"
#: Derived from the data when rules are measured, or specific to the companions table.
UNSTORED_COLUMNS = r"^(lhs\d+_lift|rank|basis)$"


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("stem", ["labels", "category", "customers_value", "companions"])
def test_format_version_2_preserves_items_labels_and_measures(stem, extension):
    expected = pd.read_csv(FIXTURES / "saved" / f"{stem}.csv", dtype=str)
    saved_rules = basketry.read_rules(FIXTURES / "saved" / f"{stem}.{extension}")
    catalog = None if stem == "customers_value" else ROOT / "examples/products.csv"
    basketry.read(ROOT / "examples/shop.csv", catalog=catalog).measure(rules=saved_rules).write("actual.csv")
    with open("actual.csv", newline="") as file:
        actual = pd.DataFrame(csv.DictReader(file))

    expected = expected.fillna("").drop(columns=expected.filter(regex=UNSTORED_COLUMNS).columns)
    item_columns = expected.filter(regex=ITEM_COLUMNS).columns
    for column in expected:
        actual_column = column if column in item_columns else f"saved_{column}"
        assert actual[actual_column].tolist() == expected[column].tolist(), column
