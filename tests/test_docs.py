"""Runs the code examples of each documentation page and checks that its relative links resolve."""

import os
import random
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, run_csv, write_csv

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
#: Matches code blocks that build, test or benchmark the project. These are skipped.
SETUP_COMMAND_PATTERN = re.compile(r"^(cargo|scripts/|npm) ?", re.MULTILINE)
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def write_retail_fixture():
    rng = random.Random(1)
    names = [
        "POSTAGE",
        "DOTCOM POSTAGE",
        *(f"{color} REGENCY TEACUP AND SAUCER" for color in ("GREEN", "ROSES")),
    ]
    rows = [["InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "UnitPrice", "Country"]]
    for invoice in range(200):
        date, country = f"2011-{1 + invoice // 17:02}-01 09:00:00", rng.choice(["France", "Germany"])
        for product_index in rng.sample(range(9), 4):
            name = names[product_index] if product_index < len(names) else f"GIFT {product_index}"
            rows.append([536000 + invoice, 22000 + product_index, name, 2, date, 2.5, country])
    write_csv("online_retail.csv", rows)


@parametrize_pages
def test_examples_run_and_print_documented_output(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    write_retail_fixture()
    script = ["import subprocess"]
    for language, code in re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        if language == "python":
            script.append(code)
        elif not SETUP_COMMAND_PATTERN.search(code):
            script.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    environment["PYSPARK_SUBMIT_ARGS"] = (
        "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2 pyspark-shell"
    )
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        check=False,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-2000:]
    # A `text` block directly after an example is its expected output.
    expected_outputs = re.findall(r"^```\n\n```text\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert [
        line for block in expected_outputs for line in block.splitlines() if line not in result.stdout
    ] == []


@parametrize_pages
def test_relative_links_resolve(page):
    for path, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_adjusting_for_site_removes_confounded_shift_rule():
    def get_significant_antecedents(*flags):
        rows = run_csv("rules", ROOT / "examples/staff.csv", "--rhs", "injury=yes", "--significant", *flags)
        return {row["lhs1"] for row in rows if not row.get("lhs2")}

    assert {"shift=night", "trained=no"} <= get_significant_antecedents()
    assert get_significant_antecedents("--adjust-for", "site") == {"trained=no"}
