import http.client
import json

import pytest

from tests.programs import free_port


class Web:
    """A worker's HTTP port."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, headers=headers)
        return connection.getresponse()

    def status(self, path, method="GET", **headers):
        with self.request(path, method, **headers) as response:
            return response.status

    def json(self, path):
        with self.request(path) as response:
            return json.load(response)


@pytest.fixture
def web():
    return Web()


@pytest.fixture
def worker(serve, web):
    return serve("--model", "tub", "--http", web.port)
