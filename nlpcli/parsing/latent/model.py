"""A trained latent parser, and its tables in a model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlpcli.numeric.types import (
    Float32Array,
    Int32Array,
)
from nlpcli.parsing.base import ParserModel
from nlpcli.parsing.chart import to_int32
from nlpcli.parsing.grammar import KIND, Grammar, read_labels
from nlpcli.parsing.latent.base import NO_CHILD, BaseGrammar
from nlpcli.parsing.latent.decoding import LatentParser
from nlpcli.parsing.latent.lexicon import ANY_CLASS, Lexicon
from nlpcli.parsing.latent.substates import (
    MAX_SUBSTATES,
    SplitGrammar,
    UInt8Array,
    get_padded_width,
    get_substate_mask,
)
from nlpcli.parsing.latent.unknown_words import UnknownWordModel
from nlpcli.records.trees import escape_token
from nlpcli.store.serialized import Column, RaggedColumn, SerializedModel
from nlpcli.text.prep import PreprocessingHeader
lazy from nlpcli.parsing.latent.flattening import flatten_grammar

# Weights are stored as one byte each: 0 for zero, and otherwise a step on a logarithmic scale.
_STEP, _CODE_OF_ONE = 0.1, 180
_DECODED = np.exp((np.arange(256) - _CODE_OF_ONE) * _STEP).astype(np.float32) * (np.arange(256) > 0)


def _quantize_weights(values: Float32Array) -> UInt8Array:
    codes = np.rint(np.log(np.maximum(values, 1e-30)) / _STEP) + _CODE_OF_ONE
    return np.where(values > 0, np.clip(codes, 1, 255), 0).astype(np.uint8)


def round_weights(values: Float32Array, width: int) -> Float32Array:
    """Return the vectors `values` quantized as in a model file, and padded to `width`."""
    return np.pad(_DECODED[_quantize_weights(values)], [(0, 0), (0, width - values.shape[1])])


@dataclass(repr=False)
class LatentModel(ParserModel):
    """A product of latent grammars.

    The first of `grammars` has few substates and is used only for pruning.
    """

    base: BaseGrammar
    lexicon: Lexicon
    grammars: list[SplitGrammar]
    settings: dict[str, Any]
    preprocessing: PreprocessingHeader | None = None

    def parser(self) -> LatentParser:
        """Return a parser for this model."""
        return LatentParser(self.base, self.lexicon, self.grammars[0], self.grammars[1:])

    def to_grammar(self) -> Grammar:
        """Return the last grammar, with a symbol for each substate and only the known words."""
        return flatten_grammar(self.base, self.lexicon, self.grammars[-1])

    def get_details(self) -> dict[str, Any]:
        """Return the model's sizes."""
        return {
            "symbols": len(self.base.names),
            "substates": int(self.grammars[-1].sizes.sum()),
            "rules": len(self.base.parent),
            "words": len(np.unique(self.lexicon.entry_word[self.lexicon.entry_count > 0])),
        }

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: with floats if `as_text`, otherwise with one-byte codes."""
        base, lexicon, grammars = self.base, self.lexicon, self.grammars
        sizes = np.stack([grammar.sizes for grammar in grammars], axis=1)
        tables: dict[str, dict[str, Column]] = {
            "symbols": {"symbol": base.names, "label": base.labels, "substates": sizes},
            "rules": {
                "parent": base.parent,
                "left": base.left,
                "right": base.right,
                "via": base.via,
                "probability": base.probability,
            },
            "words": {"word": lexicon.words},
            "features": {
                "feature": list(lexicon.unknown_word_model.feature_rows),
                "tag_weights": lexicon.unknown_word_model.weights,
            },
            "entries": {
                "word_number": lexicon.entry_word,
                "tag": lexicon.entry_tag,
                "count": lexicon.entry_count,
            },
            "rows": {
                "grammar": np.repeat(
                    np.arange(len(grammars), dtype=np.uint8), [len(grammar.weights) for grammar in grammars]
                ),
                "rule": np.concatenate([grammar.row_rule for grammar in grammars]),
                "left_substate": np.concatenate([grammar.row_left for grammar in grammars]),
                "right_substate": np.concatenate([grammar.row_right for grammar in grammars]),
            },
        }
        parent_sizes = [grammar.sizes[base.parent[grammar.row_rule]] for grammar in grammars]
        weights = _remove_padding(
            np.concatenate([grammar.weights for grammar in grammars]), np.concatenate(parent_sizes)
        )
        affinities = _remove_padding(
            np.stack([grammar.affinities for grammar in grammars], axis=1), sizes[lexicon.entry_tag]
        )
        if as_text:
            pairs = zip(lexicon.entry_word, lexicon.entry_tag, strict=True)
            tables["rules"]["reads"] = [base.format_rule(rule) for rule in range(len(base.parent))]
            tables["entries"]["reads"] = [
                f"{base.names[tag]} -> {lexicon.words[word]}" for word, tag in pairs
            ]
            tables["entries"]["affinities"] = affinities
            tables["rows"]["weights"] = weights
        else:
            # The rows' lengths follow from the substates, so the codes need no offsets.
            tables["affinities"] = {"code": _quantize_weights(affinities.values)}
            tables["weights"] = {"code": _quantize_weights(weights.values)}
        return SerializedModel(KIND, {**self.settings, "tags": base.tag_count}, tables, self.preprocessing)

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> LatentModel:
        """Read the model from `stored`."""
        base = _read_base(stored)
        lexicon = _read_lexicon(stored, base.tag_count)
        return cls(
            base, lexicon, _read_grammars(stored, base, lexicon), stored.settings, stored.preprocessing
        )


def _remove_padding(vectors: Float32Array, sizes: Int32Array) -> RaggedColumn:
    offsets = np.cumsum([0, *sizes.sum(axis=tuple(range(1, sizes.ndim)))])
    return RaggedColumn(vectors[get_substate_mask(sizes, vectors.shape[-1])], offsets)


def _read_vectors(
    stored: SerializedModel, table: str, column: str, sizes: Int32Array, width: int
) -> Float32Array:
    if stored.has_column(column, "code"):
        values = _DECODED[stored.get_array(column, "code", np.uint8)]
    else:
        values = stored.get_ragged(table, column, np.float32).values
        stored.require_valid(((values >= 0) & (values <= _DECODED[-1])).all(), f'"{column}" is out of range')
    stored.require_valid(sizes.sum() == len(values), f'"{column}" does not match the substates')
    vectors = np.zeros((*sizes.shape, width), np.float32)
    vectors[get_substate_mask(sizes, width)] = values
    return vectors


def _read_indices(stored: SerializedModel, table: str, column: str, minimum: int, limit: int) -> Int32Array:
    values = to_int32(stored.get_array(table, column, np.int32))
    stored.require_valid(
        ((minimum <= values) & (values < limit)).all(), f'"{column}" in "{table}" is out of range'
    )
    return values


def _is_sorted(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _read_base(stored: SerializedModel) -> BaseGrammar:
    names, labels = stored.get_values("symbols", "symbol", str), read_labels(stored)
    tags, root = stored.get_setting("tags", int), len(names) - 1
    stored.require_valid(0 < tags <= root and labels[root], "it has no tags or no root")
    base = BaseGrammar(
        names,
        labels,
        tags,
        parent=_read_indices(stored, "rules", "parent", tags, root + 1),
        left=_read_indices(stored, "rules", "left", 0, root),
        right=_read_indices(stored, "rules", "right", NO_CHILD, root),
        via=[" ".join(map(escape_token, via.split())) for via in stored.get_values("rules", "via", str)],
        probability=stored.get_array("rules", "probability", np.float64),
    )
    stored.require_valid(
        _is_sorted((base.right == NO_CHILD) * len(names) + base.parent), "its rules are out of order"
    )
    stored.require_valid(
        ((base.probability >= 0) & (base.probability <= 1)).all(), "a probability is not between 0 and 1"
    )
    return base


def _read_lexicon(stored: SerializedModel, tags: int) -> Lexicon:
    words, features = stored.get_values("words", "word", str), stored.get_values("features", "feature", str)
    entry_word = _read_indices(stored, "entries", "word_number", 0, len(words))
    entry_tag = _read_indices(stored, "entries", "tag", 0, tags)
    entry_count = _read_indices(stored, "entries", "count", 0, 2**31)
    stored.require_valid(np.bincount(entry_tag, entry_count, tags).all(), "a tag has no words")
    is_complete = np.bincount(entry_word, minlength=len(words)).all() and ANY_CLASS in words
    stored.require_valid(is_complete and _is_sorted(entry_word), "its entries are incomplete or out of order")
    weights = stored.get_array("features", "tag_weights", np.int8, (None, tags))
    guesser = UnknownWordModel({feature: row for row, feature in enumerate(features)}, weights)
    return Lexicon(words, entry_word, entry_tag, entry_count, guesser)


def _read_grammars(stored: SerializedModel, base: BaseGrammar, lexicon: Lexicon) -> list[SplitGrammar]:
    sizes = stored.get_array("symbols", "substates", np.int32, (None, None))
    count = sizes.shape[1]
    stored.require_valid(
        count > 1 and 1 <= sizes.min() <= sizes.max() <= MAX_SUBSTATES, "its substates are out of range"
    )
    width = get_padded_width(int(sizes.max()))
    grammar_ids = _read_indices(stored, "rows", "grammar", 0, count)
    rule = _read_indices(stored, "rows", "rule", 0, len(base.parent))
    left, right = (_read_indices(stored, "rows", f"{side}_substate", 0, width) for side in ("left", "right"))
    stored.require_valid(
        _is_sorted(grammar_ids.astype(np.int64) * len(base.parent) + rule), "its rows are out of order"
    )
    is_in_range = (left < sizes[base.left[rule], grammar_ids]) & (
        right < sizes[base.right[rule], grammar_ids]
    )
    stored.require_valid(is_in_range.all(), "a row names a substate that does not exist")
    weights = _read_vectors(stored, "rows", "weights", sizes[base.parent[rule], grammar_ids], width)
    affinities = _read_vectors(stored, "entries", "affinities", sizes[lexicon.entry_tag], width)
    bounds = np.searchsorted(grammar_ids, np.arange(count + 1))
    return [
        SplitGrammar(
            to_int32(sizes[:, index]),
            len(base.parent),
            rule[rows],
            left[rows].astype(np.uint8),
            right[rows].astype(np.uint8),
            weights[rows],
            np.ascontiguousarray(affinities[:, index]),
        )
        for index, rows in enumerate(map(slice, bounds, bounds[1:], strict=False))
    ]
