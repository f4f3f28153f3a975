"""`vector_model`: the name of the vector space that a record's `vector` belongs to.

A name is a hub `owner/name` or, for a local model, `BASENAME@DIGEST`. Options that change the vectors follow
it, as in `google-bert/bert-base-uncased +pooling=cls +normalize`.
"""

import os
import re
from collections.abc import Iterable
lazy import hashlib

from nlpcli.errors import MismatchError
from nlpcli.records.batch import Batch

NORMALIZE_SUFFIX = " +normalize"
_BASENAME = re.compile(r".*(?=@[0-9a-f]{16}(?: \+|$))", re.DOTALL)


def format_local_name(path: str, content: Iterable[bytes]) -> str:
    """Return `BASENAME@DIGEST` for the model at `path`. The digest covers `content`."""
    digest = hashlib.blake2b(digest_size=8)
    for block in content:
        digest.update(block)
    basename = os.fsencode(os.path.basename(os.path.abspath(path))).decode(errors="replace")
    return f"{basename}@{digest.hexdigest()}"


def read_vector_model(batch: Batch) -> str | None:
    """Return the `vector_model` of the records in `batch`, or None if they have none."""
    return batch.get_uniform_value("vector_model")


def check_vector_model(
    expected: str | None, actual: str | None, owner: str = "the model", *, ignore_scale: bool = False
) -> None:
    """Raise MismatchError if `expected` and `actual` name different vector spaces. None matches any name.

    `owner` is what expects the vectors, for the message. `ignore_scale` is for search: normalization
    does not change a cosine, and queries and documents may have different prompts.
    """
    if expected and actual and _get_key(expected, ignore_scale) != _get_key(actual, ignore_scale):
        raise MismatchError(
            f'"vector" comes from {actual}, but {owner} has vectors from {expected}; '
            "run embed with the same model and options for both"
        )


def _get_key(name: str, ignore_scale: bool) -> str:
    """A local model is identified by its digest, so it may be renamed. Hub names are case-insensitive."""
    key = _BASENAME.sub("", name, count=1).lower()
    return key.removesuffix(NORMALIZE_SUFFIX).partition(" +prompt=")[0] if ignore_scale else key
