import pytest

from tests.contract.doors import DOORS, Clustered, Single
from tests.over_http import HttpBus, Web
from tests.programs import Bus, long


@pytest.fixture(params=[long(each) if each == "cluster-http" else each for each in DOORS])
def door(request):
    return request.param


@pytest.fixture
def nats(lone_nats):
    return lone_nats


@pytest.fixture
def web(door):
    return Web() if door.endswith("http") else None


@pytest.fixture
def service(request, door, web):
    return (Single if door.startswith("serve") else Clustered)(request, web.writable if web else ())


@pytest.fixture
def bus(started, broker, web):
    return started(HttpBus(broker.port, web) if web else Bus(broker.port))
