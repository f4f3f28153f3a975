"""The schema's table, and its guarantee that no value of the user's is lost."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError, collect_warnings
from nlpcli.records import ABSENT, Batch, label_to_string
from nlpcli.records.formats.jsonl import parse_lines
from nlpcli.records.schema import CONLLU_COLUMNS, FIELDS, find_field, get_cell_starts
from tests.running import MODELS, ROOT, encode_jsonl, run_nlpcli

OUTPUT_NAMES = [name for name, field in FIELDS.items() if not field.is_input]
JSON_TYPES = {"Str": "string", "Literal": "string", "Int": "integer", "Float": "number", "List": "array"}
JSON_TYPES |= {"Dict": "object", "Bool": "boolean", "None": "null", "Any": "any"}

scalars = st.none() | st.booleans() | st.integers(0, 3) | st.floats(0, 1) | st.sampled_from(["a", "10 min"])
json_values = st.recursive(
    scalars, lambda items: st.lists(items, max_size=2) | st.dictionaries(st.just("a"), items), max_leaves=3
)


def read_batch(records, prefix=""):
    return Batch(parse_lines(encode_jsonl(records).splitlines()), prefix)


def run_pipeline(record, *commands):
    """Return the records and the standard error of `commands`, each reading the output of the previous."""
    data, errors = encode_jsonl([record]), ""
    for command in commands:
        result = run_nlpcli(command, stdin=data, cwd=MODELS)
        data, errors = result.stdout, errors + result.err
    return result.records, errors


def format_field_table():
    lines = ["| Field | Type | Holds | Scope | Derived from | CoNLL-U |", "|---|---|---|---|---|---|"]
    for field in FIELDS.values():
        info = msgspec.inspect.type_info(field.type)
        members = (type(member).__name__.removesuffix("Type") for member in getattr(info, "types", [info]))
        cells = [
            f"`{field.name}`" + "\\*" * field.is_reference,
            ", ".join(dict.fromkeys(JSON_TYPES[member] for member in members)),
            field.description,
            field.scope,
            ", ".join(f"`{name}`" for name in field.derived_from),
            (field.conllu or "").upper(),
        ]
        lines.append(f"| {' | '.join(cells)} |".replace("|  ", "| "))
    return "\n".join(lines)


def test_the_documented_table_equals_the_schema():
    assert f"\n\n{format_field_table()}\n\n" in (ROOT / "docs" / "records.md").read_text()


@pytest.mark.parametrize("field", FIELDS.values(), ids=FIELDS)
def test_a_row_is_consistent(field):
    companions = {name for group in field.companions for name in group}
    assert {*field.derived_from, *companions, field.keys_from, field.copied_to} <= {*FIELDS, None}
    assert field.conllu in (None, *CONLLU_COLUMNS)
    assert find_field(f"my_model_{field.name}") == ("my_model_", field)


def test_json_cells_follow_from_the_types():
    names = ["gold_tags", "nb_known", "sentence", "byte_offset", "prediction", "text", "body"]
    assert list(map(get_cell_starts, names)) == ["[{", "-0123456789", "-0123456789", "", "", "", ""]


@given(
    st.lists(st.dictionaries(st.sampled_from(OUTPUT_NAMES), json_values, max_size=1), min_size=1, max_size=4),
    st.lists(st.lists(st.sampled_from(OUTPUT_NAMES), min_size=1, max_size=3), min_size=1, max_size=3),
    st.sampled_from(["", "p_"]),
)
def test_a_single_value_survives_any_sequence_of_outputs(user_fields, outputs, prefix):
    records = [
        {"text": "a"} | {prefix + name: value for name, value in fields.items()} for fields in user_fields
    ]
    batch = read_batch(records, prefix)
    with collect_warnings():
        for names in outputs:
            names = [*names, *(name for fields in user_fields for name in fields)]
            batch = batch.answer({name: [["output"]] * len(batch) for name in names})
    for before, after in zip(records, batch.records(), strict=True):
        for name, value in before.items():
            assert json.dumps(value) in [json.dumps(after[key]) for key in after if key.endswith(name)]


@given(
    st.lists(
        st.fixed_dictionaries(
            {},
            optional={
                "tokens": st.sampled_from([["a"], ["a", "b"], ["a", 1], 512]),
                "prep": st.sampled_from(["penn", "penn+bow", "given", "10 min"]),
                "tags": st.sampled_from([["X"], ["X", "Y"], "X"]),
                "gold_tags": st.just(["G"]),
                "unknown": st.just([]),
                "bow": st.sampled_from([{"a": 1}, "yes"]),
            },
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([{"tokens": ["a"], "prep": "penn"}, {"tags": ["Z"], "unknown": ABSENT}, {"bow": {}}]),
)
def test_a_record_gets_the_same_output_in_any_batch_and_the_input_is_unchanged(records, output):
    def add_output(batch):
        return batch.answer({name: [value] * len(batch) for name, value in output.items()}).records()

    batch = read_batch(records)
    with collect_warnings():
        assert add_output(batch) == [add_output(read_batch([record]))[0] for record in records]
    assert batch.records() == records


@given(st.sampled_from(["tokens", "bow", "vector"]), json_values, st.sampled_from([",", ", "]))
def test_checking_first_items_accepts_every_valid_value_and_no_other_container(name, value, separator):
    line = json.dumps({name: value}, separators=(separator, separator.replace(",", ":"))).encode()
    is_valid, passes = (Batch(parse_lines([line] * count)).has_field(name) for count in (1, 2))
    is_heterogeneous = isinstance(value, list) and len(value) > 1
    assert passes == is_valid or (passes and is_heterogeneous)


def test_tokenize_passes_the_fields_that_it_does_not_write():
    record = {
        "text": "Ann met Bob.",
        "spans": [{"start": 0, "end": 3, "label": "PER"}],
        "tags": ["billing"],
        "links": ["http://a"],
        "confidence": 0.9,
        "bow": "yes",
        "tree": "(S (N Ann))",
        "token_ids": [7, 8],
    }
    expected = record | {"tokens": ["Ann", "met", "Bob", "."], "prep": "penn"}
    assert run_pipeline(record, "tokenize") == ([expected], "")
    [tagged], errors = run_pipeline(record, "tokenize", "tag", "tag")
    assert (tagged["spans"], tagged["confidence"], tagged["original_tags"]) == (
        record["spans"],
        0.9,
        ["billing"],
    )
    assert errors == 'nlpcli tag: warning: the input\'s "tags" was moved to "original_tags"\n'


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("tokenize", "prep", "10 min"),
        ("tokenize", "prep", "n/a"),
        ("tokenize --as p", "p_tokens", ["x"]),
        ("tag", "tokens", 512),
        ("tag", "tokens", ["a", 5]),
        ("tag", "unknown", True),
        ("tag --sentences", "sentence", 3),
        ("tokenize --sentences", "offset", 120),
        ("bow", "bow", "yes"),
        ("topics -m topics.jsonl", "topics", ["crude"]),
        ("topics -m topics.jsonl", "topics", [0.5, 0.5]),
        ("classify -m nb.jsonl", "prediction", "mine"),
        ("classify -m nb.jsonl", "known", 77),
        ("search -m index.jsonl", "hits", 1200),
        ("embed -m vectors.jsonl", "vector", [1.5, 2]),
        ("ngram-score -m ngram.jsonl", "perplexity", 12.5),
    ],
)
def test_a_value_that_must_be_replaced_moves_with_one_warning(command, name, value):
    result = run_nlpcli(command, stdin=[{"text": "Owls hunt.", name: value}] * 2, cwd=MODELS)
    assert [record[f"original_{name}"] for record in result.records] == [value, value]
    assert result.records[0][name] != value
    assert result.err.count(f'"original_{name}"') == 1


@pytest.mark.parametrize(
    "commands",
    [
        ("tokenize --spans", "tokenize --lower", "tokenize", "tag --confidence", "tag", "tag"),
        ("tokenize", "bow", "tfidf", "bow --ngrams 2", "tokenize"),
        ("classify -m nb.jsonl --scores --explain 2", "classify -m linear.jsonl"),
        ("embed -m vectors.jsonl", "embed -m vectors.jsonl --normalize"),
        ("tag --as p", "tag --as p -m en-upos"),
    ],
)
def test_nlpcli_pipelines_move_nothing_to_original(commands):
    [record], errors = run_pipeline({"text": "The owls hunt mice."}, *commands)
    assert not [name for name in record if name.startswith("original_")]
    assert "original_" not in errors
    assert not {"confidence", "spans", "tfidf", "scores", "explanation"} & record.keys()


def test_existing_original_and_gold_fields_are_never_overwritten():
    record = {"tokens": ["a"], "tags": ["B"], "gold_tags": ["A"], "original_tags": "mine"}
    with collect_warnings():
        [output] = read_batch([record]).answer({"tags": [["C"]]}).records()
    assert output == record | {"tags": ["C"], "original_original_tags": ["B"]}


def test_a_value_that_resembles_nlpcli_output_is_not_deleted_later():
    record = {"tokens": ["Owls"], "confidence": [0.5], "scores": {"bleu": 0.3}, "text": "Owls"}
    [output], _ = run_pipeline(record, "tag", "tag", *["classify -m nb.jsonl"] * 2)
    assert (output["original_confidence"], output["scores"]) == ([0.5], {"bleu": 0.3})


def test_an_ignored_field_is_named_when_there_is_no_text():
    error = run_nlpcli("tag", stdin=[{"tokens": "a b"}], code=1).err
    assert 'no "text" field (has: tokens), and "tokens": expected array, got str' in error


def test_dotted_paths_and_joined_fields():
    batch = read_batch(
        [
            {"title": "T", "meta": {"body": "nested", "turns": ["hi"]}},
            {"title": None, "meta": {"body": "hidden", "turns": ["yo"]}, "meta.body": "literal"},
        ]
    )
    assert batch.get_texts("meta.body") == ["nested", "literal"]
    assert batch.get_texts("meta.turns.0") == ["hi", "yo"]
    assert batch.get_texts(("title", "meta.body")) == ["T\n\nnested", "literal"]
    assert (batch.contains_field("meta.turns"), batch.contains_field("title.body")) == (True, False)
    with pytest.raises(DataError, match=r'no "meta\.x" field'):
        batch.get_texts(("meta.x", "y"))
    assert run_nlpcli("tokenize --field meta.body", stdin=[{"meta": {"body": "A b"}}]).record["tokens"] == [
        "A",
        "b",
    ]


def test_the_id_field_is_the_named_one_else_id_else_underscore_id():
    records = [{"id": 1, "_id": 2}, {"_id": 2}, {}]
    assert [Batch([record]).get_id_field() for record in records] == ["id", "_id", None]
    assert Batch([{"id": 1, "meta": {"key": 2}}]).get_id_field("meta.key") == "meta.key"
    with pytest.raises(DataError, match="`id_field`"):
        Batch([{"id": 1}]).get_id_field("key")


def test_equal_numbers_have_one_label_string():
    assert list(map(label_to_string, [1.0, 1, -0.0, 1.5, True, "1.0"])) == [
        "1",
        "1",
        "0",
        "1.5",
        "true",
        "1.0",
    ]
