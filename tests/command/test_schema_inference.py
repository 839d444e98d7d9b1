"""Schema inference on ambiguous files, vendor presets, `--where` conditions and ambiguity errors."""

import csv
import json
import os
import pty
import shlex
import sqlite3
import subprocess
import zipfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import (
    FIXTURES,
    SALES_BASKETS,
    SALES_LINES,
    SALES_PATH,
    brute_force_itemsets,
    get_schema_candidates,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
    write_csv,
)

CASES = list(
    csv.DictReader((FIXTURES / "schema_inference/index.tsv").read_text().splitlines(), delimiter="\t")
)
LONG_FRAME = pd.DataFrame(SALES_LINES, columns=["order", "item"])


def get_dataset_size(path, *flags):
    run_cli("inspect", path, *flags, "--summary", "run.json")
    with open("run.json") as file:
        details = json.load(file)
    assert run_cli("inspect", path, *details["flags"]).stdout == run_cli("inspect", path, *flags).stdout
    return details["baskets"], details["items"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_fixture_schema_is_inferred_listed_as_candidate_or_rejected(case):
    path, flags = FIXTURES / "schema_inference" / case["file"], shlex.split(case["flags"])
    candidates, item_count_bounds = (
        get_schema_candidates(path, *flags),
        [int(bound) for bound in case["items"].split("-")],
    )
    if not candidates:
        assert (
            case["allowed_error"] not in ("", "ambiguous")
            and case["allowed_error"] in run_expecting_error("inspect", path).lower()
        )
        return
    assert candidates == [[]] or case["allowed_error"] == "ambiguous"
    sizes = (get_dataset_size(path, *flags, *candidate) for candidate in candidates)
    assert any(
        basket_count == int(case["baskets"]) and item_count_bounds[0] <= item_count <= item_count_bounds[-1]
        for basket_count, item_count in sizes
    )


#: Per vendor: the header, a line template with {order} and {item}, and a voided line that must be dropped.
VENDOR_EXPORTS = {
    "Shopify": (
        "Name,Email,Financial Status,Lineitem quantity,Lineitem name,Cancelled at",
        "#{order},a@example.com,,1,{item},",
        "#9,,voided,1,x,2024-01-02\n#9,,,1,y,",
    ),
    "WooCommerce order": (
        "Order Number,Order Status,Item #,Item Name,Quantity (- Refund),Item Cost",
        "{order},Completed,1,{item},1,2",
        "9,Cancelled,1,x,1,2",
    ),
    "WooCommerce order lines": (
        "order_id,status,item_name,item_quantity,item_total",
        "{order},completed,{item},1,2",
        "9,refunded,x,1,2",
    ),
    "Square": (
        "Date,Item,Qty,Price Point Name,Transaction ID,Event Type",
        "2024-01-02,{item},1.0,Regular,t{order},Payment",
        "2024-01-02,x,-1.0,Regular,t9,Refund",
    ),
    "Toast": (
        "Order Id,Order #,Check Id,Menu Item,Qty,Void?",
        "90{order},1,80{order},{item},1.0,false",
        "901,1,801,x,1.0,True",
    ),
    "Etsy": (
        "Sale Date,Item Name,Quantity,Transaction ID,Listing ID,Order ID",
        "01/02/24,{item},1,{order}{item},7,{order}",
        "01/02/24,x,0,9x,7,9",
    ),
    "Amazon orders": (
        "amazon-order-id,purchase-date,order-status,product-name,item-status,quantity",
        "1-{order},2024-01-02,Shipped,{item},Shipped,1",
        "1-9,2024-01-02,Cancelled,x,,1",
    ),
    "Amazon order history": (
        "Website,Order ID,ASIN,Quantity,Order Status,Product Name",
        "shop,1-{order},B0,1,Closed,{item}",
        "shop,1-9,B0,1,Cancelled,x",
    ),
}


@pytest.mark.parametrize("vendor", VENDOR_EXPORTS)
def test_vendor_presets_detect_columns_and_drop_voided_lines(vendor, write_file):
    header, line_template, voided_line = VENDOR_EXPORTS[vendor]
    path = write_file(
        "\n".join(
            [
                header,
                *(line_template.format(order=order, item=item) for order, item in ["1a", "1b", "2b"]),
                voided_line,
            ]
        )
    )
    assert mine_itemsets(path) == brute_force_itemsets(["ab", "b"])
    assert f"an export of {vendor}" in run_cli("inspect", path).stdout


def test_quantity_lists_preserve_commas_in_names_and_drop_refunds(write_file):
    rows = [
        '1,completed,"2× Cap, red, 1× Hoodie",3,9',
        "2,completed,1× Hoodie,1,5",
        "2,completed,1× Hoodie,-1,-5",
        "3,failed,1× x,1,5",
    ]
    path = write_file("\n".join(["Order #,Status,Product(s),Items sold,Net sales", *rows]))
    assert mine_itemsets(path) == brute_force_itemsets([["Cap, red", "Hoodie"], ["Hoodie"]])
    assert mine_itemsets(path, "--where", "Status=failed") == brute_force_itemsets(["x"])


SHOP_CSV = "order,item,store,price,day\n1,a,N,2.5,2024-06-30 23:00\n1,b,N,10,2024-06-30 23:00\n2,a,S,3,2024-07-01 09:00\n3,c,E,,2024-07-02 09:00\n"


@pytest.mark.parametrize(
    "conditions, expected",
    [
        (["store=n"], ["ab"]),
        (["store=N", "store=E"], ["ab", "c"]),
        (["store!=N", "store!=E"], ["a"]),
        (["store=N", "store=S", "price<10"], ["a", "a"]),
        (["price>=3"], ["b", "a"]),
        (["price=2.50"], ["a"]),
        (["day<=2024-07-01"], ["ab", "a"]),
        (["day=2024-07-01"], ["a"]),
        (["day>2024-06-30 22:00", "day<2024-07-02"], ["ab", "a"]),
    ],
)
def test_where_conditions_filter_rows(write_file, conditions, expected):
    assert mine_itemsets(
        write_file(SHOP_CSV), *(f"--where={condition}" for condition in conditions)
    ) == brute_force_itemsets(expected)


def test_invalid_or_unsatisfiable_where_conditions_are_rejected(write_file):
    assert "no row meets --where store=NN" in run_expecting_error(
        "inspect", write_file(SHOP_CSV), "--where", "store=NN"
    )
    assert "line 2: 'N' in column 'store' is not a number" in run_expecting_error(
        "inspect", write_file(SHOP_CSV), "--where", "store>1"
    )
    assert "needs a number, a date" in run_expecting_error(
        "inspect", write_file(SHOP_CSV), "--where", "day>1/2/2024", exit_code=2
    )


def test_terminal_prompt_selects_schema_candidate_by_number(write_file):
    path = write_file("member,date,item\n1,2024-01-05,a\n1,2024-01-06,b\n2,2024-01-05,a\n2,2024-01-05,b\n")
    master_fd, slave_fd = pty.openpty()
    os.write(master_fd, b"9\n2\n")
    result = subprocess.run(
        ["basketry", "inspect", path], stdin=slave_fd, stderr=slave_fd, stdout=subprocess.PIPE, check=True
    )
    assert (
        b"2 baskets" in result.stdout
        and b"Going on with: --layout long --basket member --item item" in os.read(master_fd, 9999)
    )


def test_detects_basket_ids_that_reset_per_day_or_file():
    rows = [(f"2024-01-{1 + index // 2400:02}", index // 2 % 1200, "ab"[index % 2]) for index in range(4800)]
    path = write_csv("late.csv", [("date", "receipt", "item"), *rows])
    assert get_dataset_size(path, *get_schema_candidates(path)[0]) == (2400, 2)
    LONG_FRAME.to_csv("june.csv", index=False)
    LONG_FRAME.to_csv("july.csv", index=False)
    assert (
        "40 baskets"
        in run_cli(
            "inspect", "june.csv", "july.csv", *get_schema_candidates("june.csv", "july.csv")[0]
        ).stdout
    )


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet", "jsonl"])
def test_unlabelled_total_row_and_column_are_dropped(extension):
    one_hot = pd.crosstab(LONG_FRAME["order"], LONG_FRAME["item"]).reset_index(drop=True)
    one_hot.loc[len(one_hot)] = one_hot.sum()
    one_hot["n"] = one_hot.sum(axis=1)
    path = f"marks.{extension}"
    {
        "csv": one_hot.to_csv,
        "xlsx": one_hot.to_excel,
        "parquet": one_hot.to_parquet,
        "jsonl": lambda path, index: one_hot.to_json(path, orient="records", lines=True),
    }[extension](path, index=False)
    assert mine_itemsets(path, min_support=4) == brute_force_itemsets(SALES_BASKETS, 4)


def test_interior_blank_one_hot_row_is_an_empty_basket(write_file):
    assert get_dataset_size(write_file("a;b;c\nx;;x\n;;\n;x;\nx;x;\n;;\n;;\n")) == (4, 3)


@pytest.mark.parametrize("extension", ["json", "jsonl", "parquet", "feather", "zip"])
def test_reads_nested_item_records(extension, write_file):
    rows = [
        {"head": {"order_id": index}, "items": [{"sku": item[:2], "item_name": item} for item in basket]}
        for index, basket in enumerate(SALES_BASKETS)
    ]
    write_file(json.dumps({"orders": rows}, indent=1), "in.json")
    write_file("\n".join(map(json.dumps, rows)), "in.jsonl")
    pq.write_table(pa.Table.from_pylist(rows), "in.parquet")
    pyarrow.feather.write_feather(pa.Table.from_pylist(rows), "in.feather")
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("in.json")
    assert mine_itemsets(f"in.{extension}", min_support=4) == brute_force_itemsets(SALES_BASKETS, 4)
    assert mine_itemsets(f"in.{extension}", "--item", "items.sku", min_support=4) == brute_force_itemsets(
        ([item[:2] for item in basket] for basket in SALES_BASKETS), 4
    )


def test_jsonl_key_first_present_in_last_record_is_read(write_file):
    rows = [{"order": index // 2, "item": "ab"[index % 2]} for index in range(3000)] + [
        {"order": 1, "item": "c", "quantity": -1}
    ]
    text = "\n".join(map(json.dumps, rows))
    assert (
        mine_itemsets(write_file(text, "in.jsonl"))
        == mine_itemsets("-", input=text)
        == brute_force_itemsets(["ab"] * 1500)
    )


def test_reads_sparse_arff(write_file):
    text = "% a comment\n@RELATION r\n@attribute 'a b' {t}\n@attribute c{t}\n@attribute d {t}\n@data\n{0 t, 2 t}\n{1 t}\n{}\n"
    assert mine_itemsets(write_file(text, "in.arff")) == brute_force_itemsets([["a b", "d"], ["c"]])


def test_unsupported_format_error_includes_format_name():
    LONG_FRAME.to_sql("lines", sqlite3.connect("shop.db"))
    LONG_FRAME.to_stata("shop.dta")
    pyreadstat.write_sav(LONG_FRAME, "shop.sav")
    os.makedirs("iceberg/metadata")
    open("iceberg/metadata/v1.metadata.json", "w").close()
    for path, format_name in {
        "shop.db": "SQLite",
        "shop.dta": "Stata",
        "shop.sav": "SPSS",
        "iceberg": "Iceberg",
    }.items():
        assert (
            format_name in (message := run_expecting_error("inspect", path)) and "basketry.read(" in message
        )


@pytest.mark.parametrize(
    "encoding_code, encoding, item_name",
    [
        (138, "cp932", "牛乳"),
        (118, "cp950", "牛奶"),
        (123, "big5", "牛奶"),
        (141, "cp949", "우유"),
        (126, "gbk", "牛奶"),
        (42, "cp850", "laït"),
    ],
)
def test_sas_header_encoding_is_decoded_or_rejected(write_file, encoding_code, encoding, item_name):
    data = bytearray(
        (FIXTURES / "paper/sales.sas7bdat").read_bytes().replace(b"milk", item_name.encode(encoding))
    )
    data[70] = encoding_code
    if encoding_code == 42:
        assert "cannot be decoded as CP850" in run_expecting_error(
            "inspect", write_file(bytes(data), "in.sas7bdat")
        )
    else:
        assert (
            mine_itemsets(write_file(bytes(data), "in.sas7bdat"))[frozenset([item_name])]
            == brute_force_itemsets(SALES_BASKETS)[frozenset(["milk"])]
        )
        data[70] = 29
        assert frozenset([item_name]) in mine_itemsets(
            write_file(bytes(data), "in.sas7bdat"), "--encoding", encoding
        )


def test_reads_merged_cells_and_hidden_rows():
    workbook = openpyxl.Workbook()
    for row in [("store", "order", "item"), ("N", 1, "a"), (None, 1, "b"), (None, 2, "a"), ("S", 3, "b")]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A4")
    workbook.active.row_dimensions[3].hidden = True
    workbook.save("in.xlsx")
    rows = run_csv("itemsets", "in.xlsx", "--min-support", 1, "--max-length", 1, "--by", "store")
    assert [(row["store"], row["item1"], row["count"]) for row in rows] == [
        ("N", "a", "2"),
        ("N", "b", "1"),
        ("S", "b", "1"),
    ]
    assert "Read 1 row that the sheet hides" in run_cli("inspect", "in.xlsx").stdout


def test_unbalanced_quote_spanning_rows_is_rejected(write_file):
    text = 'order\titem\n1\t"Best apples\n1\tmilk\n2\ttea\n2\tpizza 12"\n'
    assert "line 2: the opening quote" in run_expecting_error("inspect", write_file(text, "in.tsv"))


def test_reads_parquet_binary_decimal_and_int96_types():
    columns = {
        "order": pa.array([b"\xff\x01", b"\xff\x01", b"\xff\x02"]),
        "item": pa.array([b"tea", b"jam", b"tea"], pa.binary(3)),
        "date": [datetime(9999, 12, 31)] * 3,
    }
    for decimal_type in [pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal256(50, 2)]:
        amounts = pa.array([Decimal("1.50")] * 3, decimal_type)
        pq.write_table(
            pa.table(columns | {"amount": amounts}), "in.parquet", use_deprecated_int96_timestamps=True
        )
        (row,) = run_csv(
            "measure", "in.parquet", "--lhs", "jam", "--rhs", "tea", "--value", "amount", "--by", "date:year"
        )
        assert (row["date"], row["count"], row["value"]) == ("9999", "1", "3.0")


def test_blank_category_maps_to_none_label():
    write_csv(
        "catalog.csv",
        [("item", "kind"), *((item, "" if item == "milk" else "food") for item in set(LONG_FRAME["item"]))],
    )
    assert set(mine_itemsets(SALES_PATH, "--catalog", "catalog.csv", "--level", "kind")) == set(
        brute_force_itemsets([["food", "(none)"]])
    )


TEXTBOOK_BASKETS = [
    ["bread", "milk"],
    ["bread", "diapers", "beer", "eggs"],
    ["milk", "diapers", "beer", "cola"],
    ["bread", "milk", "diapers", "beer"],
    ["bread", "milk", "diapers", "cola"],
]


@pytest.mark.parametrize("id_template", ["{}: ", "{}:", "T{} ", "{}. ", "{}) ", "{} - ", "T{}00 : "])
@pytest.mark.parametrize("header", ["", "TID Items\n"])
@pytest.mark.parametrize("repeat_count", [1, 400])
def test_id_prefix_without_delimiter_is_stripped(write_file, id_template, header, repeat_count):
    lines = (
        id_template.format(index) + ", ".join(basket)
        for index, basket in enumerate(TEXTBOOK_BASKETS * repeat_count, 1)
    )
    assert mine_itemsets(write_file(header + "\n".join(lines))) == brute_force_itemsets(
        TEXTBOOK_BASKETS * repeat_count
    )


def test_numeric_prefix_of_item_name_is_preserved(write_file):
    baskets = [["7 Up", "crisps"], ["6 eggs", "crisps", "7 Up"], ["2 rolls", "6 eggs"], ["7 Up", "2 rolls"]]
    assert mine_itemsets(write_file("\n".join(map(",".join, baskets)))) == brute_force_itemsets(baskets)


@pytest.mark.parametrize("header", ["id,items", "id,item1,item2,item3"])
@pytest.mark.parametrize("baskets", [["ACF", "BC", "ABF", "BF", "AC", "ABF"], ["58", "18", "136", "48", "6"]])
def test_single_character_items_are_not_inferred_as_indicators_or_ids(write_file, header, baskets):
    lines = (",".join([str(index), *basket]) for index, basket in enumerate(baskets, 1))
    path = write_file("\n".join([header, *lines]))
    flags = next(flags for flags in get_schema_candidates(path) if "long" not in flags)
    assert mine_itemsets(path, *flags) == brute_force_itemsets(baskets)


def test_unique_first_column_raises_ambiguity_error(write_file):
    path = write_file(
        "steak,wine,bread\nfish,wine\npasta,cheese,wine,bread\nsalad,bread\nsoup,bread,cheese\n"
    )
    assert {get_dataset_size(path, *flags) for flags in get_schema_candidates(path)} >= {(5, 8), (5, 3)}


def test_dropped_first_column_is_reported(write_file):
    lines = (
        f"2024-01-0{index // 2 + 1}," + ",".join(basket) for index, basket in enumerate(TEXTBOOK_BASKETS)
    )
    assert "without column 1" in run_cli("inspect", write_file("\n".join(lines))).stdout
