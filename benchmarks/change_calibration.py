"""False positive rate and power of `compare` and `next`."""

import basketry
import numpy as np
import pandas as pd

from .customer_calibration import (
    BASKET_COLUMN,
    HOUSEHOLD_COLUMN,
    ITEM_COLUMN,
    RUN_COUNT,
    load_complete_journey,
)
from .harness import BenchmarkRunner

TIME_COLUMN = "transaction_timestamp"
#: Ids of the two planted products.
LHS_ITEM, RHS_ITEM = 1, 2
PLANTED_RATIO = 3


def find_changes(lines: pd.DataFrame) -> pd.DataFrame:
    return basketry.read(lines, by="group").compare().to_pandas().query("change in ('stronger', 'weaker')")


def run_change_calibration(runner: BenchmarkRunner) -> None:
    """20 runs under each null hypothesis, and one planted effect for each command."""
    lines = load_complete_journey(runner)
    lines = lines.assign(**{ITEM_COLUMN: lines[ITEM_COLUMN] + 10})
    visits = lines.groupby(BASKET_COLUMN, as_index=False).agg(
        **{HOUSEHOLD_COLUMN: (HOUSEHOLD_COLUMN, "first"), TIME_COLUMN: (TIME_COLUMN, "first")},
        size=(ITEM_COLUMN, "size"),
    )
    visits = visits.sort_values([HOUSEHOLD_COLUMN, TIME_COLUMN], ignore_index=True)
    item_lines, true_negative_counts = (
        lines[[BASKET_COLUMN, ITEM_COLUMN]],
        dict.fromkeys(["by basket", "by household", "by size", "visits shuffled"], 0),
    )
    for seed in range(RUN_COUNT):
        rng, household_ids = np.random.default_rng(seed), pd.factorize(visits[HOUSEHOLD_COLUMN])[0]
        uniform_samples = rng.random(len(visits))
        group_masks = [
            uniform_samples < 0.5,
            uniform_samples[household_ids] < 0.5,
            uniform_samples < np.where(visits["size"] > 5, 0.8, 0.2),
        ]
        for name, group_mask in zip(true_negative_counts, group_masks, strict=False):
            true_negative_counts[name] += find_changes(
                item_lines.merge(visits.assign(group=group_mask))
            ).empty
        shuffled_visits = visits.assign(
            **{TIME_COLUMN: visits[TIME_COLUMN].to_numpy()[np.lexsort([uniform_samples, household_ids])]}
        )
        true_negative_counts["visits shuffled"] += (
            len(basketry.read(item_lines.merge(shuffled_visits)).next(significant=True)) == 0
        )

    uniform_samples = np.random.default_rng(0).random((3, len(visits)))
    visits["group"], has_lhs = uniform_samples[0] < 0.5, uniform_samples[1] < 0.03

    def add_planted_items(has_rhs: "np.ndarray[tuple[int], np.dtype[np.bool_]]") -> pd.DataFrame:
        planted_lines = (
            visits.loc[mask, [BASKET_COLUMN]].assign(**{ITEM_COLUMN: item})
            for item, mask in [(LHS_ITEM, has_lhs), (RHS_ITEM, has_rhs)]
        )
        return pd.concat([item_lines, *planted_lines]).merge(visits)

    odds = 0.02 * np.where(has_lhs, np.where(visits["group"], 8 * PLANTED_RATIO, 8), 1)
    change = (
        find_changes(add_planted_items(uniform_samples[2] < odds / (1 + odds)))
        .query("change == 'stronger' and lhs1 == @LHS_ITEM")
        .iloc[0]
    )
    sequential_rules = (
        basketry.read(add_planted_items(uniform_samples[2] < np.where(np.roll(has_lhs, 1), 0.15, 0.02)))
        .next(significant=True)
        .to_pandas()
    )
    runner.print_row(
        {name: f"{run_count} of {RUN_COUNT}" for name, run_count in true_negative_counts.items()}
        | {
            f"a planted ratio of {PLANTED_RATIO}": f"{change['ratio']:.2f} ({change['ratio_low']:.2f} to {change['ratio_high']:.2f})",
            "a planted follow-up": "found"
            if len(sequential_rules.query("lhs1 == @LHS_ITEM and rhs == @RHS_ITEM"))
            else "not found",
        }
    )
