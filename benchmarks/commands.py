"""Times each command and output format through the CLI and Python, without a baseline library."""

from functools import partial
from typing import Any

import basketry
import numpy as np
import pandas as pd

from .datasets import generate_shop, prepare_dat_file, to_named_frame
from .harness import BenchmarkRunner, format_duration, format_ratio, run_cli


def run_shortlist(runner: BenchmarkRunner) -> None:
    """Time for the CLI to mine the shortlist and write its HTML report."""
    dataset_names = (
        ["retail", "onlineretail", "bms2", "T10I4D100K", "chess", "connect", "mushroom"]
        if runner.data_directory
        else ["shop", "survey"]
    )
    paths = [runner.data_directory / "online_retail.csv.gz"] if runner.data_directory else []
    for path in runner.filter_jobs([*paths, *(prepare_dat_file(runner, name) for name in dataset_names)]):
        (duration,) = runner.time_jobs(partial(run_cli, "rules", path, "-o", "report.html"))
        runner.print_row({"file": path.name, "time": format_duration(duration)})


def to_flags(options: dict[str, Any]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()
    ]


def run_with_python(method: str, path: str, options: dict[str, Any], output_path: str) -> None:
    read_options = {name: options[name] for name in ("by", "value") if name in options}
    command_options = {name: value for name, value in options.items() if name not in read_options}
    getattr(basketry.read(path, **read_options), method)(**command_options).write(output_path)


def run_commands(runner: BenchmarkRunner) -> None:
    """Parquet input to file output, for 1,000 baskets and for 1 million baskets (10 million lines)."""
    sizes = {"small": (1_000, 100, 10), "large": (1_000_000, 2_000, 140)}
    for size, (basket_count, item_count, min_count) in sizes.items():
        frame = to_named_frame(generate_shop(basket_count, item_count, 10)).assign(
            store=lambda lines: lines["order"] // 1000, amount=2.5
        )
        frame.to_parquet(f"{size}.parquet")
        run_cli(
            "rules",
            f"{size}.parquet",
            "--min-support",
            min_count,
            "--top",
            100_000,
            "-o",
            f"{size}-rules.parquet",
        )
    exhaustive_options: dict[str, Any] = {"min_support": None}
    jobs: list[tuple[str, dict[str, Any], str]] = [
        ("rules", {}, "html"),
        *(
            ("rules", exhaustive_options, extension)
            for extension in ["csv", "parquet", "jsonl", "xlsx", "html"]
        ),
        ("rules", exhaustive_options | {"significant": True}, "csv"),
        ("rules", {"sort": "lift"}, "csv"),
        ("rules", {"sort": "value", "value": "amount"}, "csv"),
        ("itemsets", exhaustive_options, "txt"),
        ("itemsets", exhaustive_options | {"closed": True}, "csv"),
        ("pairs", {}, "parquet"),
        ("pairs", {"all": True}, "parquet"),
        ("pairs", {"substitutes": True}, "csv"),
        ("measure", {"lhs": "product 1", "rhs": "product 2", "test": True}, "csv"),
        ("measure", {"rules": None}, "csv"),
        ("recommend", {"rules": None}, "parquet"),
    ]
    for method, options, extension in runner.filter_jobs(jobs):
        cells: dict[str, object] = {
            "job": " ".join([method, *to_flags(options)]).replace("=None", ""),
            "to": extension,
        }
        for size, (_, _, min_count) in sizes.items():
            placeholder_values = {"min_support": min_count, "rules": f"{size}-rules.parquet"}
            effective_options, path, output_path = (
                {name: placeholder_values.get(name, value) for name, value in options.items()},
                f"{size}.parquet",
                f"out.{extension}",
            )
            durations = runner.time_jobs(
                partial(run_cli, method, path, *to_flags(effective_options), "-o", output_path),
                partial(run_with_python, method, path, effective_options, output_path),
                should_compare_results=False,
            )
            cells |= {
                f"{size}, {frontend}": format_duration(duration)
                for frontend, duration in zip(["command", "Python"], durations, strict=True)
            }
        runner.print_row(cells)
    if runner.filter_jobs(["by"]):
        benchmark_grouping(runner)


def benchmark_grouping(runner: BenchmarkRunner) -> None:
    frame = pd.read_parquet("large.parquet")
    grouped_baskets = basketry.read(frame, by="store", threads=1)
    partitions = [
        basketry.read(frame.iloc[row_indices], threads=1)
        for row_indices in np.split(np.arange(len(frame)), np.flatnonzero(np.diff(frame["store"])) + 1)
    ]
    grouped_time, separate_time = runner.time_jobs(
        partial(grouped_baskets.rules, 5), lambda: sum(len(partition.rules(5)) for partition in partitions)
    )
    runner.print_row(
        {
            "groups": len(partitions),
            "each alone": format_duration(separate_time),
            "with --by": format_duration(grouped_time),
            "cost": format_ratio(grouped_time / separate_time),
        }
    )
