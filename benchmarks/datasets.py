"""Benchmark datasets: public files from the `--data` directory, or synthetic baskets."""

import gzip
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .harness import BenchmarkRunner

#: Parallel arrays of basket ids and item ids, with one element per line.
Lines = tuple[NDArray[Any], NDArray[Any]]


def generate_shop(basket_count: int, item_count: int, mean_size: float, seed: int = 1) -> Lines:
    """Generates baskets with negative binomial sizes, long-tailed item frequencies and correlated item ids."""
    rng = np.random.default_rng(seed)
    sizes = 1 + rng.negative_binomial(2, 2 / (1 + mean_size), basket_count)
    basket_ids = np.repeat(np.arange(basket_count, dtype=np.int32), sizes)
    item_ids = (20 * ((item_count / 20 + 1) ** rng.random(len(basket_ids), np.float32) - 1)).astype(np.int32)
    for _ in range(2):
        bundle_indices = np.flatnonzero(rng.random(len(basket_ids) - 1, np.float32) < 0.2)
        item_ids[bundle_indices + 1] = item_ids[bundle_indices] + 1
    return basket_ids, item_ids % item_count


def generate_survey(case_count: int, column_count: int, seed: int = 1) -> Lines:
    """Generates dense data: one skewed binary response per case and column, from 5 latent classes."""
    rng = np.random.default_rng(seed)
    probabilities = rng.beta(0.4, 1.6, (5, column_count))[rng.integers(5, size=case_count)]
    item_ids = 2 * np.arange(column_count) + (rng.random((case_count, column_count)) < probabilities)
    return np.repeat(np.arange(case_count), column_count), item_ids.ravel()


def to_basket_lists(lines: Lines) -> list[list[int]]:
    starts = np.flatnonzero(np.diff(lines[0])) + 1
    return [sorted(set(basket.tolist())) for basket in np.split(lines[1], starts)]


GENERATORS = {
    "shop": lambda: generate_shop(100_000, 10_000, 10),
    "survey": lambda: generate_survey(10_000, 30),
}


def encode_lines(frame: pd.DataFrame, basket_columns: list[str], item_column: str) -> Lines:
    frame = frame.dropna(subset=item_column).sort_values(basket_columns)
    return frame.groupby(basket_columns).ngroup().to_numpy(), pd.factorize(frame[item_column])[0]


def load_journey_lines(item_column: str, directory: Path) -> Lines:
    lines = pd.read_parquet(directory / "journey/lines.parquet").query("quantity > 0")
    products = pd.read_parquet(directory / "journey/products.parquet")
    return encode_lines(lines.merge(products, on="product_id", how="left"), ["basket_id"], item_column)


def load_history_lines(name: str, directory: Path) -> Lines:
    history = pd.read_parquet(directory / f"next_basket/{name}_history.parquet")
    return encode_lines(history, ["user_id", "order_number"], "product_id")


#: The data sets of sales lines, each as a function of the data directory.
SALES_LOADERS = {
    "journey-products": partial(load_journey_lines, "product_id"),
    "journey-types": partial(load_journey_lines, "product_type"),
    "journey-categories": partial(load_journey_lines, "product_category"),
    "tafeng": partial(load_history_lines, "tafeng"),
    "dunnhumby": partial(load_history_lines, "dunnhumby"),
}


@dataclass(frozen=True)
class Job:
    dataset: str
    min_count: int
    min_confidence: float = 0
    max_length: int | None = None

    def __str__(self) -> str:
        confidence_label, length_label = (
            f", {self.min_confidence}" * bool(self.min_confidence),
            f", ≤ {self.max_length} items" * bool(self.max_length),
        )
        return f"{self.dataset} {self.min_count}{confidence_label}{length_label}"

    def to_flags(self) -> list[object]:
        flags: list[object] = ["--min-support", self.min_count]
        return (
            flags
            + ["--min-confidence", self.min_confidence] * bool(self.min_confidence)
            + ["--max-length", self.max_length] * bool(self.max_length)
        )


def select_jobs(runner: BenchmarkRunner, public_jobs: list[Job], synthetic_jobs: list[Job]) -> list[Job]:
    return runner.filter_jobs(public_jobs if runner.data_directory else synthetic_jobs)


def prepare_dat_file(runner: BenchmarkRunner, dataset: str) -> Path:
    """Writes `dataset` as plain text with one basket per line, unless the file exists, and returns its path."""
    path = Path(f"{dataset}.dat")
    if not path.exists():
        if runner.data_directory and dataset not in {*GENERATORS, *SALES_LOADERS}:
            path.write_bytes(gzip.decompress((runner.data_directory / f"{dataset}.dat.gz").read_bytes()))
            return path
        lines = (
            SALES_LOADERS[dataset](runner.data_directory)
            if runner.data_directory and dataset in SALES_LOADERS
            else GENERATORS[dataset]()
        )
        path.write_text("".join(" ".join(map(str, basket)) + "\n" for basket in to_basket_lists(lines)))
    return path


def load_baskets(runner: BenchmarkRunner, dataset: str) -> list[list[int]]:
    return [
        list(map(int, line.split()))
        for line in prepare_dat_file(runner, dataset).read_text().splitlines()
        if line.strip()
    ]


def to_named_frame(lines: Lines, name_template: str = "product {}") -> pd.DataFrame:
    names = pd.array([name_template.format(item) for item in range(lines[1].max() + 1)], "str")
    return pd.DataFrame({"order": lines[0], "product": names.take(lines[1])})


def load_online_retail(runner: BenchmarkRunner) -> pd.DataFrame:
    """Loads the lines with `Quantity > 0`, normalizing names as basketry does so that baselines get equal
    items.
    """
    assert runner.data_directory, "the Online Retail dataset requires --data"
    frame = (
        pd.read_csv(runner.data_directory / "online_retail.csv.gz", dtype={"InvoiceNo": str})
        .query("Quantity > 0")
        .dropna(subset="Description")
    )
    return frame.assign(Description=frame["Description"].str.upper().str.split().str.join(" ").astype("str"))


def load_long_frame(runner: BenchmarkRunner, dataset: str) -> pd.DataFrame:
    if dataset == "Online Retail":
        return load_online_retail(runner)[["InvoiceNo", "Description"]].set_axis(["order", "product"], axis=1)
    baskets = load_baskets(runner, dataset)
    return pd.DataFrame(
        {
            "order": np.repeat(np.arange(len(baskets)), list(map(len, baskets))),
            "product": np.concatenate(baskets),
        }
    )
