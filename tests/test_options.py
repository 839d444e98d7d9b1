"""Option errors, summaries that reproduce a run, pickles and generated help."""

import json
import os
import pickle
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import basketry
import orjson
import pandas as pd
import polars as pl
import pyarrow.json
import pyarrow.parquet
import pytest
from basketry._help import OPTIONS
from basketry.mlxtend import TransactionEncoder
from support import COMMANDS, ROOT, SALES_PATH, run_cli, run_csv, run_expecting_error, write_csv


@pytest.fixture
def shop_path():
    rng, rows = random.Random(2), [["order", "product", "quantity", "store", "amount", "size"]]
    for order in range(120):
        items = {item for item in ["a", "A", "c", "d", "é", "f"] if rng.random() < 0.35}
        items |= {"b"} if rng.random() < (0.9 if "a" in items else 0.1) else set()
        rows += [
            [order, item, rng.choice([1, 1, 1, 2, -1]), "NS"[order % 2], 2.5, 1 + order % 3]
            for item in sorted(items)
        ]
    rows += [[120 + order, "alone", 1, "N", 1, 1] for order in range(3)]
    write_csv("catalog.csv", [["product", "kind"], ["c", "a"], ["f", "d"]])
    baskets = basketry.read(write_csv("shop.csv", rows))
    baskets.rules(2).write("saved.csv")
    return "shop.csv"


@pytest.mark.parametrize(
    "flags, expected_message",
    [
        ("itemsets --min-support 2 --value amount", "--value has no effect on itemsets"),
        (
            "rules --min-support 2 --alpha 0.05",
            "--alpha has no effect here: it requires the significance test",
        ),
        ("rules --use store", "--use has no effect"),
        ("rules --bins 3", "--bins has no effect"),
        ("rules --sheet 1", "it requires a workbook"),
        ("rules --count --columns lift", "--columns has no effect"),
        ("rules --date-order dmy", "read as dates"),
        ("itemsets --min-support 2 --count --sort item1", "--sort has no effect with --count"),
        ("measure --lhs a --rhs b --show-baskets --test", "--test has no effect"),
        ("pairs --substitutes --prune", "cannot be combined with --substitutes"),
        ("recommend --rules saved.csv --by store", "saved with groups"),
    ],
)
def test_inapplicable_option_error_states_cause(shop_path, flags, expected_message):
    command, *flags = flags.split()
    assert expected_message in run_expecting_error(command, shop_path, *flags, exit_code=2)


def test_read_options_require_matching_input_format(shop_path):
    for flags in ["--catalog catalog.csv --level kind", "--by store", "--basket order"]:
        assert "no file is read with --with" in run_expecting_error(
            "recommend", "--rules", "saved.csv", "--with", "a", *flags.split(), exit_code=2
        )
    pd.read_csv(shop_path).to_parquet("shop.parquet")
    assert "requires delimited text" in run_expecting_error(
        "rules", "shop.parquet", "--delimiter", ";", exit_code=2
    )


def test_messages_use_frontend_option_syntax_and_preserve_item_names():
    baskets = basketry.read([["--top", "⟦x⟧"], ["a", "A"]])
    assert "exact_names keeps them apart" in baskets.inspect()
    with pytest.raises(ValueError, match=r"min_support=9 exceeds"):
        baskets.rules(9)
    with pytest.raises(ValueError, match="no item '--to'; did you mean '--top'"):
        baskets.rules(rhs="--to")
    assert "⟦x⟧" in baskets.inspect()


def test_excluded_item_matches_antecedents_but_is_not_recommended():
    run_cli("rules", SALES_PATH, "--min-support", 3, "-o", "rules.csv")
    unfiltered_rows = run_csv("recommend", SALES_PATH, "--rules", "rules.csv", "--top", 99)
    filtered_rows = run_csv("recommend", SALES_PATH, "--rules", "rules.csv", "--top", 99, "--exclude", "soda")
    assert any(row["item"] == "soda" for row in unfiltered_rows) and any(
        row["lhs1"] == "soda" for row in filtered_rows
    )
    assert [(row["basket"], row["item"]) for row in filtered_rows] == [
        (row["basket"], row["item"]) for row in unfiltered_rows if row["item"] != "soda"
    ]
    assert len(basketry.read(SALES_PATH, exclude="soda").recommend("rules.csv", top=99)) == len(filtered_rows)
    assert (
        "soda"
        not in run_cli("recommend", "--rules", "rules.csv", "--with", "chips", "--exclude", "soda").stdout
    )
    assert "no item 'sode'" in run_cli("rules", SALES_PATH, "--exclude", "sode").stderr


@pytest.mark.parametrize(
    "path", [SALES_PATH, ROOT / "examples/staff.csv", ROOT / "tests/fixtures/paper/sales_lists.xlsx"]
)
def test_summary_options_reproduce_result(path):
    first_run = run_cli("rules", path, "--summary", "run.json", "-o", "rules.parquet", "-o", "first.csv")
    details = json.loads(Path("run.json").read_text())
    assert f"{details['baskets']} baskets, {details['items']} items" in first_run.stderr
    assert details["version"] == basketry.__version__ and "--layout" in details["flags"]
    assert run_cli("rules", path, *details["flags"]).stdout == Path("first.csv").read_text()
    assert json.loads(pyarrow.parquet.read_metadata("rules.parquet").metadata[b"basketry"]) == details
    assert basketry.read(path, **details["keywords"]).rules().details == details


def mine_rules(path):
    return basketry.read(path).rules(4)


def test_baskets_and_results_round_trip_through_pickle():
    copy_path = write_csv("gone.csv", pd.read_csv(SALES_PATH).T.reset_index().T.to_numpy())
    baskets = basketry.read(copy_path)
    rules, pickled_baskets = baskets.rules(), pickle.dumps(baskets)
    os.remove(copy_path)
    assert pickle.loads(pickled_baskets).rules().to_arrow() == rules.to_arrow()
    for result in [
        rules,
        baskets.itemsets(3, sort="none"),
        baskets.recommend(rules),
        baskets.measure(rules=rules),
    ]:
        unpickled_result = pickle.loads(pickle.dumps(result))
        assert (
            unpickled_result.to_pandas().equals(result.to_pandas())
            and unpickled_result.details == result.details
        )
    with ProcessPoolExecutor(1) as pool:
        assert (
            pool.submit(mine_rules, SALES_PATH).result().recommend("chips").to_arrow()
            == mine_rules(SALES_PATH).recommend("chips").to_arrow()
        )


def test_jsonl_infinity_parses_in_orjson_polars_and_pyarrow():
    run_cli(
        "rules", SALES_PATH, "--min-support", 10, "--columns", "confidence,lift,conviction", "-o", "r.jsonl"
    )
    conviction = orjson.loads(Path("r.jsonl").read_text().splitlines()[0])["conviction"]
    assert (
        conviction
        == pl.read_ndjson("r.jsonl")["conviction"][0]
        == pyarrow.json.read_json("r.jsonl")["conviction"][0].as_py()
        > 1e308
    )
    Path("old.jsonl").write_text(Path("r.jsonl").read_text().replace("1.7976931348623157e308", "1e999"))
    assert [
        run_csv("measure", SALES_PATH, "--rules", name)[0]["saved_conviction"]
        for name in ["r.jsonl", "old.jsonl"]
    ] == ["inf"] * 2


def test_stdin_file_is_not_overwritten(write_file):
    path = write_file(SALES_PATH.read_text())
    with open(path) as source:
        assert "also an input" in run_expecting_error("rules", "-", "-o", path, stdin=source, exit_code=2)
    assert path.read_text() == SALES_PATH.read_text()


def test_sighup_is_ignored_under_nohup():
    process = subprocess.Popen(
        ["nohup", "basketry", "inspect", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    # The write exceeds the pipe buffer, so it returns only after the process has started reading.
    process.stdin.write(b"a b\nb c\n" * 100_000)
    process.send_signal(signal.SIGHUP)
    time.sleep(0.2)
    assert b"200,000 baskets" in process.communicate()[0]


def test_transaction_encoder_rejects_dataframe():
    with pytest.raises(ValueError, match="takes lists of items"):
        TransactionEncoder().fit(pd.read_csv(SALES_PATH))


def test_help_completions_and_man_page_list_all_flags():
    help_texts = [
        "".join(run_cli(name, "--help").stdout for name in COMMANDS),
        run_cli("completions", "bash").stdout,
    ]
    for text in [*help_texts, run_cli("man").stdout.replace("\\", "")]:
        assert [option["flag"] for option in OPTIONS if option["flag"] not in text] == []


def test_generated_keyword_types_are_up_to_date():
    subprocess.run([sys.executable, ROOT / "scripts/keywords.py", "--check"], check=True)
