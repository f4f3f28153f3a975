"""Pickles a function, with its model, for the workers of a cluster."""

import io
import mmap
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import LazyImportType, MethodType
from typing import Any

import cloudpickle
import msgspec

from nlpcli.numeric.cpu import select_simd_variant


def pickle_function(function: Any) -> bytes:
    """Return the pickle of `function`, including its closure."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(function)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            return _return_value, (value.resolve(),)
        if isinstance(value, mmap.mmap):
            return _return_value, (value[:],)
        if isinstance(value, msgspec.json.Encoder):
            return partial(msgspec.json.Encoder, enc_hook=value.enc_hook, order=value.order), ()
        if type(value) is _CACHED_FUNCTION_TYPE and isinstance(value.__wrapped__, MethodType):
            return _cache_method, (value.__wrapped__, value.cache_info().maxsize)
        if isinstance(value, type) and ".kernels." in value.__module__:
            return _load_kernel_class, (value.__module__.removesuffix("_avx2"), value.__name__)
        return super().reducer_override(value)


def _return_value(value: Any) -> Any:
    return value


def _cache_method(method: MethodType, max_size: int | None) -> Any:
    return lru_cache(max_size)(method)


_CACHED_FUNCTION_TYPE: Any = type(lru_cache(_return_value))


def _load_kernel_class(module: str, name: str) -> Any:
    """Return the class `name` from the variant of the kernel `module` that suits this worker's CPU."""
    kernel = import_module(module)
    return getattr(select_simd_variant(kernel) if find_spec(f"{module}_avx2") else kernel, name)
