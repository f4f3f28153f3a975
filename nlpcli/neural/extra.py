"""Checks for the optional dependencies."""

from importlib.util import find_spec

from nlpcli.errors import NlpcliError


def require_modules(*modules: str) -> None:
    """Raise an error with installation instructions if one of `modules` is missing. None is imported."""
    for module in modules:
        if find_spec(module) is None:
            raise NlpcliError(f'this needs {module}: in nlpcli\'s checkout, run pip install ".[neural]"')
