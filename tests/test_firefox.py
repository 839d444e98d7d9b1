"""Smoke tests of the report and the app in Firefox, which is driven by WebDriver BiDi."""

import itertools
import json
import re
import socket
import subprocess
from shutil import which

import pytest
from app_support import GROCER_ARGUMENTS, start_app
from support import ROOT, run_cli
from websockets.sync.client import connect

WAIT_FOR_ELEMENT = """const waitFor = async (selector) => {
    while (!document.querySelector(selector)) await new Promise((resolve) => setTimeout(resolve, 20));
    return document.querySelector(selector);
};"""


@pytest.fixture
def run_in_firefox(tmp_path):
    """Returns a function that opens a URL, runs the body of an async function there, and returns its string."""
    command = [which("firefox-esr") or "firefox", "--headless", "--remote-debugging-port", "0"]
    # The proxy is a port that refuses connections, so that the browser makes no external requests.
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        port = proxy.getsockname()[1]
        settings = {"type": 1, "http": "127.0.0.1", "ssl": "127.0.0.1", "http_port": port, "ssl_port": port}
        lines = [
            f'user_pref("network.proxy.{name}", {json.dumps(value)});' for name, value in settings.items()
        ]
        (tmp_path / "user.js").write_text("\n".join(lines))
        with subprocess.Popen(
            [*command, "--profile", tmp_path], stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                address = next(match[0] for line in process.stderr if (match := re.search(r"ws://\S+", line)))
                with connect(f"{address}/session", proxy=None, open_timeout=90) as connection:
                    yield create_runner(connection)
            finally:
                process.kill()


def create_runner(connection):
    command_ids = itertools.count(1)

    def send_command(method, **parameters):
        connection.send(json.dumps({"id": next(command_ids), "method": method, "params": parameters}))
        return json.loads(connection.recv(timeout=90))["result"]

    def run_script(url, script):
        send_command("session.new", capabilities={})
        context = send_command("browsingContext.create", type="tab")["context"]
        send_command("browsingContext.navigate", context=context, url=url, wait="complete")
        expression = f"(async () => {{ {WAIT_FOR_ELEMENT} {script} }})()"
        answer = send_command(
            "script.evaluate", expression=expression, target={"context": context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return answer["result"]["value"]

    return run_script


def test_report_filters_looks_up_and_expands(run_in_firefox, tmp_path):
    catalog_flags = ["--catalog", ROOT / "examples/products.csv"]
    run_cli("rules", ROOT / "examples/shop.csv", *catalog_flags, "--top", 2, "-o", "page.html")
    script = """(await waitFor(".toggle")).click();
        return ["#status", "#product li a", ".detail h4"].map((name) => document.querySelector(name).textContent).join("|");"""
    url = f"{(tmp_path / 'page.html').as_uri()}#product=bagels&confidence=0.5"
    assert run_in_firefox(url, script) == "1 of 2 rules|Cream cheese|The counts"


def test_app_shows_findings_and_opens_a_rule(run_in_firefox):
    script = """const sentence = (await waitFor(".findings li:nth-child(3) .sentence")).innerText;
        document.querySelector("[data-view=rules]").click();
        (await waitFor(".toggle")).click();
        await waitFor(".detail circle");
        return `${sentence}|${(await waitFor(".baskets")).children.length}`;"""
    with start_app(*GROCER_ARGUMENTS) as app:
        text = run_in_firefox(app.url, script)
    assert text == "Of 101 baskets with Gin and Tonic, 85% also had Limes, against 14% of similar baskets.|8"
