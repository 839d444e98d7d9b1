"""Compares the CLI with PyFIM. PyFIM's times exclude building its input lists."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fim
import pyarrow.parquet as pq

from .datasets import Job, load_baskets, prepare_dat_file, select_jobs
from .harness import BenchmarkRunner, format_duration, format_ratio, measure_peak_memory, run_cli

MINERS = [fim.eclat, fim.fpgrowth, partial(fim.fpgrowth, algo="d")]
SYNTHETIC_JOBS = [Job("shop", 3), Job("survey", 300)]


def build_fim_options(job: Job) -> dict[str, Any]:
    rule_options = (
        {"target": "r", "conf": 100 * job.min_confidence, "mode": "o", "zmin": 2}
        if job.min_confidence
        else {}
    )
    return {"supp": -job.min_count} | rule_options | ({"zmax": job.max_length} if job.max_length else {})


def make_pyfim_counters(runner: BenchmarkRunner, job: Job, **options: Any) -> list[Callable[[], int]]:
    baskets = load_baskets(runner, job.dataset)
    # PyFIM omits itemsets whose items all occur in every basket.
    omitted_count = (
        2 ** len(set(baskets[0]).intersection(*baskets)) - 1 if not options and not job.min_confidence else 0
    )

    def count_results(miner: Callable[..., Any]) -> int:
        return omitted_count + round(
            sum(miner(baskets, report="#", **build_fim_options(job), **options).values())
        )

    return [partial(count_results, miner) for miner in MINERS]


def make_cli_counter(
    runner: BenchmarkRunner, job: Job, *flags: object, thread_count: int = 1, simd_level: str = ""
) -> Callable[[], int]:
    path = prepare_dat_file(runner, job.dataset)
    return lambda: int(
        run_cli(
            "itemsets",
            path,
            *job.to_flags(),
            *flags,
            "--count",
            "--threads",
            thread_count,
            simd_level=simd_level,
        )
    )


def compare_counting(runner: BenchmarkRunner, jobs: list[Job]) -> dict[str, list[float]]:
    ratios = defaultdict(list)
    for job in jobs:
        cli_counters = [
            make_cli_counter(runner, job, simd_level=simd_level) for simd_level in ("", "avx2", "portable")
        ]
        default_time, avx2_time, portable_time, two_thread_time, *pyfim_times = runner.time_jobs(
            *cli_counters, make_cli_counter(runner, job, thread_count=2), *make_pyfim_counters(runner, job)
        )
        job_ratios = {
            "ratio": min(pyfim_times) / default_time,
            "AVX2": min(pyfim_times) / avx2_time,
            "portable": min(pyfim_times) / portable_time,
        }
        cells = {
            "job": job,
            "PyFIM": format_duration(min(pyfim_times)),
            "basketry": format_duration(default_time),
        }
        runner.print_row(
            cells
            | {name: format_ratio(ratio) for name, ratio in job_ratios.items()}
            | {"two threads": format_ratio(default_time / two_thread_time)}
        )
        for name, ratio in job_ratios.items():
            ratios[name].append(ratio)
    runner.print_geometric_means(ratios)
    return ratios


def run_count(runner: BenchmarkRunner) -> None:
    """Itemset counting on one thread, including process startup. The last column is the two-thread speedup."""
    job_parameters = [
        ("retail", 3),
        ("onlineretail", 45),
        ("bms2", 8),
        ("T10I4D100K", 5),
        ("chess", 600),
        ("chess", 1200),
        ("connect", 5000),
        ("mushroom", 300),
    ]
    jobs = select_jobs(runner, [Job(*job) for job in job_parameters], SYNTHETIC_JOBS)
    ratios = compare_counting(runner, jobs)
    if runner.chart_path:
        plot_ratios(runner.chart_path, list(map(str, jobs)), ratios)


def run_untuned(runner: BenchmarkRunner) -> None:
    """Same as `count`, with supports and datasets that were not used to tune the engine."""
    job_parameters = [
        ("retail", 8),
        ("retail", 100),
        ("onlineretail", 100),
        ("bms2", 30),
        ("T10I4D100K", 50),
        ("chess", 850),
        ("connect", 15000),
        ("mushroom", 40),
        ("journey-products", 6),
        ("journey-types", 12),
        ("journey-categories", 50),
        ("tafeng", 3),
        ("dunnhumby", 8),
        ("adult", 20),
    ]
    compare_counting(
        runner,
        select_jobs(
            runner,
            [*(Job(*job) for job in job_parameters), *SYNTHETIC_JOBS],
            [Job("shop", 30), Job("survey", 100)],
        ),
    )


def plot_ratios(path: Path, job_names: list[str], ratios: dict[str, list[float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, values), marker in zip(ratios.items(), "os^", strict=True):
        axes.scatter(values, job_names, marker=marker, label=name.replace("ratio", "default"), zorder=2)
    axes.axvline(8, color="gray", linestyle="--", label="goal")
    axes.set(xscale="log", xlabel="Times as fast as PyFIM, counting itemsets on one thread")
    axes.set_xticks([1, 2, 3, 5, 10, 20, 50], ["1×", "2×", "3×", "5×", "10×", "20×", "50×"])
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=110)


def run_closed(runner: BenchmarkRunner) -> None:
    """Closed and maximal itemset counting on one thread, including process startup."""
    public_jobs = [
        Job("retail", 3),
        Job("bms2", 8),
        Job("chess", 1200),
        Job("journey-types", 30),
        Job("tafeng", 3),
    ]
    ratios = []
    for job in select_jobs(runner, public_jobs, [Job("shop", 4), Job("survey", 800)]):
        for itemset_type in ["closed", "maximal"]:
            basketry_time, *pyfim_times = runner.time_jobs(
                make_cli_counter(runner, job, f"--{itemset_type}"),
                *make_pyfim_counters(runner, job, target=itemset_type[0]),
            )
            ratios.append(min(pyfim_times) / basketry_time)
            runner.print_row(
                {
                    "job": f"{job}, {itemset_type}",
                    "PyFIM": format_duration(min(pyfim_times)),
                    "basketry": format_duration(basketry_time),
                    "ratio": format_ratio(ratios[-1]),
                }
            )
    runner.print_geometric_means({"ratio": ratios})


def run_listing(runner: BenchmarkRunner) -> None:
    """Writing itemsets to .txt with `--sort none`, compared with counting them and copying the output file."""
    public_jobs = [
        Job("retail", 3),
        Job("onlineretail", 45),
        Job("bms2", 8),
        Job("T10I4D100K", 5),
        Job("chess", 1200),
        Job("mushroom", 300),
    ]
    for job in select_jobs(runner, public_jobs, [Job("shop", 3), Job("survey", 600)]):
        write_output = partial(
            run_cli,
            "itemsets",
            prepare_dat_file(runner, job.dataset),
            *job.to_flags(),
            "--sort",
            "none",
            "--threads",
            1,
            "-o",
            "sets.txt",
        )
        list_time, count_time, copy_time = runner.time_jobs(
            write_output,
            make_cli_counter(runner, job),
            partial(copy_file, "sets.txt"),
            should_compare_results=False,
        )
        cells = {
            "job": job,
            "size": f"{Path('sets.txt').stat().st_size / 1e6:.0f} MB",
            "count + copy": format_duration(count_time + copy_time),
        }
        runner.print_row(
            cells
            | {"list": format_duration(list_time), "cost": format_ratio(list_time / (count_time + copy_time))}
        )


def copy_file(path: str) -> None:
    """Copies `path` to a temporary file and renames it over copy.txt, as the CLI replaces its output file."""
    Path(shutil.copyfile(path, "copy.new")).replace("copy.txt")


def run_rules(runner: BenchmarkRunner) -> None:
    """Rules to Parquet with `--sort none --columns count,confidence` on one thread. PyFIM only counts them."""
    public_jobs = [Job("retail", 5, 0.5), Job("onlineretail", 40, 0.3, 3), Job("chess", 1800, 0.9)]
    for job in select_jobs(runner, public_jobs, [Job("shop", 4, 0.5), Job("survey", 1000, 0.8)]):
        flags = [
            "rules",
            prepare_dat_file(runner, job.dataset),
            *job.to_flags(),
            "--sort",
            "none",
            "--threads",
            1,
            "-o",
            "rules.parquet",
        ]
        write_output = partial(run_cli, *flags, "--columns", "count,confidence")
        counters = make_pyfim_counters(runner, job)
        basketry_time, *pyfim_times = runner.time_jobs(write_output, *counters, should_compare_results=False)
        rule_count = pq.read_metadata("rules.parquet").num_rows
        assert rule_count == counters[0](), "the results differ"
        cells = {
            "job": job,
            "rules": f"{rule_count:,}",
            "PyFIM": format_duration(min(pyfim_times)),
            "basketry": format_duration(basketry_time),
        }
        runner.print_row(
            cells
            | {
                "ratio": format_ratio(min(pyfim_times) / basketry_time),
                "peak, all columns": f"{measure_peak_memory(*flags) / 1e6:.0f} MB",
            }
        )
