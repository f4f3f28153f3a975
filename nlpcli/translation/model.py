"""The word aligner model: link counts, jump probabilities and preprocessing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, BinaryIO, Unpack

import numpy as np

from nlpcli.arguments import Name, check_arguments, reject_arguments
from nlpcli.numeric.types import FloatArray, IntArray
from nlpcli.records.arguments import Data
from nlpcli.records.formats.text import replace_whitespace
from nlpcli.records.stream import RecordStream
from nlpcli.store.model import Exporter, Model
from nlpcli.store.serialized import Column, SerializedModel
from nlpcli.text.prep import PreprocessingConfig
from nlpcli.translation.decoding import find_links
from nlpcli.translation.inference import DISTANCES, LinkScorer
from nlpcli.translation.lexicon import Lexicon, LinkCounts, SideVocabulary, unpack_keys
from nlpcli.translation.parallel import PairArguments, open_pair_input
from nlpcli.translation.records import add_word_links, align
from nlpcli.translation.settings import DecodingConfig, Symmetrization
from nlpcli.translation.tokens import SIDES, PairTokens

KIND = "aligner"
JUMP_NAMES = [*DISTANCES, "anywhere"]
DIRECTIONS = ("forward", "reverse")
_BATCH_BYTES = 2**19

LexiconEntry = tuple[str, str, float, float, float]
"""A source word, a target word, P(target | source), P(source | target), and their expected links."""


@dataclass(frozen=True, repr=False, eq=False)
class Aligner(Model):
    """A word aligner.

    `counts` are the links between `vocabularies`, smoothed by `prior`. `jumps` are the position probabilities
    of `algorithm`. `preprocessing` produces its tokens, and `metadata` describes its training.
    """

    algorithm: str
    vocabularies: tuple[SideVocabulary, SideVocabulary]
    counts: LinkCounts
    prior: float
    jumps: FloatArray
    preprocessing: PreprocessingConfig
    metadata: dict[str, Any]

    @cached_property
    def lexicon(self) -> Lexicon:
        """The smoothed translation probabilities."""
        return Lexicon(self.vocabularies, self.counts, self.prior)

    @check_arguments
    def apply(  # type: ignore[override]
        self,
        data: Data | Iterable[tuple[str, str]],
        *,
        symmetrize: Symmetrization = "posterior",
        threshold: float | None = None,
        word_indices: bool = False,
        prefix: Name | None = None,
        **options: Unpack[PairArguments],
    ) -> RecordStream:
        """Add `links`, `source_tokens` and `target_tokens` to each sentence pair, as `nlpcli align` does.

        Args:
            data: The sentence pairs, as for `train_aligner`.
            symmetrize: How the links of the two directions are combined.
            threshold: For "posterior", the minimum geometric mean of a link's two posteriors (0.35).
            word_indices: Add only `links`, which index whitespace-separated words instead of Penn tokens.
            prefix: A prefix for the names of the new fields.
            options: The fields of the two sides, and the options for tokenizing and for reading files.
        """
        if symmetrize != "posterior":
            reject_arguments('is for `symmetrize="posterior"`', threshold=threshold)
        decoding = DecodingConfig(symmetrize, DecodingConfig.threshold if threshold is None else threshold)
        source, text_options = open_pair_input(data, options)
        _ = self.lexicon  # Built before the workers fork, so that they share it.
        function = add_word_links if word_indices else align
        transform = partial(function, self, options=text_options, decoding=decoding, fields=source.sides)
        return RecordStream(source.replace(batch_bytes=_BATCH_BYTES), transform, prefix)

    def predict_links(self, tokens: PairTokens, decoding: DecodingConfig = DecodingConfig()) -> list[str]:  # noqa: B008
        """Return the links of each pair in `tokens` under `decoding`, as `0-0 1-2`."""
        source, target = (
            self.lexicon.compute_features(side, coded.words) for side, coded in enumerate(tokens.preprocessed)
        )
        scorer = LinkScorer(self.algorithm, self.lexicon, self.jumps, (source, target))
        return find_links(scorer, tokens.to_bitext(), decoding)

    def iterate_entries(self, order: IntArray | None = None) -> Iterator[LexiconEntry]:
        """Yield the lexicon's entries at the indices `order`; by default by source word, then count."""
        links = self.counts.links
        sources, targets = unpack_keys(self.counts.keys)
        source_words, target_words = (vocabulary.words.tolist() for vocabulary in self.vocabularies)
        if order is None:
            ranks = np.argsort(sorted(range(len(source_words)), key=source_words.__getitem__))
            order = np.lexsort((-links, ranks[sources]))
        probabilities = (links / np.bincount(ids, links)[ids] for ids in (sources, targets))
        columns = (column[order].tolist() for column in (sources, targets, *probabilities, links))
        for source, target, forward, reverse, count in zip(*columns, strict=True):
            yield source_words[source], target_words[target], forward, reverse, count

    def get_details(self) -> dict[str, Any]:
        """Return the sizes, and the ten most frequent links."""
        most_common = self.iterate_entries(np.argsort(-self.counts.links, kind="stable")[:10])
        return {
            **self.summarize(),
            "commonest": [
                {
                    "source": source,
                    "target": target,
                    "probability": round(probability, 4),
                    "count": round(count, 1),
                }
                for source, target, probability, _, count in most_common
            ],
        }

    def summarize(self) -> dict[str, Any]:
        """Return the algorithm, and the sizes of the vocabularies and of the lexicon."""
        words = {
            f"{side}_words": len(vocabulary.words)
            for side, vocabulary in zip(SIDES, self.vocabularies, strict=True)
        }
        return {"algorithm": self.algorithm, **words, "entries": len(self.counts.keys)}

    def get_exporters(self) -> dict[str, Exporter]:
        """Return the writer of the `lexicon` format."""
        return {"lexicon": self._write_lexicon}

    def _write_lexicon(self, stream: BinaryIO) -> None:
        lines = (
            f"{replace_whitespace(source)}\t{replace_whitespace(target)}\t{forward:.6g}\t{reverse:.6g}\t{count:.6g}\n"
            for source, target, forward, reverse, count in self.iterate_entries()
        )
        while text := "".join(islice(lines, 10_000)):
            stream.write(text.encode())

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables. Links name their words if `as_text`, and otherwise their ids."""
        tables: dict[str, dict[str, Column]] = {}
        links: dict[str, Column] = {}
        sides = zip(
            SIDES, self.vocabularies, self.counts.occurrences, unpack_keys(self.counts.keys), strict=True
        )
        for side, vocabulary, occurrences, ids in sides:
            tables[f"{side}_words"] = {"word": vocabulary.words.build_hash_table(), "count": occurrences}
            links[side] = vocabulary.words.take(ids) if as_text else ids.astype(np.int32)
        tables["links"] = links | {"count": self.counts.links.astype(np.float32)}
        if self.algorithm != "ibm1":
            tables["jumps"] = {"distance": JUMP_NAMES, **dict(zip(DIRECTIONS, self.jumps, strict=True))}
        settings = {"algorithm": self.algorithm, "prior": self.prior, **self.metadata}
        return SerializedModel(KIND, settings, tables, self.preprocessing.to_header())
