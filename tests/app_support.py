"""Starts the app, and sends it requests."""

import contextlib
import http.client
import json
import os
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

from support import ROOT

GROCER_ARGUMENTS = [
    ROOT / "examples/grocer.csv",
    "--join",
    ROOT / "examples/households.csv",
    "--price",
    "price",
]


class App:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        address = urlsplit(self.url)
        self.port, self.token = address.port, parse_qs(address.query)["token"][0]

    def start_request(self, path, body=None, headers=None, **parameters):
        """Sends a GET request, or a POST request of `body`, and returns its connection."""
        headers = {"Content-Type": "application/json"} | (headers or {})
        parameters = {name: value for name, value in ({"token": self.token} | parameters).items() if value}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST", f"{path}?{urlencode(parameters)}", content, headers
        )
        return connection

    def send_request(self, path, body=None, headers=None, **parameters):
        with contextlib.closing(self.start_request(path, body, headers, **parameters)) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def upload_file(self, name, content):
        status, body = self.send_request("/api/upload", content, name=name)
        assert status == 200, body
        return json.loads(body)["result"]

    def run_query(self, command, files=("0",), limit=25, **options):
        """Returns the last message of the answer, which has `result` or `error`."""
        query = {
            "files": files,
            "command": command,
            "options": {name: [value] for name, value in options.items()},
        }
        _, body = self.send_request("/api/query", {"query": query, "page": {"limit": limit}})
        return json.loads(body.splitlines()[-1])


@contextlib.contextmanager
def start_app(*arguments, command=("basketry", "ui", "--no-open", "--port", "0", "--quiet"), **environment):
    arguments, environment = [*command, *map(str, arguments)], os.environ | environment
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield App(process)
        finally:
            process.terminate()
