"""Writes a model in the ARPA format."""

import math
from typing import BinaryIO

import msgspec
import numpy as np

from nlpcli.lm.escaping import PREPROCESSING_COMMENT, escape_vocabulary
from nlpcli.lm.kernels import arpa_lines
from nlpcli.text.prep import GIVEN
lazy from nlpcli.lm.model import NgramModel

# The format has no infinity; by convention this value represents the logarithm of 0.
LOG_ZERO = -99
ROW_BATCH_SIZE = 20_000


def write_arpa(model: NgramModel, output: BinaryIO) -> None:
    """Write `model` to the binary stream `output`."""
    trie = model.trie
    trie.check_nodes()
    words, bounds = escape_vocabulary(model.words).get_validated_buffers()
    lengths = np.diff(bounds) + 1

    if model.preprocessing and model.preprocessing.to_header() not in (GIVEN, "whitespace"):
        output.write(
            PREPROCESSING_COMMENT.encode() + msgspec.json.encode(model.preprocessing.to_header()) + b"\n"
        )
    output.write(b"\\data\\\n")
    for order, size in enumerate(trie.sizes, 1):
        output.write(b"ngram %d=%d\n" % (order, size))
    for order in range(1, trie.order + 1):
        output.write(b"\n\\%d-grams:\n" % order)
        columns = [trie.logprobs, trie.backoffs] if order < trie.order else [trie.logprobs]
        for first in range(trie.bounds[order], trie.bounds[order + 1], ROW_BATCH_SIZE):
            last = min(first + ROW_BATCH_SIZE, trie.bounds[order + 1])
            ngrams = trie.get_ngrams(order, first, last)
            values = np.stack(
                [np.asarray(column[first:last]) for column in columns], axis=1, dtype=np.float64
            )
            values = np.where(values == -np.inf, LOG_ZERO, values / math.log(10)).clip(-1e8, 1e8)
            buffer = np.empty(
                lengths.take(ngrams).sum() + values.size * arpa_lines.MAX_NUMBER_LENGTH, np.uint8
            )
            output.write(buffer[: arpa_lines.format_lines(ngrams, values, words, bounds, buffer)].data)
    output.write(b"\n\\end\\\n")
