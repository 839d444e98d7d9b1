"""`recommend --from` against EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019)."""

import basketry
import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy import linalg
from scipy.sparse import csr_matrix

from .datasets import generate_shop, load_online_retail
from .harness import BenchmarkRunner

TOP_K = 5
PENALTIES = [10, 30, 100, 300, 1000, 3000]
#: EASE inverts an item-by-item matrix, so only this many of the most frequent items are used.
MAX_ITEMS = 4000


def load_datasets(runner: BenchmarkRunner) -> dict[str, tuple[npt.ArrayLike, npt.ArrayLike]]:
    """Returns the basket ids and item ids of each dataset's lines, in chronological order."""
    if not runner.data_directory:
        return {"shop": generate_shop(10_000, 300, 6)}
    retail = load_online_retail(runner)
    groceries = (
        pd.Series((runner.data_directory / "groceries_baskets.csv").read_text().splitlines())
        .str.split(",")
        .explode()
    )
    lines = pd.read_parquet(runner.data_directory / "journey/lines.parquet").query("quantity > 0")
    lines = lines.sort_values("transaction_timestamp", kind="stable")
    lines_with_types = lines.merge(
        pd.read_parquet(runner.data_directory / "journey/products.parquet")
    ).dropna(subset="product_type")
    return {
        "Online Retail": (retail["InvoiceNo"], retail["Description"]),
        "Groceries": (groceries.index, groceries),
        "Complete Journey, types": (lines_with_types["basket_id"], lines_with_types["product_type"]),
        "Complete Journey, products": (lines["basket_id"], lines["product_id"]),
    }


def split_train_test(
    basket_ids: npt.ArrayLike, item_ids: npt.ArrayLike
) -> tuple[csr_matrix, csr_matrix, npt.NDArray[np.int64]]:
    """Returns the training matrix, the test matrix and the held-out items.

    The first 80% of the baskets are the training set. The test set is the remaining baskets with at least 2
    items, with one random item held out from each.
    """
    row_indices, column_indices = (
        pd.factorize(np.asarray(basket_ids))[0],
        pd.factorize(np.asarray(item_ids), use_na_sentinel=False)[0],
    )
    incidence = (csr_matrix((np.ones(len(row_indices)), (row_indices, column_indices))) > 0).astype(
        np.float32
    )
    incidence = incidence[:, np.argsort(-incidence.getnnz(axis=0))[:MAX_ITEMS]]
    train_matrix, test_matrix = (
        incidence[: incidence.shape[0] * 4 // 5],
        incidence[incidence.shape[0] * 4 // 5 :],
    )
    test_matrix = test_matrix[test_matrix.getnnz(axis=1) > 1]
    held_out_indices = test_matrix.indptr[:-1] + np.random.default_rng(0).integers(
        np.diff(test_matrix.indptr)
    )
    held_out_items = test_matrix.indices[held_out_indices].astype(np.int64)
    test_matrix.data[held_out_indices] = 0
    test_matrix.eliminate_zeros()
    return train_matrix[train_matrix.getnnz(axis=1) > 0], test_matrix, held_out_items


def compute_hit_rate(
    scores: npt.NDArray[np.float32], test_matrix: csr_matrix, held_out_items: npt.NDArray[np.int64]
) -> float:
    scores[test_matrix.nonzero()] = -np.inf
    return float(
        (
            (scores >= scores[np.arange(len(held_out_items)), held_out_items][:, None]).sum(axis=1) <= TOP_K
        ).mean()
    )


def fit_ease(train_matrix: csr_matrix, penalty: float) -> npt.NDArray[np.float32]:
    inverse = linalg.inv(
        (train_matrix.T @ train_matrix).toarray() + penalty * np.eye(train_matrix.shape[1], dtype=np.float32)
    )
    return np.asarray(np.eye(len(inverse)) - inverse / np.diag(inverse), np.float32)


def read_baskets(incidence: csr_matrix) -> basketry.Baskets:
    return basketry.read(
        pd.DataFrame(dict(zip(["order", "item"], incidence.nonzero(), strict=True))), layout="long"
    )


def run_recommendation(runner: BenchmarkRunner) -> None:
    """Hit rate at 5 for one held-out item per basket, on the latest 20% of the baskets."""
    datasets = load_datasets(runner)
    for name in runner.filter_jobs(datasets):
        train_matrix, test_matrix, held_out_items = split_train_test(*datasets[name])
        recommendations = (
            read_baskets(test_matrix).recommend(from_=read_baskets(train_matrix), top=TOP_K).to_pandas()
        )
        basketry_hit_rate = (
            recommendations["item"] == held_out_items[recommendations["basket"]]
        ).sum() / len(held_out_items)
        ease_hit_rate = max(
            compute_hit_rate(test_matrix @ fit_ease(train_matrix, penalty), test_matrix, held_out_items)
            for penalty in PENALTIES
        )
        popularity_hit_rate = compute_hit_rate(
            np.tile(np.float32(train_matrix.getnnz(axis=0)), (len(held_out_items), 1)),
            test_matrix,
            held_out_items,
        )
        hit_rates = {
            "best sellers": popularity_hit_rate,
            "EASE at its best penalty": ease_hit_rate,
            "basketry": basketry_hit_rate,
        }
        runner.print_row(
            {"data": name}
            | {key: f"{rate:.1%}" for key, rate in hit_rates.items()}
            | {"ratio": f"{basketry_hit_rate / ease_hit_rate:.3f}"}
        )
