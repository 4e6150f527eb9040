"""numba's cache of compiled kernels, made quick to load, usable when read-only, and safe across upgrades."""

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash
from numba.core import caching


@functools.cache
def _digest(module: str) -> str:
    """Of a module's source, and of all of ours that it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_text("utf-8")
    imported = re.findall(r"(?m)^from (cladecast\S*) import", source)
    return xxhash.xxh64_hexdigest("".join([source, *map(_digest, imported)]).encode())


class _NamedBySources(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """numba looks only at a kernel's own file, so it would keep code whose steps or constants have changed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._filename_base += f".{_digest(function.__module__)}"


class _WritableCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _NamedBySources


class _BesideSource(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """It is only read."""


class _InstalledCache(caching.FunctionCache):  # type: ignore[misc]
    """What was compiled at the install. By itself, numba passes over a cache that it cannot write to."""

    class _impl_class(_NamedBySources):  # noqa: N801
        _locator_classes = (caching.UserProvidedCacheLocator, _BesideSource)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._installed, self._function = _InstalledCache(function), function

    @functools.cached_property
    def _writable(self) -> Any:
        try:
            return _WritableCache(self._function)
        except RuntimeError:  # With no folder to write in, each process compiles for itself.
            return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own would first import its whole compiler, and scipy: a third of a second that is not needed."""
        found = self._installed._load_overload(signature, context)
        return found or (self._writable and self._writable._load_overload(signature, context))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._writable:
            with contextlib.suppress(OSError):
                self._writable.save_overload(signature, compiled)
