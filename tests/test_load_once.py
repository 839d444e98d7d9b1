"""Every query answers from the data that `read` loaded, across file changes, threads and pickles."""

import json
import os
import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product
from pathlib import Path

import basketry
import numpy as np
import pandas as pd
import pytest
from support import brute_force_itemsets, get_items, run_cli, run_csv, run_expecting_error

SCHEMA = {"layout": "long", "basket": "order_id", "item": "item"}
ITEMS = ["bread", "butter", "jam", "milk", "rice", "tea"]
FILE_FORMATS = ["csv", "parquet", "jsonl"]
QUERIES = {
    "rules": lambda dataset: dataset.rules(2),
    "next": lambda dataset: dataset.next(2),
    "compare": lambda dataset: dataset.compare(by="region", min_support=2),
    "where": lambda dataset: dataset.itemsets(1, where="shelf<2"),
}


def generate_lines(seed, order_count=120, padding_column_count=0):
    rng, lines = random.Random(seed), []
    for order_id in range(1000, 1000 + order_count):
        date = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        order = (order_id, f"C{rng.randrange(15)}", date, rng.choice(["east", "north", "south", "west"]))
        lines += [(*order, item, rng.randrange(3)) for item in rng.sample(ITEMS, rng.randint(1, 4))]
    frame = pd.DataFrame(lines, columns=["order_id", "customer_id", "date", "region", "item", "shelf"])
    padding = np.random.default_rng(seed).random((len(frame), padding_column_count))
    return frame.join(pd.DataFrame(padding).add_prefix("extra"))


def write_lines(lines, path):
    if path.suffix == ".jsonl":
        lines.to_json(path, orient="records", lines=True)
    else:
        (lines.to_csv if path.suffix == ".csv" else lines.to_parquet)(path, index=False)
    return path


def count_itemsets(lines):
    return brute_force_itemsets(lines.groupby("order_id")["item"].agg(list))


def to_itemset_counts(result):
    return {get_items(row, "item"): row["count"] for row in result.to_arrow().to_pylist()}


def run_queries(dataset):
    results = {name: query(dataset).to_arrow().to_pylist() for name, query in QUERIES.items()}
    assert all(results.values())
    return {name: repr(rows) for name, rows in results.items()}


@pytest.fixture(scope="module", params=["small", "large"])
def lines_and_results(request):
    lines = generate_lines(0) if request.param == "small" else generate_lines(0, 1200, 50)
    dataset = basketry.read(lines, **SCHEMA)
    assert to_itemset_counts(QUERIES["where"](dataset)) == count_itemsets(lines.query("shelf < 2"))
    return lines, run_queries(dataset)


@pytest.mark.parametrize("file_format", FILE_FORMATS)
@pytest.mark.parametrize("change", ["overwrite", "overwrite_with_same_mtime", "delete", "chdir"])
def test_results_never_come_from_changed_file(lines_and_results, file_format, change, monkeypatch):
    lines, expected = lines_and_results
    path = write_lines(lines, Path(f"lines.{file_format}"))
    status, is_large = path.stat(), "extra0" in lines
    assert (status.st_size > 2**20) == is_large
    dataset = basketry.read(path, **SCHEMA)
    # Reversing the rows of a column preserves the size of a text file.
    other_lines = lines.assign(shelf=lines["shelf"].to_numpy()[::-1], item=lines["item"].to_numpy()[::-1])
    other_lines["date"] = other_lines["date"].str.replace("2024-01", "2025-01")
    other_lines["region"] = other_lines["region"].replace("east", "west")
    if change == "delete":
        path.unlink()
    else:
        if change == "chdir":
            Path("other").mkdir()
            monkeypatch.chdir("other")
        write_lines(other_lines, path)
        if change == "overwrite_with_same_mtime":
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for name, query in QUERIES.items():
        try:
            actual = repr(query(dataset).to_arrow().to_pylist())
        except ValueError as error:
            assert change != "chdir" and name != "rules", error
            assert "the file changed" in str(error) and path.name in str(error)
        else:
            assert actual == expected[name], name


@pytest.mark.parametrize("dtype", ["object", "category", "string"])
def test_mutating_frame_does_not_change_results(lines_and_results, dtype):
    lines, expected = lines_and_results
    frame = lines.astype({"item": dtype, "region": dtype}).copy(deep=True)
    dataset = basketry.read(frame, **SCHEMA)
    for column in ("order_id", "customer_id", "date", "region", "item", "shelf"):
        frame.loc[:100, column] = frame[column].iloc[-1]
    assert run_queries(dataset) == expected


def test_mutating_numpy_buffer_does_not_change_results(lines_and_results):
    lines, _ = lines_and_results
    shelves = lines["shelf"].to_numpy(copy=True)
    dataset = basketry.read(pd.DataFrame({**lines, "shelf": shelves}, copy=False), **SCHEMA)
    shelves[:] = 0
    assert to_itemset_counts(dataset.itemsets(1, where="shelf<2")) == count_itemsets(lines.query("shelf < 2"))


@pytest.mark.parametrize("option", ["join", "catalog"])
def test_overwriting_lookup_table_does_not_change_results(option, write_file):
    lines, content = generate_lines(1), "item,aisle\n" + "".join(f"{item},{item[0]}\n" for item in ITEMS)
    dataset = basketry.read(lines, **SCHEMA, **{option: write_file(content, "products.csv")})
    write_file(content.replace(",b", ",x"), "products.csv")
    expected = count_itemsets(lines[~lines["item"].str.startswith("b")])
    assert to_itemset_counts(dataset.itemsets(1, where="aisle!=b")) == expected


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_concurrent_queries_match_serial_results(lines_and_results, file_format):
    lines, _ = lines_and_results
    path = write_lines(lines, Path(f"lines.{file_format}"))
    filters = list(product(["east", "north", "south", "west"], [1, 2, 3]))

    def mine_view(dataset, region, shelf):
        return to_itemset_counts(dataset.itemsets(1, where=[f"region={region}", f"shelf<{shelf}"]))

    serial_dataset, shared_dataset = (basketry.read(path, **SCHEMA) for _ in range(2))
    expected = [
        count_itemsets(lines.query(f"region == '{region}' and shelf < {shelf}")) for region, shelf in filters
    ]
    assert [mine_view(serial_dataset, *values) for values in filters] == expected
    with ThreadPoolExecutor(4) as executor:
        assert (
            list(executor.map(lambda values: mine_view(shared_dataset, *values), filters * 3)) == expected * 3
        )


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_pickle_answers_new_queries_without_file(lines_and_results, file_format):
    lines, expected = lines_and_results
    path = write_lines(lines, Path(f"lines.{file_format}"))
    payload = pickle.dumps(basketry.read(path, **SCHEMA))
    path.unlink()
    restored = pickle.loads(payload)
    if file_format == "parquet" and "extra0" in lines:
        # A pickle has only the loaded columns, and those of a large Parquet file are loaded on first use.
        with pytest.raises(ValueError, match="the file changed or was deleted"):
            restored.rules(where="extra0=1")
    else:
        assert run_queries(restored) == expected


def test_pickle_keeps_joined_table_and_catalog(write_file):
    lines = generate_lines(2)
    paths = {
        "join": write_file("region,zone\neast,a\nwest,a\nnorth,b\n", "regions.csv"),
        "catalog": write_file(
            "item,aisle\n" + "".join(f"{item},{item[0]}\n" for item in ITEMS), "products.csv"
        ),
    }
    payload = pickle.dumps(basketry.read(lines, **SCHEMA, **paths))
    for path in paths.values():
        path.unlink()
    expected = count_itemsets(lines[lines["region"].isin(["east", "west"])].assign(item=lines["item"].str[0]))
    assert to_itemset_counts(pickle.loads(payload).itemsets(1, where="zone=a", level="aisle")) == expected


def test_pickle_keeps_fitted_recommender():
    path = write_lines(generate_lines(3), Path("lines.csv"))
    dataset = basketry.read(path, **SCHEMA)
    unfitted_size = len(pickle.dumps(dataset))
    expected = dataset.recommend(with_=["tea"], top=3).to_arrow()
    payload = pickle.dumps(dataset)
    path.unlink()
    restored = pickle.loads(payload)
    # The model is observable only through the size of the pickle.
    assert len(pickle.dumps(restored)) == len(payload) > unfitted_size
    assert len(expected) == 3 and restored.recommend(with_=["tea"], top=3).to_arrow() == expected


def test_diagnostics_have_code_message_and_values():
    lines = generate_lines(4)
    path = write_lines(lines, Path("lines.csv"))
    run_cli("rules", path, "--where", "region=east", "--exclude", "tea", "--summary", "summary.json")
    result = basketry.read(path).rules(where="region=east", exclude="tea")
    east_lines = lines.query("region == 'east'")
    for details in (json.loads(Path("summary.json").read_text()), result.details):
        diagnostics = details["diagnostics"]
        assert [entry["message"] for entry in diagnostics] == details["notes"] + details["findings"]
        values = {entry["code"]: entry for entry in diagnostics}
        assert values["rows_filtered"]["row_count"] == len(lines) - len(east_lines)
        assert values["items_excluded"]["line_count"] == east_lines["item"].eq("tea").sum()
        assert values["items_excluded"]["items"] == ["tea"]
        assert values["customers_found"]["customer_count"] == east_lines["customer_id"].nunique()


@pytest.mark.parametrize("option", [None, "join", "catalog"])
def test_missing_file_error_keeps_cause(option):
    path = write_lines(generate_lines(5), Path("lines.csv"))
    with pytest.raises(FileNotFoundError, match=r"absent\.csv.*(?i:no such file|cannot find)"):
        basketry.read(path, **{option: "absent.csv"}) if option else basketry.read("absent.csv")
    error = run_expecting_error("rules", *([path, f"--{option}"] if option else []), "absent.csv")
    assert "absent.csv" in error and ("No such file" in error or "cannot find" in error)


@pytest.mark.parametrize("id_format", ["{}", "C{}"])
@pytest.mark.parametrize("customer_count, visit_count", [(3, 30), (40, 2), (40, 6)])
@pytest.mark.parametrize(
    "key", [("CUSTOMER_ID", "ORDER_NUMBER"), ("ORDER_NUMBER", "CUSTOMER_ID")], ids="+".join
)
def test_next_finds_customer_in_basket_key(id_format, customer_count, visit_count, key):
    rng, lines, expected = random.Random(6), [], Counter()
    for customer in range(1, customer_count + 1):
        visits = [rng.sample(ITEMS, rng.randint(1, 3)) for _ in range(visit_count)]
        lines += [
            (id_format.format(customer), number, item)
            for number, visit in enumerate(visits, 1)
            for item in visit
        ]
        expected.update(pair for first, second in pairwise(visits) for pair in product(first, second))
    path = write_lines(
        pd.DataFrame(lines, columns=["CUSTOMER_ID", "ORDER_NUMBER", "PRODUCT"]), Path("lines.csv")
    )
    arguments = ["next", path, "--basket", key[0], "--basket", key[1], "--item", "PRODUCT"]
    arguments += ["--time", "ORDER_NUMBER", "--min-support", 1, "--max-length", 2]
    rules = run_csv(*arguments, "--customer", "CUSTOMER_ID")
    counts = {(rule["lhs1"], rule["rhs"]): int(rule["count"]) for rule in rules}
    assert counts == expected
    assert run_csv(*arguments) == rules


def hash_row(row):
    """Returns the top 31 bits of the first SplitMix64 output for the state `row`."""
    state = (row + 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return (state ^ state >> 31) >> 33


@pytest.mark.parametrize("thread_count", [1, 2])
def test_undated_holdout_is_stable(thread_count):
    lines = generate_lines(7, order_count=500)[["order_id", "item"]]
    path, sizes = write_lines(lines, Path("lines.csv")), lines.groupby("order_id").size().to_list()
    test_count = sum(sizes[row] > 1 for row in sorted(range(500), key=hash_row)[400:])
    rows = run_csv("recommend", "--from", path, "--evaluate", "--top", 2, "--threads", thread_count)
    assert [int(row["baskets"]) for row in rows] == [test_count] * 2
    assert [float(row["hit_rate"]) * test_count for row in rows] == pytest.approx([46, 45])
