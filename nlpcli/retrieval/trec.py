"""TREC's judgement (qrels) files and run lines, and the names that documents have in them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

import msgspec

from nlpcli.arguments import FilePath, convert_argument
from nlpcli.errors import DataError, truncate_text
from nlpcli.metrics.ranking import Judgements
from nlpcli.records import Batch, Label, Record, label_to_string
from nlpcli.records.inputs import enumerate_lines, open_input
from nlpcli.records.stream import RecordStream

Naming = tuple[str, ...]
BY_ID: Naming = ("id",)
NAMINGS: tuple[Naming, ...] = (
    BY_ID,
    ("file",),
    ("id", "sentence"),
    ("file", "id"),
    ("file", "id", "sentence"),
)
"""The ids of plain text are line numbers within each file, so an id alone may not be unique."""
CHUNK_NAMINGS: tuple[Naming, ...] = (("id", "chunk"), ("file", "id", "chunk"))
"""The names in judgements of chunks. Under the other namings, a chunk stands for its document."""

MAX_GRADE = 10**9
Grades = list[Label] | dict[str, Annotated[int, msgspec.Meta(ge=-MAX_GRADE, le=MAX_GRADE)]]
"""A query's judgements in a record: the relevant ids, or the grade of each id."""
_MAX_LINE_LENGTH = 2**16
_SPACE = re.compile(r"\s")


class _QrelsLayout(NamedTuple):
    """The columns of a file of judgements."""

    form: str
    width: int
    select_values: Callable[[list[str]], tuple[str, ...]]
    """Returns the query, the document and the grade."""
    delimiter: str | None = None


_TREC_LAYOUT = _QrelsLayout("query 0 document grade", 4, itemgetter(0, 2, 3))
_BEIR_LAYOUT = _QrelsLayout("query document grade", 3, itemgetter(0, 1, 2))
_COLUMN_PATTERNS = ("query|qid|topic", "doc|corpus|passage|^pid$", "grade|score|^rel|label")


class Hit(msgspec.Struct, gc=False):
    """A document in a ranking."""

    id: Label
    score: float | None = None
    file: Label | None = None
    sentence: Label | None = None
    chunk: Any = None
    """An integer if the hit is a chunk. Any other value is a stored field of the user's."""

    @property
    def is_chunk(self) -> bool:
        """Whether the hit is a part of a document, from `chunk`."""
        return type(self.chunk) is int


def escape_name(value: Label) -> str:
    """Return `value` as one column of a TREC file, with white space percent-encoded."""
    return _SPACE.sub(lambda space: "%" + space[0].encode().hex("%").upper(), label_to_string(value)) or '""'


def format_names(hits: Sequence[Hit], naming: Naming) -> list[str]:
    """Return the TREC name of each of `hits`, made of the fields in `naming`."""
    if naming != BY_ID:
        return [_join_name(hit, naming) for hit in hits]
    ids = [label_to_string(hit.id) for hit in hits]
    return ids if all(ids) and not _SPACE.search("".join(ids)) else list(map(escape_name, ids))


def _select_unique_naming(documents: list[Record]) -> Naming:
    """Return the first of `NAMINGS` under which only chunks of one of `documents` share a name."""
    hits = Batch([{"hits": documents}]).get_column("hits", list[Hit])[0]
    chunked_documents = {(hit.id, hit.file, hit.sentence): hit for hit in hits if hit.is_chunk}
    hits = [*chunked_documents.values(), *(hit for hit in hits if not hit.is_chunk)]
    for naming in NAMINGS:
        if len(set(format_names(hits, naming))) == len(hits):
            return naming
    raise DataError(
        "a TREC run needs a different id for each document, but the index repeats some; "
        "index again with a unique `id_field`"
    )


def read_query_names(batch: Batch, id_field: str | None = None) -> list[str]:
    """Return the TREC name of each query in `batch`, from `id_field`: by default `id`, else `_id`."""
    field = batch.get_id_field(id_field) or "id"
    return list(
        map(
            escape_name,
            batch.get_labels(field, "runs and judgements need a query id; name it with `id_field`"),
        )
    )


def format_run(
    results: RecordStream, documents: list[Record], run_name: str, id_field: str | None
) -> Iterator[bytes]:
    """Yield the line `query Q0 document rank score run_name` for each hit in `results`, a batch at a time.

    `documents` has the stored fields of every indexed document. `id_field` identifies a query, and
    `run_name` the run. A document in chunks is listed once, with the score of its best chunk.
    """
    naming, tag = _select_unique_naming(documents), escape_name(run_name)

    def name_documents(hits: list[Hit]) -> dict[str, Hit]:
        documents: dict[str, Hit] = {}
        for name, hit in zip(format_names(hits, naming), hits, strict=True):
            documents.setdefault(name, hit)
        return documents

    def format_batch(batch: Batch) -> tuple[list[str], bytes]:
        queries = read_query_names(batch, id_field)
        if comment := next((query for query in queries if query.startswith("#")), None):
            raise DataError(
                f"the query id {truncate_text(comment)} would start a comment in a TREC run; remove the #"
            )
        lines = [
            f"{query} Q0 {name} {rank} {hit.score:.9g} {tag}\n"
            for query, hits in zip(queries, batch.get_column("hits", list[Hit]), strict=True)
            for rank, (name, hit) in enumerate(name_documents(hits).items(), 1)
        ]
        return queries, "".join(lines).encode()

    query_names: set[str] = set()
    for queries, lines in results.map(format_batch):
        for query in queries:
            if query in query_names:
                raise DataError(
                    f"two queries have the id {truncate_text(query)}, which a TREC run cannot distinguish; "
                    "give each its own id, or name a unique field with `id_field`"
                )
            query_names.add(query)
        yield lines


def is_header(line: str) -> bool:
    """Return whether `line` can be the header of a run or of judgements: only `Q0` may have a digit."""
    return not any(map(str.isdigit, line.replace("Q0", "").replace("q0", "")))


def normalize_grades(grades: Grades) -> dict[str, int]:
    """Return `grades` by TREC name. A listed document has the grade 1."""
    if isinstance(grades, dict):
        return {escape_name(name): grade for name, grade in grades.items()}
    return dict.fromkeys(map(escape_name, grades), 1)


def load_judgements(qrels: FilePath | Mapping[Any, Any]) -> Judgements:
    """Return the judgements in `qrels`: a file, or a mapping from query ids to `Grades`."""
    if not isinstance(qrels, Mapping):
        return read_judgements(convert_argument("qrels", qrels, str))
    judgements = {}
    for query, grades in qrels.items():
        if isinstance(grades, Mapping):
            grades = {label_to_string(name): grade for name, grade in grades.items()}
        judgements[escape_name(query)] = normalize_grades(convert_argument("qrels", grades, Grades))
    return judgements


def read_judgements(path: str) -> Judgements:
    """Read `query iteration document grade` lines, or BEIR's `query document grade`, from `path`.

    Under a header that names the three, the columns may be in any order, among others.
    """
    judgements: dict[str, dict[str, int]] = {}
    layout = None
    with open_input(path) as stream:
        for line_number, line in enumerate_lines(stream):
            if not line.strip(' \t\r;,"') or line.lstrip().startswith("#"):
                continue
            if not judgements and is_header(line):
                layout = _parse_header(line) or layout
                continue
            location = f"{stream.name}:{line_number}"
            if layout and layout.delimiter and not judgements and layout.delimiter not in line:
                layout = None  # The rows are not delimited as the header is.
            columns = (
                _split_cells(line, layout.delimiter) if layout and layout.delimiter else _split_columns(line)
            )
            layout = layout or (_BEIR_LAYOUT if len(columns) == 3 else _TREC_LAYOUT)
            if len(columns) != layout.width or not all(values := layout.select_values(columns)):
                raise DataError(f'{location}: a judgement is "{layout.form}", not "{truncate_text(line)}"')
            query, document, grade = values[0], values[1], _parse_grade(values[2])
            if grade is None:
                raise DataError(f'{location}: the grade "{truncate_text(values[2])}" is not an integer')
            if judgements.setdefault(query, {}).setdefault(document, grade) != grade:
                raise DataError(
                    f"{location}: query {query} already has another grade for {document}; keep one"
                )
        if not judgements:
            raise DataError(f'{stream.name}: no judgements; each is a line of "query 0 document grade"')
    return judgements


def _parse_header(line: str) -> _QrelsLayout | None:
    """Return the layout that the header `line` describes, or None unless it names each column once."""
    for delimiter in "\t;,":
        names = _split_cells(line, delimiter)
        matches = [
            [index for index, name in enumerate(names) if re.search(pattern, name.lower())]
            for pattern in _COLUMN_PATTERNS
        ]
        indices = [index for match in matches for index in match]
        if all(matches) and len(set(indices)) == len(indices) == 3:
            return _QrelsLayout(
                truncate_text(" ".join(line.split()), 60), len(names), itemgetter(*indices), delimiter
            )
    return None


def _split_cells(line: str, delimiter: str) -> list[str]:
    cells = next(
        csv.reader([line[:_MAX_LINE_LENGTH].replace("\r", " ")], delimiter=delimiter, skipinitialspace=True),
        [],
    )
    return [cell and escape_name(cell) for cell in map(str.strip, cells)]


def _join_name(hit: Hit, naming: Naming) -> str:
    parts = [getattr(hit, field) for field in naming]
    return ":".join([escape_name(part) for part in parts if part is not None] or [escape_name(hit.id)])


def _split_columns(line: str) -> list[str]:
    """Split `line` at white space or, for a spreadsheet's export, at tabs, semicolons or commas."""
    words = line.split()
    # Of three tab-separated cells, one has a space, unless the second word is TREC's iteration.
    has_spaced_cell = len(words) == 4 and line.count("\t") == 2 and words[1] not in ("0", "Q0")
    is_spaced = len(words) in (3, 4) and not has_spaced_cell and not words[0].endswith((",", ";"))
    if is_spaced and _parse_grade(words[-1]) is not None:
        return words
    for delimiter in "\t;,":
        if len(cells := _split_cells(line, delimiter)) >= 3:
            return list(filter(None, cells))
    return words


def _parse_grade(text: str) -> int | None:
    try:
        grade = float(text)
    except ValueError:
        return None
    return int(grade) if grade.is_integer() and abs(grade) <= MAX_GRADE else None
