"""Type I error rate and power of the adjustment for time and store."""

import basketry
import numpy as np
import pandas as pd

from .datasets import generate_shop, load_online_retail
from .harness import BenchmarkRunner

PERMUTATION_COUNT = 20
#: A product is frequent enough to expect a companion with this many baskets.
MIN_PRODUCT_BASKETS = 30


def load_sales(runner: BenchmarkRunner) -> dict[str, tuple[pd.DataFrame, int]]:
    """Returns each data set's lines, with its minimum count for pairs."""
    if not runner.data_directory:
        orders, items = generate_shop(20_000, 300, 6)
        days, stores = orders * 364 // 20_000, orders % 5
        # A third of the items are replaced in summer, and another third differ by store.
        items += 300 * np.select([items % 3 == 0, items % 3 == 1], [abs(days - 182) < 60, stores % 2])
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
        lines = {
            "order": orders,
            "item": items,
            "customer": orders * 7 % 2003,
            "date": dates,
            "store": stores,
        }
        return {"shop": (pd.DataFrame(lines), 10)}
    retail = load_online_retail(runner)[["InvoiceNo", "Description", "CustomerID", "InvoiceDate"]]
    retail = retail.set_axis(["order", "item", "customer", "date"], axis=1)
    journey = pd.read_parquet(runner.data_directory / "journey" / "lines.parquet").query("quantity > 0")
    journey = journey[["basket_id", "product_id", "household_id", "transaction_timestamp", "store_id"]]
    return {
        "Online Retail": (retail.assign(date=pd.to_datetime(retail["date"])), 20),
        "journey": (journey.set_axis(["order", "item", "customer", "date", "store"], axis=1), 10),
    }


def read_lines(lines: pd.DataFrame) -> basketry.Baskets:
    return basketry.read(lines, basket="order", item="item")


def compute_weeks(lines: pd.DataFrame) -> "pd.Series[int]":
    return pd.Series(
        lines.groupby("order")["date"].transform("first").dt.to_period("W").factorize()[0], lines.index
    )


def permute_items(lines: pd.DataFrame, cells: "pd.Series[int]", seed: int) -> pd.DataFrame:
    """Permutes the items among the lines of each cell, which keeps its rates and removes every association."""
    keys = np.random.default_rng(seed).random(len(lines))
    items = lines["item"].array.copy()
    items[np.argsort(cells.to_numpy(), kind="stable")] = items[np.lexsort([keys, cells.to_numpy()])]
    return lines.assign(item=items)


def count_findings(baskets: basketry.Baskets) -> list[int]:
    """Counts the significant rules, substitutes and next-visit rules, and the companions."""
    results = [
        baskets.rules(significant=True),
        baskets.pairs(substitutes=True),
        baskets.next(significant=True),
    ]
    return [*map(len, results), len(baskets.companions())]


def find_planted_pairs(lines: pd.DataFrame) -> str:
    """Adds a pair that sells all year and one that sells in eight weeks, each in about 40 baskets."""
    rng, orders = (
        np.random.default_rng(1),
        lines.assign(item=lines["item"].astype(str)).drop_duplicates("order"),
    )
    planted_lines = [lines.assign(item=lines["item"].astype(str))]
    for name, candidates in [("all year", orders), ("seasonal", orders[compute_weeks(orders) < 8])]:
        sample = candidates.iloc[rng.choice(len(candidates), 200, replace=False)]
        planted_lines += [sample[:120].assign(item=f"{name} a"), sample[80:].assign(item=f"{name} b")]
    rules = (
        read_lines(pd.concat(planted_lines))
        .pairs(lhs=["all year a", "seasonal a"], significant=True)
        .to_pandas()
    )
    return f"{(rules['lhs1'].str[:-1] + 'b' == rules['rhs']).sum()} of 2"


def compute_coverage(baskets: basketry.Baskets, **options: str) -> str:
    products = set(baskets.itemsets(MIN_PRODUCT_BASKETS, max_length=1).to_pandas()["item1"])
    covered_products = set(baskets.companions(**options).to_pandas()["lhs1"])  # type: ignore[arg-type]
    return f"{len(products & covered_products) / len(products):.0%}"


def run_confounder_calibration(runner: BenchmarkRunner) -> None:
    """Findings with no options after permuting the items within weeks or stores, then the power that is kept."""
    datasets = load_sales(runner)
    for name in runner.filter_jobs(datasets):
        lines, _ = datasets[name]
        real_count = len(read_lines(lines).companions())
        for cell_name, cells in [("weeks", compute_weeks(lines)), ("stores", lines.get("store"))]:
            if cells is None:
                continue
            seeds = range(PERMUTATION_COUNT)
            counts = np.array(
                [count_findings(read_lines(permute_items(lines, cells, seed))) for seed in seeds]
            )
            clean_counts = [f"{count} of {PERMUTATION_COUNT}" for count in (counts[:, :3] == 0).sum(axis=0)]
            row = dict(zip(["no rule", "no substitute", "no next-visit rule"], clean_counts, strict=True))
            companions = f"{counts[:, 3].max()} of {real_count:,}"
            runner.print_row({"permuted": f"{name} within {cell_name}", **row, "most companions": companions})
    for name in runner.filter_jobs(datasets):
        lines, min_count = datasets[name]
        baskets = read_lines(lines.assign(week=compute_weeks(lines)))
        runner.print_row(
            {
                "data": f"{name} {min_count}",
                "pairs with no time or store": len(
                    baskets.pairs(min_count, significant=True, time="none", store="none")
                ),
                "with week strata": len(
                    baskets.pairs(min_count, significant=True, time="none", store="none", adjust_for="week")
                ),
                "by default": len(baskets.pairs(min_count, significant=True)),
                "planted pairs found": find_planted_pairs(lines),
                "products with a companion": compute_coverage(baskets),
                "with no time or store": compute_coverage(baskets, time="none", store="none"),
            }
        )
