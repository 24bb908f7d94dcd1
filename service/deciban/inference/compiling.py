"""Plain loops, compiled by numba when first called. `NUMBA_DISABLE_JIT=1` leaves them Python.

numba's cache notices only a change in a loop's own file. So keep a loop's helpers beside it, and
after changing a constant that loops import, delete the `.nbi` files.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Compiled(Generic[P, T]):
    """A decorator. A program that judges no throw never pays for importing numba."""

    def __init__(self, loop: Callable[P, T]) -> None:
        self._loop = loop

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> T:
        return self._machine_code(*arguments, **named)

    @cached_property
    def _machine_code(self) -> Callable[P, T]:
        import numba

        names = self._loop.__globals__
        for name in self._loop.__code__.co_names:
            if isinstance(helper := names.get(name), Compiled):
                names[name] = helper._machine_code
        compile_to: Any = partial(numba.njit, self._loop, error_model="numpy")
        try:
            machine_code: Callable[P, T] = compile_to(cache=True)
        except RuntimeError:  # No folder can be written, so it is compiled in each run.
            machine_code = compile_to()
        return machine_code
