"""Reading each layout from each file format, and errors for corrupt files."""

import gzip
import random

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from support import (
    FIXTURES,
    SALES_BASKETS,
    SALES_LINES,
    SALES_PATH,
    brute_force_itemsets,
    mine_itemsets,
    run_cli,
    run_csv,
    run_expecting_error,
)

EXPECTED_ITEMSETS = brute_force_itemsets(SALES_BASKETS, 4)
ITEMS = sorted(dict.fromkeys(item for _, item in SALES_LINES))
FRAMES_BY_LAYOUT = {
    "long": pd.DataFrame(SALES_LINES, columns=["order", "product"]).astype({"order": int}),
    "list": pd.DataFrame({"ID": range(20), "items": map(",".join, SALES_BASKETS)}),
    "baskets": pd.DataFrame(map(pd.Series, SALES_BASKETS)).add_prefix("item"),
    "onehot": pd.DataFrame([{item: int(item in basket) for item in ITEMS} for basket in SALES_BASKETS]),
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "csv.zst": lambda frame, path: path.write_bytes(pa.compress(frame.to_csv(index=False).encode(), "zstd")),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
}


def write_frame(frame, extension, directory):
    WRITERS[extension](frame, directory / f"input.{extension}")
    return directory / f"input.{extension}"


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("layout", FRAMES_BY_LAYOUT)
def test_reads_each_layout_in_each_format(layout, extension, tmp_path):
    assert (
        mine_itemsets(write_frame(FRAMES_BY_LAYOUT[layout], extension, tmp_path), min_support=4)
        == EXPECTED_ITEMSETS
    )


@pytest.mark.parametrize("extension", WRITERS)
def test_reads_table_layout_in_each_format(extension, tmp_path):
    rng = random.Random(1)
    rows = [
        (index, rng.choice(["day", "night"]), 20 + index // 2, rng.choice(["yes", "no"]))
        for index in range(40)
    ]
    frame = pd.DataFrame(rows, columns=["staff_id", "shift", "age", "injury"])
    age_ranges = ["20 to 24", "25 to 29", "30 to 34", "35 to 39"]
    cases = [
        [f"shift={shift}", f"age={age_ranges[index // 10]}", f"injury={injury}"]
        for index, shift, _, injury in rows
    ]
    assert mine_itemsets(write_frame(frame, extension, tmp_path)) == brute_force_itemsets(cases)


@pytest.mark.parametrize("path", sorted((FIXTURES / "paper").glob("sales*")), ids=lambda path: path.name)
def test_paper_fixtures_yield_expected_itemsets(path):
    assert mine_itemsets(path, min_support=4) == EXPECTED_ITEMSETS


@pytest.mark.parametrize("extension", ["parquet", "jsonl", "csv"])
def test_reads_list_columns(extension, tmp_path):
    assert (
        mine_itemsets(write_frame(pd.DataFrame({"items": SALES_BASKETS}), extension, tmp_path), min_support=4)
        == EXPECTED_ITEMSETS
    )


def test_reads_stdin():
    assert mine_itemsets("-", min_support=4, input=SALES_PATH.read_text()) == EXPECTED_ITEMSETS


def test_concatenates_files_with_different_column_order(tmp_path):
    FRAMES_BY_LAYOUT["long"][:50].to_csv("first.csv", index=False)
    FRAMES_BY_LAYOUT["long"][50:][["product", "order"]].to_parquet("second.parquet")
    assert mine_itemsets("first.csv", "second.parquet", min_support=4) == EXPECTED_ITEMSETS


def test_reads_parquet_directory(tmp_path):
    FRAMES_BY_LAYOUT["long"].assign(part=lambda frame: frame.index % 3).to_parquet(
        "sales", partition_cols=["part"]
    )
    (tmp_path / "sales" / "_SUCCESS").touch()
    assert mine_itemsets("sales", min_support=4) == EXPECTED_ITEMSETS


def test_parquet_partition_keys_become_columns():
    lines = pd.DataFrame({"store": ["north", "north", "south west"], "receipt": 1, "item": ["a", "b", "c"]})
    lines.to_parquet("sales", partition_cols=["store"])
    assert mine_itemsets("sales", "--basket", "store", "--basket", "receipt") == brute_force_itemsets(
        ["ab", "c"]
    )
    assert "--basket receipt --basket store" in run_expecting_error("inspect", "sales")


def test_numeric_workbook_cells_become_integer_strings(tmp_path):
    frame = pd.DataFrame({"order": [1, 1, 2], "item": [7.0, "007", 7]})
    assert mine_itemsets(write_frame(frame, "xlsx", tmp_path)) == brute_force_itemsets([["7", "007"], ["7"]])


def test_multi_sheet_workbook_requires_sheet_option():
    with pd.ExcelWriter("two.xlsx") as workbook:
        FRAMES_BY_LAYOUT["long"][:50].to_excel(workbook, sheet_name="June", index=False)
        FRAMES_BY_LAYOUT["long"].to_excel(workbook, sheet_name="July", index=False)
    assert "--sheet 'July'" in run_expecting_error("inspect", "two.xlsx")
    assert mine_itemsets("two.xlsx", "--sheet", "july", min_support=4) == EXPECTED_ITEMSETS


def test_decodes_bom_and_explicit_encodings(write_file):
    text, expected = "order,item\n1,thé\n1,café\n", brute_force_itemsets([["thé", "café"]])
    assert (
        mine_itemsets(write_file(text.encode("utf-16")))
        == mine_itemsets(write_file(text.encode("utf-8-sig")))
        == expected
    )
    path = write_file(text.encode("cp1252"))
    assert mine_itemsets(path, "--encoding", "windows-1252") == expected
    message = run_expecting_error("inspect", path)
    assert "line 2" in message and "--encoding" in message


@pytest.mark.parametrize("extension", sorted(set(WRITERS) - {"csv", "tsv"}))
@pytest.mark.parametrize(
    "corrupt_bytes",
    [lambda data: data[: len(data) // 2 + 3], lambda data: b"", lambda data: b"\x89PNG\0\0\0\xff" * 20],
)
def test_corrupt_file_error_includes_file_name(extension, corrupt_bytes, tmp_path):
    path = write_frame(FRAMES_BY_LAYOUT["long"], extension, tmp_path)
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    assert path.name in run_expecting_error("inspect", path)


@pytest.mark.parametrize("file_name", ["sales.sas7bdat", "sales_rle.sas7bdat", "sales.xpt"])
def test_corrupt_sas_files_do_not_panic(file_name, write_file):
    original_bytes, rng = (FIXTURES / "paper" / file_name).read_bytes(), random.Random(2)
    for length in [10, 1000, len(original_bytes) // 2 + 1]:
        assert file_name in run_expecting_error("inspect", write_file(original_bytes[:length], file_name))
    nonblank_offsets = [offset for offset, byte in enumerate(original_bytes) if byte not in b"\0 "]
    for _ in range(40):
        corrupted_bytes = bytearray(original_bytes)
        corrupted_bytes[rng.choice(nonblank_offsets)] = rng.randrange(256)
        run_cli("inspect", write_file(bytes(corrupted_bytes), file_name), exit_code=(0, 1))


def test_missing_file_error_includes_path():
    assert "nowhere.csv" in run_expecting_error("rules", "nowhere.csv")


def test_oversized_line_is_rejected(write_file):
    assert "limit" in run_expecting_error(
        "inspect", write_file(gzip.compress(b"a" * (200 << 20), 1), "line.csv.gz")
    )


@pytest.mark.parametrize("time_zone", ["Europe/Paris", "+05:30", "UTC"])
def test_timestamps_are_grouped_in_their_time_zone(time_zone, tmp_path):
    frame = pd.DataFrame({"order": 1, "item": ["a"], "date": pd.Timestamp("2024-02-01 00:30", tz=time_zone)})
    (row,) = run_csv(
        "itemsets", write_frame(frame, "parquet", tmp_path), "--min-support", 1, "--by", "date:day"
    )
    assert row["date"] == "2024-02-01"


@pytest.mark.parametrize(
    "sas_format, raw_value",
    [
        ("DATE9.", 23407),
        ("YYMMN6.", 23407),
        ("JULIAN7.", 23407),
        *((sas_format, 23407 * 86400 + 60) for sas_format in ["DATETIME20.", "DTDATE9.", "E8601DN10."]),
    ],
)
def test_parses_sas_transport_date_formats(sas_format, raw_value):
    frame = pd.DataFrame({"order": 1, "item": ["a"], "date": float(raw_value)})
    pyreadstat.write_xport(frame, "input.xpt", variable_format={"date": sas_format})
    (row,) = run_csv("itemsets", "input.xpt", "--min-support", 1, "--by", "date:day")
    assert row["date"] == "2024-02-01"


@pytest.mark.parametrize("extension", ["parquet", "jsonl"])
def test_tag_list_column_is_not_inferred_as_items(extension, tmp_path):
    frame = pd.DataFrame({"order": [1, 1, 2], "item": ["a", "b", "a"], "tags": [["x"], ["y"], ["x"]]})
    assert mine_itemsets(write_frame(frame, extension, tmp_path)) == brute_force_itemsets(["ab", "a"])


@pytest.mark.parametrize("late_line", ["", "7 007", "7 123456789012", "7 x"])
def test_integer_lists_match_brute_force_across_blocks(late_line, write_file):
    rng = random.Random(4)
    lines = ["  ".join(map(str, rng.choices(range(1000), k=rng.randint(0, 4)))) for _ in range(60_000)]
    lines[50_000] = late_line
    expected = brute_force_itemsets([set(line.split()) for line in lines if line], 1)
    path = write_file("\n".join(lines), "baskets.dat")
    assert mine_itemsets(path, "--max-length", 1) == {
        items: count for items, count in expected.items() if len(items) == 1
    }
