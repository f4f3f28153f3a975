"""Serializes a classifier's classes, terms and term-by-class matrix.

In JSONL a term's row holds `{label: number}`. In safetensors the matrix is in CSR form (the tables `offsets`
and `cells`), and `index` is the hash table of the terms.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from nlpcli.classify.classes import Classes
from nlpcli.classify.terms import TermIndex
from nlpcli.errors import ModelError, format_list, truncate_text
from nlpcli.numeric.csr import CsrMatrix, compute_offsets
from nlpcli.numeric.strings import StringTable
from nlpcli.records.batch import Label
from nlpcli.store.serialized import Column, ComputedColumn, SerializedModel, to_json_numbers
from nlpcli.text.coded import transform_words
from nlpcli.text.prep import BAG_OF_WORDS, MAX_NGRAM, PreprocessingConfig

_MAX_MAGNITUDE = 1e200
Tables = dict[str, dict[str, Column]]
Count = Annotated[float, msgspec.Meta(ge=0, le=_MAX_MAGNITUDE)]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
DocumentCount = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Weight = Annotated[float, msgspec.Meta(ge=-1e38, le=1e38)]


def build_tables(classes: Classes, terms: TermIndex, name: str, matrix: CsrMatrix, as_text: bool) -> Tables:
    """Return the tables of `classes`, `terms` and `matrix`, as the column `name`; for JSONL if `as_text`."""
    # The store's own hash table of the strings would go unused.
    strings = StringTable(*terms.strings.get_validated_buffers())
    tables: Tables = {"classes": {"label": classes.labels}, "terms": {"term": strings}}
    if as_text:
        names = classes.names
        tables["terms"][name] = ComputedColumn(
            len(terms), lambda first, last: _to_label_dicts(matrix, names, first, last)
        )
    else:
        tables["offsets"] = {"cell": matrix.offsets}
        tables["cells"] = {"class": matrix.columns, name: matrix.values}
        tables["index"] = {"slot": terms.slots}
    return tables


def _to_label_dicts(matrix: CsrMatrix, names: list[str], first: int, last: int) -> list[dict[str, float]]:
    rows = matrix.take_rows(np.arange(first, last))
    is_integral = (
        rows.values.dtype == np.float64 and (rows.values % 1 == 0).all() and (abs(rows.values) < 2**53).all()
    )
    values = to_json_numbers(rows.values.astype(np.int64) if is_integral else rows.values)
    cells = list(zip([names[column] for column in rows.columns.tolist()], values, strict=True))
    bounds = rows.offsets.tolist()
    return [dict(cells[start:end]) for start, end in pairwise(bounds)]


def is_packed(serialized: SerializedModel) -> bool:
    """Return whether `serialized` has the safetensors layout."""
    return serialized.has_column("cells", "class")


def reject_unknown_columns(serialized: SerializedModel, expected: Mapping[str, tuple[str, ...]]) -> None:
    """Raise ModelError if `serialized` has a table or column that is not `expected`, such as a typo."""
    for table, columns in serialized.tables.items():
        serialized.require_valid(
            table in expected, f'it has a table "{truncate_text(table)}"; use {format_list(expected)}'
        )
        for column in columns:
            problem = f'the table "{table}" has "{truncate_text(column)}"; use {format_list(expected[table])}'
            serialized.require_valid(column in expected[table], problem)


def read_classes(serialized: SerializedModel, min_count: int = 2) -> Classes:
    """Return the classes of `serialized`, which must have at least `min_count`."""
    classes = Classes(serialized.get_values("classes", "label", Label))
    serialized.require_valid(
        len(classes) == serialized.get_row_count("classes"), 'a label is duplicated in the table "classes"'
    )
    serialized.require_valid(len(classes) >= min_count, 'the table "classes" needs two rows or more')
    return classes


def read_terms(serialized: SerializedModel) -> tuple[TermIndex, PreprocessingConfig]:
    """Return the terms and the preprocessing of `serialized`."""
    serialized.require_valid(serialized.get_row_count("terms"), 'the table "terms" has no rows')
    preprocessing = PreprocessingConfig.from_header(serialized.preprocessing, BAG_OF_WORDS)
    if is_packed(serialized):
        slots = serialized.get_array("index", "slot", np.uint64)
        serialized.require_valid(
            len(slots) > 1 and len(slots).bit_count() == 1, "its term index has an invalid size"
        )
        return TermIndex(serialized.get_strings("terms", "term"), slots, serialized.name), preprocessing
    words = serialized.get_values("terms", "term", str)
    if serialized.preprocessing is None:
        # A hand-written model: normalize the terms, and infer the n-gram length from them.
        normalized = transform_words(
            words, PreprocessingConfig(), preprocessing.replace(keep_punctuation=True)
        )
        words = [" ".join((word or "").split()) for word in normalized]
        max_length = max((word.count(" ") + 1 for word in words), default=1)
        preprocessing = preprocessing.replace(ngrams=min(max_length, MAX_NGRAM))
    if len(set(words)) < len(words):
        raise serialized.create_corruption_error(
            f'the term "{truncate_text(Counter(words).most_common(1)[0][0])}" is duplicated'
        )
    return TermIndex(StringTable.from_strings(words), file_name=serialized.name), preprocessing


def read_matrix(
    serialized: SerializedModel, classes: Classes, name: str, value_type: Any, dtype: DTypeLike
) -> CsrMatrix:
    """Return the column `name` of `serialized` as a matrix of `dtype`, with a column for each of `classes`.

    JSONL values are validated as `value_type`. A safetensors matrix is not: see `check_matrix`.
    """
    if is_packed(serialized):
        offsets = serialized.get_array("offsets", "cell", np.int64, (serialized.get_row_count("terms") + 1,))
        values = serialized.get_array("cells", name, dtype)
        # Weights may be negative, and are only read where a term is looked up.
        serialized.require_valid(
            value_type is Weight or not (values < 0).any(), f'one of its "{name}" is negative'
        )
        return CsrMatrix(offsets, serialized.get_array("cells", "class", np.int32), values)
    rows = serialized.get_values("terms", name, dict[str, value_type])
    try:
        columns = np.array([classes.indices[label] for label in chain.from_iterable(rows)], np.int32)
    except KeyError as error:
        problem = f'"{name}" names the class "{truncate_text(error.args[0])}", but has: '
        problem += format_list(classes.names)
        raise serialized.create_corruption_error(problem) from None
    values = np.fromiter(chain.from_iterable(map(dict.values, rows)), dtype, len(columns))
    return CsrMatrix(compute_offsets(np.fromiter(map(len, rows), np.int64, len(rows))), columns, values)


def check_matrix(matrix: CsrMatrix, classes: Classes, terms: TermIndex) -> CsrMatrix:
    """Return `matrix` after validating all of it against `classes`. Errors name the file of `terms`."""
    offsets, columns, values = matrix
    has_rows = offsets[0] == 0 and offsets[-1] == len(columns) and (offsets[1:] >= offsets[:-1]).all()
    is_bounded = (
        float(values.min(initial=0)) >= -_MAX_MAGNITUDE and float(values.max(initial=0)) <= _MAX_MAGNITUDE
    )
    if not (has_rows and is_bounded and ((columns >= 0) & (columns < len(classes))).all()):
        raise ModelError(f"{terms.file_name}: corrupt model: invalid term-by-class matrix")
    return matrix
