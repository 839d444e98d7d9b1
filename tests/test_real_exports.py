"""Exports as vendors and libraries write them: refunds, zones, rounded ids, escapes and unbounded keys."""

import json
import re
import shlex
import zipfile
from datetime import datetime, time

import basketry
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from odf import table, text
from odf.opendocument import OpenDocumentSpreadsheet
from support import (
    brute_force_itemsets,
    get_schema_candidates,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
    write_csv,
)

BASKETS = [["tea", "jam"], ["tea"], ["jam", "rye", "tea"], ["rye", "jam"], ["oil"], ["tea", "oil"]] * 2
LINES = pd.DataFrame(
    [(order, item) for order, basket in enumerate(BASKETS, 1) for item in basket],
    columns=["order_id", "item"],
)


def list_groups(path, expression):
    rows = run_csv("itemsets", path, "--min-support", 1, "--by", expression)
    return {next(iter(row.values())) for row in rows}


def test_shopify_refunded_and_expired_orders_are_excluded():
    header = ["Name", "Financial Status", "Paid at", "Created at", "Lineitem quantity", "Lineitem name"]
    statuses = ["paid", "partially_refunded", "refunded", "expired"]
    rows = [
        (
            f"#{order}",
            status * (item == "a"),
            "2025-06-01" * (item == "a"),
            f"2025-0{order}-01",
            1,
            f"{item}{order}",
        )
        for order, status in enumerate(statuses, 1)
        for item in "ab"
    ]
    path = write_csv("orders.csv", [header, *rows])
    assert mine_itemsets(path) == brute_force_itemsets([["a1", "b1"], ["a2", "b2"]])
    assert "Left out 4 rows of cancelled orders" in run_cli("inspect", path).stdout
    assert (
        "time 'Created at'"
        in run_cli(
            "recommend",
            "--from",
            write_csv(
                "more.csv",
                [header]
                + [
                    (f"#{order}", "paid", "2025-06-01", "2025-01-01", 1, item)
                    for order, item in LINES.to_numpy()
                ],
            ),
            "--evaluate",
        ).stderr
    )


def test_woocommerce_fully_refunded_lines_are_excluded():
    header = ["order_id", "status", "item_name", "item_quantity", "item_refunded_qty"]
    rows = [(1, "completed", "tea", 2, -1), (1, "completed", "jam", 1, -1), (1, "completed", "rye", 1, 0)]
    path = write_csv("lines.csv", [header, *rows])
    assert mine_itemsets(path) == brute_force_itemsets([["tea", "rye"]])
    assert "Left out 1 row of" in run_cli("inspect", path).stdout


def test_woocommerce_line_item_records_are_parsed():
    def format_record(name, refunded_quantity=0):
        return (
            f"id:7|name:{name}|product_id:4|sku:X|quantity:1|refunded_qty:{refunded_quantity}|meta:size=a;b"
        )

    cells = [
        [format_record("Tea | loose"), format_record("Jam, plum")],
        [format_record("Oil", -1), format_record("Rye")],
    ]
    rows = [(order, "completed", ";".join(records), "id:3|total:4") for order, records in enumerate(cells)]
    path = write_csv("orders.csv", [("order_id", "status", "line_items", "shipping_items"), *rows])
    assert mine_itemsets(path) == brute_force_itemsets([["Tea | loose", "Jam, plum"], ["Rye"]])
    assert "Left out 1 refunded line" in run_cli("inspect", path).stdout


def test_woocommerce_cross_sells_use_parent_skus():
    baskets = [["TEE-S", "CAP"], ["TEE-M", "CAP", "RETIRED"], ["MUG", "PEN"], ["PEN"], ["MUG"]] * 30
    write_csv(
        "orders.csv",
        [("Order Number", "SKU")] + [(order, sku) for order, skus in enumerate(baskets) for sku in skus],
    )
    products = pd.DataFrame(
        {
            "SKU": ["TEE", "TEE-S", "TEE-M", "CAP", "MUG", "PEN"],
            "Parent": [None, "TEE", "TEE", None, None, None],
        }
    )
    products.assign(Parent=products["Parent"].fillna(products["SKU"])).to_csv("parents.csv", index=False)
    flags = shlex.split("--item SKU --catalog parents.csv --level Parent --where Parent!= --joined")
    assert {row["item"]: row["companions"] for row in run_csv("companions", "orders.csv", *flags)} == {
        "CAP": "TEE",
        "TEE": "CAP",
    }


def test_analytics_placeholder_is_missing_and_timestamp_has_hours(write_file):
    event = {"event_name": "purchase", "user_pseudo_id": "1.2", "event_timestamp": "1741600000000000"}
    events = [
        event
        | {"ecommerce": {"transaction_id": f"T{order}"}, "items": [{"item_name": name} for name in names]}
        for order, names in enumerate([["(not set)", "Mug"], ["Tea", "(not set)"]])
    ]
    path = write_file("\n".join(map(json.dumps, events)), "events.jsonl")
    assert mine_itemsets(path) == brute_force_itemsets([["Mug"], ["Tea"]])
    assert list_groups(path, "event_timestamp:hour") == {"09"}


def test_ids_rounded_to_floats_are_rejected():
    for first_id in [1_300_000_015_734_300_000, 4_000_000_000_000_000]:
        ids = [float(f"{first_id + order:.14e}") for order in LINES["order_id"]]
        LINES.assign(order_id=ids).to_excel("lines.xlsx", index=False)
        assert "rounded" in run_expecting_error("inspect", "lines.xlsx")
    for first_id, dtype in [(10**18, "float64"), (10**8, "float32")]:
        frame = LINES.assign(order_id=(LINES["order_id"] + first_id).astype(dtype))
        with pytest.raises(ValueError, match="rounded"):
            basketry.read(frame)
    assert len(basketry.read(LINES.assign(order_id=LINES["order_id"] + 1e15))) == len(BASKETS)


@pytest.mark.parametrize("unit", ["s", "ms", "us"])
def test_parquet_timestamps_keep_their_zone(unit):
    timestamps = pa.array([1_742_000_400] * len(LINES), pa.timestamp("s", "America/Los_Angeles"))
    column = timestamps.cast(pa.timestamp(unit, "America/Los_Angeles"))
    pq.write_table(pa.Table.from_pandas(LINES).append_column("date", column), "lines.parquet")
    assert [list_groups("lines.parquet", f"date:{period}") for period in ["day", "hour"]] == [
        {"2025-03-14"},
        {"18"},
    ]


@pytest.mark.parametrize(
    ("cell", "period", "expected"),
    [
        ("2025-03-14 12:05:00 AEST", "hour", "12"),
        ("2025-03-14 12:05:00 America/New_York", "hour", "12"),
        ("14/03/2025 3:30:00 p. m.", "hour", "15"),
        ("2025-03-14 오후 3:30:00", "hour", "15"),
        ("14. marraskuuta 2025", "month", "2025-11"),
    ],
)
def test_localized_dates_are_parsed(cell, period, expected):
    LINES.assign(date=cell).to_csv("lines.csv", index=False)
    assert list_groups("lines.csv", f"date:{period}") == {expected}


@pytest.mark.parametrize("period", ["day", "hour"])
@pytest.mark.parametrize(
    "cell", ["2025-03-14 3:30:00 nachm.", "14 marsipan 2025 3:30", "2025-03-14 3:30 MAP"]
)
def test_unknown_date_token_is_an_error(cell, period):
    LINES.assign(date=cell).to_csv("lines.csv", index=False)
    assert f"line 2: '{cell}'" in run_expecting_error("inspect", "lines.csv", "--by", f"date:{period}")


def test_midnight_and_sas_times_have_hours():
    hours = LINES["order_id"] % 2 * 16
    LINES.assign(date=[datetime(2025, 3, 14, hour) for hour in hours]).to_excel("lines.xlsx", index=False)
    pyreadstat.write_xport(
        LINES.assign(time=[time(hour, 30) for hour in hours]), "lines.xpt", file_format_version=5
    )
    assert list_groups("lines.xlsx", "date:hour") == list_groups("lines.xpt", "time:hour") == {"00", "16"}


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [
        ("M", "2025-03"),
        ("Q", "2025Q1"),
        ("Y", "2025"),
        ("D", "2025-03-14"),
        ("W", "2025-03-10/2025-03-16"),
        ("W-WED", "2025-03-13/2025-03-19"),
    ],
)
def test_pandas_periods_are_labelled(frequency, expected):
    frame = LINES.assign(period=pd.Period("2025-03-14", frequency))
    frame.to_parquet("lines.parquet")
    assert list_groups("lines.parquet", "period") == {expected}
    assert set(basketry.read(frame).itemsets(1, by="period").to_pandas()["period"].astype(str)) == {expected}


def test_arff_escapes_comments_and_weights_follow_weka(write_file):
    header = "@relation r\n@attribute 'Ben\\'s rice' {t} % one\n@attribute 'Ben\\'s 2\\%' {t}\n@attribute c {t}\n@data\n"
    path = write_file(header + "t,t,? % checked\nt,?,t,{5}\n{1 t}, {2}\n", "in.arff")
    assert mine_itemsets(path) == brute_force_itemsets(
        [["Ben's rice", "Ben's 2%"], ["Ben's rice", "c"], ["Ben's 2%"]]
    )
    assert "instance weight" in run_cli("inspect", path).stdout
    assert "line 6: the row has 2 values" in run_expecting_error(
        "inspect", write_file(header + "t,t\n", "in.arff")
    )


def test_merged_ods_cells_are_filled_down():
    document, sheet = OpenDocumentSpreadsheet(), table.Table(name="sales")
    for row in [
        ("store", "order", "item"),
        ("N", "1", "a"),
        (None, "1", "b"),
        (None, "2", "a"),
        ("S", "3", "b"),
    ]:
        sheet.addElement(row_element := table.TableRow())
        for value in row:
            spans = {"numberrowsspanned": 3} if value == "N" else {}
            cell = table.TableCell(valuetype="string", **spans) if value else table.CoveredTableCell()
            if value:
                cell.addElement(text.P(text=value))
            row_element.addElement(cell)
    document.spreadsheet.addElement(sheet)
    document.save("in.ods")
    assert list_groups("in.ods", "store") == {"N", "S"}


def test_sparse_frame_equals_dense_frame():
    dense = pd.crosstab(LINES["order_id"] + 100, LINES["item"]).reset_index()
    expected, actual = (
        basketry.read(frame).itemsets(1).to_pandas()
        for frame in [dense, dense.astype(pd.SparseDtype(int, 0))]
    )
    assert actual.equals(expected) and "order_id" not in set(actual["item1"])


def test_second_list_column_and_dot_prefix_are_read():
    pd.DataFrame(
        {"quantities": [[count] * len(basket) for count, basket in enumerate(BASKETS, 1)], "items": BASKETS}
    ).to_parquet("in.parquet")
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("./sales.csv"), LINES.to_csv(index=False))
    expected = brute_force_itemsets(BASKETS)
    assert (
        mine_itemsets("in.parquet", "--layout", "list", "--item", "items")
        == mine_itemsets("in.zip")
        == expected
    )


def test_errors_name_encryption_and_central_european_encoding(write_file):
    assert "is encrypted" in run_expecting_error(
        "inspect", write_file(b"PARE" + bytes(40) + b"\x04\0\0\0PARE", "in.parquet")
    )
    assert "windows-1250" in run_expecting_error("inspect", write_file("a,żółć\nb,c\n".encode("cp1250")))


def test_parquet_with_many_names_uses_narrowest_width():
    names = [f"item {index}" for index in range(70_000)]
    basketry.read([[name] for name in names]).itemsets(1).write("itemsets.parquet")
    for engine in ["pyarrow", "fastparquet"]:
        assert sorted(pd.read_parquet("itemsets.parquet", engine=engine)["item1"]) == sorted(names)


@pytest.mark.parametrize("keys_per_row", [1, 3000])
def test_json_with_ids_as_keys_is_refused(write_file, keys_per_row):
    rows = (
        {"data": {f"{row}-{key}": 1 for key in range(keys_per_row)}} for row in range(30_000 // keys_per_row)
    )
    assert "distinct keys" in run_expecting_error(
        "inspect", write_file("\n".join(map(json.dumps, rows)), "in.jsonl")
    )


def test_long_nested_json_key_is_refused(write_file):
    assert "longer than 1000 bytes" in run_expecting_error(
        "inspect", write_file(json.dumps({"k" * 2000: {"a": 1}}), "in.jsonl")
    )


def test_sales_with_negative_quantities_are_kept():
    frame = LINES.assign(qty=-2, price=3)
    frame.loc[0, "qty"] = 0
    dataset = basketry.read(frame, price="price")
    assert len(dataset) == len(BASKETS) and "does not mark returns" in dataset.inspect()
    assert dataset.measure("rye", "jam").to_pandas()["value"].tolist() == [4 * 2 * 6]


def test_quantities_with_units_are_signed_and_words_are_ambiguous():
    quantities = ["1/2", "-2 kg", "½"] + ["1"] * (len(LINES) - 3)
    LINES.assign(qty=quantities).to_csv("lines.csv", index=False)
    assert mine_itemsets("lines.csv") == brute_force_itemsets([["tea"], *BASKETS[1:]])
    LINES.assign(qty=["to taste", *quantities[1:]]).to_csv("lines.csv", index=False)
    assert get_schema_candidates("lines.csv") == [["--quantity", "none"]]


def test_receipt_numbers_that_restart_by_day_and_store_are_compound():
    rows = [
        (f"2025-03-{day:02}", f"S{store}", receipt, item)
        for day in range(1, 11)
        for store in range(3)
        for receipt, basket in enumerate(BASKETS[:4], 1)
        for item in basket
    ]
    path = write_csv("lines.csv", [("date", "store_cd", "receipt_no", "product"), *rows])
    assert mine_itemsets(path, *get_schema_candidates(path)[0]) == brute_force_itemsets(BASKETS[:4] * 30)


def test_quantity_matrix_beside_demographics_is_the_first_candidate():
    rng = np.random.default_rng(0)
    quantities = pd.DataFrame(
        rng.poisson([2.5] + [0.4] * 9, (200, 10)), columns=[f"book {name}" for name in "abcdefghij"]
    )
    people = pd.DataFrame(
        {
            "member": rng.integers(2, size=200),
            "spend": rng.integers(10, 400, 200),
            "town": rng.choice(["x", "y", "zz"], 200),
        }
    )
    pd.concat([people, quantities], axis=1).to_csv("in.csv", index=False)
    counts = mine_itemsets("in.csv", *get_schema_candidates("in.csv")[0], "--max-length", 1)
    assert counts == {frozenset([name]): count for name, count in (quantities > 0).sum().items()}


@pytest.mark.parametrize("absent_cell", ["no", "nao", ""])
def test_cells_that_hold_their_column_name_are_indicators(absent_cell):
    items = ["tea", "jam", "rye", "oil"]
    rows = [
        [order] + [item if item in basket else absent_cell for item in items]
        for order, basket in enumerate(BASKETS, 1)
    ]
    assert mine_itemsets(write_csv("in.csv", [["id", *items], *rows])) == brute_force_itemsets(BASKETS)


def test_counts_after_names_are_removed_unless_rows_are_cases():
    path = write_csv(
        "in.basket", [[f"{item}={1 + order % 3}" for item in basket] for order, basket in enumerate(BASKETS)]
    )
    assert mine_itemsets(path) == brute_force_itemsets(BASKETS)
    cases = [[f"children={order % 3}", f"cars={1 + order % 2}"] for order in range(1, 12)]
    assert mine_itemsets(
        write_csv("cases.csv", cases), "--layout", "baskets", "--no-header"
    ) == brute_force_itemsets(cases)


def test_trailing_counts_are_a_candidate_frequency():
    counts = [120, 45, 7, 300, 18, 64]
    path = write_csv("in.csv", [[*basket, count] for basket, count in zip(BASKETS, counts, strict=False)])
    as_frequency, as_item = (mine_itemsets(path, *flags) for flags in get_schema_candidates(path)[:2])
    assert as_frequency == brute_force_itemsets(
        basket for basket, count in zip(BASKETS, counts, strict=False) for _ in range(count)
    )
    assert as_item[frozenset(["tea", "jam", "120"])] == 1


def test_unique_long_numbers_are_ids_not_attributes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "ref": rng.choice(10**6, 60, replace=False) + 10**8,
            "income": rng.integers(10**4, 10**7, 60),
            "kind": rng.choice(["a", "b"], 60),
        }
    )
    items = basketry.read(frame, layout="table").itemsets(1, max_length=1).to_pandas()["item1"]
    assert {item.split("=")[0] for item in items} == {"income", "kind"}


def test_each_preview_states_the_count_that_its_flags_give():
    rows = [
        (member, f"2024-01-{day:02}", item, 1 - (member == 3) * 2)
        for member in range(4)
        for day in [5, 6]
        for item in "ab"
    ]
    path = write_csv("in.csv", [("member", "date", "item", "qty"), *rows])
    counts = re.findall(r"   (\d+) (?:basket|case)", run_expecting_error("inspect", path))
    assert counts[:2] == ["6", "3"]
    for count, flags in zip(counts, get_schema_candidates(path), strict=True):
        assert f"\n{count} basket" in run_cli("inspect", path, *flags).stdout


def test_named_list_is_preferred_to_other_lists(write_file):
    rows = [
        {"id": order, "tags": ["web"], "line_items": [{"id": item[0], "name": item} for item in basket]}
        for order, basket in enumerate(BASKETS)
    ]
    assert mine_itemsets(write_file(json.dumps(rows), "in.json")) == brute_force_itemsets(BASKETS)


def test_split_json_is_rejected(write_file):
    assert "orient='split'" in run_expecting_error(
        "inspect", write_file(LINES.to_json(orient="split"), "in.json")
    )


def test_survey_with_numbered_questions_is_a_table():
    answers = pd.DataFrame(
        np.random.default_rng(0).integers(1, 6, (80, 6)), columns=[f"Q{n}" for n in range(1, 7)]
    )
    assert "table layout" in basketry.read(answers).inspect()
