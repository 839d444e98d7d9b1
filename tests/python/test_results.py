"""Previews, sorting and paging of results, and saved rules as a result."""

import os
import pickle
import pty
import subprocess
from pathlib import Path

import basketry
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal
from support import FIXTURES, ROOT, SALES_PATH, SPECIAL_NAMES, generate_baskets, run_cli, run_csv


def read_shop(**options):
    return basketry.read(ROOT / "examples/shop.csv", catalog=ROOT / "examples/products.csv", **options)


#: For each result type: a function that builds it, a numeric column, and whether it has a report.
RESULT_TYPES = {
    "rules": (lambda: read_shop().rules(), "lift", True),
    "grouped": (lambda: read_shop(by="date:weekend").pairs(), "count", True),
    "itemsets": (lambda: read_shop().itemsets(20), "count", True),
    "next": (lambda: read_shop().next(), "median_days", True),
    "compare": (lambda: read_shop().compare(by="date:weekend"), "ratio", True),
    "companions": (lambda: read_shop().companions(fallback="category"), "rank", True),
    "recheck": (lambda: read_shop().measure(rules=FIXTURES / "saved/labels.csv"), "held", True),
    "saved": (lambda: basketry.read_rules(FIXTURES / "saved/labels.csv"), "lift", True),
    "recommendations": (lambda: read_shop().rules().recommend(read_shop()), "lift", False),
    "baskets": (
        lambda: read_shop().measure(lhs="Spaghetti", rhs="Tomato sauce", show_baskets=True),
        "size",
        False,
    ),
}


def run_on_terminal(*arguments):
    """Returns the lines that the CLI prints when its standard output is a terminal."""
    controller, terminal = pty.openpty()
    subprocess.run(["basketry", *map(str, arguments), "--quiet"], stdout=terminal, check=True, timeout=60)
    os.write(terminal, b"END")
    output = b""
    while not output.endswith(b"END"):
        output += os.read(controller, 1 << 16)
    os.close(controller)
    os.close(terminal)
    return [line for line in output.decode().removesuffix("END").splitlines() if line.strip()]


def test_preview_shows_every_measured_rule():
    run_cli("rules", SALES_PATH, "--min-support", "0.4", "-o", "saved.csv")
    _, *rows = run_on_terminal("measure", SALES_PATH, "--rules", "saved.csv")
    assert [row.split()[:3] for row in rows] == [["chips", "soda", "10"], ["soda", "chips", "10"]]
    _, *rows, footer = repr(basketry.read(SALES_PATH).measure(rules="saved.csv")).splitlines()
    assert ([row.split()[0] for row in rows], footer) == (["chips", "soda"], "2 rows")


def test_preview_counts_omitted_converse_rules():
    _, *rows, footer = run_on_terminal("rules", SALES_PATH, "--top", "2")
    assert len(rows) == 1 and footer.startswith("… and 1 more.")
    assert repr(basketry.read(SALES_PATH).rules(top=2)).endswith("2 rows, of which 1 are shown")


@pytest.mark.parametrize("result_type", RESULT_TYPES)
def test_sort_and_page_match_pandas_and_write_every_format(result_type):
    build_result, column, has_report = RESULT_TYPES[result_type]
    result = build_result()
    frame = result.to_pandas()
    for descending in [False, True]:
        expected = frame.sort_values(column, ascending=not descending, kind="stable", ignore_index=True)
        assert_frame_equal(result.sort(column, descending=descending).to_pandas(), expected)
    page = pickle.loads(pickle.dumps(result.sort(column, descending=True).page(1, 6)[1:]))
    expected = expected[2:7].reset_index(drop=True)
    assert_frame_equal(page.to_pandas(), expected, check_dtype=False)
    assert len(repr(page).splitlines()) == len(expected) + 2 and column in repr(page)
    paths = ["a.csv", "a.tsv", "a.xlsx", "a.jsonl", *["a.html"] * has_report, "a.parquet"]
    result.page(len(result) + 5, 3).write(*paths)
    assert list(pd.read_parquet("a.parquet")) == list(frame)
    page.write(*paths)
    assert pd.read_parquet("a.parquet")[column].tolist() == expected[column].tolist()
    assert len(result) == len(frame)


def test_sort_spans_chunks():
    rules = basketry.read(generate_baskets(1, 100, 30, 0.7)).rules(1, max_length=3)
    assert len(rules) > 8192
    expected = rules.to_pandas().sort_values("lhs2_lift", kind="stable", ignore_index=True)
    assert_frame_equal(rules.sort("lhs2_lift").to_pandas(), expected)


def test_items_sort_in_name_order_and_groups_in_result_order():
    baskets = basketry.read([["10", "9", "100"]])
    assert baskets.itemsets(1, max_length=1).sort("item1", descending=True).to_pandas()["item1"].tolist() == [
        "100",
        "10",
        "9",
    ]
    sales = basketry.read(SALES_PATH)
    assert_frame_equal(
        sales.rules(4).sort("rhs").sort("lhs").to_pandas(), sales.rules(4, sort="lhs").to_pandas()
    )
    pairs = read_shop(by="date:weekday").pairs()
    assert_frame_equal(pairs.sort(pairs.to_pandas().columns[0]).to_pandas(), pairs.to_pandas())


def test_sort_accepts_labels_and_previewed_measures():
    labels = read_shop().rules().sort("rhs_label").to_pandas()["rhs_label"].tolist()
    assert labels == sorted(labels)
    rules = basketry.read(SALES_PATH).rules(4, rhs="bread")
    header, *rows, _ = repr(rules.sort("relative_risk")).splitlines()
    end = header.index("relative_risk") + len("relative_risk")
    risks = [float(row[:end].split()[-1]) for row in rows]
    assert risks == sorted(risks)


def test_invalid_sort_and_page_arguments_are_errors():
    rules = basketry.read(SALES_PATH).rules(4)
    with pytest.raises(ValueError, match=r"no column 'lifts'; did you mean 'lift'"):
        rules.sort("lifts")
    with pytest.raises(ValueError, match="no column 'zzz'; choose from lhs1, "):
        rules.sort("zzz")
    with pytest.raises(ValueError, match="must be 0 or more, got -1"):
        rules.page(-1, 5)
    with pytest.raises(TypeError, match="slice with step 1"):
        rules["lift"]
    assert (len(rules.page(0, 10**30)), len(rules[-3:]), len(rules[5:2])) == (len(rules), 3, 0)


def test_page_of_itemsets_writes_fimi():
    itemsets = basketry.read(SALES_PATH).itemsets(4)
    itemsets.write("all.txt")
    itemsets[5:25].write("page.txt")
    assert Path("page.txt").read_text().splitlines() == Path("all.txt").read_text().splitlines()[5:25]


def test_page_of_rules_recommends_from_its_rows_only():
    rules = read_shop().rules()
    for result in [rules, basketry.read_rules(rules.to_pandas())]:
        page = result.sort("lift", descending=True)[:1]
        rule = page.to_pandas().iloc[0]
        basket = rule.filter(regex=r"^lhs\d$").dropna().tolist()
        assert page.recommend(basket).to_pandas()["item_label"].tolist() == [rule["rhs_label"]]
        assert len(read_shop().measure(rules=page)) == 1


@pytest.mark.parametrize("path", sorted((FIXTURES / "saved").iterdir()), ids=lambda path: path.name)
def test_saved_rules_are_written_with_all_their_columns(path):
    basketry.read_rules(path).write("actual.csv", "actual.html")
    assert Path("actual.csv").read_bytes() == path.with_suffix(".csv").read_bytes()


@pytest.mark.parametrize("result_type", ["grouped", "next", "recheck"])
def test_filtered_frame_keeps_its_columns_and_drops_its_index(result_type):
    frame = RESULT_TYPES[result_type][0]().to_pandas()
    frame = frame[frame["lift"] > 1.2]
    frame.to_csv("indexed.csv")
    for source in [frame, "indexed.csv", frame.reset_index()]:
        actual = basketry.read_rules(source).to_pandas()
        assert_frame_equal(actual, frame.reset_index(drop=True), check_dtype=False)


def test_saved_report_requires_lift_and_source_is_not_overwritten():
    frame = basketry.read(SALES_PATH).rules(4).to_pandas()
    with pytest.raises(ValueError, match="requires the rules' lift"):
        basketry.read_rules(frame.drop(columns="lift")).write("rules.csv", "rules.html")
    assert not Path("rules.csv").exists()
    frame.to_csv("rules.csv", index=False)
    with pytest.raises(ValueError, match="also an input"):
        basketry.read_rules("rules.csv").write("rules.csv")


def build_mlxtend_frame(antecedents, consequents):
    measures = {
        "antecedent support": 0.4,
        "consequent support": 0.25,
        "support": 0.2,
        "confidence": 0.5,
        "lift": 2.0,
    }
    sides = {"antecedents": map(frozenset, antecedents), "consequents": map(frozenset, consequents)}
    return pd.DataFrame(
        {name: list(itemsets) for name, itemsets in sides.items()} | measures | {"conviction": np.inf}
    )


@pytest.mark.parametrize(
    "items",
    [
        [*SPECIAL_NAMES, 'it\'s "x", y', "back\\slash", "a\xa0b"],
        list(map(np.str_, "abc")),
        [10, 9, 100],
        list(np.arange(3)),
    ],
    ids=["text", "numpy_text", "integers", "numpy_integers"],
)
def test_mlxtend_rules_open_from_every_container(items):
    frame = build_mlxtend_frame([items[1:], items[:1]], [items[:1], items[1:2]])
    frame.to_csv("indexed.csv")
    frame.to_csv("plain.csv", index=False)
    list_frame = frame.assign(**{side: frame[side].map(list) for side in ["antecedents", "consequents"]})
    pq.write_table(pa.Table.from_pandas(list_frame, preserve_index=True), "lists.parquet")
    for source in [frame, "indexed.csv", "plain.csv", "lists.parquet"]:
        rows = basketry.read_rules(source).to_arrow().to_pylist()
        assert [value for name, value in rows[0].items() if name.startswith("lhs")] == sorted(items[1:])
        assert {name: value for name, value in rows[1].items() if value is not None} == {
            "lhs1": items[0],
            "rhs": items[1],
            "antecedent support": 0.4,
            "base_rate": 0.25,
            "support": 0.2,
            "confidence": 0.5,
            "lift": 2.0,
            "conviction": np.inf,
        }


def test_mlxtend_measures_equal_measured_values():
    from basketry.mlxtend import association_rules, fpgrowth

    one_hot = pd.crosstab(*pd.read_csv(SALES_PATH).T.to_numpy()) > 0
    association_rules(fpgrowth(one_hot, 0.3, use_colnames=True), min_threshold=0.6).to_csv("mlxtend.csv")
    measures = [
        "base_rate",
        "support",
        "confidence",
        "lift",
        "leverage",
        "conviction",
        "jaccard",
        "kulczynski",
    ]
    measures += ["zhangs_metric", "certainty"]
    rows = run_csv("measure", SALES_PATH, "--rules", "mlxtend.csv", "--columns", ",".join(measures))
    assert len(rows) > 5
    for row in rows:
        assert [float(row[f"saved_{name}"]) for name in measures] == pytest.approx(
            [float(row[name]) for name in measures]
        )


def test_malformed_frozenset_is_an_error():
    Path("rules.csv").write_text("antecedents,consequents\nfrozenset({'a),frozenset({'b'})\n")
    with pytest.raises(ValueError, match="expected a frozenset of strings or numbers"):
        basketry.read_rules("rules.csv")
