"""The app's response time in a browser, and its memory over many queries."""

import re
import shutil
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from .customer_calibration import load_complete_journey
from .harness import BenchmarkRunner, format_duration

QUERY_COUNT = 500
#: A view, the key of one of its controls, and values that each give a new query.
CONTROLS = [
    ("rules", "rules.min_confidence", ["10%", "20%", "30%", "40%", "50%"]),
    ("rules", "scope.from", [f"2017-{month:02}-01" for month in range(2, 7)]),
    ("itemsets", "itemsets.min_support", ["20", "25", "30", "35", "40"]),
    ("bundles", "bundles.top", ["5", "6", "7", "8", "9"]),
    ("items", "items.min_support", ["2", "3", "4", "5", "6"]),
    ("next", "next.days", ["7", "14", "21", "28", "35"]),
    ("customers", "customers.top", ["6", "7", "8", "9", "10"]),
]
# Changes a control, and returns the seconds until the frame after its result is painted, and the engine's seconds.
CHANGE_SCRIPT = """async ([key, value]) => {
    const input = document.querySelector(`[name="${key}"]`), start = performance.now();
    input.value = value;
    input.dispatchEvent(new Event("change"));
    do await new Promise((resolve) => setTimeout(resolve)); while (document.querySelector("[aria-busy]"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return [(performance.now() - start) / 1000, Number(document.querySelector(".exports").dataset.engineSeconds)];
}"""


def open_view(page: Page, url: str, view: str) -> None:
    page.goto(f"{url}#file=0&view={view}")
    page.reload()
    page.wait_for_selector(".exports")


def measure_controls(runner: BenchmarkRunner, page: Page, url: str) -> None:
    for view, key, values in CONTROLS:
        open_view(page, url, view)
        timings = [page.evaluate(CHANGE_SCRIPT, [key, value]) for value in values]
        page_time, engine_time = map(statistics.median, zip(*timings, strict=True))
        runner.print_row(
            {
                "control": f"`{key}`",
                "engine": format_duration(engine_time),
                "on screen": format_duration(page_time),
                "of twice the engine plus 100 ms": f"{page_time / (2 * engine_time + 0.1):.2f}",
            }
        )


def measure_memory(runner: BenchmarkRunner, page: Page, url: str, process_id: int) -> None:
    open_view(page, url, "rules")
    cells: dict[str, object] = {"resident memory after queries": ""}
    for index in range(1, QUERY_COUNT + 1):
        # Every other query needs a new view of the data.
        day = f"2017-{1 + index // 2 % 6:02}-{1 + index % 27:02}"
        page.evaluate(CHANGE_SCRIPT, ["scope.from", day] if index % 2 else ["rules.top", str(100 + index)])
        if index % 100 == 0:
            kilobytes = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())[0]
            cells[str(index)] = f"{int(kilobytes) / 1000:.0f} MB"
    runner.print_row(cells)


def run_app(runner: BenchmarkRunner) -> None:
    """Median time from a changed control to its painted result in Chromium, and the server's memory."""
    load_complete_journey(runner).to_parquet("lines.parquet")
    command = ["basketry", "ui", "lines.parquet", "--no-open", "--port", "0", "--quiet"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            assert server.stdout is not None
            url = server.stdout.readline().strip()
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            for name in runner.filter_jobs(["controls", "memory"]):
                if name == "controls":
                    measure_controls(runner, page, url)
                else:
                    measure_memory(runner, page, url, server.pid)
        finally:
            server.terminate()
