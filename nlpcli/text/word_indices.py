"""Maps tokens to the whitespace-separated words that other aligners and most references count."""

from collections.abc import Sequence
from itertools import accumulate

from nlpcli.records.batch import Batch
from nlpcli.records.validation import unpack_mask


def has_token_lists(batch: Batch, name: str) -> bool:
    """Return whether the field `name` of `batch`, such as `en_tokens`, holds tokens and not, say, a count."""
    mask = batch.validator.select_valid(name, exact=False)
    return bool(mask and batch.require_uniform(name, unpack_mask(mask, len(batch))))


def find_word_indices(text: str, tokens: list[str]) -> Sequence[int]:
    """Return, for each of `tokens`, the index of the word of `text` in which it starts.

    The result is a `range` if the tokens are the words. Raises ValueError if a token is not in `text`.
    """
    words = text.split()
    if words == tokens:
        return range(len(words))
    joined = "".join(words)
    ends = list(accumulate(map(len, words)))
    indices = []
    word_index = offset = 0
    for token in tokens:
        letters = "".join(token.split())
        offset = joined.index(letters, offset)
        while word_index + 1 < len(ends) and ends[word_index] <= offset:
            word_index += 1
        indices.append(word_index)
        offset += len(letters)
    return indices
