"""DataFrame-to-DataFrame mining, compared with PyFIM, SciPy and mlxtend."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import basketry
import basketry.mlxtend
import mlxtend.frequent_patterns
import numpy as np
import pandas as pd
import scipy.sparse

from .datasets import Job, load_long_frame, select_jobs
from .engine import MINERS, build_fim_options
from .harness import BenchmarkRunner, format_duration, format_ratio


def mine_with_pyfim(miner: Callable[..., Any], frame: pd.DataFrame, job: Job) -> pd.DataFrame:
    basket_ids, (item_ids, names) = pd.factorize(frame["order"])[0], pd.factorize(frame["product"])
    sort_indices = np.argsort(basket_ids, kind="stable")
    sorted_items, end_offsets = item_ids[sort_indices].tolist(), np.bincount(basket_ids).cumsum().tolist()
    baskets = [sorted_items[start:end] for start, end in pairwise([0, *end_offsets])]
    rules = pd.DataFrame(
        miner(baskets, report="ascl", **build_fim_options(job)),
        columns=["rhs", "lhs", "count", "support", "confidence", "lift"],
    )
    # Only `rhs` is decoded to names: decoding `lhs` would only increase PyFIM's time.
    return rules.assign(rhs=names.take(rules["rhs"].to_numpy()))


def build_incidence_matrix(frame: pd.DataFrame) -> tuple[Any, Any]:
    basket_ids, (item_ids, names) = pd.factorize(frame["order"])[0], pd.factorize(frame["product"])
    return scipy.sparse.csr_array((np.ones(len(item_ids), bool), (basket_ids, item_ids))), names


def mine_with_scipy(frame: pd.DataFrame) -> pd.DataFrame:
    matrix, names = build_incidence_matrix(frame)
    matrix, basket_count = matrix.astype(np.int32), matrix.shape[0]
    cooccurrence = (matrix.T @ matrix).tocoo()
    item_counts, is_off_diagonal = cooccurrence.diagonal().astype(float), cooccurrence.row != cooccurrence.col
    lhs, rhs, joint_counts = (
        cooccurrence.row[is_off_diagonal],
        cooccurrence.col[is_off_diagonal],
        cooccurrence.data[is_off_diagonal],
    )
    support, confidence, rhs_support = (
        joint_counts / basket_count,
        joint_counts / item_counts[lhs],
        item_counts[rhs] / basket_count,
    )
    columns = {
        "lhs": names.take(lhs),
        "rhs": names.take(rhs),
        "count": joint_counts,
        "support": support,
        "confidence": confidence,
    }
    return pd.DataFrame(
        columns
        | {
            "lift": confidence / rhs_support,
            "leverage": support - item_counts[lhs] / basket_count * rhs_support,
        }
    )


def mine_with_basketry(frame: pd.DataFrame, job: Job | None) -> pd.DataFrame:
    baskets = basketry.read(frame, basket="order", item="product")
    result = (
        baskets.rules(job.min_count, min_confidence=job.min_confidence, max_length=job.max_length)
        if job
        else baskets.pairs(sort="none")
    )
    return result.to_pandas()


def run_dataframes(runner: BenchmarkRunner) -> None:
    """Long DataFrame to rules (defaults: sorted, all cores) and to unsorted pairs. Baselines do not sort."""
    public_jobs = [
        Job("Online Retail", 200, 0.3),
        Job("Online Retail", 40, 0.3, 3),
        Job("retail", 5, 0.5),
        Job("chess", 1800, 0.9),
    ]
    ratios = []
    for job in select_jobs(runner, public_jobs, [Job("shop", 4, 0.5), Job("survey", 1000, 0.8)]):
        frame = load_long_frame(runner, job.dataset)
        basketry_time, *pyfim_times = runner.time_jobs(
            partial(mine_with_basketry, frame, job),
            *(partial(mine_with_pyfim, miner, frame, job) for miner in MINERS),
        )
        ratios.append(min(pyfim_times) / basketry_time)
        runner.print_row(
            {
                "job": job,
                "PyFIM": format_duration(min(pyfim_times)),
                "basketry": format_duration(basketry_time),
                "ratio": format_ratio(ratios[-1]),
            }
        )
    runner.print_geometric_means({"ratio": ratios})
    ratios = []
    public_datasets = ["Online Retail", "retail", "journey-types", "dunnhumby"]
    for dataset in runner.filter_jobs(public_datasets if runner.data_directory else ["shop"]):
        frame = load_long_frame(runner, dataset)
        basketry_time, scipy_time = runner.time_jobs(
            partial(mine_with_basketry, frame, None), partial(mine_with_scipy, frame)
        )
        ratios.append(scipy_time / basketry_time)
        runner.print_row(
            {
                "pairs of": dataset,
                "SciPy": format_duration(scipy_time),
                "basketry": format_duration(basketry_time),
                "ratio": format_ratio(ratios[-1]),
            }
        )
    runner.print_geometric_means({"ratio": ratios})


def mine_with_mlxtend_api(module: Any, frame: pd.DataFrame, job: Job) -> Any:
    # Offset both thresholds from exact ties, where mlxtend's floating-point comparison would differ.
    itemsets = module.fpgrowth(frame, (job.min_count - 0.5) / len(frame), use_colnames=True)
    return module.association_rules(itemsets, min_threshold=job.min_confidence - 1e-9)


def run_dropin(runner: BenchmarkRunner) -> None:
    """mlxtend's `fpgrowth` and then `association_rules` on a one-hot frame, with only the import changed."""
    public_jobs = [
        Job("Online Retail", 200, 0.5),
        Job("Online Retail", 100, 0.5),
        Job("T10I4D100K", 200, 0.5),
        Job("bms2", 100, 0.5),
        Job("mushroom", 2000, 0.9),
        Job("chess", 2500, 0.9),
    ]
    for job in select_jobs(runner, public_jobs, [Job("shop", 100, 0.2), Job("survey", 2500, 0.8)]):
        matrix, names = build_incidence_matrix(load_long_frame(runner, job.dataset))
        frame = pd.DataFrame(matrix.toarray(), columns=names.astype(str))
        basketry_time, mlxtend_time = runner.time_jobs(
            *(
                partial(mine_with_mlxtend_api, module, frame, job)
                for module in (basketry.mlxtend, mlxtend.frequent_patterns)
            )
        )
        runner.print_row(
            {
                "job": job,
                "mlxtend": format_duration(mlxtend_time),
                "basketry": format_duration(basketry_time),
                "ratio": format_ratio(mlxtend_time / basketry_time),
            }
        )
