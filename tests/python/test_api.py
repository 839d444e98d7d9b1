import io
import multiprocessing
import subprocess
import sys

import basketry
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from support import (
    SALES_BASKETS,
    SALES_LINES,
    SALES_PATH,
    brute_force_itemsets,
    generate_baskets,
    get_items,
    run_cli,
)

LONG_FRAME = pd.DataFrame(SALES_LINES, columns=["order", "product"])
ONE_HOT_FRAME = pd.crosstab(LONG_FRAME["order"], LONG_FRAME["product"]) > 0


def mine_itemsets(source, min_support=1, **options):
    rows = basketry.read(source, **options).itemsets(min_support).to_arrow().to_pylist()
    return {
        frozenset(row[name] for name in row if name.startswith("item")) - {None}: row["count"] for row in rows
    }


SOURCES = {
    "path": SALES_PATH,
    "paths": [str(SALES_PATH), SALES_PATH],
    "pandas": LONG_FRAME,
    "objects": LONG_FRAME.astype(object),
    "categories": LONG_FRAME.astype("category"),
    "shuffled index": LONG_FRAME.sample(frac=1, random_state=1),
    "ids in the index": LONG_FRAME.set_index("order"),
    "odd columns besides": LONG_FRAME.assign(nothing=None, period=pd.Period("2024-01"), things=object()),
    "one-hot": ONE_HOT_FRAME,
    "one-hot counts": ONE_HOT_FRAME.reset_index(drop=True) * 3,
    "sparse one-hot": ONE_HOT_FRAME.astype(pd.SparseDtype(bool, False)),
    "list column": pd.DataFrame({"items": SALES_BASKETS}),
    "series of sets": pd.Series(map(set, SALES_BASKETS)),
    "polars": pl.from_pandas(LONG_FRAME).with_columns(nothing=None),
    "polars categories": pl.from_pandas(LONG_FRAME).cast(pl.Categorical).lazy(),
    "polars lists": pl.DataFrame({"items": SALES_BASKETS}),
    "arrow": pa.table(LONG_FRAME),
    "lists": SALES_BASKETS,
    "a cursor's rows": [(int(order), product) for order, product in SALES_LINES],
    "baskets by id": dict(enumerate(SALES_BASKETS)),
    "columns by name": LONG_FRAME.to_dict("list"),
    "pivot table": LONG_FRAME.assign(units=2).pivot_table(index="order", columns="product"),
    "margins": pd.crosstab(LONG_FRAME["order"], LONG_FRAME["product"], margins=True),
    "a row of totals": pd.DataFrame([*SALES_LINES, ("Total", None)], columns=["order", "product"]),
    "tuples": tuple(map(tuple, SALES_BASKETS)),
}


@pytest.mark.parametrize("source_name", SOURCES)
def test_all_source_types_yield_identical_itemsets(source_name):
    assert mine_itemsets(SOURCES[source_name], 4) == brute_force_itemsets(SALES_BASKETS, 4)


def test_integer_items_preserve_integer_dtype():
    baskets = generate_baskets(1)
    dense_matrix = np.array([[item in basket for item in range(8)] for basket in baskets])
    for source in [
        baskets,
        dense_matrix,
        dense_matrix * 1,
        scipy.sparse.csr_array(dense_matrix),
        scipy.sparse.coo_matrix(dense_matrix * 2.5),
    ]:
        assert mine_itemsets(source) == brute_force_itemsets(baskets)
    frame = basketry.read(baskets).rules(3, rhs=[2], max_length=3).to_pandas()
    assert [str(frame[name].dtype) for name in ["lhs1", "lhs2", "rhs"]] == ["int64", "Int64", "int64"]


def test_ambiguous_sources_are_rejected():
    with pytest.raises(ValueError, match="quantities or padded"):
        basketry.read(ONE_HOT_FRAME.to_numpy() * 2)
    longest_basket, *remaining_baskets = sorted(SALES_BASKETS, key=len, reverse=True)
    with pytest.raises(ValueError, match="parsed as a header"):
        basketry.read(
            pd.read_csv(io.StringIO("\n".join(map(",".join, [longest_basket, *remaining_baskets]))))
        )


def test_pandas_intervals_become_items():
    frame = pd.DataFrame({"age": pd.cut([20, 30, 50], [0, 40, 80])})
    assert mine_itemsets(frame, layout="table") == brute_force_itemsets(
        [["age=(0, 40]"]] * 2 + [["age=(40, 80]"]]
    )


def test_mixed_type_items_are_converted_to_strings():
    frame = pd.DataFrame({"order": 1, "item": [85048, "79323W", None, 7.0, np.nan]})
    assert mine_itemsets(frame) == brute_force_itemsets([["85048", "79323W", "7"]])
    assert mine_itemsets([[1]] * 2000 + [["007"]]) == {frozenset("1"): 2000, frozenset(["007"]): 1}


def test_empty_baskets_are_counted():
    assert len(basketry.read([["a"], [], None, [None]])) == 4


@pytest.mark.parametrize("empty_source", [[], LONG_FRAME[:0], pd.DataFrame(), pl.DataFrame()])
def test_empty_source_is_rejected(empty_source):
    with pytest.raises(ValueError, match="no rows"):
        basketry.read(empty_source)


@pytest.mark.parametrize(
    "method, options, flags",
    [
        ("rules", {}, ""),
        (
            "rules",
            {"min_support": 0.2, "max_length": 3, "rhs": ["bologna"]},
            "--min-support 0.2 --max-length 3 --rhs bologna",
        ),
        (
            "rules",
            {"min_support": 3, "prune": True, "sort": "lift", "top": 7, "lhs": "soda"},
            "--min-support 3 --prune --sort lift --top 7 --lhs soda",
        ),
        ("itemsets", {"min_support": "20%", "closed": True}, "--min-support 20% --closed"),
        ("pairs", {"all": True, "columns": ["count", "conviction"]}, "--all --columns count,conviction"),
        ("measure", {"lhs": ["milk"], "rhs": ["bread"], "test": True}, "--lhs milk --rhs bread --test"),
    ],
)
def test_python_results_match_cli(method, options, flags):
    result = getattr(basketry.read(LONG_FRAME), method)(**options)
    expected = pd.read_csv(
        io.StringIO(run_cli(method, SALES_PATH, *flags.split()).stdout), float_precision="round_trip"
    )
    pd.testing.assert_frame_equal(result.to_pandas(), expected, check_exact=True)
    assert result.to_polars().equals(pl.from_pandas(expected))
    assert len(result) == len(expected)


def test_int_support_is_count_and_float_support_is_fraction():
    baskets = basketry.read([["a", "b"]] * 7 + [["c"]] * 93)
    supports = [1, 1.0, 0.07, np.float32(0.07), np.int64(8)]
    assert [baskets.itemsets(support, count=True) for support in supports] == [4, 0, 4, 4, 1]


def test_column_options_are_accepted_by_read_and_rules():
    frame = LONG_FRAME.assign(store=LONG_FRAME["order"].str.len(), amount=2)
    column_options = {"by": "store", "value": "amount"}
    result_via_read, result_via_rules = (
        basketry.read(frame, **column_options).rules(0.3),
        basketry.read(frame).rules(0.3, **column_options),
    )
    assert result_via_read.to_arrow() == result_via_rules.to_arrow()
    assert {"store", "value"} <= set(result_via_read.to_pandas())


def test_recommend_and_measure_accept_all_rule_sources():
    baskets = basketry.read(SALES_PATH)
    rules = baskets.rules(4)
    rules.write("saved.csv")
    expected = run_cli(
        "recommend", "--rules", "saved.csv", "--with", "bread", "--with", "cheese", "--top", 3
    ).stdout
    for source in [rules, basketry.read_rules("saved.csv"), basketry.read_rules(rules.to_pandas())]:
        assert source.recommend(["bread", "cheese"], top=3).to_pandas().to_csv(index=False) == expected
        assert len(source.recommend(SALES_BASKETS)) == len(baskets.recommend("saved.csv")) > 20
        measured_rules = baskets.measure(rules=source).to_pandas()
        assert measured_rules["lift"].equals(measured_rules["saved_lift"]) and len(measured_rules) == len(
            rules
        )
    assert get_items(baskets.measure("chips", "soda").to_arrow().to_pylist()[0], "lhs") == {"chips"}


def test_repr_escapes_item_names():
    rules = basketry.read([["<b>", "\x1b[2J"]]).rules(1)
    assert "&lt;b&gt;" in rules._repr_html_() and "<b>" not in rules._repr_html_()
    assert "<b>" in repr(rules) and "\x1b" not in repr(rules)


@pytest.mark.parametrize(
    "call_api, exception_type, expected_message",
    [
        (lambda baskets: basketry.read("nowhere.csv"), FileNotFoundError, "nowhere.csv"),
        (lambda baskets: basketry.read(42), TypeError, "cannot read"),
        (lambda baskets: basketry.read(LONG_FRAME, item="prodcut"), ValueError, "did you mean 'product'"),
        (lambda baskets: baskets.rules(0), ValueError, "count of baskets"),
        (lambda baskets: baskets.rules(True), ValueError, "count of baskets"),
        (lambda baskets: baskets.rules(top=-1), ValueError, "top cannot be -1"),
        (lambda baskets: baskets.rules(top="ten"), TypeError, "top cannot be"),
        (lambda baskets: baskets.rules(min_confidnce=0.5), TypeError, "did you mean min_confidence"),
        (lambda baskets: baskets.rules(rhs="bred"), ValueError, "did you mean 'bread'"),
        (lambda baskets: basketry.read([range(60), range(2)]).itemsets(1), ValueError, "contains 60 items"),
    ],
)
def test_invalid_arguments_raise_specific_exceptions(call_api, exception_type, expected_message):
    with pytest.raises(exception_type, match=expected_message):
        call_api(basketry.read(SALES_PATH))


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False
    ).stdout


def test_file_input_imports_no_dataframe_library():
    code = f"import basketry, sys; basketry.read({str(SALES_PATH)!r}).rules().write('r.html'); print(sorted(sys.modules))"
    loaded_modules = run_python(code)
    assert "basketry" in loaded_modules and not any(
        name in loaded_modules for name in ["pandas", "polars", "numpy", "pyarrow"]
    )


def test_mining_releases_gil_and_handles_sigint():
    assert "stopped 3" in run_python("""if True:
        import os, random, signal, threading, basketry
        dense_baskets = basketry.read([random.sample(range(300), 200) for _ in range(2000)])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            dense_baskets.itemsets(2, count=True)
        except KeyboardInterrupt:
            print("stopped", len(basketry.read([[1, 2]]).itemsets(1)))
    """)


def test_allocation_failure_raises_recoverable_memory_error():
    assert "refused 3" in run_python("""if True:
        import resource, basketry
        baskets = basketry.read([list(range(26))] * 2, threads=2)
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        try:
            baskets.itemsets(2).to_pandas()
        except MemoryError:
            print("refused", len(basketry.read([[1, 2]]).itemsets(1)))
    """)


def count_rules(min_support):
    return len(basketry.read(SALES_PATH).rules(min_support, max_length=3))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_mining_works_after_fork():
    assert count_rules(4) == 205
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(count_rules, [4, 4]).get(60) == [205, 205]


def test_yes_no_columns_support_column_value_items():
    frame = pd.DataFrame({"gloves": ["no", "yes"] * 5, "injury": ["yes", "no"] * 5})
    assert basketry.read(frame).rules(2, rhs="injury=yes").to_arrow()["lhs1"].to_pylist() == ["gloves=no"]


def test_rules_preserve_bins_and_groups_on_new_data():
    staff = pd.read_csv(SALES_PATH.with_name("staff.csv"))
    rules = basketry.read(staff[:120], by="site").rules(5, max_length=2)
    measured_rules = basketry.read(staff, by="site").measure(rules=rules).to_pandas()
    assert len(measured_rules) == len(rules)
    assert measured_rules["lhs1"].str.contains(" to ").any()
    assert (measured_rules["count"] >= measured_rules["saved_count"]).all()
