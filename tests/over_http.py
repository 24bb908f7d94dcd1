"""A worker's HTTP port, and a stand-in for the bus that goes through it."""

import functools
import http.client
import json
import re
from urllib.parse import quote, urlencode

import jsonschema

from tests.programs import Bus, free_port


class Web:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.writable = "--http", self.port, "--http-write"

    def request(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, headers)
        return connection.getresponse()

    def status(self, path, method="GET", body=None, **headers):
        with self.request(path, method, body, **headers) as response:
            return response.status

    def json(self, path):
        with self.request(path) as response:
            return json.load(response)

    @functools.cached_property
    def document(self):
        return self.json("/v1/openapi.json")

    def call(self, path, body=None):
        """The status and the reply, which must be as the OpenAPI document says."""
        method = "get" if body is None else "post"
        sent = body if isinstance(body, bytes | str | None) else json.dumps(body)
        sent = sent.encode() if isinstance(sent, str) else sent
        with self.request(path, method.upper(), sent) as response:
            status, reply = response.status, json.load(response)
        [route] = [
            operations[method]
            for pattern, operations in self.document["paths"].items()
            if re.fullmatch(pattern.replace("{die}", "[^/]+"), path.partition("?")[0])
            and method in operations
        ]
        schema = route["responses"][str(status)]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(self.document | schema).validate(reply)
        return status, reply

    def throw(self, die, *faces, **fields):
        status, reply = self.call("/v1/throws", {"die": die, "faces": faces, **fields})
        assert (status, reply["errors"]) == (200, [])

    def get(self, die):
        return self.call(f"/v1/dice/{quote(str(die), safe='')}")[1]


class HttpBus(Bus):
    """Throws and requests go by HTTP. What the worker publishes is still heard on the bus."""

    def __init__(self, port, web):
        super().__init__(port)
        self._web = web

    def publish(self, topic, payload, **options):
        if topic.startswith("deciban/throws"):
            self._web.call(topic.replace("deciban", "/v1", 1), payload)
        else:
            super().publish(topic, payload, **options)

    def ask(self, verb, **fields):
        query = urlencode(fields).replace("True", "true")
        if verb in ("history", "shortlist"):
            return self._web.call(f"/v1/{verb}?{query}")[1]
        if verb == "get" and fields.keys() == {"die"}:
            return self._web.get(fields["die"])
        if verb == "reset" and "die" in fields:
            return self._web.call(f"/v1/dice/{fields.pop('die')}/reset", fields)[1]
        return super().ask(verb, **fields)
