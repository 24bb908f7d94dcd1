"""A webhook server on loopback, which can refuse, fail and hang. It is a proxy, too."""

import json
import select
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.programs import free_port, until


class Roomy(ThreadingHTTPServer):
    request_queue_size = 128


class Endpoint:
    """`answer` is given the number of a request, and returns its status.

    Every answer has the `headers` and the `body`.
    """

    def __init__(self, answer=lambda _: 204, headers=(), body=b""):
        self.answer, self.requests, self.taken, self.times = answer, [], [], []
        self.headers, self.body = {"Location": "/elsewhere", **dict(headers)}, body
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hooks/s3cr3t"
        self.tls = self._server = None

    def start(self):
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                if endpoint._server is not self.server:  # It was killed, so hang up.
                    raise ConnectionError
                body = self.rfile.read(int(self.headers["Content-Length"]))
                endpoint.requests.append((self.path, dict(self.headers), body))
                endpoint.times.append(time.time())
                if (status := endpoint.answer(len(endpoint.requests))) < 300:
                    endpoint.taken.append(json.loads(body))
                self.send_response(status)
                for name, value in endpoint.headers.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", len(endpoint.body))
                self.end_headers()
                self.wfile.write(endpoint.body)

            def do_CONNECT(self):
                endpoint.requests.append((self.path, dict(self.headers), b""))
                host, _, port = self.path.rpartition(":")
                assert host == "127.0.0.1"
                self.close_connection = True
                with socket.create_connection((host, int(port))) as onward:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    ends = {self.connection: onward, onward: self.connection}
                    while data := (ready := select.select(ends, [], [])[0][0]).recv(2**16):
                        ends[ready].sendall(data)

            def log_message(self, *_):
                pass

        self._server = Roomy(("127.0.0.1", self.port), Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self._server.handle_error = lambda *_: None
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def kill(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def events(self, count, timeout=30):
        """Without repeats, once there are so many."""
        until(lambda: len({each["id"] for each in self.taken}) >= count, timeout)
        return list({each["id"]: each for each in self.taken}.values())
