"""A translator's tokenizer: one byte-level vocabulary for both languages, so no word is unknown."""

import unicodedata
from collections.abc import Sequence

from nlpcli.errors import DataError, collect_warnings
from nlpcli.neural.batches import END
from nlpcli.text import subword_training
from nlpcli.text.subwords import Subwords

DEFAULT_SIZE = 5000
END_TOKEN = "</s>"


class TranslatorTokenizer:
    """Wraps the tokenizer.json `definition`. Its ids are offset by one, which reserves 0 for END."""

    def __init__(self, definition: str) -> None:
        self.definition = definition
        self._subwords = Subwords(definition)
        self.size = len(self._subwords.vocabulary) + 1

    @classmethod
    def from_texts(cls, texts: list[str], size: int | None = None) -> TranslatorTokenizer:
        """Train a BPE vocabulary of at most `size` subwords on `texts`."""
        if not any(map(str.strip, texts)):
            raise DataError("the pairs have no text to train on")
        chunks = subword_training.count_chunks(list(map(_normalize_spaces, texts)))
        with collect_warnings():  # A small corpus yields fewer subwords, which needs no warning.
            return cls(subword_training.learn(chunks, "bpe", size or DEFAULT_SIZE).definition)

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """Return the ids of each of `texts`, followed by END."""
        id_lists = self._subwords.encode_lists(list(map(_normalize_spaces, texts)))
        return [[*(token_id + 1 for token_id in ids), END] for ids in id_lists]

    def decode_ids(self, ids: Sequence[int]) -> str:
        """Return the text of `ids`."""
        return self._subwords.decode_ids([token_id - 1 for token_id in ids if token_id != END]).strip()

    def get_token_names(self, ids: Sequence[int]) -> list[str]:
        """Return the display form of each of `ids`. A partial character keeps its byte-level form."""
        names = []
        for token_id in ids:
            text = END_TOKEN if token_id == END else self._subwords.decode_ids([token_id - 1])
            names.append(
                self._subwords.vocabulary[token_id - 1] if "\ufffd" in text else text.replace(" ", "▁")
            )
        return names


def _normalize_spaces(text: str) -> str:
    """Put one space before every word, so that its subwords do not depend on its position."""
    return "".join(" " + word for word in unicodedata.normalize("NFC", text).split())
