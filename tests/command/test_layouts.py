"""Formatting variants of an input file yield the same result as the clean file, or a specific error."""

import pytest
from support import (
    SALES_BASKETS,
    SALES_LINES,
    SALES_PATH,
    brute_force_itemsets,
    get_schema_candidates,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
)

CLEAN_CSV = SALES_PATH.read_text()
HEADERLESS_CSV = CLEAN_CSV.partition("\n")[2]


def format_lines(template, header=""):
    return header + "".join(template.format(*line, at=index) + "\n" for index, line in enumerate(SALES_LINES))


def format_baskets(format_basket, header=""):
    return header + "".join(
        format_basket(1001 + index, basket) + "\n" for index, basket in enumerate(SALES_BASKETS)
    )


def format_one_hot(true_value, false_value):
    return format_baskets(
        lambda _, basket: ",".join(true_value if item in basket else false_value for item in ITEMS),
        ",".join(ITEMS) + "\n",
    )


ITEMS = sorted({item for _, item in SALES_LINES})
MAX_BASKET_SIZE = max(map(len, SALES_BASKETS))
FILE_VARIANTS = {
    "subtotals": format_baskets(
        lambda tid, basket: "".join(f"{tid},{item},1\n" for item in basket) + f"{tid} Total,,9",
        "order,item,qty\n",
    ),
    "totals in other words": CLEAN_CSV + "Summe,\nReport total,107 lines\nCount,107\n",
    "footnotes": CLEAN_CSV + "(107 rows affected)\nPrinted on 3/1/2024,\n",
    "null ids": CLEAN_CSV + "NULL,bread\nNULL,milk\n\\N,soda\n",
    "ids on first lines": format_baskets(lambda tid, basket: f"{tid}," + "\n,".join(basket), "order,item\n"),
    "returns in pieces": format_lines("{},{},1", "DocNo,Item,Pcs\n") + "1,caviar,-1\n" * 5,
    "ja and nein": format_one_hot("ja", "nein"),
    "ticks": format_one_hot("Checked", "Unchecked"),
    "a pivot table's margins": format_baskets(
        lambda tid, basket: ",".join(
            map(str, [tid, *(int(item in basket) for item in ITEMS), len(set(basket))])
        ),
        f"order,{','.join(ITEMS)},All\n",
    )
    + "All"
    + ",9" * len(ITEMS)
    + f",{9 * len(ITEMS)}\n",
    "tuples": format_baskets(lambda tid, basket: f'{tid},"{tuple(basket)}"', "order,items\n"),
    "frozen sets": format_baskets(lambda tid, basket: f'{tid},"{frozenset(basket)}"', "order,items\n"),
    "slashes": format_baskets(lambda tid, basket: f"{tid},{' / '.join(basket)}", "order,items\n"),
    "a frame of lists": format_baskets(
        lambda tid, basket: f"{tid - 1001},{','.join(basket)}",
        "".join(f",{index}" for index in range(MAX_BASKET_SIZE)) + "\n",
    ),
    "numbered items and quantities": format_baskets(
        lambda tid, basket: (
            f"{tid}" + "".join(f",{item},2" for item in basket) + ",," * (MAX_BASKET_SIZE - len(basket))
        ),
        "Order" + "".join(f",Item{index + 1},Qty{index + 1}" for index in range(MAX_BASKET_SIZE)) + "\n",
    ),
    "the paper's own lines": format_lines("{} {}"),
    "no header": HEADERLESS_CSV,
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN_CSV,
    "sep line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "titles": "Sales by till\nExported 2024-01-31,\n\n" + CLEAN_CSV,
    "empty rows": CLEAN_CSV.replace("\n", "\n,\n\n"),
    "trailing separators": CLEAN_CSV.replace("\n", ",,\n"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "quotes": format_lines('"{}","{}"', '"tid","item"\n'),
    "column order and case": format_lines("{1},{0}", "ITEM,Transaction ID\n"),
    "any order of lines": "tid,item\n"
    + "".join(f"{tid},{item}\n" for tid, item in sorted(SALES_LINES, key=lambda line: line[1])),
    "decimal commas": format_lines("{};{};1,5", "Order;Product;Qty\n") + "1;caviar;-0,5\n",
    "codes beside names": format_lines("{},P{at},{}", "InvoiceNo,StockCode,Description\n"),
    "a frame's index": format_lines("{at},{},{}", ",order_id,product\n"),
    "a repeated header and a total": CLEAN_CSV + CLEAN_CSV + "Total,107\n",
    "a stray NUL": CLEAN_CSV.replace("\n2,", "\n\x002,", 1),
    "padded baskets": "".join(
        ",".join(basket + [""] * (12 - len(basket))) + "\n" for basket in SALES_BASKETS
    ),
    "baskets after their ids": "".join(
        f"T{index:03},{','.join(basket)}\n" for index, basket in enumerate(SALES_BASKETS)
    ),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_yield_identical_itemsets(variant, write_file):
    assert mine_itemsets(write_file(FILE_VARIANTS[variant]), min_support=4) == brute_force_itemsets(
        SALES_BASKETS, 4
    )


@pytest.mark.parametrize(
    "text, expected",
    [
        ("1,a\n1,a\n1,b\n2,b\n3,c\n", ["ab", "b", "c"]),
        ("a, b,,\na,,,\n", ["ab", "a"]),
        ("basket,item\n1,007\n1,7\n1,NA\n1,null\n", [["007", "7", "NA", "null"]]),
        ('1,"nuts, salted"\n1,12" pan\n2,café\n', [["nuts, salted", '12" pan'], ["café"]]),
        ("a,b\n1,1\n,1\n1,\n", ["ab", "b", "a"]),
        (
            "id,item\n1,Café au  lait\n2,cafe\u0301 AU lait\n3,Café au  lait\n3,cafe-au-lait\n",
            [["Café au  lait"]] * 2 + [["Café au  lait", "cafe-au-lait"]],
        ),
        ("id,item\n1,night light\n1,nightlight\n", [["night light", "nightlight"]]),
    ],
)
def test_item_names_are_parsed_and_normalized(write_file, text, expected):
    assert mine_itemsets(write_file(text)) == brute_force_itemsets(expected)


def test_exact_names_disables_normalization(write_file):
    assert mine_itemsets(write_file("id,item\n1,Tea\n1,tea\n"), "--exact-names") == brute_force_itemsets(
        [["Tea", "tea"]]
    )


def test_inspect_reports_count_for_each_cleaning_step(write_file):
    text = "order,item,qty\n1,a,1\n1,A,2\n1,post,1\n2,,1\n,b,1\n3,b,-1\n\n4,a,1\n4,b,1\n4,c,1\n"
    stdout = run_cli("inspect", write_file(text), "--exclude", "post", "--max-basket-size", 2).stdout
    for expected_message in [
        "1 line with no basket id",
        "1 line with a quantity of 0",
        "Merged 1 spelling",
        "1 blank item",
        "1 line of post",
        "1 repeat",
        "1 basket with more than 2",
        "2 baskets, 1 item",
    ]:
        assert expected_message in stdout
    assert mine_itemsets(write_file(text), "--quantity", "none")[frozenset("b")] == 2


def test_header_is_detected_when_column_name_equals_a_value(write_file):
    rows = "".join(
        f"{['none', 'airbag'][index % 2]},{'fm'[index % 3 > 0]},{index % 5},{['alive', 'dead'][index % 7 == 0]},x\n"
        for index in range(70)
    )
    assert mine_itemsets(write_file("airbag,sex,speed,dead,role\n" + rows))[frozenset(["dead=dead"])] == 10


def test_member_id_as_basket_key_is_ambiguous(write_file):
    path = write_file(
        "Member_number,Date,item\n1,21-07-2015,a\n1,22-07-2015,b\n2,21-07-2015,a\n2,21-07-2015,b\n"
    )
    assert "--basket Member_number --basket Date" in run_expecting_error("inspect", path)
    assert mine_itemsets(path, "--basket", "Member_number", "--basket", "Date") == brute_force_itemsets(
        ["a", "b", "ab"]
    )


@pytest.mark.parametrize(
    "text, expected_message",
    [
        (CLEAN_CSV + "21\n", "line 109: the row has 1 cell"),
        (CLEAN_CSV + "21,nuts,salted\n", "line 109: unexpected cell 'salted'"),
        (CLEAN_CSV + '21,"nuts\n22,tea\n', "line 109: the opening quote"),
        ("order,item,qty\n1,a,2\n1,b,few\n", "line 3: 'few'"),
        ("order,item\n", "no rows"),
        (
            "order,item\n4.00123E+12,a\n4.00123E+12,b\n",
            "line 2: '4.00123E+12' in column 'order' is a long code",
        ),
        ("order,ean\n1,50123\n1,5.01234E+12\n", "line 3: '5.01234E+12' in column 'ean' is a long code"),
        (
            'order,items\n1,"a,b"\n2,"b,c"\n3,"a,c"\n4,"a,b,c"\n5,a;b\n6,b;c\n7,a;c\n',
            "line 6: 'a;b' joins items",
        ),
    ],
)
def test_malformed_input_error_reports_location_and_cause(write_file, text, expected_message):
    assert expected_message in run_expecting_error("inspect", write_file(text))


def test_empty_basket_is_included_in_support_denominator(write_file):
    (row,) = run_csv("itemsets", write_file("a,b\n1,0\n0,0\n"), "--min-support", 1)
    assert row["support"] == "0.5"


ONE_HOT_CSV = "id,a,b,c,d,e,f,g,h\n" + "".join(
    f"{index},{','.join(f'{index * 37 % 256:08b}')}\n" for index in range(1, 9)
)
TABLE_CSV = "shift,age,hurt\n" + "".join(
    f"{'day' if index % 2 else 'night'},{30 + index % 3},{index % 4 // 3}\n" for index in range(12)
)


@pytest.mark.parametrize(
    "clean_csv, variant_csv",
    [
        (ONE_HOT_CSV, ONE_HOT_CSV + "Total,4,4,4,4,4,4,4,4\n"),
        (TABLE_CSV, TABLE_CSV + "Total,372,3\n"),
        (TABLE_CSV, TABLE_CSV.replace("hurt\n", "hurt\n,years,-\n")),
        (TABLE_CSV, TABLE_CSV.replace(",1\n", ",1E+00\n").replace(",0\n", ",0.00\n")),
        (CLEAN_CSV, CLEAN_CSV.replace("item\n", "item\n-,\n")),
        (CLEAN_CSV, CLEAN_CSV.replace("bread", "ｂｒｅａｄ", 1)),
    ],
)
def test_total_rows_unit_rows_and_number_formats_do_not_change_itemsets(write_file, clean_csv, variant_csv):
    assert mine_itemsets(write_file(variant_csv), min_support=2) == mine_itemsets(
        write_file(clean_csv), min_support=2
    )


def test_item_named_total_is_retained(write_file):
    assert mine_itemsets(write_file("item,order\nTotal,1\nmilk,1\n")) == brute_force_itemsets(
        [["Total", "milk"]]
    )


@pytest.mark.parametrize("remark", ["fine", "checked"])
def test_text_column_in_one_hot_file_requires_explicit_layout(write_file, remark):
    expected, path = (
        mine_itemsets(write_file(ONE_HOT_CSV)),
        write_file(ONE_HOT_CSV.replace("\n", f",{remark}\n").replace(remark, "remark", 1)),
    )
    assert "--layout onehot" in run_expecting_error("inspect", path)
    assert mine_itemsets(path, "--layout", "onehot") == expected
    assert "without 'remark'" in run_cli("inspect", path, "--layout", "onehot").stdout


@pytest.mark.parametrize(
    "rows",
    [["a,b"] * 7 + ["c"] * 93, ["a,b"] + ["c"] * 99, ["a,b", "c,d"] * 9, ["10,9,100"], ["a,b", "a,c", "a"]],
)
def test_first_row_of_small_basket_file_is_not_a_header(write_file, rows):
    assert mine_itemsets(write_file("\n".join(rows))) == brute_force_itemsets(row.split(",") for row in rows)


def test_concatenates_one_hot_files_with_different_columns(write_file):
    assert mine_itemsets(
        write_file("a,b\n1,1\n0,1\n", "one.csv"), write_file("c,b\n1,1\n", "two.csv")
    ) == brute_force_itemsets(["ab", "b", "bc"])


def test_decimal_commas_in_names_are_not_delimiters(write_file):
    rows = [[f"{item} 1,5l" for item in basket] for basket in [*SALES_BASKETS, ["milk"]]]
    assert mine_itemsets(write_file("\n".join(map(";".join, rows))), min_support=4) == brute_force_itemsets(
        rows, 4
    )


POS_LINES = [
    (
        5000 + index // 3,
        f"2024-01-{1 + index // 90:02}",
        f"{9 + index // 3 % 30 // 4}:{index // 3 % 59:02}:{index // 90:02}",
        ITEMS[index * index % 7 + index % 4],
    )
    for index in range(2400)
]


@pytest.mark.parametrize(
    "header, template, sort_column_index, flags",
    [
        ("Nota,Wat,Net", "{0},{3},1.5", 0, "--basket Nota --item Wat"),
        ("Nota,Wat,Net", "{0},{3},1.5", 3, "--basket Nota --item Wat"),
        ("Date,Time,Item", "{1},{2},{3}", 0, "--basket Time --basket Date --item Item"),
        ("Customer,Nota,Item", "C1,{0},{3}", 0, "--basket Nota"),
        ("Order,Name,SKU", "{0},Buyer no. {0},{3}", 0, "--item SKU"),
    ],
)
def test_unrecognized_pos_headers_yield_correct_schema_candidate(
    write_file, header, template, sort_column_index, flags
):
    rows = [template.format(*line) for line in sorted(POS_LINES, key=lambda line: line[sort_column_index])]
    path = write_file("\n".join([header, *rows]))
    expected = brute_force_itemsets(
        [line[3] for line in POS_LINES[index : index + 3]] for index in range(0, 2400, 3)
    )
    assert mine_itemsets(path, *flags.split()) == expected
    assert any(mine_itemsets(path, *candidate) == expected for candidate in get_schema_candidates(path))


def test_numeric_measurements_are_not_inferred_as_ids(write_file):
    rows = (
        f"{18 + index * 7 % 50},{1950 + index * 11 % 70},{500 * (index * 13 % 400)},2024-03-{1 + index * 5 % 28:02},{ITEMS[index % 8]}"
        for index in range(900)
    )
    assert (
        "table layout" in run_cli("inspect", write_file("\n".join(["age,built,pay,day,job", *rows]))).stdout
    )


def test_invalid_indicator_value_raises_ambiguity_error(write_file):
    assert "--layout onehot" in run_expecting_error(
        "inspect", write_file(format_one_hot("yes", "no") + ",".join(["yes?"] * len(ITEMS)))
    )


def test_parses_dash_decimal_prices_and_serial_dates(write_file):
    path = write_file("order;item;amount;day\n1;a;10,-;45322\n1;b;2,50;45322\n")
    (row,) = run_csv("measure", path, "--lhs", "a", "--rhs", "b", "--value", "amount", "--by", "day:day")
    assert (float(row["value"]), row["day"]) == (12.5, "2024-01-31")


def test_basket_ids_shared_across_files_are_reported(write_file):
    paths = (
        write_file("order,item\n1,a\n2,a\n,a\n", "one.csv"),
        write_file("order,item\n3,a\n2,b\n,b\n", "two.csv"),
    )
    assert "Joined the lines of 1 basket from several files" in run_cli("inspect", *paths).stdout


def test_numeric_column_with_one_text_value_is_binned(write_file):
    path = write_file("age,site\n" + "".join(f"{20 + index * 7 % 40},a\n" for index in range(40)) + "90+,a\n")
    itemsets = mine_itemsets(path, "--layout", "table")
    assert (itemsets[frozenset(["age=20 to 29"])], itemsets[frozenset(["age=90+"])]) == (10, 1)
