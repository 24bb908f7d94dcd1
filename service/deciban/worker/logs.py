"""Logs go to standard error: readable on a terminal, JSON Lines elsewhere."""

import contextlib
import sys
from typing import Any

import structlog
from structlog.typing import Processor


class _Stderr:
    """A log on a full disk must not stop the worker that is waiting for that disk."""

    def msg(self, line: str) -> None:
        with contextlib.suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = critical = msg


def configure(level: str) -> Any:
    renderer: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        # With repr, a die's name cannot carry control characters to the terminal.
        renderer = structlog.dev.ConsoleRenderer(
            repr_native_str=True, sort_keys=False, pad_event_to=10
        )

    def factory(*_: Any) -> _Stderr:
        return _Stderr()

    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=factory,
    )
    return structlog.get_logger()
