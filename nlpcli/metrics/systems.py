"""The arguments that select two systems on one stream, for `eval --compare`."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from nlpcli.arguments import Name, Seed, reject_arguments
from nlpcli.errors import UsageError
from nlpcli.records.arguments import ReadArguments
from nlpcli.records.batch import Batch
from nlpcli.records.stream import normalize_prefix

DEFAULT_SAMPLES, MIN_SAMPLES, MAX_SAMPLES = 1000, 100, 1_000_000


class ComparisonArguments(ReadArguments, total=False):
    """The reading options; `compare`: two systems' prefixes or fields; and its `samples` and `seed`."""

    compare: tuple[Name, Name] | None
    samples: Annotated[int, Meta(ge=MIN_SAMPLES, le=MAX_SAMPLES)] | None
    seed: Seed | None


class Comparison(NamedTuple):
    """The `names` of two systems, whose outputs are in `field` after a prefix, and the test's settings."""

    names: tuple[str, str]
    field: str
    samples: int
    seed: int

    def find_fields(self, batch: Batch) -> list[str]:
        """Return each system's field in `batch`: its name as a prefix, or else as the field itself."""
        fields = []
        for name in self.names:
            prefixed = normalize_prefix(name) + self.field
            if not batch.contains_field(prefixed):
                batch.get_raw_values(
                    name, f'nor is there "{prefixed}"; give `compare` two prefixes or fields'
                )
                prefixed = name
            fields.append(prefixed)
        return fields


def create_comparison(options: Mapping[str, Any], field: str, **unused: object) -> Comparison | None:
    """Return the comparison of the output `field` that `options` ask for, if any. It rejects `unused`."""
    samples, seed = options.get("samples"), options.get("seed")
    if options.get("compare") is None:
        reject_arguments("is for `compare`", samples=samples, seed=seed)
        return None
    reject_arguments("is for scoring one system, so it cannot go with `compare`", **unused)
    first, second = options["compare"]
    if first == second:
        raise UsageError(f'`compare` names "{first}" twice; name two systems')
    return Comparison((first, second), field, samples or DEFAULT_SAMPLES, seed or 0)
