"""Bodies that are not what their headers say, or that never end."""

import contextlib
import gzip
import socket
import time
import zlib

import pytest

from tests.over_http import Web
from tests.programs import Serve

BODY = gzip.compress(b"[6, 6, 6]")


@pytest.fixture
def web(started, tmp_path):
    web = Web()
    started(Serve("none", tmp_path / "state.db", "--model=tub", *web.writable))
    return web


@pytest.mark.parametrize("path", ["/v1/throws/red", "/v1/dice/red/reset"])
def test_a_body_that_is_not_in_its_encoding_gets_400(web, path):
    assert web.status("/v1/throws/red", "POST", BODY, **{"Content-Encoding": "gzip"}) == 200
    for encoding, body in [
        ("gzip", b"[6]"),
        ("gzip", BODY[:12] + b"nonsense" + BODY[12:]),
        ("gzip", BODY[:-4]),
        ("deflate", b"[6]"),
    ]:
        assert web.status(path, "POST", body, **{"Content-Encoding": encoding}) == 400
    assert (web.get("red")["round"], web.get("red")["throws"]) == (1, 3)


def test_a_deflate_that_is_cut_short_gets_400_though_it_comes_after_its_headers(web):
    whole = zlib.compress(b"[6, 6, 6]")
    head = "POST /v1/throws/red HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: deflate\r\n"
    for body, status in [(whole[:-4], b"400"), (whole, b"200")]:
        with socket.create_connection(("127.0.0.1", web.port)) as upload:
            upload.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            time.sleep(0.2)
            upload.sendall(body)
            assert upload.recv(1_000).split()[1] == status
    assert web.get("red")["throws"] == 3


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_the_limit_is_of_the_body_when_unpacked(web, encoding, pack):
    body = pack(b"[6" + b" " * 50_000_000 + b"]")
    assert web.status("/v1/throws/red", "POST", body, **{"Content-Encoding": encoding}) == 413


@pytest.mark.waits
def test_uploads_that_stall_time_out_and_hold_up_no_other(web):
    head = b"POST /v1/throws/red HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"
    with contextlib.ExitStack() as stack:
        uploads = []
        for _ in range(300):
            uploads.append(stack.enter_context(socket.create_connection(("127.0.0.1", web.port))))
            uploads[-1].sendall(head + b"[" + b"6," * 5_000)
            uploads[-1].settimeout(40)
        web.throw("red", 3)
        assert all(each.recv(1_000).startswith(b"HTTP/1.1 408") for each in uploads)
    assert web.get("red")["throws"] == 1
