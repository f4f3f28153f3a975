"""CoNLL-U and plain CoNLL columns: a token on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any
lazy import sqlite3

import msgspec

from nlpcli.errors import DataError, truncate_text, warn
from nlpcli.records.batch import Batch, Record, encode_json
from nlpcli.records.chunks import ReadOptions, RecordBlock, group_until_blank, split_by_group
from nlpcli.records.inputs import Block, decode_utf8
from nlpcli.records.schema import CONLLU_COLUMNS, get_conllu_fields

_COLUMN_INDICES = {name: index for index, name in enumerate(CONLLU_COLUMNS)}
_CONLLU_WIDTH = len(CONLLU_COLUMNS)
# The columns that an option may name as a field.
_ANNOTATION_COLUMNS = set(CONLLU_COLUMNS) - {"id", "form"}
# Multiword tokens (1-2) and empty nodes (1.1) are not syntactic words.
_NOT_A_WORD = r"\d+[-.]\d+"
_UPOS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"
UNIVERSAL_TAGS = frozenset(_UPOS.split())

# The cells of each line. A comment is one cell.
type Table = list[list[str]]

# UD allows no white space in a sent_id, and reserves `/` for parallel treebanks.
_RESERVED_IN_ID = re.compile(r"[\s/%\x00-\x1f]")
_SENT_ID = re.compile(rb"(?m)^(# sent_id = )(.*)")


def read_conllu(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of CoNLL-U into sentences, to be parsed with `options`."""
    return split_by_group(options, blocks, partial(_parse_conllu, options), group_until_blank)


def _parse_conllu(options: ReadOptions, sentences: list[bytes], line_numbers: Sequence[int]) -> list[Record]:
    rows = (
        _parse_conllu_sentence(options, decode_utf8(sentence), line)
        for line, sentence in zip(line_numbers, sentences, strict=True)
    )
    return [row for row in rows if row["tokens"]]


def _parse_conllu_sentence(options: ReadOptions, sentence: str, first_line: int) -> Record:
    row = options.create_record(first_line)
    words: list[list[str]] = []
    for offset, line in enumerate(sentence.split("\n")):
        cells = line.split("\t")
        if len(cells) == _CONLLU_WIDTH and cells[0].isdecimal():
            if cells[0] == "1" and words:
                raise DataError("word 1 in the middle of a sentence; put a blank line before it", offset)
            words.append(cells)
        elif line.startswith("#"):
            key, equals, value = line[1:].partition("=")
            if equals and (field := {"sent_id": "id", "text": "text"}.get(key.strip())):
                row[field] = value.strip()
            elif key == " text_json ":
                row["text"] = _decode_text(value, offset)
        elif len(cells) != _CONLLU_WIDTH:
            raise DataError(
                f"CoNLL-U has 10 columns, separated by tabs, but this line has {len(cells)}; "
                'for other columns, pass `format="conll"`',
                offset,
            )
        elif not re.fullmatch(_NOT_A_WORD, cells[0]):
            raise DataError(f'"{truncate_text(cells[0])}" is not a word index', offset)
    columns = list(zip(*words, strict=True)) or [()] * _CONLLU_WIDTH
    row["tokens"] = columns[1]
    row |= {
        name: columns[_COLUMN_INDICES[name]]
        for name in options.requested_fields
        if name in _ANNOTATION_COLUMNS
    }
    tags = columns[_COLUMN_INDICES[options.tagset]]
    other_tagset = "upos" if options.tagset == "xpos" else "xpos"
    if tags.count("_") < len(tags):
        row["tags"] = tags
    elif options.require_tags and columns[_COLUMN_INDICES[other_tagset]] != tags:
        raise DataError(f'the {options.tagset.upper()} column is all _; try `tagset="{other_tagset}"`')
    if options.keep_conllu:
        row["conllu"] = sentence
    return row


def _decode_text(value: str, line_offset: int) -> str:
    try:
        return msgspec.json.decode(value, type=str)
    except msgspec.DecodeError:
        raise DataError("text_json must be a JSON string; correct or delete this line", line_offset) from None


def render_conllu(batch: Batch, tagset: str | None = None) -> list[str]:
    """Return the lines of each record of `batch`, with its tags in the column `tagset`, or an inferred one.

    A sentence that was read from CoNLL-U keeps all its other lines and columns.
    """
    sentences = batch.get_column("tokens", list[str])
    annotations = {
        (column, field): batch.get_token_values(field, str | int)
        for column, field in get_conllu_fields().items()
        if column != "form" and _has_annotation(batch, field)
    }
    sources = batch.get_column("conllu", str) if batch.has_field("conllu") else [""] * len(batch)
    names = ("id", "_id", "sentence", "text", "gold_tags")
    records = Batch([{name: row[name] for name in names if name in row} for row in batch.rows]).records()
    blocks = []
    for index, (record, tokens, source) in enumerate(zip(records, sentences, sources, strict=True)):
        if not tokens:
            continue
        table = [line.split("\t") for line in source.split("\n")]
        words = [cells for cells in table if cells[0].isdecimal() and len(cells) == _CONLLU_WIDTH]
        if _get_column(words, "form") != tokens:
            comments, words = _build_sentence(record, tokens)
            table = comments + words
        for (column, field), value_lists in annotations.items():
            values = list(map(str, value_lists[index]))
            _check_cells(values)
            target = tagset or _infer_tagset(values, record, words) if field == "tags" else column
            for cells, value in zip(words, values, strict=True):
                cells[_COLUMN_INDICES[target]] = value
        blocks.append("".join(["\t".join(cells) + "\n" for cells in table]))
    _warn_empty_sentences(len(batch) - len(blocks))
    return blocks


def _has_annotation(batch: Batch, field: str) -> bool:
    """Return whether to write `field`. Beside bare tokens, a malformed value is an error, not metadata."""
    return batch.has_field(field) or (batch.contains_field(field) and not batch.contains_field("text"))


def _get_column(words: Table, name: str) -> list[str]:
    return [cells[_COLUMN_INDICES[name]] for cells in words]


def _infer_tagset(tags: list[str], record: dict[str, Any], words: Table) -> str:
    """Return the column that already holds `tags`, else "upos" if they are universal tags, else "xpos"."""
    for column in ("xpos", "upos"):
        if tags == _get_column(words, column):
            return column
    # SYM is a Penn tag too.
    if set(tags) == {"SYM"} and record.get("gold_tags") == _get_column(words, "xpos"):
        return "xpos"
    return "upos" if UNIVERSAL_TAGS.issuperset(tags) else "xpos"


def _build_sentence(record: dict[str, Any], tokens: list[str]) -> tuple[Table, Table]:
    """Return the comment lines and the word lines for `tokens`."""
    _check_cells(tokens)
    text = record.get("text")
    gaps = (isinstance(text, str) and _find_gaps(text, tokens)) or [" "] * len(tokens)
    surface_text = "".join([token + gap for token, gap in zip(tokens, gaps, strict=True)]).rstrip()
    comments = [[f"# sent_id = {_format_id(record)}"], [f"# text = {surface_text}"]]
    if isinstance(text, str) and text != surface_text:
        comments.append([f"# text_json = {encode_json(text).decode()}"])
    words = [
        [str(number), token, *"_" * (_CONLLU_WIDTH - 3), "_" if gap else "SpaceAfter=No"]
        for number, (token, gap) in enumerate(zip(tokens, gaps, strict=True), 1)
    ]
    return comments, words


def _find_gaps(text: str, tokens: list[str]) -> list[str] | None:
    """Return " " or "" for what follows each of `tokens` in `text`, or None if one is not in it."""
    for searched_text, searched_tokens in ((text, tokens), (text.casefold(), map(str.casefold, tokens))):
        gaps = []
        end = 0
        for token in searched_tokens:
            start = searched_text.find(token, end)
            if start < 0:
                break
            gaps.append(" " if start > end else "")
            end = start + len(token)
        else:
            return [*gaps[1:], " "]
    return None


def _format_id(record: dict[str, Any]) -> str:
    sentence = record.get("sentence")
    id_parts = record.get("id", record.get("_id")), sentence if isinstance(sentence, int) else None
    name = "-".join(str(id_part) for id_part in id_parts if id_part is not None)
    return _RESERVED_IN_ID.sub(lambda match: "%" + match[0].encode().hex("%").upper(), name) or "s"


def deduplicate_ids(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `chunks` of CoNLL-U, appending the sentence's position to a repeated sent_id."""
    sentence_count = 0

    def make_unique(match: re.Match[bytes]) -> bytes:
        nonlocal sentence_count
        sentence_count += 1
        sent_id = match[2]
        while not database.execute("INSERT OR IGNORE INTO ids VALUES (?)", (sent_id,)).rowcount:
            sent_id += b".%d" % sentence_count
        return match[1] + sent_id

    # A temporary database spills to disk, so memory stays bounded.
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE ids (id BLOB PRIMARY KEY) WITHOUT ROWID")
        for chunk in chunks:
            yield _SENT_ID.sub(make_unique, chunk)


def read_columns(options: ReadOptions, blocks: Iterable[Block]) -> Iterator[RecordBlock]:
    """Split `blocks` of plain CoNLL columns into sentences, to be parsed with `options`."""
    return split_by_group(options, blocks, partial(_parse_columns, options), group_until_blank)


def _parse_columns(options: ReadOptions, sentences: list[bytes], line_numbers: Sequence[int]) -> list[Record]:
    rows = (
        _parse_column_sentence(options, decode_utf8(sentence), line)
        for line, sentence in zip(line_numbers, sentences, strict=True)
    )
    return [row for row in rows if row.get("tokens")]


def _parse_column_sentence(options: ReadOptions, sentence: str, first_line: int) -> Record:
    table: list[list[str]] = []
    for offset, line in enumerate(sentence.split("\n")):
        if line.startswith("-DOCSTART-") or (not table and line.startswith("# ") and " = " in line):
            continue
        cells = [
            cell.strip(" ") for cell in line.strip(" \t").split("\t" if "\t" in line.strip() else " ") if cell
        ]
        if not table and not options.columns and len(cells) == _CONLLU_WIDTH and cells[0] in ("1", "1-2"):
            return _parse_conllu_sentence(options, sentence, first_line)
        width = len(options.columns or (table[0] if table else cells))
        if len(cells) != width:
            expected = "`columns` names" if options.columns else "the sentence starts with"
            raise DataError(f"{len(cells)} columns, but {expected} {width}", offset)
        table.append(cells)
    if not table:
        return {}
    names = options.columns or _get_column_names(len(table[0]))
    columns = {name: list(column) for name, column in zip(names, zip(*table, strict=True), strict=True)}
    columns.pop("_", None)
    if "tokens" not in columns:
        raise DataError("`columns` must name the column of words tokens, as in tokens,pos,tags")
    return {**options.create_record(first_line), **columns}


def _get_column_names(width: int) -> list[str]:
    return ["tokens", *(f"column{number}" for number in range(2, width)), "tags"][:width]


def render_columns(batch: Batch, column_names: Sequence[str] = ()) -> list[str]:
    """Return the lines of each record of `batch`: word, `column_names`, reference tag and tag."""
    extra_names = [name for name in batch.rows[0] if name in column_names or re.fullmatch(r"column\d+", name)]
    extra_names = [name for name in extra_names if name not in ("tokens", "gold_tags", "tags")]
    names = [name for name in (*extra_names, "gold_tags", "tags") if _has_annotation(batch, name)]
    columns = [batch.get_column("tokens", list[str]), *map(batch.get_token_values, names)]
    blocks = []
    for sentence in zip(*columns, strict=True):
        _check_cells([cell for column in sentence for cell in column])
        if sentence[0]:
            blocks.append("".join(["\t".join(cells) + "\n" for cells in zip(*sentence, strict=True)]))
            _check_first_column(sentence[0], len(columns))
    _warn_empty_sentences(len(batch) - len(blocks))
    return blocks


def _check_first_column(tokens: list[str], column_count: int) -> None:
    """Raise DataError for a token that the reader would take for markup, or split into columns."""
    joined = "\n" + "\n".join(tokens)
    if column_count == 1 and " " in joined:
        problem = "a token with a space, without a second column"
    elif "\n-DOCSTART-" in joined:
        problem = "the token -DOCSTART-"
    elif tokens[0].startswith("# ") or (column_count == _CONLLU_WIDTH and tokens[0] in ("1", "1-2")):
        problem = f"a sentence that starts with {truncate_text(tokens[0])!r}"
    else:
        return
    raise DataError(f"CoNLL columns cannot hold {problem}; write conllu or jsonl instead")


def _check_cells(cells: list[str]) -> None:
    """Raise DataError if one of `cells` is empty, or has white space other than single inner spaces."""
    if " ".join(cells).split() != cells:
        for cell in cells:
            if not re.fullmatch(r"\S+([^\S\t\n\r]\S+)*", cell):
                raise DataError(
                    f"a CoNLL column cannot hold {truncate_text(cell)!r}, which is empty or has white space "
                    "other than a single inner space; write jsonl instead"
                )


def _warn_empty_sentences(count: int) -> None:
    """Report `count` records without tokens, for which the CoNLL formats have no notation."""
    warn("a record without tokens has no lines in CoNLL output", count)
