"""The accuracy of `switching`, `recommend --next-basket` and `bundles` on held-out data, and the null of `items`."""

from pathlib import Path

import basketry
import numpy as np
import pandas as pd

from .harness import BenchmarkRunner

TOP_SUBSTITUTES, TOP_ITEMS, RUN_COUNT = 3, 10, 20


def list_switches(lines: pd.DataFrame, category: str) -> pd.DataFrame:
    """Returns each change of product between a household's successive visits with one product of a category."""
    purchases = lines[lines.groupby(["basket_id", category])["product_id"].transform("size") == 1]
    purchases = purchases.sort_values("transaction_timestamp", kind="stable")
    previous_items = purchases.groupby(["household_id", category])["product_id"].shift(fill_value=-1)
    switches = pd.DataFrame({"item": previous_items, "substitute": purchases["product_id"]})
    return switches[(switches["item"] >= 0) & (switches["item"] != switches["substitute"])]


def measure_switching(runner: BenchmarkRunner, directory: Path) -> None:
    lines = pd.read_parquet(directory / "lines.parquet").query("quantity > 0")
    catalog = pd.read_parquet(directory / "products.parquet")
    households = lines["household_id"].unique()
    for category in ["product_category", "product_type"]:
        ratios = []
        for seed in range(5):
            is_training = lines["household_id"].isin(np.random.default_rng(seed).permutation(households)[::2])
            baskets = basketry.read(lines[is_training], catalog=directory / "products.parquet")
            predictions = baskets.switching(category, TOP_SUBSTITUTES).to_pandas()
            products = catalog[["product_id", category]].dropna()
            counts = lines[is_training].merge(products).value_counts([category, "product_id"]).reset_index()
            leaders = (
                counts.groupby(category)
                .head(TOP_SUBSTITUTES + 1)
                .rename(columns={"product_id": "substitute"})
            )
            baseline = counts.rename(columns={"product_id": "item"}).merge(leaders, on=category)
            baseline = baseline.query("item != substitute").groupby("item").head(TOP_SUBSTITUTES)
            switches = list_switches(lines[~is_training].merge(products), category)
            hit_counts = [len(switches.merge(top[["item", "substitute"]])) for top in [predictions, baseline]]
            ratios.append(hit_counts[0] / hit_counts[1])
        cells = {"mean": np.mean(ratios), "lowest": min(ratios), "highest": max(ratios)}
        runner.print_row({"switching within": category} | {key: f"{cells[key]:.3f}×" for key in cells})


def measure_next_basket(runner: BenchmarkRunner, directory: Path) -> None:
    for name in ["tafeng", "dunnhumby"]:
        history, future = (
            pd.read_parquet(directory / f"{name}_{part}.parquet") for part in ["history", "future"]
        )
        predictions = basketry.read(history).recommend(next_basket=True, top=TOP_ITEMS).to_pandas()
        predictions = predictions.rename(columns={"customer": "user_id", "item": "product_id"})
        popularity = history["product_id"].value_counts()
        best_sellers = (
            future[["user_id"]]
            .drop_duplicates()
            .merge(popularity.index[:TOP_ITEMS].to_frame(index=False), how="cross")
        )
        own_counts = history.value_counts(["user_id", "product_id"]).reset_index()
        candidates = own_counts.merge(best_sellers, how="outer").fillna(0)
        candidates["count"] += candidates["product_id"].map(popularity) / len(history)
        baseline = candidates.sort_values("count", ascending=False).groupby("user_id").head(TOP_ITEMS)
        hits = [
            future.merge(top, how="left", indicator=True)["_merge"] == "both"
            for top in [predictions, baseline]
        ]
        recall, baseline_recall = (
            is_hit.groupby(future["user_id"].to_numpy()).mean().mean() for is_hit in hits
        )
        runner.print_row(
            {
                "next basket": name,
                "Recall@10": f"{recall:.4f}",
                "personal frequency": f"{baseline_recall:.4f}",
                "ratio": f"{recall / baseline_recall:.3f}×",
                "probabilities over hits": f"{predictions['probability'].sum() / hits[0].sum():.2f}",
            }
        )


def measure_item_null(runner: BenchmarkRunner, directory: Path) -> None:
    baskets = basketry.read(directory / "lines.parquet", catalog=directory / "products.parquet")
    households = pd.read_parquet(directory / "lines.parquet")[["household_id"]].drop_duplicates()
    for level in [None, "product_category"]:
        cells: dict[str, object] = {"random groups of households": level or "product"}
        for fractions in [[0.5, 0.5], [0.05, 0.95], [0.1] * 10]:
            clean_count = 0
            for seed in range(RUN_COUNT):
                groups = np.random.default_rng(seed).choice(len(fractions), len(households), p=fractions)
                rows = baskets.items(join=households.assign(group=groups), by="group", level=level, top=1)
                clean_count += rows.to_pandas()["change"][0] not in ("higher", "lower")
            cells[f"{len(fractions)}, the smallest {fractions[0]:.0%}"] = f"{clean_count} of {RUN_COUNT}"
        runner.print_row(cells)


def measure_bundles(runner: BenchmarkRunner, path: Path) -> None:
    baskets = basketry.read(path, item="Description")
    for price in [None, "UnitPrice"]:
        bundles = baskets.bundles(where="InvoiceDate<2011-06-05", price=price)
        held_count = baskets.measure(rules=bundles, where="InvoiceDate>=2011-06-05").to_pandas()["held"].sum()
        runner.print_row(
            {"bundles by": "money" if price else "count", "held": f"{held_count} of {len(bundles)}"}
        )


def run_retail(runner: BenchmarkRunner) -> None:
    """Held-out accuracy against simple baselines, and runs with no false difference. It requires `--data`."""
    if runner.data_directory is None:
        raise SystemExit("the suite 'retail' requires --data")
    jobs = {
        "switching": (measure_switching, "journey"),
        "next-basket": (measure_next_basket, "next_basket"),
        "items": (measure_item_null, "journey"),
        "bundles": (measure_bundles, "online_retail.csv.gz"),
    }
    for name in runner.filter_jobs(jobs):
        measure, path = jobs[name]
        measure(runner, runner.data_directory / path)
