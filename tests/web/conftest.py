import pytest

from tests.over_http import Web
from tests.programs import Serve


@pytest.fixture
def web():
    return Web()


@pytest.fixture
def worker(serve, web):
    return serve("--model", "tub", "--http", web.port)


@pytest.fixture
def alone(started, web, tmp_path):
    """Starts a worker that has no broker, and takes throws over HTTP."""

    def start(*arguments, **options):
        arguments = *(arguments or ["--model=tub"]), *web.writable
        return started(Serve("none", tmp_path / "state.db", *arguments, **options))

    return start
