"""Compares `basketry.mlxtend` with the reference mlxtend implementation."""

import inspect

import basketry.mlxtend as basketry_mlxtend
import mlxtend.frequent_patterns as reference
import mlxtend.preprocessing
import numpy as np
import pandas as pd
import pytest
from support import SALES_BASKETS, SALES_LINES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
MINERS = ["apriori", "fpgrowth", "fpmax", "hmine"]


def generate_one_hot(seed, row_count=53, null_rate=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((row_count, 7)) < rng.uniform(0.2, 0.9, 7), columns=list("gfedcba"))
    return frame.astype(float).mask(rng.random(frame.shape) < null_rate) if null_rate else frame


def assert_frames_equal(actual, expected):
    itemset_columns = [name for name in ["itemsets", "antecedents", "consequents"] if name in expected]

    def sort_rows(frame):
        return frame.sort_values(
            itemset_columns, key=lambda column: column.map(lambda items: str(sorted(items)))
        ).reset_index(drop=True)

    assert list(actual) == list(expected) and len(actual) == len(expected)
    if len(expected):
        pd.testing.assert_frame_equal(sort_rows(actual), sort_rows(expected), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("function_name", [*MINERS, "association_rules"])
def test_signatures_match_mlxtend(function_name):
    def get_defaults(module):
        return [
            (parameter.name, parameter.default)
            for parameter in inspect.signature(getattr(module, function_name)).parameters.values()
        ]

    assert get_defaults(basketry_mlxtend) == get_defaults(reference)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "dtype", [bool, int, float, pd.SparseDtype(bool, False), pd.SparseDtype(int, 0)], ids=str
)
@pytest.mark.parametrize("function_name", MINERS)
def test_itemsets_match_mlxtend(function_name, dtype, seed):
    frame = generate_one_hot(seed).astype(dtype)
    options = {"min_support": 0.15, "use_colnames": seed % 2 == 0, "max_len": [None, 2, 3][seed % 3]}
    assert_frames_equal(
        getattr(basketry_mlxtend, function_name)(frame, **options),
        getattr(reference, function_name)(frame, **options),
    )


def test_apriori_row_order_matches_mlxtend():
    pd.testing.assert_frame_equal(
        basketry_mlxtend.apriori(generate_one_hot(1), 0.1), reference.apriori(generate_one_hot(1), 0.1)
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("function_name", ["fpgrowth", "fpmax"])
def test_itemsets_with_nulls_match_mlxtend(function_name, seed):
    frame, options = (
        generate_one_hot(seed, null_rate=0.1),
        {"min_support": 0.207, "null_values": True, "use_colnames": seed % 2 == 0},
    )
    assert_frames_equal(
        getattr(basketry_mlxtend, function_name)(frame, **options),
        getattr(reference, function_name)(frame, **options),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "metric, threshold",
    [
        ("confidence", 0.613),
        ("lift", 1.037),
        ("leverage", 0.0013),
        ("conviction", 1.113),
        ("zhangs_metric", -0.113),
        ("jaccard", 0.313),
        ("certainty", 0.113),
        ("kulczynski", 0.513),
        ("support", 0.21),
        ("lift", 99),
    ],
)
def test_rules_match_mlxtend(metric, threshold, seed):
    itemsets = reference.fpgrowth(generate_one_hot(seed).assign(always=True), 0.15, use_colnames=True).sample(
        frac=1, random_state=1
    )
    options = {"metric": metric, "min_threshold": threshold}
    assert_frames_equal(
        basketry_mlxtend.association_rules(itemsets, **options),
        reference.association_rules(itemsets, **options),
    )


@pytest.mark.parametrize("use_colnames", [False, True])
def test_rules_with_nulls_match_mlxtend(use_colnames):
    frame = generate_one_hot(3, row_count=23, null_rate=0.08).iloc[:, :4]
    itemsets = reference.fpgrowth(frame, 0.01, null_values=True, use_colnames=use_colnames)
    options = {"num_itemsets": 23, "df_orig": frame, "null_values": True, "min_threshold": 0.313}
    assert_frames_equal(
        basketry_mlxtend.association_rules(itemsets, **options),
        reference.association_rules(itemsets, **options),
    )


def test_association_rules_accepts_user_constructed_itemsets():
    itemsets = pd.DataFrame(
        {"support": [0.5, 0.6, 0.3, 0.4], "itemsets": [["a"], ("b",), {"a", "b"}, frozenset("ab")]}
    )
    options = {"min_threshold": 0.1, "return_metrics": ["lift", "support"]}
    assert_frames_equal(
        basketry_mlxtend.association_rules(itemsets, **options),
        reference.association_rules(itemsets, **options),
    )


def test_itemsets_without_subsets_require_support_only():
    itemsets = reference.fpmax(generate_one_hot(1), 0.15)
    options = {"support_only": True, "min_threshold": 0.16}
    assert_frames_equal(
        basketry_mlxtend.association_rules(itemsets, **options),
        reference.association_rules(itemsets, **options),
    )
    with pytest.raises(KeyError, match="support_only"):
        basketry_mlxtend.association_rules(itemsets)


def test_thresholds_are_inclusive():
    for empty_row_count in range(120):
        frame = pd.DataFrame([(True, True)] * 8 + [(True, False)] * 2 + [(False, False)] * empty_row_count)
        assert (
            len(basketry_mlxtend.association_rules(basketry_mlxtend.fpgrowth(frame, 0.01), min_threshold=0.8))
            == 2
        )
    assert len(basketry_mlxtend.fpgrowth(pd.DataFrame({"a": [True] * 7 + [False] * 93}), 0.07)) == 1


@pytest.mark.parametrize(
    "call_api",
    [
        lambda module: module.fpgrowth(generate_one_hot(1), 0),
        lambda module: module.apriori(generate_one_hot(1), 1.5),
        lambda module: module.fpgrowth(generate_one_hot(1) * 2),
        lambda module: module.fpgrowth(generate_one_hot(1, null_rate=0.1)),
        lambda module: module.association_rules(module.apriori(generate_one_hot(1), 1)),
        lambda module: module.association_rules(module.apriori(generate_one_hot(1)), metric="fame"),
        lambda module: module.association_rules(module.apriori(generate_one_hot(1)), null_values=True),
        lambda module: module.association_rules(module.apriori(generate_one_hot(1))[["support"]]),
    ],
)
def test_exception_types_match_mlxtend(call_api):
    with pytest.raises((ValueError, TypeError)) as expected:
        call_api(reference)
    with pytest.raises(expected.type):
        call_api(basketry_mlxtend)


def test_empty_frame_yields_no_itemsets():
    assert_frames_equal(
        basketry_mlxtend.fpgrowth(generate_one_hot(1)[:0]), reference.apriori(generate_one_hot(1), 1)
    )


def test_transaction_encoder_matches_mlxtend():
    encoder, reference_encoder = (
        basketry_mlxtend.TransactionEncoder().fit(SALES_BASKETS),
        mlxtend.preprocessing.TransactionEncoder().fit(SALES_BASKETS),
    )
    array = encoder.transform(SALES_BASKETS)
    np.testing.assert_array_equal(array, reference_encoder.transform(SALES_BASKETS), strict=True)
    np.testing.assert_array_equal(
        encoder.fit_transform(SALES_BASKETS, sparse=True).toarray(), array, strict=True
    )
    assert encoder.columns_ == reference_encoder.columns_ == list(encoder.get_feature_names_out())
    assert encoder.inverse_transform(array) == reference_encoder.inverse_transform(array)


def test_pivot_table_rules_match_mlxtend():
    frame = (
        pd.DataFrame(SALES_LINES, columns=["oid", "pid"]).pivot_table(
            index="oid", columns="pid", aggfunc=len, fill_value=0
        )
        > 0
    )
    actual, expected = (
        module.association_rules(module.apriori(frame, 0.01, True, 2), min_threshold=0.01)
        for module in (basketry_mlxtend, reference)
    )
    assert_frames_equal(actual, expected)


def test_transaction_encoder_works_in_sklearn_pipeline():
    from basketry.mlxtend import TransactionEncoder
    from sklearn.base import clone
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    baskets, target = [["a", "b"], ["b"]] * 6, np.array([1, 0] * 6)
    pipeline = make_pipeline(TransactionEncoder(), DecisionTreeClassifier())
    assert cross_val_score(pipeline, baskets, target, cv=3).tolist() == [1, 1, 1]
    pandas_pipeline = clone(make_pipeline(TransactionEncoder()).set_output(transform="pandas"))
    assert list(pandas_pipeline.fit(baskets).transform(baskets)) == ["a", "b"]
