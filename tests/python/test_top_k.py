"""The top K of each bounded order equals the first K of an exhaustive run, with customers, times and categories."""

import basketry
import pandas as pd
import pytest
from support import ROOT

ORDERS = ["count", "leverage", "excess", "value", "excess_value"]
FILTERS = [
    {},
    {"significant": True},
    {"across": "category"},
    {"within": "category"},
    {"no_variants": True},
    {"lhs": "category=Cola"},
    {"rhs": ["Buns", "Limes"]},
    {"lhs_where": "discount>0"},
    {"min_customers": 20},
    {"max_length": 2},
    {"min_length": 3, "max_rhs": 2},
    {"by": "date:weekend"},
]


@pytest.fixture(scope="module")
def baskets():
    return basketry.read(ROOT / "examples/grocer.csv", price="price")


@pytest.mark.parametrize("filters", FILTERS, ids=str)
@pytest.mark.parametrize("sort", ORDERS)
def test_top_equals_start_of_exhaustive_run(baskets, sort, filters):
    options = {"sort": sort, "columns": sort, "max_length": 3, "min_customers": 3} | filters
    all_rules = baskets.rules(3, prune=True, **options).to_pandas()
    for top in [5, 60]:
        actual = baskets.rules(top=top, **options).to_pandas()
        expected = all_rules.groupby("date").head(top) if "by" in filters else all_rules.head(top)
        expected = expected.dropna(axis=1, how="all").reset_index(drop=True)
        assert len(expected) > 0
        pd.testing.assert_frame_equal(actual.astype(str), expected.astype(str), check_like=True)


def test_summary_has_the_plan(baskets):
    plans = [baskets.rules(top=5, sort=sort).details["plan"] for sort in ["excess_value", "lift"]]
    assert plans[0].startswith("top 5 by excess_value, bounded by value: lower the minimum value")
    assert plans[1] == "top 5 by lift, with no bound: rank all rules above a minimum count"
    assert baskets.rules(100).details["plan"] is None
