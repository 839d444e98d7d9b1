"""Long-layout files: load time compared with polars, follow-up queries, and scaling of time and memory."""

import timeit
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import basketry
import pandas as pd
import polars as pl

from .datasets import generate_shop, to_named_frame
from .harness import BenchmarkRunner, format_duration, format_ratio, measure_peak_memory, run_cli


@dataclass
class SalesData:
    #: The basket, item, customer, store and time columns.
    columns: list[str]
    read_options: dict[str, Any]
    #: The keywords of each follow-up query.
    queries: list[dict[str, Any]]


def read_with_polars(path: str) -> pl.DataFrame:
    lines = pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)
    return lines.group_by("order").agg("product").collect()


def run_loading(runner: BenchmarkRunner) -> None:
    """Loading 10 million lines. polars only reads and groups them; basketry also cleans and encodes the
    items.
    """
    lines = generate_shop(1_000_000, 100_000, 10)
    frame_factories = {
        "named items": lambda: to_named_frame(lines),
        "integer items": lambda: to_named_frame(lines).assign(product=lines[1]),
        "long names": lambda: to_named_frame(lines, "SET OF 3 RED RETROSPOT CAKE TINS, PANTRY DESIGN NO. {}"),
        "unsorted lines": lambda: to_named_frame(lines).sample(frac=1, random_state=1),
        "a million items": lambda: to_named_frame(generate_shop(1_000_000, 1_500_000, 10)),
    }
    for variant in runner.filter_jobs(frame_factories):
        frame = pl.from_pandas(frame_factories[variant]())
        frame.write_csv("lines.csv")
        frame.write_parquet("lines.parquet")
        for path in ["lines.csv", "lines.parquet"]:
            basketry_time, polars_time = runner.time_jobs(
                partial(basketry.read, path), partial(read_with_polars, path)
            )
            cells = {
                "job": f"{variant}, {Path(path).suffix[1:]}",
                "polars": format_duration(polars_time),
                "basketry": format_duration(basketry_time),
            }
            runner.print_row(dict(cells, ratio=format_ratio(polars_time / basketry_time)))


def run_scale(runner: BenchmarkRunner) -> None:
    """Time and peak memory for the CLI to mine the shortlist from a long-layout CSV file with 100,000 items."""
    sizes, jobs = [1, 10], []
    for size in sizes:
        with open(f"{size}.csv", "wb") as file:
            for chunk_index in range(size):
                order_ids, item_ids = generate_shop(1_000_000, 100_000, 10, seed=chunk_index)
                pl.DataFrame({"order": order_ids + chunk_index * 1_000_000, "product": item_ids}).write_csv(
                    file, include_header=chunk_index == 0
                )
        jobs.append(["rules", f"{size}.csv", "-o", "rules.csv"])
    durations = runner.time_jobs(*(partial(run_cli, *job) for job in jobs))
    for size, job, duration in zip(sizes, jobs, durations, strict=True):
        peak_bytes_per_line = f"{measure_peak_memory(*job) / size / 1e7:.1f}"
        runner.print_row(
            {
                "lines": f"{size}0 million",
                "time": format_duration(duration),
                "growth": format_ratio(duration / durations[0]),
                "peak bytes a line": peak_bytes_per_line,
            }
        )
        Path(f"{size}.csv").unlink()


def write_sales_files(runner: BenchmarkRunner) -> dict[str, SalesData]:
    """Writes each data set as `<name>.parquet` and `<name>.csv`, and returns their descriptions by name."""
    if runner.data_directory:
        journey_directory = runner.data_directory / "journey"
        retail_path = runner.data_directory / "online_retail.csv.gz"
        frames = {
            "journey": pd.read_parquet(journey_directory / "lines.parquet"),
            "Online Retail": pd.read_csv(
                retail_path, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"]
            ),
        }
        datasets = {
            "journey": SalesData(
                ["basket_id", "product_id", "household_id", "store_id", "transaction_timestamp"],
                {"catalog": journey_directory / "products.parquet"},
                [
                    {"where": "transaction_timestamp<2017-07-01"},
                    {"where": "department=GROCERY"},
                    {"where": "sales_value>3"},
                    {"by": "transaction_timestamp:quarter"},
                    {"level": "product_category"},
                    {"level": "department"},
                ],
            ),
            "Online Retail": SalesData(
                ["InvoiceNo", "Description", "CustomerID", "Country", "InvoiceDate"],
                {},
                [
                    {"where": "Country=France"},
                    {"where": "InvoiceDate<2011-07-01"},
                    {"by": "InvoiceDate:quarter"},
                    {"level": "StockCode"},
                ],
            ),
        }
    else:
        order_ids, item_ids = generate_shop(100_000, 10_000, 10)
        columns = {"order_id": order_ids, "product_id": item_ids, "customer_id": order_ids * 7 % 5003}
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(order_ids * 5, "min")
        frames = {"shop": pd.DataFrame(columns | {"store": order_ids % 20, "date": times})}
        queries = [{"where": "date<2024-07-01"}, {"by": "date:quarter"}]
        datasets = {"shop": SalesData(frames["shop"].columns.tolist(), {}, queries)}
    for name, frame in frames.items():
        frame.to_parquet(f"{name}.parquet")
        frame.to_csv(f"{name}.csv", index=False)
    return datasets


def group_sales_with_polars(path: str, columns: list[str]) -> pl.DataFrame:
    basket_column, item_column, *basket_level_columns = columns
    if path.endswith(".csv"):
        lines = pl.scan_csv(path, schema_overrides={"InvoiceNo": pl.String})
    else:
        lines = pl.scan_parquet(path)
    return lines.group_by(basket_column).agg(item_column, pl.col(basket_level_columns).first()).collect()


def run_sales_loading(runner: BenchmarkRunner) -> None:
    """Loading sales lines with no options. polars reads the basket, item, customer, store and time columns,
    and groups them by basket.
    """
    for name, dataset in write_sales_files(runner).items():
        for path in runner.filter_jobs([f"{name}.parquet", f"{name}.csv"]):
            basketry_time, polars_time = runner.time_jobs(
                partial(basketry.read, path),
                partial(group_sales_with_polars, path, dataset.columns),
                should_compare_results=False,
            )
            cells = {"polars": format_duration(polars_time), "basketry": format_duration(basketry_time)}
            runner.print_row({"job": path, **cells, "time ratio": format_ratio(basketry_time / polars_time)})


def run_follow_up(runner: BenchmarkRunner) -> None:
    """The shortlist with a new `where`, `by` or `level` after one load, against the same query repeated on its
    cached view.
    """
    for name, dataset in write_sales_files(runner).items():
        for query in runner.filter_jobs(dataset.queries):
            durations = []
            for _ in range(runner.run_count):
                mine_rules = partial(basketry.read(f"{name}.parquet", **dataset.read_options).rules, **query)
                durations.append(timeit.repeat(mine_rules, number=1, repeat=2))
            new_time, prepared_time = map(min, zip(*durations, strict=True))
            cells = {"prepared view": format_duration(prepared_time), "new view": format_duration(new_time)}
            runner.print_row(
                {"job": f"{name}, {query}", **cells, "time ratio": format_ratio(new_time / prepared_time)}
            )
