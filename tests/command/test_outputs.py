import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import openpyxl
import pandas as pd
import pytest
from support import SALES_PATH, generate_baskets, run_cli, run_expecting_error, write_csv

PAPER_ARGUMENTS = ["rules", SALES_PATH, "--min-support", 4, "--max-length", 3]
INJECTION_NAMES = ["<img src=x onerror=alert(1)>", "</script>", "=1+1", "\x1b[2Jclear"]


def test_all_output_formats_contain_identical_table():
    run_cli(
        *PAPER_ARGUMENTS,
        *(
            flag
            for extension in ["csv", "tsv", "parquet", "xlsx", "jsonl"]
            for flag in ["-o", f"r.{extension}"]
        ),
    )
    expected = pd.read_parquet("r.parquet")
    for frame in [
        pd.read_csv("r.csv", float_precision="round_trip"),
        pd.read_table("r.tsv", float_precision="round_trip"),
        pd.read_excel("r.xlsx"),
    ]:
        pd.testing.assert_frame_equal(frame, expected, check_exact=True)
    with open("r.jsonl") as file:
        rules = [json.loads(line) for line in file]
    assert [rule["lhs"] + rule["rhs"] for rule in rules] == [
        list(row.dropna()) for _, row in expected.iloc[:, :3].iterrows()
    ]
    assert [rule["lift"] for rule in rules] == list(expected["lift"])


def test_workbook_has_frozen_header_autofilter_and_cell_formats():
    run_cli(*PAPER_ARGUMENTS, "-o", "r.xlsx")
    sheet = openpyxl.load_workbook("r.xlsx").active
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["E2"].number_format) == (
        "A2",
        "A1:K206",
        "0.00%",
    )
    assert all((row[0].fill.fill_type == "solid") == row[-1].value for row in sheet.iter_rows(min_row=2))


@pytest.fixture
def injection_path(tmp_path):
    return write_csv(tmp_path / "hostile.csv", [("basket", "item"), *((1, name) for name in INJECTION_NAMES)])


def test_formula_names_are_written_as_text(injection_path):
    run_cli("pairs", injection_path, "-o", "r.csv", "-o", "r.xlsx")
    assert set(pd.read_csv("r.csv")["rhs"]) == set(INJECTION_NAMES) - {"=1+1"} | {"'=1+1"}
    cells = openpyxl.load_workbook("r.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"} and "=1+1" in [cell.value for cell in cells]


def run_in_pty(*arguments):
    master_fd, slave_fd = pty.openpty()
    output = b""
    with (
        subprocess.Popen(["basketry", *map(str, arguments)], stdout=slave_fd, stderr=slave_fd),
        open(master_fd, "rb", 0) as terminal,
    ):
        os.close(slave_fd)
        try:
            while chunk := terminal.read(4096):
                output += chunk
        except OSError:
            pass
    return output.decode()


def test_terminal_table_is_truncated_and_escapes_control_characters(injection_path):
    assert "and 185 more" in run_in_pty(*PAPER_ARGUMENTS)
    assert "relative_risk" in run_in_pty("rules", SALES_PATH, "--rhs", "bread")
    for command in ["pairs", "inspect"]:
        output = run_in_pty(command, injection_path)
        assert "clear" in output and "\x1b[2J" not in output


def test_input_is_not_overwritten_through_symlink(write_file):
    path = write_file(SALES_PATH.read_text())
    os.symlink(path, "link.csv")
    assert "also an input" in run_expecting_error("rules", path, "-o", "link.csv", exit_code=2)


def test_missing_output_directory_preserves_existing_outputs(write_file):
    existing_path = write_file("old", "old.csv")
    assert "nowhere/r.csv" in run_expecting_error(
        *PAPER_ARGUMENTS, "-o", existing_path, "-o", "nowhere/r.csv"
    )
    assert existing_path.read_text() == "old"


@pytest.fixture
def large_result_arguments(write_baskets):
    """CLI arguments that produce millions of itemsets."""
    rows = (" ".join(map(str, basket)) for basket in generate_baskets(1, 300, 34, 0.6))
    return ["itemsets", str(write_baskets(*rows)), "--min-support", "10", "--sort", "none"]


def test_result_exceeding_worksheet_row_limit_is_rejected(large_result_arguments):
    assert "do not fit a worksheet" in run_expecting_error(*large_result_arguments, "-o", "r.xlsx")


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx", "html"])
def test_write_failure_preserves_existing_output(write_file, extension):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    existing_path = write_file("old", f"old.{extension}")
    assert "cannot write" in run_expecting_error(
        *PAPER_ARGUMENTS, "-o", existing_path, preexec_fn=limit_file_size
    )
    assert (existing_path.read_text(), os.listdir()) == ("old", [existing_path.name])


def test_broken_pipe_exits_without_error(large_result_arguments):
    with subprocess.Popen(
        ["basketry", *large_result_arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_sigint_during_write_preserves_existing_output(large_result_arguments, write_file):
    existing_path = write_file("old", "old.jsonl")
    with subprocess.Popen(["basketry", *large_result_arguments, "-o", existing_path]) as process:
        while process.poll() is None and not any(
            entry.name.startswith(".") and is_nonempty(entry) for entry in os.scandir()
        ):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, existing_path.read_text(), sorted(os.listdir())) == (
        130,
        "old",
        ["input.dat", "old.jsonl"],
    )


def is_nonempty(entry):
    try:
        return entry.stat().st_size > 0
    except FileNotFoundError:
        return False


def test_address_space_limit_reports_out_of_memory(write_baskets):
    path = write_baskets(*[" ".join(map(str, range(26)))] * 2)
    set_memory_limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    assert "not enough memory" in run_expecting_error(
        "itemsets", path, "--min-support", 2, "--threads", 2, preexec_fn=set_memory_limit
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts all memory toward this limit")
def test_allocation_failure_exits_with_error_and_removes_temporary_files(write_baskets):
    path = write_baskets(
        *(" ".join(str(row * step % 9973) for step in range(1, 21)) for row in range(60_000))
    )
    exit_codes = set()
    for megabytes in (30, 50, 80, 120, 200, 1000):
        set_memory_limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        result = run_cli(
            "pairs",
            path,
            "--test",
            "--threads",
            1,
            "-o",
            "out.parquet",
            preexec_fn=set_memory_limit,
            exit_code=(0, 1),
        )
        assert result.returncode == 0 or re.search("not enough memory|cannot start threads", result.stderr)
        assert not any(name.startswith(".basketry") for name in os.listdir())
        exit_codes.add(result.returncode)
    assert exit_codes == {0, 1}


def test_bash_completions_include_flags():
    assert "--min-support" in run_cli("completions", "bash").stdout
