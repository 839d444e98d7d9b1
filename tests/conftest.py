import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, file_name="input.csv"):
        (tmp_path / file_name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / file_name

    return write_content


@pytest.fixture
def write_baskets(write_file):
    """Returns a function that writes `rows` to input.dat. Each row is one basket of space-separated items."""
    return lambda *rows: write_file("".join(f"{row}\n" for row in rows), "input.dat")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
