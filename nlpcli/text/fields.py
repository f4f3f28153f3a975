"""Parses the fields `tokens`, `bow` and `tfidf` directly into integer ids."""

from array import array
from typing import Annotated, Any, NoReturn

import msgspec

from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.records.batch import Batch, encode_json
from nlpcli.text.coded import Coded
from nlpcli.text.kernels import json_parsing
from nlpcli.text.prep import PreprocessingConfig

MAX_WEIGHT = 1e100


def read_tokens(batch: Batch, preprocessing: PreprocessingConfig, field: str = "tokens") -> Coded:
    """Return the token lists in `field` of `batch`, which `preprocessing` produced."""
    return _scan_field(batch, field, preprocessing, list[str], None)[0]


def read_weights(
    batch: Batch, field: str, preprocessing: PreprocessingConfig, min_weight: float = 0
) -> tuple[Coded, array[float]]:
    """Return the terms of the `{term: weight}` objects in `field` of `batch`, and their weights.

    `preprocessing` produced the terms. A weight below `min_weight` is a DataError.
    """
    weight_type = Annotated[float, msgspec.Meta(ge=min_weight, le=MAX_WEIGHT)]
    return _scan_field(batch, field, preprocessing, dict[str, weight_type], min_weight)


def _scan_field(
    batch: Batch, field: str, preprocessing: PreprocessingConfig, value_type: Any, min_weight: float | None
) -> tuple[Coded, array[float]]:
    parsed = json_parsing.parse_term_lists(
        encode_json(batch.get_raw_values(field)), min_weight is not None, min_weight or 0, MAX_WEIGHT
    )
    if parsed is None:
        _raise_type_error(batch, field, value_type)
    data, bounds, weights, offsets = parsed
    interner = StringInterner()
    ids = interner.add_strings(StringTable(data, bounds))
    coded = Coded(interner.to_table().tolist(), ids, offsets, preprocessing)
    if b"\\" not in data:
        return coded, weights
    try:
        words = msgspec.json.decode('["' + '","'.join(coded.words) + '"]', type=list[str])
    except msgspec.DecodeError:
        _raise_type_error(batch, field, value_type)
    # Different JSON escapes can decode to the same word.
    is_distinct = len(set(words)) == len(words)
    return coded._replace(words=words) if is_distinct else coded.replace_words(words, preprocessing), weights


def _raise_type_error(batch: Batch, field: str, value_type: Any) -> NoReturn:
    """Decode `field` as `value_type`, which raises a DataError that describes the invalid value."""
    batch.get_column(field, value_type)
    raise AssertionError(f"the scanner rejected a valid {field}")
