"""The public functions that list the occurrences of a query, and its collocates."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Unpack

import msgspec

from nlpcli.arguments import Name, NonNegativeInt, PositiveInt, check_arguments
from nlpcli.corpus.chunking import IdentifiedSource
from nlpcli.corpus.concordance_query import Query
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch, TextField
from nlpcli.records.schema import FIELDS
from nlpcli.records.stream import RecordStream
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.text.prep import to_name_tuple
lazy from nlpcli.corpus.collocates import rank_collocates


@check_arguments
def find_occurrences(
    data: Data,
    *,
    query: str | Sequence[str],
    width: Annotated[int, msgspec.Meta(ge=0, le=10**6)] = 40,
    on: Name | None = None,
    regex: bool = False,
    case_sensitive: bool = False,
    **options: Unpack[FieldArguments],
) -> RecordStream:
    """Return a record for each occurrence: `left`, `match`, `right`, `offset` and the metadata.

    Args:
        data: A path, texts or records.
        query: A word or phrase, with wildcards and token conditions such as `[tags=NN*]`; or several.
        width: The number of characters of context on each side.
        on: The per-token field that the words of `query` are matched against, instead of the text.
        regex: Whether `query` has regular expressions instead of wildcards.
        case_sensitive: Whether letter case must match.
        options: The `field` of the text, and the options for reading files.
    """
    compiled = Query([query] if isinstance(query, str) else query, on, regex, case_sensitive)
    source, text_options = open_text_input(data, options, compiled.requested_fields)
    source = IdentifiedSource.from_source(source)
    return RecordStream(source, partial(_create_lines, compiled, text_options.field, width))


def _create_lines(query: Query, field: TextField | None, width: int, batch: Batch) -> Batch:
    texts, occurrences = query.find_occurrences(batch, field)
    if not occurrences:
        return batch.select_rows([])
    # Only the records with an occurrence are validated and copied, each once.
    positions = {
        index: position for position, index in enumerate(dict.fromkeys(item[0] for item in occurrences))
    }
    batch = batch.select_rows(positions)
    # A sentence or a chunk has its own offset in the document.
    bases = batch.get_column("offset", int) if batch.has_own_field("offset") else [0] * len(batch)
    columns: dict[str, list[Any]] = {
        "left": [texts[index][max(0, start - width) : start] for index, start, _ in occurrences],
        "match": [texts[index][start:end] for index, start, end in occurrences],
        "right": [texts[index][end : end + width] for index, _, end in occurrences],
        "offset": [bases[positions[index]] + start for index, start, _ in occurrences],
    }
    # A copy of the text or of its tokens for each occurrence would make the output quadratic.
    annotations = [
        name
        for name in batch.validator.names
        if name in FIELDS and (FIELDS[name].scope != "document" or name in ("bow", "tfidf", "prep"))
        if batch.has_field(name)
    ]
    metadata = batch.drop_fields(*to_name_tuple(field or "text"), *annotations, *query.requested_fields)
    return metadata.select_rows(positions[index] for index, _, _ in occurrences).answer(columns)


@check_arguments
def find_collocates(
    data: Data,
    *,
    query: str | Sequence[str],
    window: PositiveInt = 5,
    top: NonNegativeInt = 20,
    measure: Literal["likelihood", "pmi", "t-score"] = "likelihood",
    min_count: PositiveInt = 2,
    on: Name | None = None,
    regex: bool = False,
    case_sensitive: bool = False,
    **options: Unpack[FieldArguments],
) -> list[dict[str, Any]]:
    """Return the words that occur near `query` more often than by chance, the strongest first.

    Args:
        data: A path, texts or records.
        query: As for `find_occurrences`, as are `on`, `regex` and `case_sensitive`.
        window: The number of words on each side of an occurrence.
        top: The maximum number of collocates.
        measure: The association measure that ranks them.
        min_count: The minimum count of a collocate in the windows.
        options: The `field` of the text, and the options for reading files.
    """
    compiled = Query([query] if isinstance(query, str) else query, on, regex, case_sensitive)
    source, text_options = open_text_input(data, options, compiled.requested_fields)
    return rank_collocates(source, compiled, text_options.field, window, measure, min_count)[:top]
