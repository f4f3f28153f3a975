"""Feature templates and feature extraction.

A template conjoins up to three attributes of nearby tokens, as in `lower[-1] lower[0]`. An attribute comes
from the word's form (attributes.py), from the lexicon, or from an additional column (`column1`, ...).
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from nlpcli.numeric.strings import Buffer, StringTable
from nlpcli.numeric.types import (
    BoolArray,
    Int64Array,
    IntArray,
)
from nlpcli.tagging.attributes import ATTRIBUTES, WordAttributes
from nlpcli.tagging.kernels.feature_index import FeatureIndex
from nlpcli.tagging.tagset import EDGE_NAME

Template = tuple[tuple[str, int], ...]
ValueEncoder = Callable[[list[str]], Buffer]
"""Returns the id of each value, or -1 if it has none."""

# The first values of every model.
RESERVED_VALUES = [EDGE_NAME, "", "<UNSEEN>"]
EDGE, BLANK, UNSEEN = range(3)
MAX_OFFSET = 2
LEXICON_ATTRIBUTES = ("tags", "usual_tag", "caseless_tags")

_WORD_TEMPLATES = """
    lower capitalized shape long_shape length suffix1 suffix2 suffix3 suffix4 suffix5 suffix6
    prefix1 prefix2 prefix3 prefix4 prefix5 suffix2+prefix2 suffix2+case tags caseless_tags usual_tag
    caseless_tags+case
"""
_CONTEXT_TEMPLATES = """
    lower[-2]; lower[-1]; lower[1]; lower[2]; lower[-1] lower[0]; lower[0] lower[1]
    suffix3[-1]; suffix3[1]; shape[-1] shape[0]; shape[0] shape[1]; case[-1] case[0] case[1]
    caseless_tags[-1]; caseless_tags[1]; caseless_tags[2]; caseless_tags[0] caseless_tags[1]
    lower[-1] caseless_tags[0]; caseless_tags[0] lower[1]; usual_tag[-1] lower[0]; lower[0] usual_tag[1]
    usual_tag[-2] usual_tag[-1]; usual_tag[1] usual_tag[2]
"""
_COLUMN_TEMPLATES = """
    @[-2]; @[-1]; @[0]; @[1]; @[2]; @[-2] @[-1]; @[-1] @[0]; @[0] @[1]; @[1] @[2]
    @[-2] @[-1] @[0]; @[-1] @[0] @[1]; @[0] @[1] @[2]; @[-1] lower[0]; lower[0] @[0]; lower[0] @[1]
"""
BIAS = "bias"


def get_default_templates(column_count: int) -> list[str]:
    """Return the template names for a corpus with `column_count` additional columns."""
    word_templates = [name.replace("+", "[0] ") + "[0]" for name in _WORD_TEMPLATES.split()]
    column_templates = "".join(
        _COLUMN_TEMPLATES.replace("@", format_column_attribute(index)) for index in range(column_count)
    )
    context_templates = [name.strip() for name in re.split(r"[;\n]", _CONTEXT_TEMPLATES + column_templates)]
    return [BIAS, *word_templates, *filter(None, context_templates)]


def format_column_attribute(index: int) -> str:
    """Return the attribute name of the additional column at `index`."""
    return f"column{index + 1}"


def parse_template(name: str) -> Template:
    """Return the (attribute, offset) pairs of the template `name`. Raise ValueError if it is invalid."""
    matches = [] if name == BIAS else [re.fullmatch(r"(\w+)\[(-?\d)\]", match) for match in name.split(" ")]
    template = tuple(
        (match[1], int(match[2])) for match in matches if match and abs(int(match[2])) <= MAX_OFFSET
    )
    if not len(template) == len(matches) <= 3:
        raise ValueError(name)
    return template


def encode_word_attributes(
    words: WordAttributes, names: Iterable[str], encode: ValueEncoder
) -> dict[str, IntArray]:
    """Return the ids, by `encode`, of the orthographic attributes of `words` that are among `names`."""
    return {name: encode_values(words.get_attribute(name), encode) for name in names if name in ATTRIBUTES}


def encode_values(values: list[str], encode: ValueEncoder) -> IntArray:
    """Return the ids of `values` by `encode`, with -1 for an empty or unknown value."""
    ids = np.asarray(encode(values))
    return np.where(ids == BLANK, -1, ids).astype(np.int32, copy=False)


def compute_padded_positions(offsets: Int64Array) -> tuple[Int64Array, int]:
    """Return each token's position, and the total size, with padding around the sentences at `offsets`."""
    positions = np.arange(offsets[-1]) + np.repeat(np.arange(1, len(offsets)) * MAX_OFFSET, np.diff(offsets))
    return positions, offsets[-1] + len(offsets) * MAX_OFFSET


class KnownWords(NamedTuple):
    """The training words and their lower-cased forms, each with a value for each of LEXICON_ATTRIBUTES."""

    forms: StringTable
    entries: IntArray

    def get_attributes(self, words: WordAttributes) -> dict[str, IntArray]:
        """Return the value ids of LEXICON_ATTRIBUTES for `words`."""
        exact, lower = (np.asarray(self.forms.find_ids(forms)) for forms in (words.words, words.lower))
        return {
            name: np.where(rows >= 0, self.entries[rows, column], UNSEEN).astype(np.int32)
            for column, (name, rows) in enumerate(zip(LEXICON_ATTRIBUTES, (exact, exact, lower), strict=True))
        }


class FeatureSet(NamedTuple):
    """Each row of `keys` is a feature: a template index, then three indices into `values`."""

    templates: list[str]
    columns: list[str]
    values: StringTable
    keys: IntArray
    known_words: KnownWords

    def select_features(self, keep_mask: BoolArray) -> FeatureSet:
        """Return the features selected by `keep_mask`, without the values that become unused."""
        keys = self.keys[keep_mask]
        is_used = np.zeros(len(self.values), bool)
        is_used[: len(RESERVED_VALUES)] = is_used[keys[:, 1:]] = is_used[self.known_words.entries] = True
        new_ids = np.cumsum(is_used, dtype=np.int32) - 1
        keys[:, 1:] = new_ids[keys[:, 1:]]
        known_words = self.known_words._replace(entries=new_ids[self.known_words.entries])
        return self._replace(
            values=self.values.take(np.flatnonzero(is_used)), keys=keys, known_words=known_words
        )


class FeatureExtractor:
    """Applies `templates`, keyed by their index in the model, and looks the features up in `keys`."""

    def __init__(self, templates: Mapping[int, Template], keys: IntArray) -> None:
        is_applied = np.zeros(max(templates, default=0) + 2, bool)
        is_applied[list(templates)] = True
        self.index = FeatureIndex(keys, np.flatnonzero(is_applied.take(keys[:, 0], mode="clip")))
        self.attributes = sorted({name for template in templates.values() for name, _ in template})
        # A template's unused slots refer to row 0 of the values, which is all EDGE.
        self._table = np.zeros((len(templates), 7), np.int32)
        for row, (template_id, template) in zip(self._table, templates.items(), strict=True):
            pairs = [item for name, offset in template for item in (self.attributes.index(name) + 1, offset)]
            row[: 1 + len(pairs)] = template_id, *pairs

    def extract_features(
        self, values: Mapping[str, IntArray], offsets: Int64Array, grow: bool = False
    ) -> IntArray:
        """Return a row of feature ids for each token of the sentences at `offsets`.

        `values` has each token's value of each attribute. If `grow` is true, unseen features get new ids.
        """
        positions, size = compute_padded_positions(offsets)
        padded = np.full((len(self.attributes) + 1, size), EDGE, np.int32)
        for row, name in zip(padded[1:], self.attributes, strict=True):
            row[positions] = values[name]
        features: IntArray = self.index.find_features(padded, positions, self._table, grow)
        return features
