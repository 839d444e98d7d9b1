"""Time and memory of each command when one input dimension is scaled by 10."""

import resource
import subprocess
import time

import numpy as np
import pandas as pd

from .datasets import generate_shop
from .harness import BenchmarkRunner, format_duration, format_ratio, measure_peak_memory

#: Base size of each dimension, in the parameter order of `write_lines`.
BASE_SIZES = {"baskets": 50_000, "products": 10_000, "customers": 2_000, "groups": 10, "length": 10}
COMMANDS = [
    "rules",
    "rules --by=store",
    "pairs --min-support=3 --significant",
    "pairs --substitutes",
    "pairs --value=amount --sort=value --top=20 --significant",
    "companions",
    "compare --by=store",
    "next",
    "recommend --with=1 --from",
    "recommend --next-basket --from",
    "items --value=amount",
    "items --by=store",
    "bundles --value=amount",
    "switching --within=category",
    "rules --join=segments.parquet --by=segment",
]
MAX_MEMORY_BYTES, TIMEOUT_SECONDS = 8 << 30, 120


def write_lines(
    path: str,
    basket_count: int,
    product_count: int,
    customer_count: int,
    group_count: int,
    mean_basket_size: int,
) -> None:
    order_ids, item_ids = generate_shop(basket_count, product_count, mean_basket_size)
    customer_ids = np.random.default_rng(2).integers(customer_count, size=basket_count)[order_ids]
    timestamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(order_ids, "min")
    columns = {"order_id": order_ids, "product": item_ids, "customer_id": customer_ids, "date": timestamps}
    attributes = {
        "store": customer_ids % group_count,
        "amount": 1.5 + item_ids % 7,
        "category": item_ids % 97,
    }
    pd.DataFrame(columns | attributes).to_parquet(path)


def measure_time_and_memory(command: str, path: str) -> tuple[float, int]:
    start = time.perf_counter()
    peak_bytes = measure_peak_memory(
        *command.split(), path, "-o", "out.parquet", timeout_seconds=TIMEOUT_SECONDS
    )
    return time.perf_counter() - start, peak_bytes


def run_scaling(runner: BenchmarkRunner) -> None:
    """Time and peak memory at the base size, then ratios with each dimension × 10. Limits: 8 GB and 120 s."""
    write_lines("usual.parquet", *BASE_SIZES.values())
    for dimension, size in BASE_SIZES.items():
        write_lines(f"{dimension}.parquet", *(BASE_SIZES | {dimension: 10 * size}).values())
    customer_ids = np.arange(10 * BASE_SIZES["customers"])
    pd.DataFrame({"customer_id": customer_ids, "segment": customer_ids % 3}).to_parquet("segments.parquet")
    original_limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, original_limits[1]))
    for command in runner.filter_jobs(COMMANDS):
        base_time, base_memory = measure_time_and_memory(command, "usual.parquet")
        cells: dict[str, object] = {
            "job": f"`{command}`",
            "usual": f"{format_duration(base_time)}, {base_memory / 1e6:.0f} MB",
        }
        for dimension in BASE_SIZES:
            try:
                scaled_time, scaled_memory = measure_time_and_memory(command, f"{dimension}.parquet")
                cells[dimension] = (
                    f"{format_ratio(scaled_time / base_time)}, {format_ratio(scaled_memory / base_memory)}"
                )
            except subprocess.CalledProcessError:
                cells[dimension] = "failed"
        runner.print_row(cells)
    resource.setrlimit(resource.RLIMIT_DATA, original_limits)
