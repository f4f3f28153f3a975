"""The optional libraries that the binary formats need."""

import sys
from importlib import import_module
from importlib.util import find_spec

from nlpcli.errors import NlpcliError

_MODULES = {"parquet": ("pyarrow",), "xlsx": ("python_calamine", "xlsxwriter")}
_is_numpy_excluded = False


def exclude_numpy() -> None:
    """Make `require_extra` import pyarrow without its optional numpy support, which halves the import time.

    That affects the whole process, so only a command may call this function.
    """
    global _is_numpy_excluded
    _is_numpy_excluded = True


def require_extra(format: str) -> None:
    """Raise NlpcliError if a library for `format` is missing. Each extra is named after its format."""
    for module in _MODULES.get(format, ()):
        if not find_spec(module):
            raise NlpcliError(
                f'{format} needs {module}: in nlpcli\'s checkout, run pip install ".[{format}]"'
            )
    if format == "parquet" and _is_numpy_excluded and "numpy" not in sys.modules:
        sys.modules["numpy"] = None  # type: ignore[assignment]
        try:
            import_module("pyarrow")
        finally:
            del sys.modules["numpy"]
