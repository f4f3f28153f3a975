"""The raw n-gram counts of a corpus or a shard, as `counts_only` stores them."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from nlpcli.errors import UsageError, truncate_text
from nlpcli.lm.counting import NgramCounts, NgramPairs
from nlpcli.lm.escaping import MARKERS, unescape_word
from nlpcli.lm.jsonl_tables import build_ngram_column
from nlpcli.lm.merge_counts import ExternalCountMerger
from nlpcli.lm.settings import Settings
from nlpcli.lm.trie import BEGIN, END, FIRST_WORD, MAX_INDEX, Trie
from nlpcli.numeric.budget import MemoryBudget
from nlpcli.numeric.disk_array import iterate_blocks
from nlpcli.numeric.strings import StringTable
from nlpcli.store.model import Model
from nlpcli.store.serialized import Column, SerializedModel
from nlpcli.text.prep import PreprocessingConfig

KIND = "ngram-counts"
Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_INDEX)]


@dataclass(frozen=True, repr=False, eq=False)
class NgramCountModel(Model):
    """The counts from which an n-gram model is estimated."""

    ngrams: NgramCounts
    # The id of `words[i]` is FIRST_WORD + i.
    words: StringTable
    preprocessing: PreprocessingConfig
    settings: Settings

    @property
    def merge_settings(self) -> dict[str, Any]:
        """The settings on which shards must agree."""
        return self.settings.to_metadata()

    def get_corpus_sizes(self) -> dict[str, int]:
        """Return the numbers of sequences and tokens that were counted."""
        unigrams = self.ngrams.counts[self.ngrams.get_node_slice(1)]
        sequences = int(unigrams[END])
        return {
            "sequences": sequences,
            "tokens": sum(int(block.sum()) for block in iterate_blocks(unigrams)) - sequences,
        }

    def get_details(self) -> dict[str, Any]:
        """Return the order and the sizes of the vocabulary, the n-gram tables and the corpus."""
        trie = _to_trie_layout(self.ngrams)
        return {
            "order": trie.order,
            "vocabulary": len(self.words),
            "ngrams": trie.sizes,
            **self.get_corpus_sizes(),
        }

    summarize = get_details

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the tables of counts: for JSONL if `as_text`, otherwise for safetensors."""
        ngrams = self.ngrams
        tables: dict[str, dict[str, Column]]
        if as_text:
            tables = {
                "ngrams": {
                    "ngram": build_ngram_column(_to_trie_layout(ngrams), self.words),
                    "count": ngrams.counts[1:],
                }
            }
        else:
            tables = {
                "words": {"word": StringTable(*self.words.get_validated_buffers())},
                "contexts": {"start": ngrams.starts},
                "nodes": {"word": ngrams.words, "suffix": ngrams.suffixes, "count": ngrams.counts},
            }
        return SerializedModel(KIND, asdict(self.settings), tables, self.preprocessing.to_header())


def _to_trie_layout(ngrams: NgramCounts) -> Trie:
    """Return a trie with the structure of `ngrams`. Its value columns are placeholders."""
    return Trie(ngrams.order, ngrams.starts, ngrams.starts, ngrams.words, ngrams.counts)


def deserialize(serialized: SerializedModel) -> NgramCountModel:
    """Return the counts in `serialized`."""
    try:
        settings = serialized.convert_settings(Settings)
    except UsageError as error:
        raise serialized.create_corruption_error(f"in its settings: {error}") from None
    read = _read_packed if "nodes" in serialized.tables else _read_rows
    ngrams, words = read(serialized, settings)
    serialized.require_valid(
        len(words) and ngrams.counts[1 + END] and not ngrams.counts[1 + BEGIN],
        "its unigram counts are invalid",
    )
    return NgramCountModel(
        ngrams,
        words,
        PreprocessingConfig.from_header(serialized.preprocessing, PreprocessingConfig()),
        settings,
    )


def _read_packed(serialized: SerializedModel, settings: Settings) -> tuple[NgramCounts, StringTable]:
    starts = serialized.get_array("contexts", "start", np.int32)
    ids, suffixes, counts = (
        serialized.get_array("nodes", name, np.int32) for name in ("word", "suffix", "count")
    )
    trie = Trie(settings.order, starts, starts, ids, counts)
    ngrams, words = (
        NgramCounts(settings.order, trie.bounds, starts, ids, suffixes, counts),
        serialized.get_strings("words", "word"),
    )
    trie.check_nodes()
    serialized.require_valid(
        words.has_unique_strings() and trie.sizes[0] == FIRST_WORD + len(words),
        "its unigrams do not match its words",
    )
    serialized.require_valid(counts.min() >= 0, "a count is negative")
    for order in range(1, ngrams.order + 1):
        lower_nodes, suffix_nodes = ngrams.get_node_slice(order - 1), suffixes[ngrams.get_node_slice(order)]
        is_valid = not len(suffix_nodes) or (
            lower_nodes.start <= suffix_nodes.min() and suffix_nodes.max() < lower_nodes.stop
        )
        serialized.require_valid(is_valid, "a suffix index is out of range")
    return ngrams, words


def _read_rows(serialized: SerializedModel, settings: Settings) -> tuple[NgramCounts, StringTable]:
    """Read rows in any order. Each n-gram needs rows for its context and its suffix."""
    orders: list[dict[str, int]] = [dict.fromkeys(MARKERS, 0), *({} for _ in range(1, settings.order))]
    rows = zip(
        serialized.get_values("ngrams", "ngram", str),
        serialized.get_values("ngrams", "count", Count),
        strict=True,
    )
    for ngram, count in rows:
        if (spaces := ngram.count(" ")) >= settings.order:
            raise serialized.create_corruption_error(
                f'"{truncate_text(ngram)}" is longer than {settings.order} words'
            )
        if orders[spaces].get(ngram):
            raise serialized.create_corruption_error(f'"{truncate_text(ngram)}" is listed twice')
        orders[spaces][ngram] = count

    def build_pairs(lower_counts: dict[str, int], counts: dict[str, int]) -> list[NgramPairs]:
        indices = {ngram: index for index, ngram in enumerate(lower_counts)}
        try:
            contexts = [indices[ngram.rpartition(" ")[0]] for ngram in counts]
            suffixes = [indices[ngram.partition(" ")[2]] for ngram in counts]
        except KeyError as error:
            raise serialized.create_corruption_error(
                f'"{truncate_text(error.args[0])}" is part of an n-gram, but has no row'
            ) from None
        return [
            NgramPairs(*(np.array(column, np.int32) for column in (contexts, suffixes, [*counts.values()])))
        ]

    merger = ExternalCountMerger(settings.order, MemoryBudget())
    words = StringTable.from_strings(map(unescape_word, list(orders[0])[FIRST_WORD:]))
    merger.add_pairs(
        words,
        np.array([*orders[0].values()], np.int32),
        map(build_pairs, orders[:-1], orders[1:], strict=True),
    )
    ngrams, words = merger.merge_counts(Settings())
    return ngrams.load_columns(), words
