"""The app's server: its gate, uploads, cancellation and clean-up."""

import json
import signal
import socket
import sys
from pathlib import Path

import pytest
from app_support import start_app
from support import SALES_PATH, generate_baskets, run_cli

QUERY = {"files": ["0"], "command": "rules"}
ROUTES = {
    "/": None,
    "/app.js": None,
    "/app.css": None,
    "/api/launch": None,
    "/api/upload": b"a,b\n",
    "/api/describe": QUERY,
    "/api/baskets": QUERY,
    "/api/query": {"query": QUERY},
    "/api/export": {"query": QUERY, "extension": "csv"},
}


@pytest.fixture(scope="module")
def app():
    with start_app(SALES_PATH) as running_app:
        yield running_app


def count_paper_rules(app):
    answer = app.run_query("rules", min_support="0.2", max_length="3", rhs="bologna")
    return answer["result"]["page"]["row_count"]


def assert_still_answers(app):
    arguments = ["--min-support", "0.2", "--max-length", "3", "--rhs", "bologna", "--count"]
    assert count_paper_rules(app) == int(run_cli("rules", SALES_PATH, *arguments).stdout) > 0


@pytest.mark.parametrize("path", ROUTES)
def test_each_route_requires_token_host_and_origin(app, path):
    def get_status(headers=None, **parameters):
        return app.send_request(path, ROUTES[path], headers, name="a.csv", **parameters)[0]

    assert get_status() == get_status({"Origin": f"http://127.0.0.1:{app.port}"}) == 200
    assert get_status({"Host": f"localhost:{app.port}"}) == 200
    for token in [None, "0" * 32, app.token[:-1], app.token + "0"]:
        assert get_status(token=token) == 403
    for host in ["shop.example", f"shop.example:{app.port}", "127.0.0.1.shop.example", "192.0.2.1", ""]:
        assert get_status({"Host": host}) == 403
    for origin in ["http://shop.example", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{app.port}"]:
        assert get_status({"Origin": origin}) == 403


def test_responses_have_a_strict_policy_and_no_cors(app):
    headers = app.start_request("/").getresponse().headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert [name for name in headers if name.lower().startswith("access-control")] == []
    assert app.url.startswith("http://127.0.0.1:")


def test_request_cannot_name_a_path(app, write_file, tmp_path):
    path = str(write_file("order,item\n1,secret\n"))
    queries = [QUERY | {"files": [name]} for name in [path, "../input.csv", "-1", "99999"]]
    for name in ["catalog", "join", "rules", "from", "output", "summary"]:
        queries += [QUERY | {part: {name: [path]}} for part in ["options", "shared"]]
    queries.append(QUERY | {"command": "measure", "saved": QUERY | {"files": [path]}})
    for query in queries:
        status, body = app.send_request("/api/query", {"query": query, "page": {"limit": 5}})
        assert status == 400 and b"secret" not in body, query
    for name in ["../x.csv", str(tmp_path / "x.csv"), "a\\b.csv", "..", "a\0.csv", "x" * 300]:
        assert app.send_request("/api/upload", b"a,b\n", name=name)[0] == 400
    assert app.send_request("/api/export", {"query": QUERY, "extension": "../csv"})[0] == 400
    assert app.send_request("/../Cargo.toml")[0] == 404
    assert [entry.name for entry in tmp_path.iterdir()] == ["input.csv"]
    assert Path(path).read_text() == "order,item\n1,secret\n"


def test_oversized_upload_is_refused_before_its_body(app):
    status, body = app.send_request("/api/upload", b"", {"Content-Length": str(3 << 30)}, name="large.csv")
    assert status == 413 and b"limited to 2 GB" in body
    assert_still_answers(app)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.sas7bdat", "a.json", "a.csv"])
def test_corrupt_upload_gives_an_error_with_its_own_name(app, name):
    file_id = app.upload_file(name, b"PAR1\x00\x01\xff" * 50)
    message = app.run_query("rules", [file_id])["error"]["message"]
    assert name in message and "basketry-" not in message and "internal" not in message
    assert_still_answers(app)


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"query": 1}', b'{"query": {"files": [], "command": "rm"}}'])
def test_malformed_request_is_refused(app, body):
    assert app.send_request("/api/query", body)[0] in (400, 422)


def test_failed_query_leaves_the_data_as_it_was(app):
    for options in [{"item": "absent"}, {"min_support": "-1"}, {"encoding": "absent"}, {"delimiter": ";"}]:
        assert app.run_query("rules", rhs="bologna", **options)["error"]["message"]
        assert_still_answers(app)
    assert "error" in app.run_query("rules", files=[])


def test_abandoned_query_is_cancelled_and_a_large_result_is_refused(write_baskets):
    path = write_baskets(*(" ".join(map(str, basket)) for basket in generate_baskets(1, 3000, 70, 0.8)))
    with start_app(path, "--threads", 1) as app:
        options = {"min_support": ["1"], "maximal": ["true"]}
        query = {"files": ["0"], "command": "itemsets", "options": options}
        connection = app.start_request("/api/query", {"query": query, "page": {"limit": 1}})
        response = connection.getresponse()
        assert "progress" in json.loads(response.readline())
        response.close()
        connection.close()
        # An equal query would wait for the first one if that still ran.
        response = app.start_request("/api/query", {"query": query, "page": {"limit": 1}}).getresponse()
        assert "progress" in json.loads(response.readline())
        response.close()
        message = app.run_query("itemsets", min_support="0.3")["error"]["message"]
        assert "1,000,000" in message and "⟦min_support=" in message
        assert app.run_query("items")["result"]["page"]["row_count"] == 70


PYTHON_SCRIPT = "import basketry, sys; basketry.read(sys.argv[1]).ui(port=0, no_open=True)"


@pytest.mark.parametrize(
    ("signal_number", "options"),
    [
        (signal.SIGINT, {}),
        (signal.SIGTERM, {}),
        (signal.SIGHUP, {}),
        (signal.SIGINT, {"command": [sys.executable, "-c", PYTHON_SCRIPT]}),
    ],
)
def test_exit_leaves_nothing_on_disk(tmp_path, signal_number, options):
    with start_app(SALES_PATH, TMPDIR=str(tmp_path), **options) as app:
        file_id = app.upload_file("own.csv", SALES_PATH.read_bytes())
        assert app.run_query("items", [file_id])["result"]["size"] == app.run_query("items")["result"]["size"]
        assert app.send_request("/api/export", {"query": QUERY, "extension": "xlsx"})[0] == 200
        assert len(list(tmp_path.rglob("own.csv"))) == 1
        with socket.create_connection(("127.0.0.1", app.port)) as unfinished_upload:
            head = f"POST /api/upload?token={app.token}&name=b.csv HTTP/1.1\r\nHost: localhost\r\n"
            unfinished_upload.sendall(f"{head}Content-Length: 99\r\n\r\na,b".encode())
            app.process.send_signal(signal_number)
            assert app.process.wait(30) == 0
    assert list(tmp_path.iterdir()) == []


def test_missing_file_and_used_port_fail_at_launch(app):
    assert "absent.csv" in run_cli("ui", "absent.csv", "--no-open", exit_code=1).stderr
    assert f"port {app.port}" in run_cli("ui", "--port", app.port, "--no-open", exit_code=1).stderr
