"""Type I error rate and power of the significance test."""

import basketry
import numpy as np
import pandas as pd

from .change_calibration import run_change_calibration
from .confounder_calibration import run_confounder_calibration
from .customer_calibration import run_customer_calibration
from .datasets import Lines, generate_shop, load_online_retail
from .harness import BenchmarkRunner

SHUFFLE_COUNT = 20


def deduplicate_lines(lines: Lines) -> Lines:
    item_count = int(lines[1].max()) + 1
    return np.divmod(np.unique(lines[0].astype(np.int64) * item_count + lines[1]), item_count)


def shuffle_lines(lines: Lines, seed: int, round_count: int = 30) -> Lines:
    """Swap randomization: exchanges items between baskets, preserving basket sizes and item counts."""
    rng, (basket_ids, items) = np.random.default_rng(seed), (lines[0], lines[1].copy())
    item_count = int(items.max()) + 1
    incidence = np.zeros((basket_ids.max() + 1) * item_count, bool)
    incidence[basket_ids * item_count + items] = True
    for _ in range(round_count):
        swap_pairs = rng.permutation(len(items))[: len(items) // 2 * 2].reshape(2, -1)
        target_cells = basket_ids[swap_pairs] * item_count + items[swap_pairs[::-1]]
        has_conflict = pd.Series(target_cells.ravel()).duplicated(keep=False).to_numpy().reshape(2, -1)
        is_valid_swap = ~(incidence[target_cells] | has_conflict).any(axis=0)
        swap_pairs = swap_pairs[:, is_valid_swap]
        incidence[basket_ids[swap_pairs] * item_count + items[swap_pairs]] = False
        incidence[target_cells[:, is_valid_swap]] = True
        items[swap_pairs] = items[swap_pairs[::-1]]
    return basket_ids, items


def read_baskets(lines: Lines) -> basketry.Baskets:
    return basketry.read(pd.DataFrame({"order": lines[0], "item": lines[1]}))


def compute_null_statistics(lines: Lines, min_count: int, seed: int) -> tuple[int, float, float]:
    """Returns the significant rule count, median lift and median adjusted lift for one shuffle of `lines`.

    The medians are over rules between the 40 most frequent items.
    """
    baskets = read_baskets(shuffle_lines(lines, seed))
    false_positive_count = len(baskets.rules(min_count, max_length=3, significant=True))
    # Select by item count: selecting by rule count would bias lift upward.
    frequent_items = np.argsort(-np.bincount(lines[1]))[:40].tolist()
    rules = (
        baskets.pairs(lhs=frequent_items, rhs=frequent_items, test=True)
        .to_pandas()
        .query("lhs1 in @frequent_items")
    )
    return false_positive_count, rules["lift"].median(), rules["adjusted_lift"].median()


def detect_planted_effects(lines: Lines, min_count: int) -> dict[str, bool]:
    """Adds a pair and a three-way interaction to shuffled `lines`, and returns which are significant."""
    rng, (basket_ids, items) = np.random.default_rng(1), shuffle_lines(lines, 0)
    (item_a, item_b, item_x, item_y, item_z), uniform_samples = (
        items.max() + 1 + np.arange(5),
        rng.random((5, basket_ids.max() + 1)),
    )
    has_a, has_x, has_y = uniform_samples[0] < 0.1, uniform_samples[1] < 0.2, uniform_samples[2] < 0.2
    planted_masks = {
        item_a: has_a,
        item_b: uniform_samples[3] < np.where(has_a, 0.5, 0.05),
        item_x: has_x,
        item_y: has_y,
        item_z: uniform_samples[4] < np.where(has_x & has_y, 0.6, 0.05),
    }
    basket_ids = np.concatenate([basket_ids, *map(np.flatnonzero, planted_masks.values())])
    items = np.concatenate([items, *(np.full(mask.sum(), item) for item, mask in planted_masks.items())])
    rows = (
        read_baskets((basket_ids, items))
        .rules(min_count, max_length=3, significant=True)
        .to_arrow()
        .to_pylist()
    )
    significant_rules = {(frozenset({row["lhs1"], row.get("lhs2")} - {None}), row["rhs"]) for row in rows}
    return {
        "pair": (frozenset([item_a]), item_b) in significant_rules,
        "three-way effect": (frozenset([item_x, item_y]), item_z) in significant_rules,
        "pair with a bystander": any(rhs == item_b and lhs > {item_a} for lhs, rhs in significant_rules),
    }


def run_calibration(runner: BenchmarkRunner) -> None:
    """Rules of up to 3 items on 20 margin-preserving shuffles, then detection of planted effects."""
    datasets = {"shop": (generate_shop(10_000, 300, 6), 5)}
    if runner.data_directory:
        groceries = (
            pd.Series((runner.data_directory / "groceries_baskets.csv").read_text().splitlines())
            .str.split(",")
            .explode()
        )
        retail = load_online_retail(runner)
        datasets = {
            "Groceries": ((groceries.index.to_numpy(), pd.factorize(groceries)[0]), 5),
            "Online Retail": (
                (pd.factorize(retail["InvoiceNo"])[0], pd.factorize(retail["Description"])[0]),
                50,
            ),
        }
    for name in runner.filter_jobs(datasets):
        lines, min_count = deduplicate_lines(datasets[name][0]), datasets[name][1]
        false_positive_counts, lifts, adjusted_lifts = np.transpose(
            [compute_null_statistics(lines, min_count, seed) for seed in range(SHUFFLE_COUNT)]
        )
        cells: dict[str, object] = {
            "data": f"{name} {min_count}",
            "shuffles with no significant rule": f"{(false_positive_counts == 0).sum()} of {SHUFFLE_COUNT}",
        }
        cells |= {
            "median lift": f"{np.median(lifts):.2f}",
            "median adjusted lift": f"{adjusted_lifts.min():.3f} to {adjusted_lifts.max():.3f}",
        }
        runner.print_row(
            cells
            | {
                effect: "found" if is_detected else "not found"
                for effect, is_detected in detect_planted_effects(lines, min_count).items()
            }
        )

    run_customer_calibration(runner)

    run_change_calibration(runner)

    run_confounder_calibration(runner)
