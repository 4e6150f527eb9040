"""The one place that decides how kernels are compiled.

A kernel's signature comes from its annotations, so each is compiled once, whatever mix of read-only and writable arrays
it is given. Kernels allocate nothing: they fill the `Out` arrays of their caller. That frees them of reference
counting and halves their compile time.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
from numba import types

from cladecast.core.base.kernel_cache import KernelCache

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_compilers: list[Callable[[], Any]] = []
_compiling = threading.Lock()


def step(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """A part of a kernel, which Python cannot call."""
    return cast(Any, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))  # type: ignore[no-any-return]


def kernel(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Compile on first use. Arguments are scalars, contiguous 1-D arrays, or named tuples of those."""

    @functools.cache
    def compiled() -> Any:
        hints = get_type_hints(function, include_extras=True)
        signature = tuple(_numba_type(hints[name]) for name in inspect.signature(function).parameters)
        with _compiling:
            dispatcher = numba.njit(function, **_OPTIONS)
            dispatcher._cache = KernelCache(function)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            return dispatcher

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **_: _Parameters.kwargs) -> _Result:
        return compiled()(*arguments)  # type: ignore[no-any-return]

    _compilers.append(compiled)
    return call


def compile_imported() -> None:
    """Compile or load every kernel of the modules imported so far, so that no later call stalls."""
    for compiled in _compilers:
        compiled()


def _convert_members(given: Any, context: Any, wanted: Any) -> Any:
    """numba lets a writable array stand for a read-only one, but by itself not within a named tuple."""
    if getattr(wanted, "instance_class", None) is not given.instance_class:
        return None
    return types.Tuple(given.types).can_convert_to(context, types.Tuple(wanted.types))


types.BaseNamedTuple.can_convert_to = _convert_members


def _numba_type(hint: Any, *, written: bool = False) -> Any:
    if get_origin(hint) is Annotated:
        return _numba_type(get_args(hint)[0], written=True)
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "_fields"):
        members = [_numba_type(member, written=written) for member in get_type_hints(hint).values()]
        return types.BaseTuple.from_types(members, hint)
    element = get_args(hint)[-1]
    while get_args(element):
        (element,) = get_args(element)
    return types.Array(numba.from_dtype(element), 1, "C", readonly=not written)
