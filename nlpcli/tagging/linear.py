"""Linear taggers: the CRF, and the logistic tagger, which has no transitions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import (
    BoolArray,
    IntArray,
)
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging.attributes import ATTRIBUTES
from nlpcli.tagging.chain import LinearChain
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.features import (
    EDGE,
    LEXICON_ATTRIBUTES,
    RESERVED_VALUES,
    UNSEEN,
    FeatureSet,
    KnownWords,
    format_column_attribute,
    parse_template,
)
from nlpcli.tagging.scoring import TagScorer
from nlpcli.tagging.tag_matrix import (
    TagMatrixColumn,
    narrow_dtype,
    read_unsigned,
)
from nlpcli.tagging.tagger import DecodedTags, Tables, Tagger, read_tagger_header
from nlpcli.tagging.tagset import TagSet
from nlpcli.text.prep import PreprocessingConfig

_WEIGHTS = TagMatrixColumn("features", "weights", np.float16)
_MAX_WEIGHT = 10_000


class LinearTagger(Tagger):
    """A tagger that scores tags by the `weights` of `features`, and decodes with `chain`."""

    def __init__(
        self,
        tagset: TagSet,
        preprocessing: PreprocessingConfig,
        metadata: dict[str, Any],
        features: FeatureSet,
        weights: CsrMatrix,
        chain: LinearChain,
    ) -> None:
        super().__init__(tagset, preprocessing, metadata)
        self.features = features
        self.weights = weights
        self.chain = chain
        self._scorer = TagScorer(features, weights, len(tagset.names))

    @property
    def fields(self) -> list[str]:
        """The additional columns that the features use."""
        return self.features.columns

    def is_known(self, words: list[str]) -> BoolArray:
        """Return whether each of `words` occurred in the training data."""
        forms, entries = self.features.known_words
        rows = np.asarray(forms.find_ids(words))
        return np.asarray((rows >= 0) & (entries[rows, 0] != UNSEEN))

    def _decode_batches(self, corpus: Corpus, confidence: bool) -> Iterator[DecodedTags]:
        for scores, offsets in self._scorer.iterate_scores(corpus):
            yield self.chain.decode_scores(scores, offsets, confidence)

    def _get_sizes(self) -> dict[str, Any]:
        return {"features": self.weights.row_count, "weights": len(self.weights.values)}

    def _get_settings(self) -> dict[str, Any]:
        return {"columns": self.fields, "templates": self.features.templates}

    def _build_tables(self, as_text: bool) -> Tables:
        tables = _build_text_tables(self.features) if as_text else _build_binary_tables(self.features)
        _WEIGHTS.write_matrix(tables, self.weights, self.tagset.names, as_text)
        self.chain.write_tables(tables, self.tagset, as_text)
        return tables

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> LinearTagger:
        """Read the tagger from `stored`."""
        tagset, preprocessing, metadata = read_tagger_header(stored)
        templates, columns = (
            stored.get_setting("templates", list[str]),
            stored.get_setting("columns", list[str], []),
        )
        attributes = {*ATTRIBUTES, *LEXICON_ATTRIBUTES, *map(format_column_attribute, range(len(columns)))}
        try:
            unknown_attributes = {
                name for template in templates for name, _ in parse_template(template)
            } - attributes
        except ValueError as error:
            raise stored.create_corruption_error(f'"{error}" is not a valid template') from None
        stored.require_valid(
            not unknown_attributes,
            f"its templates have unknown attributes: {', '.join(sorted(unknown_attributes))}",
        )
        read_tables = _read_binary_tables if stored.has_column("values", "value") else _read_text_tables
        features = FeatureSet(templates, columns, *read_tables(stored, templates))
        weights = _WEIGHTS.read_matrix(stored, tagset.names, -_MAX_WEIGHT, _MAX_WEIGHT)
        return cls(
            tagset, preprocessing, metadata, features, weights, LinearChain.deserialize(stored, tagset)
        )


def _build_binary_tables(features: FeatureSet) -> Tables:
    return {
        "values": {"value": features.values.build_hash_table()},
        "words": {
            "word": features.known_words.forms.build_hash_table(),
            "entries": narrow_dtype(features.known_words.entries),
        },
        "features": {"parts": narrow_dtype(features.keys)},
    }


def _read_binary_tables(
    stored: SerializedModel, templates: list[str]
) -> tuple[StringTable, IntArray, KnownWords]:
    values = stored.get_strings("values", "value")
    keys = read_unsigned(stored, "features", "parts", max(len(values), len(templates)), (None, 4))
    stored.require_valid(
        keys[:, 0].max(initial=0) < len(templates), "a feature's template index is out of range"
    )
    stored.require_valid(
        len(values) >= len(templates) or keys[:, 1:].max(initial=0) < len(values),
        "a feature's value index is out of range",
    )
    entries = read_unsigned(stored, "words", "entries", len(values), (None, len(LEXICON_ATTRIBUTES)))
    stored.require_valid(len(entries), 'the table "words" is empty')
    return values, keys, KnownWords(stored.get_strings("words", "word"), entries)


def _build_text_tables(features: FeatureSet) -> Tables:
    values = features.values.tolist()
    arities = [len(parse_template(template)) for template in features.templates]
    keys = features.keys.tolist()
    entries = {
        name: [None if value == UNSEEN else values[value] for value in column]
        for name, column in zip(LEXICON_ATTRIBUTES, features.known_words.entries.T.tolist(), strict=True)
    }
    return {
        "words": {"word": features.known_words.forms, **entries},
        "features": {
            "template": [features.templates[template] for template, *_ in keys],
            "values": [[values[value] for value in row[: arities[template]]] for template, *row in keys],
        },
    }


def _read_text_tables(
    stored: SerializedModel, templates: list[str]
) -> tuple[StringTable, IntArray, KnownWords]:
    vocabulary = StringInterner()
    vocabulary.add_strings(RESERVED_VALUES)
    template_ids = {template: template_id for template_id, template in enumerate(templates)}
    arities = {template: len(parse_template(template)) for template in templates}
    template_names = stored.get_values("features", "template", str)
    value_lists = stored.get_values("features", "values", list[str])
    for template, values in zip(template_names, value_lists, strict=True):
        if arities.get(template) != len(values):
            raise stored.create_corruption_error(
                f'a feature does not match its template "{template}", or "templates" does not list it'
            )
    padded = [
        value for values in value_lists for value in [*values, *[RESERVED_VALUES[EDGE]] * (3 - len(values))]
    ]
    template_column = np.array([template_ids[template] for template in template_names], np.int32)
    keys = np.column_stack([template_column, np.reshape(vocabulary.add_strings(padded), (-1, 3))])

    # A hand-written model may have no words, but the arrays need one row.
    forms = stored.get_values("words", "word", str) or [""]
    columns = [stored.get_values("words", name, str | None) or [None] for name in LEXICON_ATTRIBUTES]
    entries = [
        vocabulary.add_strings([value or RESERVED_VALUES[UNSEEN] for value in column]) for column in columns
    ]
    return (
        vocabulary.to_table(),
        keys,
        KnownWords(StringTable.from_strings(forms), np.column_stack(entries)),
    )
