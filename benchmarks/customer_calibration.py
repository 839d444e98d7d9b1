"""Calibration of the significance test when purchases are clustered by household."""

import basketry
import numpy as np
import pandas as pd

from .datasets import generate_shop
from .harness import BenchmarkRunner

RUN_COUNT = 20
MIN_COUNT = 10
#: Purchases are permuted within blocks of this many households, ranked by line count.
BLOCK_SIZE = 20
BASKET_COLUMN, ITEM_COLUMN, HOUSEHOLD_COLUMN = "basket_id", "product_id", "household_id"


def load_complete_journey(runner: BenchmarkRunner) -> pd.DataFrame:
    """Returns lines with household ids and timestamps: The Complete Journey, or synthetic without `--data`."""
    if runner.data_directory:
        return (
            pd.read_parquet(runner.data_directory / "journey/lines.parquet")
            .query("quantity > 0")
            .drop(columns="quantity")
        )
    basket_ids, item_ids = generate_shop(10_000, 300, 6)
    timestamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(basket_ids, "h")
    return pd.DataFrame(
        {
            BASKET_COLUMN: basket_ids,
            ITEM_COLUMN: item_ids,
            HOUSEHOLD_COLUMN: 1 + basket_ids % 200,
            "transaction_timestamp": timestamps,
        }
    )


def permute_households(lines: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Reassigns each household's purchases of a product to a household with a similar line count.

    Target baskets are sampled in proportion to their size. This preserves repeat purchases and removes all
    true associations.
    """
    rng = np.random.default_rng(seed)
    line_counts = lines[HOUSEHOLD_COLUMN].value_counts()
    ranks = lines[HOUSEHOLD_COLUMN].map(pd.Series(range(len(line_counts)), line_counts.index)).to_numpy()
    block_shifts = rng.integers(
        BLOCK_SIZE, size=(lines[ITEM_COLUMN].nunique(), len(line_counts) // BLOCK_SIZE + 1)
    )
    line_shifts = block_shifts[pd.factorize(lines[ITEM_COLUMN])[0], ranks // BLOCK_SIZE]
    block_starts = ranks // BLOCK_SIZE * BLOCK_SIZE
    target_ranks = block_starts + (ranks + line_shifts) % np.minimum(
        BLOCK_SIZE, len(line_counts) - block_starts
    )
    offsets = np.concatenate([[0], line_counts.to_numpy().cumsum()])
    sampled_indices = offsets[target_ranks] + rng.integers(line_counts.to_numpy()[target_ranks])
    target_baskets: pd.DataFrame = lines[[BASKET_COLUMN, HOUSEHOLD_COLUMN]].iloc[
        np.argsort(ranks, kind="stable")[sampled_indices]
    ]
    return target_baskets.assign(**{ITEM_COLUMN: lines[ITEM_COLUMN].to_numpy()})


def find_significant_pairs(lines: pd.DataFrame, customer_column: str = HOUSEHOLD_COLUMN) -> pd.DataFrame:
    pairs = basketry.read(lines, customer=customer_column).pairs(MIN_COUNT, significant=True).to_pandas()
    return pairs.astype({"lhs1": "int64", "rhs": "int64"}).query("lhs1 < rhs")


def find_multi_household_pairs(lines: pd.DataFrame, pairs: pd.DataFrame) -> set[tuple[int, int]]:
    """Returns the `pairs` bought by at least 20 households, each with under 20% of the pair's baskets."""
    unique_lines = lines[[BASKET_COLUMN, ITEM_COLUMN, HOUSEHOLD_COLUMN]].drop_duplicates()
    cooccurrences = (
        pairs[["lhs1", "rhs"]]
        .merge(unique_lines.rename(columns={ITEM_COLUMN: "lhs1"}))
        .merge(unique_lines.rename(columns={ITEM_COLUMN: "rhs"}))
    )
    household_statistics = (
        cooccurrences.groupby(["lhs1", "rhs", HOUSEHOLD_COLUMN])
        .size()
        .groupby(level=[0, 1])
        .agg(["size", "max", "sum"])
    )
    return set(
        household_statistics[
            (household_statistics["size"] >= 20)
            & (5 * household_statistics["max"] < household_statistics["sum"])
        ].index
    )


def run_customer_calibration(runner: BenchmarkRunner) -> None:
    """Significant pairs at `MIN_COUNT`, and significant rules of up to 3 items on 20 household permutations."""
    lines = load_complete_journey(runner)
    clustered_pairs, unclustered_pairs = find_significant_pairs(lines), find_significant_pairs(lines, "none")
    multi_household_pairs = find_multi_household_pairs(lines, unclustered_pairs)
    is_training = pd.factorize(lines[HOUSEHOLD_COLUMN])[0] % 2 == 0
    holdout_measures = (
        basketry.read(lines[~is_training])
        .measure(rules=find_significant_pairs(lines[is_training]), test=True)
        .to_pandas()
    )
    true_negative_count = sum(
        len(basketry.read(permute_households(lines, seed)).rules(MIN_COUNT, max_length=3, significant=True))
        == 0
        for seed in range(RUN_COUNT)
    )
    runner.print_row(
        {
            "pass with --customer none": len(unclustered_pairs),
            "pass": len(clustered_pairs),
            "on one household": (clustered_pairs["customers"] == 1).sum(),
            "hold in the other households": f"{((holdout_measures['p_value'] < 0.05) & (holdout_measures['adjusted_lift'] > 1)).mean():.1%}",
            "broad pairs kept": f"{len(multi_household_pairs & set(zip(clustered_pairs['lhs1'], clustered_pairs['rhs'], strict=True))) / max(len(multi_household_pairs), 1):.0%}",
            "moves with no significant rule": f"{true_negative_count} of {RUN_COUNT}",
        }
    )
