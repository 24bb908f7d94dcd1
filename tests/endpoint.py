"""A webhook server on loopback, which can refuse, fail and hang."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.programs import free_port, until


class Roomy(ThreadingHTTPServer):
    request_queue_size = 128


class Endpoint:
    """`answer` is given the number of a request, and returns its status."""

    def __init__(self, answer=lambda _: 204):
        self.answer, self.requests, self.taken = answer, [], []
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hooks/s3cr3t"
        self._server = None

    def start(self):
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                endpoint.requests.append((self.path, dict(self.headers), body))
                if (status := endpoint.answer(len(endpoint.requests))) < 300:
                    endpoint.taken.append(json.loads(body))
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = Roomy(("127.0.0.1", self.port), Handler)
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
