"""Sequential decisions about dice: stop the moment the evidence is enough.

>>> from deciban import Model, Tracker
>>> Tracker(Model.load("tub")).throw("red", [6] * 14).verdict
'loaded'
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deciban.bus.broker import Broker
    from deciban.bus.client.consumer import Consumer
    from deciban.bus.client.producer import Producer
    from deciban.errors import InputError, ServiceError
    from deciban.inference.models.model import Model
    from deciban.inference.planning.search import Search
    from deciban.inference.reports import Alert, Report
    from deciban.notebook import replay
    from deciban.plans import plan
    from deciban.tracking.tracker import Tracker

__all__ = [
    "Alert",
    "Broker",
    "Consumer",
    "InputError",
    "Model",
    "Producer",
    "Report",
    "Search",
    "ServiceError",
    "Tracker",
    "plan",
    "replay",
]

# Imported on first use, so that `deciban --help` does not wait for numpy.
_HOMES = {
    "Alert": "inference.reports",
    "Consumer": "bus.client.consumer",
    "Broker": "bus.broker",
    "Producer": "bus.client.producer",
    "ServiceError": "errors",
    "InputError": "errors",
    "Model": "inference.models.model",
    "Report": "inference.reports",
    "Search": "inference.planning.search",
    "Tracker": "tracking.tracker",
    "plan": "plans",
    "replay": "notebook",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
