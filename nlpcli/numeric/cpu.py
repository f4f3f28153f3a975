"""Selects between the two builds of a SIMD kernel, so that one wheel runs on every processor."""

import importlib
import platform
from functools import cache
from types import ModuleType
from typing import cast

lazy import numpy as np


@cache
def _has_avx2() -> bool:
    if platform.machine() != "x86_64":
        return False
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    return "X86_V3" in {*simd.get("baseline", ()), *simd.get("found", ())}


def select_simd_variant[Module: ModuleType](kernel: Module) -> Module:
    """Return the AVX2 variant of `kernel`, which is marked `# nlpcli: simd`, or without AVX2 `kernel`."""
    return cast(Module, importlib.import_module(f"{kernel.__name__}_avx2")) if _has_avx2() else kernel
