"""Writes documents as a sparse matrix: Matrix Market for scipy, or svmlight for scikit-learn and LIBSVM."""

from collections.abc import Sequence
from typing import BinaryIO

import msgspec
import numpy as np

from nlpcli.errors import DataError, MismatchError, UsageError, format_list, warn
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import Float64Array, Int32Array
from nlpcli.records import Batch, Label, Source
from nlpcli.records.labels import normalize_label
from nlpcli.records.vector_model import check_vector_model, read_vector_model
from nlpcli.text import stages
from nlpcli.text.bags import TermCountMatrix
from nlpcli.text.prep import TextOptions
from nlpcli.vectors.columns import sort_terms
from nlpcli.vectors.counts import TermCounter
from nlpcli.vectors.kernels import formatting
from nlpcli.vectors.spool import MatrixSpool
from nlpcli.vectors.vocabulary_files import VocabularyFile, write_terms


def write_matrix(
    source: Source,
    out: BinaryIO,
    format: str,
    *,
    options: TextOptions = stages.NO_OPTIONS,
    weights: str | None = None,
    label_field: str | None = None,
    labels: Sequence[str] | None = None,
    vocabulary: str | None = None,
    save_vocabulary: str | None = None,
) -> None:
    """Write `source` to `out` in `format` (mtx or svmlight): a row per record, a column per term.

    The values come from the field `weights`; by default from `vector`, else `tfidf`, else the term counts
    after the preprocessing `options`. The columns are the terms in the file `vocabulary`, else the corpus's
    terms, sorted; `save_vocabulary` is a path to write them to. For svmlight, `label_field` holds the
    targets, and `labels` lists them in index order.
    """
    is_labelled = format == "svmlight"
    if not is_labelled and (labels or label_field):
        raise UsageError("`labels` and `label_field` are for svmlight; a Matrix Market file has no labels")
    vocabulary_file = VocabularyFile(vocabulary) if vocabulary else None

    def read_batch(
        batch: Batch,
    ) -> tuple[str, TermCountMatrix | Float64Array, Sequence[Label | None], str | None]:
        field = weights or _select_weight_field(batch, options)
        targets = _read_labels(batch, label_field, labels) if is_labelled else []
        vector_model = read_vector_model(batch) if field == "vector" else None
        return *_read_weights(batch, field, options), targets, vector_model

    counts = TermCounter()
    kind, column_count, vector_model = None, 0, None
    record_labels: list[Label | None] = []
    spool = MatrixSpool()
    for batch_kind, values, batch_labels, batch_model in source.map(read_batch):
        check_vector_model(vector_model, batch_model, "an earlier record")
        vector_model = vector_model or batch_model
        if kind not in (None, batch_kind):
            raise MismatchError(f"the input mixes {kind} with {batch_kind}; choose one with `weights`")
        kind = batch_kind
        record_labels += batch_labels
        if isinstance(values, TermCountMatrix):
            spool.append(counts.add_bags(values))
        elif vocabulary or save_vocabulary:
            raise UsageError(f'{kind} have no terms for a vocabulary; pass `weights="bow"`')
        else:
            column_count = values.shape[1]
            spool.append(CsrMatrix.from_dense(values).drop_zeros())

    if kind and not counts.document_count:
        columns = np.arange(column_count, dtype=np.int32)
    else:
        terms, columns = _map_columns(counts, vocabulary_file)
        column_count = len(terms)
        if save_vocabulary:
            write_terms(terms, counts.preprocessing, save_vocabulary)
    if is_labelled:
        targets = _encode_targets(record_labels, labels)
    else:
        entry_count = sum(np.count_nonzero(columns.take(rows.columns) >= 0) for rows, _ in spool)
        sizes = f"{spool.row_count} {column_count} {entry_count}"
        out.write(f"%%MatrixMarket matrix coordinate real general\n{sizes}\n".encode())
    start = 0
    for rows, _ in spool:
        rows = rows.remap_columns(columns).sort_columns()
        arrays, end = (rows.columns, rows.values, rows.offsets), start + rows.row_count
        if is_labelled:
            out.write(formatting.format_svmlight_lines(*arrays, targets[start:end]))
        else:
            out.write(formatting.format_coordinate_lines(*arrays, start))
        start = end


def _map_columns(
    counts: TermCounter, vocabulary_file: VocabularyFile | None
) -> tuple[StringTable, Int32Array]:
    """Return the terms of the columns, and the column of each counted term, or -1."""
    corpus_terms = counts.get_terms()
    if vocabulary_file:
        terms = vocabulary_file.get_terms(counts.preprocessing, as_columns=True)
        return terms, np.asarray(terms.find_ids(corpus_terms))
    if not len(corpus_terms):
        counts.require_terms()
    # A term whose weight is always zero has a column too.
    return sort_terms(corpus_terms, np.arange(len(corpus_terms)))


def _select_weight_field(batch: Batch, options: TextOptions) -> str | None:
    if options != stages.NO_OPTIONS:
        return None
    return next((field for field in ("vector", "tfidf") if batch.has_field(field)), None)


def _read_weights(
    batch: Batch, field: str | None, options: TextOptions
) -> tuple[str, TermCountMatrix | Float64Array]:
    """Return a description of the values in `field`, for messages, and the values."""
    if field in (None, "bow"):
        return "counts of terms", stages.bags(batch, options)
    assert field
    if options != stages.NO_OPTIONS:
        raise UsageError(f'"{field}" is taken as it is, so text options do not apply; leave them out')
    if not msgspec.json.encode(batch.get_raw_values(field, "name it with `weights`")[0]).startswith(b"["):
        return f'"{field}"', stages.read_term_weights(batch, field)
    vectors = batch.get_column(field, list[float])
    batch.require_uniform(field, list(map(len, vectors)))
    return f"vectors of {len(vectors[0])} numbers", np.array(vectors)


def _read_labels(
    batch: Batch, field: str | None, label_names: Sequence[str] | None
) -> Sequence[Label | None]:
    if not (field or label_names or batch.contains_field("label")):
        return [None] * len(batch)
    labels = batch.get_labels(field or "label")
    if label_names and (
        unknown := set(map(normalize_label, labels)).difference(map(normalize_label, label_names))
    ):
        raise DataError(f'the label "{min(unknown)}" is not in `labels` ({format_list(label_names)})')
    return labels


def _encode_targets(labels: list[Label | None], names: Sequence[str] | None) -> Float64Array:
    """Keep numeric `labels`. Map others to indices, listed on stderr: LIBLINEAR rejects comments."""
    present = [label for label in labels if label is not None]
    if not present:
        return np.zeros(len(labels))
    if len(present) < len(labels):
        raise DataError('some records have a "label" and some have none; svmlight needs all or none')
    texts = list(map(normalize_label, present))
    if not names:
        if (numbers := _parse_numeric_labels(set(texts))) is not None:
            return np.array([numbers[text] for text in texts])
        names = sorted(set(texts))
        mapping = format_list((f"{index}={name}" for index, name in enumerate(names)), 100)
        warn(f"the labels were written as {mapping}; pass `labels` to use one mapping for several files")
    indices = {normalize_label(name): index for index, name in enumerate(names)}
    return np.array([indices[text] for text in texts], np.float64)


def _parse_numeric_labels(texts: set[str]) -> dict[str, float] | None:
    """Return the value of each of `texts`, or None unless all are distinct numbers, such as "-1"."""
    try:
        numbers = {text: float({"false": "0", "true": "1"}.get(text, text)) for text in texts}
    except ValueError:
        return None
    return numbers if len({value for value in numbers.values() if abs(value) < 1e15}) == len(texts) else None
