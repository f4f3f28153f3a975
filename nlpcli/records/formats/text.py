"""Plain text, and text with a tag on each word (`word_TAG` or `word/TAG`)."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from nlpcli.errors import DataError, truncate_text
from nlpcli.records.batch import Batch, Record
from nlpcli.records.chunks import ReadOptions, RecordBlock, group_until_blank, split_by_group, split_by_line
from nlpcli.records.inputs import Block, decode_utf8

BLANK = "\0blank"
"""Marks a record that stands for a blank line, to be echoed. It never reaches the output."""

_LINE_BREAKS_TO_SPACES = str.maketrans("\n\r", "  ")
_TAG_SEPARATORS = "_/"
_OTHER_FORMAT_HINT = "write conll or jsonl instead"


def read_plain_text(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` into documents: lines, paragraphs or the whole file, as `options` say."""
    parse = partial(_parse_documents, options)
    if options.unit == "line":
        return split_by_line(options, blocks, parse, keep_blank=True)
    return split_by_group(
        options, blocks, parse, group_until_blank if options.unit == "paragraph" else _group_whole_file
    )


def _group_whole_file(line: bytes) -> tuple[bool, bool]:
    return True, False


def _parse_documents(
    options: ReadOptions, raw_records: list[bytes], line_numbers: Sequence[int]
) -> list[Record]:
    keeps_blank = options.keep_blank or options.echo_blank
    numbered_texts = zip(line_numbers, map(decode_utf8, raw_records), strict=True)
    documents = [(line, text) for line, text in numbered_texts if keeps_blank or text.strip()]
    rows: list[Record]
    if options.is_named:
        rows = [{"id": line, "file": options.name, "text": text} for line, text in documents]
    else:
        rows = [{"id": line, "text": text} for line, text in documents]
    if options.label:
        for row in rows:
            row["label"] = options.label
    if keeps_blank:
        for row in rows:
            if not row["text"].strip():
                row["text"] = ""
                if not options.keep_blank:
                    row[BLANK] = True
    return rows


def read_tagged(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of the input `options` into lines of tagged text."""
    return split_by_line(options, blocks, partial(_parse_tagged, options))


def _parse_tagged(
    options: ReadOptions, raw_records: list[bytes], line_numbers: Sequence[int]
) -> list[Record]:
    rows = []
    for line, raw_record in zip(line_numbers, raw_records, strict=True):
        tokens, tags = split_tagged(decode_utf8(raw_record).split())
        rows.append({**options.create_record(line), "tokens": tokens, "tags": tags})
    return rows


def split_tagged(items: list[str]) -> tuple[list[str], list[str]]:
    """Return the words and the tags of `items`, which are all `word_TAG` or all `word/TAG`.

    If both separators fit, the later one is used. One that is part of a tag has a backslash before it.
    """
    joined = " ".join(items)
    if "\\_" in joined or "\\/" in joined:
        # No item contains white space, so white space can stand for the escaped separators.
        masked = joined.replace("\\_", "\t").replace("\\/", "\n").split(" ")
        if triples := _partition_items(masked):
            words = [word.replace("\t", "\\_").replace("\n", "\\/") for word, _, _ in triples]
            return words, [tag.replace("\t", "_").replace("\n", "/") for _, _, tag in triples]
    triples = _partition_items(items)
    if items and not triples:
        separator = max(_TAG_SEPARATORS, key=lambda mark: sum(mark in item for item in items))
        invalid = next(item for item in items if not all(item.rpartition(separator)))
        raise DataError(f'"{truncate_text(invalid)}" is not word{separator}TAG')
    return [word for word, _, _ in triples], [tag for _, _, tag in triples]


def _partition_items(items: list[str]) -> list[tuple[str, str, str]]:
    best: list[tuple[str, str, str]] = []
    for separator in _TAG_SEPARATORS:
        split = [item.rpartition(separator) for item in items]
        if all(word and tag for word, _, tag in split) and (not best or len(split[0][0]) > len(best[0][0])):
            best = split
    return best


def join_lines(text: str) -> str:
    """Return `text` with a space for each line break."""
    return text.translate(_LINE_BREAKS_TO_SPACES) if "\n" in text or "\r" in text else text


def render_text(batch: Batch) -> list[str]:
    """Return the text of each record of `batch`, or else its tokens."""
    if batch.has_field("tokens") and not batch.has_field("text"):
        return render_tokens(batch)
    return list(map(join_lines, batch.get_texts()))


def render_tokens(batch: Batch) -> list[str]:
    """Return the tokens of each record of `batch`, separated by spaces."""
    return [join_lines(" ".join(tokens)) for tokens in batch.get_column("tokens", list[str])]


def render_tagged(batch: Batch, exact: bool = True) -> list[str]:
    """Return a line of `word_TAG` items for each record of `batch`.

    With `exact`, a record that would read back differently is a DataError. Without, spaces become `_`.
    """
    sentences, tag_lists = batch.get_column("tokens", list[str]), batch.get_token_values("tags")
    escaped = {tag: tag.replace("_", "\\_").replace("/", "\\/") for tag in set().union(*tag_lists)}
    lines = []
    for tokens, tags in zip(sentences, tag_lists, strict=True):
        words = tokens if exact else map(replace_whitespace, tokens)
        line = " ".join([f"{word}_{escaped[tag]}" for word, tag in zip(words, tags, strict=True)])
        if exact:
            _check_tagged_line(line, tokens, tags)
        lines.append(line)
    return lines


def _check_tagged_line(line: str, tokens: list[str], tags: list[str]) -> None:
    values = tokens + tags
    if " ".join(values).split() != values:
        invalid = next(value for value in values if value.split() != [value])
        raise DataError(
            f"word_TAG text cannot hold {truncate_text(invalid)!r}, which is empty or has white space; "
            f"{_OTHER_FORMAT_HINT}"
        )
    with suppress(DataError):
        if "\\" not in line or split_tagged(line.split()) == (tokens, tags):
            return
    raise DataError(
        f"a backslash makes {truncate_text(line)!r} ambiguous as word_TAG text; {_OTHER_FORMAT_HINT}"
    )


def replace_whitespace(token: str) -> str:
    """Return `token` with `_` for white space, for a format that separates tokens by white space."""
    return "_".join(token.split()) or "_"
