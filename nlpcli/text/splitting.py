"""Creates a record for each sentence of a text, and distributes the record's tokens among them."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

from nlpcli.errors import DataError
from nlpcli.records.batch import ABSENT, TEXT_SEPARATOR, Batch, Record, TextField
from nlpcli.records.json_values import decode_or_unset
from nlpcli.records.paths import replace_path
from nlpcli.records.provenance import RecordEditor
from nlpcli.records.schema import FIELDS, GOLD_PREFIX, find_field
from nlpcli.records.slicing import Ranges, make_ranges, split_into_segments
from nlpcli.records.validation import unpack_mask
from nlpcli.text import segment
from nlpcli.text.prep import GIVEN, PreprocessingConfig, parse_signature, to_name_tuple
lazy from nlpcli.text.tokenizing import compute_token_columns

# The maximum distance from the previous token, if not all tokens are verbatim substrings of the text.
_MAX_GAP = 16


def split_into_sentences(
    batch: Batch,
    field: TextField,
    texts: Sequence[str],
    text_ranges: Sequence[Ranges] | None,
    token_ranges: Sequence[Ranges] | None = None,
    index_field: str = "sentence",
) -> Batch:
    """Return a record for each sentence of `batch`, with `index_field`, `offset` and its part of `field`.

    `text_ranges` locates the sentences in `texts`, and `token_ranges` in the tokens. One may be None.
    The ranges may overlap, as those of chunks do.
    """
    counts = list(map(len, text_ranges or token_ranges or []))
    # These describe the record itself, so they never take the `--as` prefix.
    columns: dict[str, list[Any]] = {index_field: list(chain.from_iterable(map(range, counts)))}
    if text_ranges:
        columns["offset"] = [start for ranges in text_ranges for start, _ in ranges]
    is_top_level = isinstance(field, str) and "." not in field
    if text_ranges and is_top_level:
        pairs = zip(texts, text_ranges, strict=True)
        columns[str(field)] = [text[start:end] for text, ranges in pairs for start, end in ranges]
    editor = RecordEditor(batch.validator)
    for name in (index_field, "offset"):
        if name in batch.validator.names and name not in to_name_tuple(field):
            editor.move_to_original(name, batch.validator.select_present(name))
    ranges_by_name = _find_token_ranges(batch, field, texts, text_ranges, token_ranges)
    sentences = split_into_segments(
        batch.replace_rows(editor.rows), counts, text_ranges, ranges_by_name, columns
    )
    if text_ranges and not is_top_level:
        sentences = _slice_texts(batch, sentences, field, text_ranges)
    return _remove_bag_steps(sentences) if "prep" in batch.validator.names else sentences


def _remove_bag_steps(batch: Batch) -> Batch:
    """Remove the bag steps from `prep`, since sentences have no `bow`."""
    validator = batch.validator
    if not (signed := validator.select_evidence("bow")):
        return batch
    signatures = [row.get("prep", ABSENT) for row in batch.rows]
    for index in validator.iterate_indices(signed):
        steps = validator.get_values("prep")[index].partition("+bow")[0]
        signatures[index] = steps if "tokens" in batch.rows[index] and steps != GIVEN else ABSENT
    return batch.set_fields({"prep": signatures})


def _slice_texts(
    documents: Batch, sentences: Batch, field: TextField, text_ranges: Sequence[Ranges]
) -> Batch:
    """Replace each of the fields with its part of the sentence, so that joining them gives the sentence."""
    positions = [0] * len(documents)
    for name in to_name_tuple(field):
        texts = documents.get_optional_texts(name)
        parts = [
            None if text is None else text[max(0, start - position) : max(0, end - position)]
            for text, position, ranges in zip(texts, positions, text_ranges, strict=True)
            for start, end in ranges
        ]
        sentences = sentences.replace_rows(_replace_texts(sentences.rows, name, parts, text_ranges))
        positions = [
            position + (len(text) + len(TEXT_SEPARATOR) if text else 0)
            for position, text in zip(positions, texts, strict=True)
        ]
    return sentences


def _replace_texts(
    rows: list[Record], path: str, parts: list[str | None], text_ranges: Sequence[Ranges]
) -> list[Record]:
    key = path.partition(".")[0]
    replaced = []
    for start, end in make_ranges([0, *accumulate(map(len, text_ranges))]):
        if parts[start] is None:
            replaced += rows[start:end]
            continue
        # Decoding the enclosing object for every sentence would take quadratic time.
        template = replace_path(rows[start], path, "")
        shared = {} if path in template else {key: template[key]}
        replaced += [replace_path(rows[index] | shared, path, parts[index]) for index in range(start, end)]
    return replaced


def _find_token_ranges(
    batch: Batch,
    field: TextField,
    texts: Sequence[str],
    text_ranges: Sequence[Ranges] | None,
    known_ranges: Sequence[Ranges] | None,
) -> dict[str, list[Ranges | None]]:
    """Return each sentence's range in every list of tokens that belongs to the text."""
    validator = batch.validator
    ranges_by_name: dict[str, list[Ranges | None]] = {}
    for name in validator.names:
        prefix, schema_field = find_field(name) or ("", None)
        if schema_field is not FIELDS["tokens"]:
            continue
        # Under another prefix, as in `title_tokens`, only a signature shows that they are this text's.
        mask = validator.select_valid(name) if prefix in ("", GOLD_PREFIX) else validator.select_proven(name)
        is_own = unpack_mask(validator.select_evidence(name), len(batch))
        results: list[Ranges | None] = [None] * len(batch)
        ranges_by_name[name] = results
        for index in validator.iterate_indices(mask):
            tokens = validator.get_values(name)[index]
            if known_ranges and known_ranges[index][-1][1] == len(tokens) and prefix in ("", batch.prefix):
                results[index] = known_ranges[index]
            elif text_ranges:
                signature = validator.get_values(prefix + "prep")[index] if is_own[index] else None
                preprocessing = parse_signature(signature or GIVEN)[0]
                if signature and preprocessing.source_fields != to_name_tuple(field):
                    continue
                starts = locate_tokens(texts[index], tokens, preprocessing)
                bounds = [bisect_left(starts, end) for _, end in text_ranges[index][:-1]]
                results[index] = [
                    (min(first, bisect_left(starts, start)), last)
                    for (first, last), (start, _) in zip(
                        make_ranges([0, *bounds, len(tokens)]), text_ranges[index], strict=True
                    )
                ]
    return ranges_by_name


def locate_tokens(text: str, tokens: list[str], preprocessing: PreprocessingConfig) -> list[int]:
    """Return the start of each of `tokens` in `text`. `preprocessing` produced them."""
    with suppress(DataError):
        if preprocessing.tokenizer != GIVEN and (
            preprocessing.stem or preprocessing.stopwords or preprocessing.tokenizer not in segment.TOKENIZERS
        ):
            spans = decode_or_unset(compute_token_columns([text], preprocessing, True)["spans"][0])
            if len(spans) == len(tokens):
                return [start for start, _ in spans]
    text = _fold_case(text)
    tokens = list(map(_fold_case, tokens))
    return _search_tokens(text, tokens, None) or _search_tokens(text, tokens, _MAX_GAP)


def _fold_case(text: str) -> str:
    # These are the only letters whose lower case has another length, or depends on the context.
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _search_tokens(text: str, tokens: list[str], max_gap: int | None) -> list[int]:
    """Without `max_gap`, return nothing if a token is missing. With it, such a token follows the previous."""
    starts = []
    cursor = missing_length = 0
    for token in tokens:
        limit = None if max_gap is None else cursor + len(token) + max_gap + min(missing_length, 16 * max_gap)
        start = text.find(token, cursor, limit)
        if start >= 0:
            cursor, missing_length = start + len(token), 0
        elif max_gap is None:
            return []
        else:
            while text[cursor : cursor + 1].isspace():
                cursor += 1
            start = cursor
            # Treebanks escape quotes and brackets.
            cursor += not (token.isalnum() or text[cursor : cursor + 1].isalnum())
            missing_length += len(token) + 1
        starts.append(start)
    return starts
