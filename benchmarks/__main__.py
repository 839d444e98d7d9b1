"""Benchmarks basketry against other libraries, checks that the results match, and prints time ratios."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from .harness import BenchmarkRunner

DEFAULT_SUITES = [
    "count",
    "closed",
    "listing",
    "rules",
    "frames",
    "dropin",
    "reading",
    "sales",
    "follow-up",
    "shortlist",
    "waits",
]
SLOW_SUITES = [
    "untuned",
    "overheads",
    "interfaces",
    "commands",
    "scale",
    "growth",
    "workbook",
    "calibration",
    "recommending",
    "retail",
    "spark",
    "shuffle",
    "report",
    "app",
]
#: Module and function of each suite. Modules are imported on demand, because each needs different libraries.
ENTRY_POINTS = {
    "count": ("engine", "run_count"),
    "closed": ("engine", "run_closed"),
    "listing": ("engine", "run_listing"),
    "rules": ("engine", "run_rules"),
    "untuned": ("engine", "run_untuned"),
    "frames": ("dataframes", "run_dataframes"),
    "dropin": ("dataframes", "run_dropin"),
    "reading": ("loading", "run_loading"),
    "sales": ("loading", "run_sales_loading"),
    "follow-up": ("loading", "run_follow_up"),
    "scale": ("loading", "run_scale"),
    "shortlist": ("commands", "run_shortlist"),
    "commands": ("commands", "run_commands"),
    "waits": ("latency", "run_latency"),
    "overheads": ("overheads", "run_overheads"),
    "interfaces": ("interfaces", "run_interfaces"),
    "workbook": ("latency", "run_workbook"),
    "growth": ("scaling", "run_scaling"),
    "calibration": ("calibration", "run_calibration"),
    "recommending": ("recommendation", "run_recommendation"),
    "retail": ("retail", "run_retail"),
    "spark": ("spark", "run_spark"),
    "shuffle": ("spark", "run_shuffle"),
    "app": ("app", "run_app"),
    "report": ("report", "run_report"),
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", help=f"by default {', '.join(DEFAULT_SUITES)}; also {', '.join(SLOW_SUITES)}"
    )
    parser.add_argument(
        "--data", type=Path, help="directory of the public datasets; the default is synthetic data"
    )
    parser.add_argument("--only", default="", help="run only the jobs whose name contains this text")
    parser.add_argument("--runs", type=int, default=5, help="runs per job; the minimum time is reported")
    parser.add_argument("--chart", type=Path, help="plot the ratios of `count` to this image file")
    arguments = parser.parse_args()
    if unknown_suites := set(arguments.suites) - {*DEFAULT_SUITES, *SLOW_SUITES}:
        parser.error(f"unknown suite: {unknown_suites.pop()}")
    data_directory, chart_path = (path and path.resolve() for path in (arguments.data, arguments.chart))
    with tempfile.TemporaryDirectory() as temp_directory:
        os.chdir(temp_directory)
        for suite in arguments.suites or DEFAULT_SUITES:
            module_name, function_name = ENTRY_POINTS[suite]
            run_suite = getattr(importlib.import_module(f".{module_name}", __package__), function_name)
            print(f"\n## {suite}\n\n{run_suite.__doc__}\n", flush=True)
            run_suite(BenchmarkRunner(data_directory, arguments.only, arguments.runs, chart_path))


main()
