"""Writes the parts of a split dataset to the files of a directory."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from nlpcli.corpus.splitting import DatasetSplit
from nlpcli.errors import UsageError, format_list
from nlpcli.records.outputs import is_stream, replace_atomically
from nlpcli.records.sink import Sink
from nlpcli.records.source import Source

_PART_NAME = (
    r"(train|dev|test|fold-\d+)\.(jsonl|csv|tsv|txt|tagged|conllu?|mrg|parquet|xlsx)" r"(\.(gz|bz2|xz|zst))?"
)


def list_split_paths(source: Source, directory: str, stems: Sequence[str], suffix: str) -> list[str]:
    """Return the path in `directory` of a file with `suffix` for each of `stems`.

    Raises UsageError if one is an input of `source`, or if the directory has other parts.
    """
    paths = [os.path.join(directory, stem + suffix) for stem in stems]
    names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    stale_names = []
    for name in names:
        if re.fullmatch(_PART_NAME, name):
            path = os.path.join(directory, name)
            # The parts have fixed names, and train.jsonl is also a common name for a whole corpus.
            is_input = _is_input(source, path)
            if is_input and path in paths:
                raise UsageError(f"a part would replace the input {path}; choose another `output_dir`")
            if not is_input and path not in paths:
                stale_names.append(name)
    if stale_names:
        raise UsageError(
            f"{directory} has parts of an earlier split, which would overlap the new ones; "
            f"remove {format_list(stale_names)}, or choose another `output_dir`"
        )
    return paths


def _is_input(source: Source, path: str) -> bool:
    for file in source.iterate_files() if source.items is None and os.path.isfile(path) else ():
        with suppress(OSError):
            if os.path.samestat(os.stat(0 if file.path == "-" else file.path), os.stat(path)):
                return True
    return False


def write_split_files(
    split: DatasetSplit, sink: Sink, paths: Sequence[str], hidden_fields: Sequence[str]
) -> None:
    """Write each part of `split` to its item of `paths`, in the format of `sink`, without `hidden_fields`."""
    os.makedirs(os.path.dirname(paths[0]) or ".", exist_ok=True)
    # No file is replaced until all are written, since old and new parts would overlap.
    with ExitStack() as stack:
        for index, path in enumerate(paths):
            temporary_path = path if is_stream(path) else stack.enter_context(replace_atomically(path))
            batches = (batch.drop_fields(*hidden_fields) for batch in split.read_part(index))
            sink.replace(path=temporary_path).write_batches(batches)
