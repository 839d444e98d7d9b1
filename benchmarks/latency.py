"""Latency of interactive analyses: significance testing and catalog-wide commands."""

from functools import partial

import basketry
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from .customer_calibration import BASKET_COLUMN, ITEM_COLUMN, load_complete_journey
from .datasets import prepare_dat_file
from .harness import BenchmarkRunner, format_duration, format_ratio, run_cli

#: Commands and their Python keyword arguments, from which the CLI flags are derived.
COMMANDS: list[tuple[str, dict[str, object]]] = [
    ("pairs", {"substitutes": True}),
    ("pairs", {"min_support": 3, "significant": True}),
    ("pairs", {"value": "sales_value", "sort": "value", "top": 20, "significant": True}),
    ("companions", {}),
    ("rules", {}),
    ("compare", {"by": "transaction_timestamp:weekend"}),
    ("next", {}),
    ("items", {"value": "sales_value"}),
    ("items", {"by": "transaction_timestamp:weekend"}),
    ("bundles", {}),
    ("bundles", {"value": "sales_value"}),
    ("switching", {"catalog": "catalog.parquet", "within": "category"}),
    ("recommend", {"next_basket": True}),
]


def run_latency(runner: BenchmarkRunner) -> None:
    """Time of each command on a Parquet file with customer ids, as a multiple of the time of SciPy's XᵀX."""
    lines = load_complete_journey(runner)
    lines.assign(sales_value=lines.get("sales_value", 1.0)).to_parquet("lines.parquet")
    catalog = lines[[ITEM_COLUMN]].drop_duplicates()
    if runner.data_directory:
        products = pd.read_parquet(runner.data_directory / "journey" / "products.parquet")
        catalog = products[[ITEM_COLUMN, "product_category", "brand", "product_type"]]
        catalog.rename(columns={"product_category": "category"}).to_parquet("catalog.parquet")
    else:
        catalog.assign(category=np.arange(len(catalog)) % 100).to_parquet("catalog.parquet")
    incidence = sparse.csr_matrix(
        (
            np.ones(len(lines), np.int32),
            tuple(pd.factorize(lines[name])[0] for name in (BASKET_COLUMN, ITEM_COLUMN)),
        )
    )

    def time_command(name: str, flags: list[str], command: str, keywords: dict[str, object]) -> None:
        def run_with_python() -> object:
            return getattr(basketry.read("lines.parquet"), command)(**keywords).to_arrow()

        scipy_time, *basketry_times = runner.time_jobs(
            lambda: (incidence.T @ incidence).nnz,
            partial(run_cli, *flags, "-o", "out.parquet"),
            run_with_python,
            should_compare_results=False,
        )
        runner.print_row(
            {
                "job": f"`{name}`",
                "command": format_ratio(basketry_times[0] / scipy_time),
                "Python": format_ratio(basketry_times[1] / scipy_time),
            }
        )

    for command, keywords in COMMANDS:
        if not runner.filter_jobs([command]):
            continue
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in keywords.items()
        ]
        time_command(" ".join([command, *flags]), [command, "lines.parquet", *flags], command, keywords)
    item = str(lines[ITEM_COLUMN].iloc[0])
    time_command(
        "recommend --from",
        ["recommend", "--from", "lines.parquet", "--with", item],
        "recommend",
        {"with_": item},
    )


def run_workbook(runner: BenchmarkRunner) -> None:
    """Mining and writing 300,000 rules to .xlsx, compared with polars' `write_excel` of the mined table."""
    input_path = prepare_dat_file(runner, "onlineretail" if runner.data_directory else "shop")
    write_rules = partial(
        run_cli,
        "rules",
        input_path,
        f"--min-support={40 if runner.data_directory else 3}",
        "--max-length=3",
        "--top=300000",
        "-o",
    )
    write_rules("out.parquet")
    basketry_time, polars_time = runner.time_jobs(
        partial(write_rules, "ours.xlsx"),
        partial(pl.read_parquet("out.parquet").write_excel, "theirs.xlsx"),
        should_compare_results=False,
    )
    runner.print_row(
        {
            "polars": format_duration(polars_time),
            "basketry": format_duration(basketry_time),
            "ratio": format_ratio(polars_time / basketry_time),
        }
    )
