"""Shared test helpers: CLI runners, the example dataset and a brute-force itemset oracle."""

import csv
import io
import random
import re
import shlex
import subprocess
from collections import Counter
from itertools import combinations
from pathlib import Path

ROOT = Path(__file__).parent.parent
SALES_PATH = ROOT / "examples" / "sales.csv"
FIXTURES = ROOT / "tests" / "fixtures"
SALES_LINES = [tuple(row) for row in csv.reader(SALES_PATH.read_text().splitlines()[1:])]
SALES_BASKETS = [[item for line_tid, item in SALES_LINES if line_tid == tid] for tid in dict(SALES_LINES)]
COMMANDS = [
    "rules",
    "itemsets",
    "pairs",
    "bundles",
    "items",
    "companions",
    "switching",
    "compare",
    "next",
    "recommend",
    "measure",
    "inspect",
]
SPECIAL_NAMES = [
    "=1+1",
    "'=x",
    "'plain",
    "-5",
    "+a",
    "@b",
    "007",
    "7",
    "NA",
    "null",
    "true",
    'a "b", c',
    "two\nlines",
    "é;ü",
    "[x]",
    "<b>",
    "tab\there",
    "_x0041_",
]


def run_cli(*arguments, exit_code=0, **options):
    result = subprocess.run(
        ["basketry", *map(str, arguments)], capture_output=True, encoding="utf-8", check=False, **options
    )
    assert result.returncode in (exit_code if isinstance(exit_code, tuple) else [exit_code]), result.stderr
    assert "panicked" not in result.stderr
    return result


def run_csv(*arguments, **options):
    return list(csv.DictReader(io.StringIO(run_cli(*arguments, **options).stdout)))


def run_expecting_error(*arguments, exit_code=1, **options):
    return run_cli(*arguments, exit_code=exit_code, **options).stderr


def get_schema_candidates(path, *flags):
    """Returns the flags of each candidate in the ambiguity error, or `[[]]` if `inspect` succeeds."""
    result = run_cli("inspect", path, *flags, exit_code=(0, 1))
    candidates = re.findall(r"^  (--.*?)   +\S", result.stderr, re.MULTILINE)
    return [shlex.split(candidate) for candidate in candidates] if result.returncode else [[]]


def get_items(row, column_prefix):
    return frozenset(
        value for name, value in row.items() if value and name.rstrip("0123456789") == column_prefix
    )


def mine_itemsets(path, *flags, min_support=1, **options):
    """Runs `basketry itemsets` on `path` and returns a map from itemset to support count."""
    rows = run_csv("itemsets", path, "--min-support", min_support, *flags, **options)
    return {get_items(row, "item"): int(row["count"]) for row in rows}


def brute_force_itemsets(baskets, min_count=1):
    subsets = (
        subset
        for basket in map(set, baskets)
        for size in range(len(basket))
        for subset in combinations(basket, size + 1)
    )
    return {items: count for items, count in Counter(map(frozenset, subsets)).items() if count >= min_count}


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def generate_baskets(seed, basket_count=60, item_count=8, density=0.4):
    rng = random.Random(seed)
    return [[item for item in range(item_count) if rng.random() < density] for _ in range(basket_count)]
