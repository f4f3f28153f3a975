"""The public function that splits documents into chunks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, Unpack

import msgspec

from nlpcli.arguments import Name, NonNegativeInt, PositiveInt, check_arguments, reject_arguments
from nlpcli.corpus.chunk_ranges import Chunker, find_paragraphs
from nlpcli.errors import UsageError
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch, Record, TextField
from nlpcli.records.chunks import Parser, ReadOptions, RecordBlock
from nlpcli.records.inputs import Block
from nlpcli.records.source import Source
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.text.prep import to_name_tuple
from nlpcli.text.splitting import split_into_sentences

_DEFAULT_SIZE = 200


class IdentifiedSource(Source, frozen=True):
    """Gives a record without an id its line number, since nothing else would link its parts to it."""

    @classmethod
    def from_source(cls, source: Source) -> IdentifiedSource:
        """Return a source with the input and the settings of `source`."""
        return cls(**msgspec.structs.asdict(source))

    def split_blocks(
        self, format: str, options: ReadOptions, blocks: Iterator[Block]
    ) -> Iterator[RecordBlock]:
        return map(partial(_add_default_ids, options), super().split_blocks(format, options, blocks))

    def read_all_blocks(self) -> Iterator[RecordBlock]:
        blocks = super().read_all_blocks()
        return blocks if self.items is None else map(partial(_add_default_ids, ReadOptions("")), blocks)


def _add_default_ids(options: ReadOptions, block: RecordBlock) -> RecordBlock:
    return msgspec.structs.replace(block, parse=partial(_parse_with_ids, options, block.parse))


def _parse_with_ids(
    options: ReadOptions, parse: Parser, raw_records: list[Any], line_numbers: Sequence[int]
) -> list[Record]:
    rows = parse(raw_records, line_numbers)
    if all("id" in row or "_id" in row for row in rows):
        return rows
    return [
        row if "id" in row or "_id" in row else options.create_record(line_number) | row
        for row, line_number in zip(rows, line_numbers, strict=True)
    ]


@check_arguments
def chunk_texts(
    data: Data,
    *,
    size: PositiveInt | None = None,
    overlap: NonNegativeInt = 0,
    by: Literal["sentence", "paragraph", "token"] = "sentence",
    tokenizer: Name | None = None,
    **options: Unpack[FieldArguments],
) -> RecordStream:
    """Return a record for each chunk of each text, with `text`, `chunk`, `offset` and the document's fields.

    Args:
        data: A path, texts or records.
        size: The maximum number of tokens in a chunk; by default 200, or unlimited for paragraphs.
        overlap: The maximum number of tokens that a chunk repeats from the previous one.
        by: End chunks at a sentence boundary where possible; also at every paragraph; or at any token.
        tokenizer: The word or subword tokenizer that `size` and `overlap` count by; `penn` by default.
        options: The `field` of the text, and the options for reading files.
    """
    source, text_options = open_text_input(data, {**options, "tokenizer": tokenizer})
    field = text_options.field or "text"
    if reserved := {"chunk", "offset"}.intersection(to_name_tuple(field)):
        raise UsageError(f'`field` is "{min(reserved)}", which every chunk gets; rename it "text" first')
    chunker = None
    if by == "paragraph" and size is None:
        reject_arguments(
            "needs `size`, or paragraphs stay whole", overlap=overlap or None, tokenizer=tokenizer
        )
    else:
        chunker = Chunker(size or _DEFAULT_SIZE, overlap, text_options.tokenizer or "penn", by != "token")
        if overlap >= chunker.size:
            raise UsageError(f"`overlap` must be less than `size`, got {overlap} and {chunker.size}")
    source = IdentifiedSource.from_source(source)
    return RecordStream(source, partial(_split_batch, field, chunker, by == "paragraph"))


def _split_batch(field: TextField, chunker: Chunker | None, by_paragraph: bool, batch: Batch) -> Batch:
    texts = batch.get_texts(field)
    ranges = [find_paragraphs(text) if by_paragraph else [(0, len(text))] for text in texts]
    if chunker:
        sections = [
            text[start:end] for text, pairs in zip(texts, ranges, strict=True) for start, end in pairs
        ]
        chunks = iter(chunker.find_ranges(sections))
        ranges = [
            [(offset + start, offset + end) for offset, _ in pairs for start, end in next(chunks)]
            for pairs in ranges
        ]
    return split_into_sentences(batch, field, texts, [pairs or [(0, 0)] for pairs in ranges], None, "chunk")
