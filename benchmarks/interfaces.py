"""Every command through the command line, Python and the app, on data sets that were not profiled."""

import json
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import basketry
import pandas as pd

from .datasets import generate_shop
from .harness import BenchmarkRunner, format_duration, run_cli

Keywords = dict[str, object]


def load_histories(runner: BenchmarkRunner) -> dict[str, pd.DataFrame]:
    """Returns lines with the columns `customer_id`, `visit` and `product_id`, by data set."""
    if not runner.data_directory:
        order_ids, item_ids = generate_shop(20_000, 2_000, 8)
        return {
            "shop": pd.DataFrame(
                {"customer_id": order_ids % 1000, "visit": order_ids // 1000, "product_id": item_ids}
            )
        }
    groceries = pd.read_csv(runner.data_directory / "Groceries_dataset.csv").iloc[:, :3]
    frames = {
        "Groceries": groceries.assign(Date=pd.factorize(groceries["Date"], sort=True)[0]),
        "Ta-Feng": pd.read_parquet(runner.data_directory / "next_basket" / "tafeng_history.parquet"),
        "Dunnhumby": pd.read_parquet(runner.data_directory / "next_basket" / "dunnhumby_history.parquet"),
    }
    return {
        name: frame.set_axis(["customer_id", "visit", "product_id"], axis=1) for name, frame in frames.items()
    }


def write_history(history: pd.DataFrame) -> list[tuple[str, Keywords]]:
    """Writes lines.parquet, with the columns that some commands need, and returns a query of each command."""
    basket_ids = history.groupby(["customer_id", "visit"]).ngroup()
    item_codes = pd.factorize(history["product_id"])[0]
    history.drop(columns="visit").assign(
        basket_id=basket_ids,
        date=pd.Timestamp("2024-01-01") + pd.to_timedelta(history["visit"], "D"),
        segment=history["customer_id"] % 3,
        category=item_codes % 50,
        amount=1.0 + item_codes % 7,
    ).to_parquet("lines.parquet")
    first_item, second_item = map(str, history["product_id"].value_counts().index[:2])
    return [
        ("inspect", {}),
        ("rules", {}),
        ("rules", {"value": "amount", "sort": "excess_value", "top": 20}),
        ("pairs", {"min_support": 5}),
        ("itemsets", {"min_support": 0.001}),
        ("bundles", {}),
        ("items", {"by": "segment"}),
        ("companions", {}),
        ("switching", {"within": "category"}),
        ("recommend", {"with_": first_item}),
        ("recommend", {"next_basket": True}),
        ("next", {}),
        ("compare", {"by": "segment"}),
        ("measure", {"lhs": first_item, "rhs": second_item}),
    ]


@contextmanager
def start_app() -> Iterator[Callable[[str, Keywords], None]]:
    """Serves lines.parquet, and yields a function that requests the first page of a query's result."""
    argv = ["basketry", "ui", "lines.parquet", "--no-open", "--port", "0", "--quiet"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        url = server.stdout.readline().strip()

        def request_page(command: str, keywords: Keywords) -> None:
            options = {
                name.rstrip("_"): [] if value is True else [str(value)] for name, value in keywords.items()
            }
            message: dict[str, Any] = {"files": ["0"], "command": command, "options": options}
            route = "describe" if command == "inspect" else "query"
            if route == "query":
                message = {"query": message, "page": {"limit": 100, "needs_overview": True}}
            request = urllib.request.Request(
                url.replace("/?", f"/api/{route}?"),
                json.dumps(message).encode(),
                {"Content-Type": "application/json"},
            )
            with urllib.request.urlopen(request) as response:
                answer = json.loads(response.readlines()[-1])
            assert "result" in answer, answer

        try:
            yield request_page
        finally:
            server.terminate()


def time_app_query(command: str, keywords: Keywords) -> float:
    """Times the load and one query in a new server, which has no cached result."""
    with start_app() as request_page:
        start = time.perf_counter()
        request_page(command, keywords)
        return time.perf_counter() - start


def run_python_query(command: str, keywords: Keywords) -> object:
    result = getattr(basketry.read("lines.parquet"), command)(**keywords)
    return result if command == "inspect" else result.to_pandas()


def run_interfaces(runner: BenchmarkRunner) -> None:
    """Time of each command from a Parquet file: to Parquet, to a pandas frame, and to the app's first page."""
    histories = load_histories(runner)
    for name in runner.filter_jobs(histories):
        for command, keywords in write_history(histories[name]):
            flags = [
                f"--{option.rstrip('_').replace('_', '-')}" + ("" if value is True else f"={value}")
                for option, value in keywords.items()
            ]
            input_flags = ["--from"] * (command == "recommend") + ["lines.parquet"]
            output_flags = ["-o", "out.parquet"] * (command != "inspect")
            command_time, python_time = runner.time_jobs(
                partial(run_cli, command, *input_flags, *flags, *output_flags),
                partial(run_python_query, command, keywords),
                should_compare_results=False,
            )
            app_time = min(time_app_query(command, keywords) for _ in range(runner.run_count))
            runner.print_row(
                {
                    f"{name}, {len(histories[name]):,} lines": f"`{' '.join([command, *flags])}`",
                    "command": format_duration(command_time),
                    "Python": format_duration(python_time),
                    "app": format_duration(app_time),
                }
            )
