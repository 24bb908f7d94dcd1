"""Plain loops, compiled by numba when first called. `NUMBA_DISABLE_JIT=1` leaves them Python."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Compiled(Generic[P, T]):
    """A decorator. A program that judges no throw never pays for importing numba."""

    options: ClassVar[dict[str, Any]] = {"error_model": "numpy"}

    def __init__(self, loop: Callable[P, T]) -> None:
        self._loop = loop

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> T:
        return self._machine_code(*arguments, **named)

    def given(self, *first: object, like: tuple[object, ...]) -> Callable[..., T]:
        """With its first arguments filled in. The rest must have exactly the types of `like`:
        to check them at each call would take longer than a throw does."""
        import numba

        loop: Any = self._machine_code
        if loop is not self._loop:
            loop = loop.compile(tuple(map(numba.typeof, (*first, *like))))
        return partial(loop, *first)

    @cached_property
    def _machine_code(self) -> Callable[P, T]:
        import numba

        from deciban.inference.code_cache import keep_machine_code

        names = self._loop.__globals__
        for name in self._loop.__code__.co_names:
            if isinstance(helper := names.get(name), Compiled):
                names[name] = helper._machine_code
        machine_code: Callable[P, T] = numba.njit(self._loop, **self.options)
        if machine_code is not self._loop:
            keep_machine_code(machine_code)
        return machine_code


class Lean(Compiled[P, T]):
    """For a loop that makes no array. Counting references to them would be half of its work."""

    options: ClassVar[dict[str, Any]] = Compiled.options | {"_nrt": False}
