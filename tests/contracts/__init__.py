"""How to run each command for the contract test. Each module here has a list, `CASES`."""

from dataclasses import dataclass


@dataclass
class Case:
    command: str
    """The command and any options it needs, such as `eval labels`. `{samples}` is the sample directory."""
    role: str
    """One of:

    filter     writes each record as it arrives
    two-pass   writes each record, but only after reading them all
    trainer    writes a model
    summary    reads records and writes something else
    other      reads no records, so only its help and usage errors are checked
    """
    records: list[dict] = ()
    """At least three good input records, with no `id`. A filter gives one record for each."""
    adds: tuple[str, ...] = ()
    """Fields that a filter's or a summary's output must have."""
    model: Case | None = None
    """The trainer whose model goes to `-m`."""
    needs_torch: bool = False
    """Such cases run with the tests marked `reference`."""
    exact: bool = True
    """Whether the bytes are the same whatever `-j` and the batches. Matrix results differ by rounding."""
    uses_workers: bool = True
    """Whether `-j` starts worker processes. Generators and a few readers of small inputs use none."""
