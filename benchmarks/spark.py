"""Spark benchmarks: run time compared with MLlib, and shuffle size."""

import os
import sys
import time
from functools import partial
from typing import Any

import basketry.spark
import numpy as np
import pyarrow as pa
from basketry import _native
from pyspark.ml import fpm
from pyspark.sql import DataFrame, SparkSession

from .datasets import Job, generate_shop, load_baskets, select_jobs, to_basket_lists
from .harness import BenchmarkRunner, format_duration, format_ratio


def count_itemsets(module: Any, frame: DataFrame, min_support: float) -> int:
    return int(module.FPGrowth(minSupport=min_support).fit(frame).freqItemsets.count())


def run_spark(runner: BenchmarkRunner) -> None:
    """`FPGrowth.fit` and a count of `freqItemsets`, on `local[2]` with the frame cached."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "driver.memory": "8g",
        "driver.extraJavaOptions": "-Xss64m",
    }
    builder = SparkSession.builder.master("local[2]").config(
        map={f"spark.{name}": value for name, value in settings.items()}
    )
    with builder.getOrCreate() as session:
        public_jobs = [
            Job("onlineretail", 100),
            Job("onlineretail", 45),
            Job("retail", 3),
            Job("chess", 1000),
        ]
        for job in select_jobs(runner, public_jobs, [Job("shop", 3), Job("survey", 300)]):
            baskets = load_baskets(runner, job.dataset)
            frame = session.createDataFrame(pa.table({"items": baskets})).repartition(2).cache()
            min_support = (job.min_count - 0.5) / frame.count()
            count_itemsets(basketry.spark, frame, 0.99)
            basketry_time, mllib_time = runner.time_jobs(
                *(partial(count_itemsets, module, frame, min_support) for module in (basketry.spark, fpm))
            )
            runner.print_row(
                {
                    "job": job,
                    "MLlib": format_duration(mllib_time),
                    "basketry": format_duration(basketry_time),
                    "ratio": format_ratio(mllib_time / basketry_time),
                }
            )


def run_shuffle(runner: BenchmarkRunner) -> None:
    """Uncompressed size of the shuffle blocks, and the slowest group's fraction of the total mining time."""
    for job in select_jobs(
        runner, [Job("retail", 5), Job("onlineretail", 45), Job("large shop", 20)], [Job("large shop", 20)]
    ):
        baskets = pa.array(
            to_basket_lists(generate_shop(1_000_000, 100_000, 10))
            if job.dataset == "large shop"
            else load_baskets(runner, job.dataset)
        )
        items, offsets = baskets.values.to_numpy(), baskets.offsets.to_numpy().astype(np.int64)
        item_counts = np.bincount(items)
        is_frequent = item_counts >= job.min_count
        item_ids = np.where(is_frequent, is_frequent.cumsum() - 1, -1).astype(np.uint32)[items]
        for group_count in [8, 64, 512]:
            plan = _native.ClusterPlan(
                list(map(str, range(is_frequent.sum()))),
                item_counts[is_frequent].tolist(),
                len(baskets),
                job.min_count,
                group_count,
                True,
                None,
            )
            offset_chunks = (offsets[start : start + 100_001] for start in range(0, len(baskets), 100_000))
            blocks = list(
                zip(
                    *(
                        plan.route_baskets((chunk - chunk[0], item_ids[chunk[0] : chunk[-1]]))
                        for chunk in offset_chunks
                    ),
                    strict=True,
                )
            )
            group_sizes, durations = [sum(map(len, group_blocks)) for group_blocks in blocks], []
            for group_index, group_blocks in enumerate(blocks):
                start = time.process_time()
                plan.count_itemsets(group_index, list(group_blocks), {})
                durations.append(time.process_time() - start)
            cells = {
                "job": job,
                "groups": group_count,
                "bytes a line": f"{sum(group_sizes) / len(items):.1f}",
            }
            runner.print_row(
                cells
                | {
                    "largest group's bytes": f"{max(group_sizes) / sum(group_sizes):.2%}",
                    "slowest group's time": f"{max(durations) / sum(durations):.2%}",
                }
            )
