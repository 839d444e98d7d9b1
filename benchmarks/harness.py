"""Benchmark timing and Markdown table output."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeVar

T = TypeVar("T")
#: A job is not repeated after its cumulative run time reaches this limit.
TIME_BUDGET_SECONDS = 8


@dataclass
class BenchmarkRunner:
    data_directory: Path | None
    job_filter: str
    run_count: int
    chart_path: Path | None
    columns: list[str] = field(default_factory=list)

    def filter_jobs(self, jobs: Iterable[T]) -> list[T]:
        return [job for job in jobs if self.job_filter in str(job)]

    def time_jobs(self, *jobs: Callable[[], Any], should_compare_results: bool = True) -> list[float]:
        """Returns the minimum time of each job. Runs are interleaved, so that system load affects all
        equally.
        """
        durations: list[list[float]] = [[] for _ in jobs]
        results = set()
        for _ in range(self.run_count):
            for job, job_durations in zip(jobs, durations, strict=True):
                if sum(job_durations) < TIME_BUDGET_SECONDS:
                    start = time.perf_counter()
                    result = job()
                    job_durations.append(time.perf_counter() - start)
                    results.add(len(result) if hasattr(result, "__len__") else result)
                    del result
        if should_compare_results and len(results) > 1:
            sys.exit(f"the results differ: {results}")
        return [min(job_durations) for job_durations in durations]

    def print_row(self, cells: dict[str, object]) -> None:
        """Prints `cells` as a Markdown table row, preceded by a header if the keys differ from `columns`."""
        if list(cells) != self.columns:
            print("\n" * bool(self.columns) + "|", " | ".join(cells), "|\n" + "|---" * len(cells) + "|")
            self.columns = list(cells)
        print("|", " | ".join(map(str, cells.values())), "|", flush=True)

    def print_geometric_means(self, ratios: dict[str, list[float]]) -> None:
        means = {name: format_ratio(geometric_mean(values)) for name, values in ratios.items() if values}
        if means:
            self.print_row({**dict.fromkeys(self.columns, ""), self.columns[0]: "geometric mean", **means})


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 3 else f"{ratio:.1f}×" if ratio < 20 else f"{ratio:.0f}×"


def run_cli(*arguments: object, simd_level: str = "") -> str:
    argv = ["basketry", "--quiet", *map(str, arguments)]
    return subprocess.check_output(argv, text=True, env=os.environ | {"BASKETRY_SIMD": simd_level})


def measure_peak_memory(*arguments: object, timeout_seconds: float = 3600) -> int:
    """Returns the peak RSS of a CLI run, in bytes.

    A minimal wrapper process spawns the CLI, because a child inherits its parent's `ru_maxrss`.
    """
    code = (
        f"import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, timeout={timeout_seconds});"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    max_rss_output = subprocess.check_output(
        [sys.executable, "-c", code, "basketry", "-q", *map(str, arguments)]
    )
    return int(max_rss_output.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
