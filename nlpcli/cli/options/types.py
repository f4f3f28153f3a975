"""The types of option values."""

import math
import os
from contextlib import suppress

import click

from nlpcli.arguments import MAX_COUNT

PATH = click.Path(readable=False)
"""The code that opens the path reports its errors. The type enables shell completion."""


def create_choice(*names: str) -> click.Choice[str]:
    """Return a case-insensitive choice among `names`."""
    return click.Choice(names, case_sensitive=False)


class _Range[Number: (int, float)](click.ParamType[Number]):
    """Wraps one of click's ranges, which on its own accepts NaN and prints its bounds in --help."""

    range: click.ParamType[Number]

    def convert(
        self, value: str | Number, param: click.Parameter | None, ctx: click.Context | None
    ) -> Number:
        number = self.range.convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number", param, ctx)
        return number


class IntRange(_Range[int]):
    """An integer from `min` to `max`."""

    name = "n"

    def __init__(self, min: int = 1, max: int = MAX_COUNT) -> None:
        self.range = click.IntRange(min, max)


class FloatRange(_Range[float]):
    """A number from `min` to `max`; `min_open` and `max_open` exclude these bounds."""

    name = "number"

    def __init__(self, min: float, max: float, min_open: bool = False, max_open: bool = False) -> None:
        self.range = click.FloatRange(min, max, min_open, max_open)


class DocumentFrequency(click.ParamType[int | float]):
    """A number of documents as an int, or a fraction of them as a float."""

    name = "n|fraction"

    def convert(self, value: str | int, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value)
        with suppress(ValueError):
            if text.isdecimal():
                return int(text)
            fraction = float(text.removesuffix("%") + "e-2" if text.endswith("%") else text)
            if 0 <= fraction <= 1:
                return fraction
        self.fail(
            f'"{text}" is neither a number of documents (5) nor a fraction of them (0.5 or 50%)', param, ctx
        )


class Utf8Text(click.ParamType[str]):
    """Text that goes into records, decoded as UTF-8 in any locale."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return os.fsencode(value).decode()
        except UnicodeDecodeError:
            self.fail("it is not UTF-8; type it in a UTF-8 terminal", param, ctx)
