"""Load and filter times of a maximum-size report in Chromium, which must be on PATH."""

import random
import shutil
import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from .harness import BenchmarkRunner, format_duration, run_cli

RULE_COUNT = 50_000
FILTERS = [("item", "product 001"), ("item", "product 1"), ("lift", "1.2"), ("confidence", "0.01")]

# A task queued from `requestAnimationFrame` runs after that frame is rendered.
NEXT_FRAME_SCRIPT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
FILTER_SCRIPT = f"""async ([name, value]) => {{
    const field = document.querySelector(`#filters [name=${{name}}]`);
    const start = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input", {{ bubbles: true }}));
    await {NEXT_FRAME_SCRIPT};
    return performance.now() - start;
}}"""


def write_report(directory: Path) -> Path:
    """Writes a report to `directory` for 20,000 baskets of 400 products with Zipf-like frequencies."""
    rng = random.Random(1)
    products = [f"product {index:03}" for index in range(400)]
    weights = [1 / (rank + 10) for rank in range(len(products))]
    baskets = (rng.choices(products, weights, k=rng.randint(2, 20)) for _ in range(20_000))
    input_path, report_path = directory / "baskets.csv", directory / "report.html"
    input_path.write_text("".join(",".join(basket) + "\n" for basket in baskets))
    options = ["--layout", "baskets", "--min-support", "10", "--max-length", "3", "--top", str(RULE_COUNT)]
    run_cli("rules", input_path, *options, "--test", "-o", report_path)
    return report_path


def time_page_load(browser: Browser, report_path: Path) -> tuple[Page, float]:
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(report_path.as_uri())
    page.evaluate(NEXT_FRAME_SCRIPT)
    return page, time.perf_counter() - start


def run_report(runner: BenchmarkRunner) -> None:
    """Median times to load and filter a report of 50,000 rules, until the next frame is rendered."""
    path = write_report(Path.cwd())
    durations: dict[str, list[float]] = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(runner.run_count):
            page, load_time = time_page_load(browser, path)
            durations.setdefault(f"open {path.stat().st_size / 1e6:.1f} MB", []).append(load_time)
            for name, value in FILTERS:
                filter_time = page.evaluate(FILTER_SCRIPT, [name, value]) / 1000
                durations.setdefault(f"filter by {name} ({page.inner_text('#status')})", []).append(
                    filter_time
                )
                page.evaluate(FILTER_SCRIPT, [name, ""])
            page.close()
    for step, step_durations in durations.items():
        runner.print_row({"step": step, "time": format_duration(statistics.median(step_durations))})
