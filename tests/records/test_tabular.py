"""The layout rules of CSV and TSV, and round trips through the formats that hold any field."""

import csv
import io
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nlpcli.errors import DataError, NlpcliWarning
from nlpcli.records import Sink, Source
from tests.running import get_corpus_path, run_nlpcli


@pytest.fixture
def read_file(tmp_path):
    def read_records(name, content, **options):
        (tmp_path / name).write_bytes(content.encode())
        records = list(Source([str(tmp_path / name)], **options).records())
        assert records == list(Source([str(tmp_path / name)], **options, batch_bytes=5).records())
        return list(map(drop_line_number, records))

    return read_records


def drop_line_number(record):
    return {name: value for name, value in record.items() if name != "id" or not isinstance(value, int)}


def build_records(names, *rows):
    return [dict(zip(names.split(","), row.split("/"), strict=True)) for row in rows]


@pytest.mark.parametrize("extension", ["csv", "tsv"])
@pytest.mark.parametrize(
    "lines",
    [
        ["feedback", "Slow service; cold soup", "Lovely view", "Too loud"],
        ["word", "apple", "banana", "tree", "river"],
        ["word", "text", "label", "word", "id"],
        ["text", "Good, but dear", "Fine, thanks"],
        ["Customer comment", "Good, cheap", "Bad, slow", "Lovely", "a|b", "a\tb"],
        ["remark", "ok", "fine", "red,green,blue", "a,b,c"],
        ["remark", '"Great" service', 'He said "no"'],
    ],
)
def test_a_header_without_a_delimiter_has_one_column(read_file, extension, lines):
    assert read_file(f"a.{extension}", "\n".join(lines)) == [{lines[0]: line} for line in lines[1:]]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",sentence\n0,good film\n1,1984\n", build_records("column1,sentence", "0/good film", "1/1984")),
        (",word\na,text\nb,tree\n", build_records("column1,word", "a/text", "b/tree")),
        (
            "post,toxic\nYou are a fool,toxic\nNice photo,clean\n",
            build_records("post,toxic", "You are a fool/toxic", "Nice photo/clean"),
        ),
        ("question,answer\nWhy is that,No idea\n", build_records("question,answer", "Why is that/No idea")),
        ("country,2019,2020\nChad,1,2\n", build_records("country,2019,2020", "Chad/1/2")),
        ("a,,c\n1,2,3\n4,5,6\n", build_records("a,column2,c", "1/2/3", "4/5/6")),
        ("column2,\n1,2\n", build_records("column2,column2_", "1/2")),
        ("_,text\n1,2\n", build_records("_,text", "1/2")),
    ],
)
def test_the_first_row_is_the_header(read_file, delimiter, content, expected):
    assert read_file("a.csv", content.replace(",", delimiter)) == expected


def test_a_label_that_equals_its_column_name_keeps_the_header(read_file):
    records = read_file("a.csv", "spam,message\nspam,Win a prize\nham,See you\n")
    assert records == build_records("spam,message", "spam/Win a prize", "ham/See you")


@pytest.mark.parametrize(
    "title", ["Reviews\n", "Reviews\n\n", "Reviews,\n,\n", "March report\n", "# Exported: today\n# By: Ann\n"]
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_title_above_a_wider_table_is_skipped(read_file, title, delimiter):
    content = f"{title}review,stars\nGood,5\nBad,1\n".replace(",", delimiter)
    assert read_file("a.csv", content) == build_records("review,stars", "Good/5", "Bad/1")


@pytest.mark.parametrize(
    ("content", "option", "options", "expected"),
    [
        (
            "Kommentar\nGut, aber teuer\nNa ja, geht so\n",
            "header_row=1",
            {"header_row": 1},
            build_records("Kommentar", "Gut, aber teuer", "Na ja, geht so"),
        ),
        ("price\n1,50\n2,30\n", "header_row=1", {"header_row": 1}, build_records("price", "1,50", "2,30")),
        ("Report\na,b\nc,d\n", "header_row=2", {"header_row": 2}, build_records("a,b", "c/d")),
        ("Report\n\ntext\nGood\n", "header_row=3", {"header_row": 3}, [{"text": "Good"}]),
        ('May report\n""\ntext\nGood\n', "header_row=3", {"header_row": 3}, [{"text": "Good"}]),
        ("May, 2026\n\nid,text\n1,a\n", "header_row=3", {"header_row": 3}, build_records("id,text", "1/a")),
        (
            "review\tstars\n1\tGood film\t5\n2\tDull film\t1\n",
            "`columns`",
            {"header_row": 1, "columns": ("_", "text", "label")},
            build_records("text,label", "Good film/5", "Dull film/1"),
        ),
        (
            "good film,1\nbad film,1\n",
            'columns="text,label"',
            {"columns": ("text", "label")},
            build_records("text,label", "good film/1", "bad film/1"),
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_resolves_it(read_file, content, option, options, expected):
    with pytest.raises(DataError, match=option):
        read_file("a.csv", content)
    assert read_file("a.csv", content, **options) == expected


def test_explicit_options_replace_detection(read_file):
    assert read_file("a.csv", "a,b:c\n1,2:3\n", delimiter=":") == [{"a,b": "1,2", "c": "3"}]
    assert read_file("a.csv", "text,b\n", header_row=0) == [{"column1": "text", "column2": "b"}]
    assert read_file("a.csv", "text,b\n", header_row=0, columns=("text", "x")) == [{"text": "text", "x": "b"}]
    assert read_file("a.csv", "a, b\nc\n", columns=("text",)) == [{"text": "a, b"}, {"text": "c"}]
    assert read_file("a.csv", "x\n" * 300 + "a;b\n1;2\n", header_row=301) == [{"a": "1", "b": "2"}]
    with pytest.raises(DataError, match="csv:3: `header_row` names an empty or missing line"):
        read_file("a.csv", "a,b\n1,2\n", header_row=3)


def test_a_name_may_contain_another_delimiter(read_file):
    assert read_file("a.csv", "Name;Price, EUR\nTea;1,5\n") == [{"Name": "Tea", "Price, EUR": "1,5"}]


def test_line_ends_in_a_quoted_cell_are_kept(read_file):
    assert read_file("a.csv", 'text,n\r\n"a\r\nb\rc\nd",1\r\n') == [{"text": "a\r\nb\rc\nd", "n": "1"}]
    assert read_file("a.csv", 'text,n\r"a\rb",1\r') == [{"text": "a\rb", "n": "1"}]


def test_a_file_that_quotes_every_cell_is_normalized(read_file):
    assert read_file("a.csv", '"Text","Label"\n"a","b "\n"",""\n') == [{"text": "a", "label": "b"}]


def test_quotes_that_span_complete_tsv_rows_are_text_unless_the_header_is_quoted(read_file):
    rows = 'ham\t"open\nspam\tclose"\n'
    with pytest.warns(NlpcliWarning, match="quote the header"):
        assert read_file("a.tsv", "label\ttext\n" + rows) == build_records(
            "label,text", 'ham/"open', 'spam/close"'
        )
    assert read_file("a.tsv", '"label"\t"text"\n' + rows) == [{"label": "ham", "text": "open\nspam\tclose"}]


def test_files_joined_with_cat_repeat_the_header(read_file):
    with pytest.warns(NlpcliWarning, match="repeats the header"):
        assert read_file("a.csv", "\ufefftext,n\né,1\n" * 2) == [{"text": "é", "n": "1"}] * 2


def test_a_cell_without_the_type_of_its_field_stays_a_string(read_file):
    content = 'text,tags,topics,confidence\na,[1.5],"[""oil""]",0.9\nb,"[""X""]",[0.5],[1.0]\n'
    assert read_file("a.csv", content) == [
        {"text": "a", "tags": "[1.5]", "topics": '["oil"]', "confidence": "0.9"},
        {"text": "b", "tags": ["X"], "topics": [0.5], "confidence": [1.0]},
    ]


@pytest.mark.parametrize("name", ["id", "_id"])
def test_a_line_number_never_shadows_an_id_column(name):
    records = run_nlpcli("convert --from csv", stdin=f"{name},file,text\nd7,a.pdf,Hi\n").records
    assert records == [{name: "d7", "file": "a.pdf", "text": "Hi"}]


def test_numbers_are_not_escaped_and_a_plain_header_is_not_quoted():
    records = [{"text": text, "n": -1} for text in ("-0.5", "+1e3", "-1+2", "=A1")]
    expected = "text,n\r\n-0.5,-1\r\n+1e3,-1\r\n'-1+2,-1\r\n'=A1,-1\r\n"
    assert run_nlpcli("convert --to csv", stdin=records).out == expected


FRAGMENTS = [*"aé ,;|\t\n\r\"'=-+@#1\0\ufeff\u2028", "\r\n", "text", "label", "[]", "-0.5", "```", "a b c"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join) | st.text(max_size=5)
NAMES = st.sampled_from(
    ["text", "label", "Text", "ID", "_id", "tags", "sentence", "known", "a", "1"]
) | TEXTS.filter(lambda name: name and "\0" not in name)  # NUL in the first line suggests UTF-16.


@st.composite
def draw_table(draw):
    names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    cells = {name: TEXTS | st.just(name) for name in names}
    if draw(st.booleans()):
        cells["tokens"] = st.lists(TEXTS, max_size=3)
    return draw(st.lists(st.fixed_dictionaries(cells), min_size=1, max_size=5))


@pytest.mark.parametrize("format", ["jsonl", "csv", "tsv"])
@settings(derandomize=True, max_examples=150, deadline=None)
@given(records=draw_table())
@example(records=[{"text": "a\tb\nc", "label": "x"}])
@example(records=[{"label": " x", "text": "open\nham\tclose"}])
@example(records=[{"label": "x", "text": "open\nham\tclose"}])
@example(records=[{"label": "\tx", "Text": '"a'}, {"label": "y", "Text": "=b\nc"}])
@example(records=[{"text": "text"}, {"text": ""}, {"text": " "}])
@example(records=[{"text": "text", "label": "label"}, {"text": "", "label": ""}])
@example(records=[{"ham": "ham", "see you soon": "bye for now"}])
@example(records=[{"note": "label,text"}, {"note": "a,b"}, {"note": "c;d"}])
@example(records=[{"text": "\0" * 300}, {"text": 'x\n{"nlpcli_error":"a"}\n'}])
@example(records=[{"note": 'a, "b"\r\n' * 40_000}, {"note": "x" * 2_000_000}])
def test_written_records_are_read_back_and_hold_no_formula(tmp_path_factory, format, records):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{format}"
    Sink(str(path), format).write_records(records)
    assert list(map(drop_line_number, Source([str(path)]).records())) == records
    if format != "jsonl":
        document = io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")
        rows = list(csv.reader(document, delimiter="," if format == "csv" else "\t"))
        assert len(rows) == len(records) + 1
        for cell in (cell for row in rows for cell in row if re.match(r"\s*[-=+@]", cell)):
            float(cell.removesuffix("%").replace(",", ".", 1))


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_20_newsgroups_is_read_back_unchanged(tmp_path, format):
    directory = get_corpus_path("classification/20newsgroups")
    posts = list(Source([str(directory / f"{name}.jsonl.gz") for name in ("train", "test")]).records())
    path = str(tmp_path / f"posts.{format}")
    Sink(path, format).write_records(posts)
    assert len(posts) == 18_846
    assert list(map(drop_line_number, Source([path]).records())) == posts


def test_a_percentage_or_a_decimal_comma_is_no_formula():
    assert run_nlpcli("convert --to tsv", stdin=[{"a": "-0,5", "b": "-5%"}]).stdout == b"a\tb\n-0,5\t-5%\n"
