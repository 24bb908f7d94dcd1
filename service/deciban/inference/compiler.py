"""Plain loops, compiled by numba when first called. `NUMBA_DISABLE_JIT=1` leaves them Python.

A loop's arrays and constants are the fields of a named tuple, and its steps are that tuple's
methods. So one loop serves every tuple that has those methods, and numba compiles it for each.
Compiled code may make no array: counting references to them would be half of its work.

A program that judges no throw never pays for importing numba.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_methods: dict[str, Callable[..., object]] = {}
"""One of each name."""
_written_out: set[str] = set()


class Compiled(Generic[P, T]):
    """A decorator, for a function that Python or other compiled code may call."""

    _is_inlined = False

    def __init__(self, function: Callable[P, T]) -> None:
        self._function = function
        self._by_types: dict[object, Callable[..., T]] = {}

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> T:
        return self._machine_code(*arguments, **named)

    def given(self, *first: object, like: tuple[object, ...]) -> Callable[..., T]:
        """With its first arguments filled in. The rest must have exactly the types of `like`:
        to check them at each call would take longer than a throw does."""
        import numba

        function: Any = self._machine_code
        if function is not self._function:
            if (types := _types_of((*first, *like))) not in self._by_types:
                _introduce_methods()
                self._by_types[types] = function.compile(tuple(map(numba.typeof, (*first, *like))))
            function = self._by_types[types]
        return functools.partial(function, *first)

    @functools.cached_property
    def _machine_code(self) -> Callable[P, T]:
        import numba

        from deciban.inference.code_cache import keep_machine_code

        machine_code: Callable[P, T] = numba.njit(self._function, **_OPTIONS)
        if machine_code is not self._function:
            keep_machine_code(machine_code)
            _introduce_methods()
        return machine_code

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """For compiled callers. Their copy needs no way in from Python, which is dear to build,
        and is not compiled again for each constant that it is given."""
        import numba

        _introduce_methods()
        options: Any = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": self._is_inlined}
        inner: Any = numba.njit(self._function, **options)
        template_for = inner.get_call_template
        inner.get_call_template = lambda kinds, named: template_for(
            tuple(map(numba.types.unliteral, kinds)), named
        )
        self._inner = inner  # numba keeps only a weak reference.
        return inner._numba_type_


class Inlined(Compiled[P, T]):
    """For a step of every throw, whose arguments would take longer to pass than it does to run."""

    _is_inlined = True


def compiled_methods(kind: type[T]) -> type[T]:
    """A decorator, for a named tuple whose methods compiled code may call."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if method.__module__ == kind.__module__ and not name.startswith("__"):
            namesake = _methods.setdefault(name, method)
            if namesake.__code__.co_argcount != method.__code__.co_argcount:
                raise TypeError(f"compiled methods named {name} must take as many arguments.")
    return kind


def returns_a_record(method: Callable[P, T]) -> Callable[P, T]:
    """A decorator. numba would return a copy, so such a method is written out where it is used."""
    _written_out.add(method.__name__)
    return method


def _types_of(value: object) -> object:
    """All that its type in numba depends on. numba takes fifty times as long to work that out."""
    if isinstance(value, tuple):
        return type(value), *map(_types_of, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned
        return value.dtype, value.ndim, *layout
    assert isinstance(value, int | float | np.number | np.bool_), value
    return type(value)


def _introduce_methods() -> None:
    for name in _methods:
        _introduce(name)


@functools.cache
def _introduce(name: str) -> None:
    """Tell numba that a named tuple's attribute of this name is a method of its class."""
    from numba import extending, types

    @functools.wraps(_methods[name])
    def method_of(kind: Any, *_: object, **__: object) -> Any:
        return getattr(kind.instance_class, name, None)

    options: Any = {"strict": False, "jit_options": _OPTIONS | {"forceinline": True}}
    options["inline"] = "always" if name in _written_out else "never"
    extending.overload_method(types.BaseNamedTuple, name, **options)(method_of)
