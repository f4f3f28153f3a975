"""Round trips of the formats for tokens, tags and trees: output reads back unchanged, or is rejected."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.errors import DataError
from nlpcli.parsing.drawing import format_indented
from nlpcli.records import Batch, Sink, Source
from nlpcli.records.formats import conll
from nlpcli.records.trees import Tree, escape_token
from nlpcli.tagging.glossary import UNIVERSAL
from nlpcli.text.segment import word_spans
from tests.running import run_shell

FRAGMENTS = [*'_/\\#=()%;{"é中aB1 \t\n\r\xa0\x85\u2028\x0b\x1c', "1-2", "-DOCSTART-", "# text = "]
characters = st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff")
strings = st.lists(st.sampled_from(FRAGMENTS) | characters, max_size=4).map("".join)
words = st.text("aB1_/\\#=(%é", min_size=1, max_size=4)


@st.composite
def generate_tagged_records(draw):
    values = draw(st.sampled_from([words, words | strings]))
    pairs = draw(st.lists(st.tuples(values, values), min_size=1, max_size=3))
    return {"tokens": [token for token, _ in pairs], "tags": [tag for _, tag in pairs]}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("formats") / "records"


def read_records(path, format, fields, **options):
    records = Source([str(path)], format=format, jobs=1, **options).records()
    return [{field: record.get(field) for field in fields} for record in records]


def write_and_read(path, format, records, **options):
    Sink(str(path), format, tagset="xpos").write_records(records)
    return read_records(path, format, records[0], **options)


@pytest.mark.parametrize("format", ["tagged", "conll", "conllu"])
@settings(max_examples=200)
@given(records=st.lists(generate_tagged_records(), min_size=1, max_size=2), has_tags=st.booleans())
def test_tokens_and_tags_read_back_or_are_rejected(path, format, records, has_tags):
    # In CoNLL-U a column of `_` means that there are no tags.
    has_blank_tags = format == "conllu" and any(set(record["tags"]) == {"_"} for record in records)
    if has_blank_tags or not (has_tags or format == "tagged"):
        records = [{"tokens": record["tokens"]} for record in records]
    try:
        Sink(str(path), format, tagset="xpos").write_records(records)
    except DataError as error:
        assert "jsonl instead" in str(error)
        values = [value for record in records for column in record.values() for value in column]
        assert any(value.split() != [value] or "\\" in value or "-DOCSTART-" in value for value in values)
    else:
        assert read_records(path, format, records[0]) == records


@settings(max_examples=200)
@given(text=strings)
def test_any_text_reads_back_from_conllu(path, text):
    text = f"{text}a{text}"
    records = [{"text": text, "tokens": word_spans([text]).cut([text])[0]}]
    assert write_and_read(path, "conllu", records) == records


@given(texts=st.lists(strings, min_size=1, max_size=3))
def test_text_reads_back_with_spaces_for_line_breaks(path, texts):
    lines = [text.replace("\n", " ").replace("\r", " ") for text in texts]
    expected = [{"text": line if line.strip() else ""} for line in lines]
    assert write_and_read(path, "text", [{"text": text} for text in texts], keep_blank=True) == expected


@pytest.mark.parametrize("format_tree", [str, format_indented])
@given(tokens=st.lists(strings, min_size=1, max_size=3))
def test_trees_read_back(path, format_tree, tokens):
    tree = Tree("TOP", [Tree("NP", [Tree("NN", [escape_token(token)])]) for token in tokens])
    path.write_text(f"{format_tree(tree)}\n" * 2)
    assert read_records(path, "trees", ["tree"]) == [{"tree": str(tree)}] * 2


def test_a_separator_inside_a_tag_is_escaped(path):
    records = [{"tokens": ["Ann", "and/or", "a_b"], "tags": ["B_PER", "CC/IN", "O"]}]
    assert write_and_read(path, "tagged", records) == records
    assert path.read_text() == "Ann_B\\_PER and/or_CC\\/IN a_b_O\n"
    path.write_text("1\\/2/CD\n\\_SYM\n")
    assert read_records(path, "tagged", ["tokens"]) == [{"tokens": ["1\\/2"]}, {"tokens": ["\\"]}]


def test_conllu_has_spacing_a_valid_id_and_a_matching_text():
    record = {"id": "my doc/1", "text": "Don't\ngo.", "tokens": ["do", "n't", "go", "."]}
    lines = conll.render_conllu(Batch.of([record]))[0].splitlines()
    assert lines[:3] == ["# sent_id = my%20doc%2F1", "# text = don't go.", '# text_json = "Don\'t\\ngo."']
    assert [line.split("\t")[9] for line in lines[3:]] == ["SpaceAfter=No", "_", "SpaceAfter=No", "_"]


def test_repeated_sentence_ids_become_unique():
    chunks = [b"# sent_id = a\n# sent_id = a.3\n", b"# sent_id = a\n# sent_id = b\n"]
    assert list(conll.deduplicate_ids(chunks)) == [chunks[0], b"# sent_id = a.3.3\n# sent_id = b\n"]


@pytest.mark.parametrize(("tags", "column"), [(["NOUN", "SYM"], 3), (["NN", "SYM"], 4)])
def test_the_column_of_tags_follows_from_their_names(tags, column):
    lines = conll.render_conllu(Batch.of([{"tokens": ["a", "+"], "tags": tags}]))[0].splitlines()
    assert [line.split("\t")[column] for line in lines[2:]] == tags
    assert UNIVERSAL.keys() == conll.UNIVERSAL_TAGS


def test_tagging_conllu_through_jsonl_keeps_the_other_columns():
    template = (
        "# sent_id = {}\n"
        "1\tShe\tshe\t{}\tPRP\tCase=Nom\t2\tnsubj\t_\t_\n"
        "2\tsaid\tsay\t{}\tVBD\t_\t0\troot\t_\t_\n\n"
    )
    script = "nlpcli tag -m en-upos --from conllu | nlpcli convert --to conllu"
    output = run_shell(script, stdin=template.format("a", "_", "_") * 2).out
    assert output == template.format("a", "PRON", "VERB") + template.format("a.2", "PRON", "VERB")
