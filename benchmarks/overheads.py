"""The time of a query as a multiple of a simpler one on the same data."""

from functools import partial

from .customer_calibration import load_complete_journey
from .datasets import prepare_dat_file
from .harness import BenchmarkRunner, format_duration, format_ratio, run_cli
from .scaling import write_lines

MILLION_RULE_FLAGS = ["--min-support=40", "--min-confidence=0.3", "--max-length=3"]


def compare_commands(
    runner: BenchmarkRunner, name: str, baseline: list[object], command: list[object]
) -> None:
    jobs = (partial(run_cli, *arguments) for arguments in [baseline, command])
    baseline_time, command_time = runner.time_jobs(*jobs, should_compare_results=False)
    runner.print_row(
        {
            "job": name,
            "baseline": format_duration(baseline_time),
            "ratio": format_ratio(command_time / baseline_time),
        }
    )


def list_sales_files(runner: BenchmarkRunner) -> dict[str, tuple[list[object], str]]:
    """Returns the arguments that read each file of sales lines, and its flag for money."""
    lines = load_complete_journey(runner)
    lines.assign(sales_value=lines.get("sales_value", 1.0)).to_parquet("lines.parquet")
    files: dict[str, tuple[list[object], str]] = {"journey": (["lines.parquet"], "--value=sales_value")}
    if runner.data_directory:
        path = runner.data_directory / "online_retail.csv.gz"
        files["Online Retail"] = ([path, "--item=Description"], "--price=UnitPrice")
    return files


def measure_report(runner: BenchmarkRunner) -> None:
    for name, (arguments, _) in list_sales_files(runner).items():
        shortlist = ["rules", *arguments]
        compare_commands(runner, f"shortlist to `.html`, {name}", shortlist, [*shortlist, "-o", "out.html"])


def measure_top_values(runner: BenchmarkRunner) -> None:
    for name, (arguments, money_flag) in list_sales_files(runner).items():
        for measure in ["value", "excess_value"]:
            command = ["rules", *arguments, money_flag, f"--sort={measure}", "--top=20"]
            compare_commands(runner, f"top 20 by `{measure}`, {name}", ["rules", *arguments], command)


def measure_many_groups(runner: BenchmarkRunner) -> None:
    write_lines("stores.parquet", 1_500_000, 10_000, 100_000, 5000, 10)
    arguments = ["stores.parquet", "--by=store", "-o", "out.parquet"]
    compare_commands(runner, "`compare` of 5,000 stores", ["rules", *arguments], ["compare", *arguments])


def measure_test(runner: BenchmarkRunner) -> None:
    input_path = prepare_dat_file(runner, "onlineretail" if runner.data_directory else "shop")
    inputs: dict[str, list[object]] = {"baskets alone": [input_path]}
    inputs |= {
        f"{name} with its times and customers": entry[0]
        for name, entry in list_sales_files(runner).items()
        if name != "journey"
    }
    for name, arguments in inputs.items():
        command = ["rules", *arguments, *MILLION_RULE_FLAGS, "-o", "out.parquet"]
        compare_commands(runner, f"`--test`, {name}", command, [*command, "--test"])


def run_overheads(runner: BenchmarkRunner) -> None:
    """A report, a ranking by money, a comparison and the test, each against the query without it."""
    jobs = {
        "report": measure_report,
        "value": measure_top_values,
        "groups": measure_many_groups,
        "test": measure_test,
    }
    for name in runner.filter_jobs(jobs):
        jobs[name](runner)
