import json

import pytest

from nlpcli.errors import DataError, ModelError
from nlpcli.records import Batch
from nlpcli.store.serialized import SerializedModel
from nlpcli.text import stages
from nlpcli.text.prep import (
    BAG_OF_WORDS,
    PreprocessingConfig,
    TextOptions,
    check_same_preprocessing,
    parse_signature,
)
from nlpcli.text.tokenizing import tokenize
from nlpcli.vectors.bow import add_bow
from tests.running import run_nlpcli

RECORDS = [
    {"id": 1, "title": "owl", "text": "cod", "meta": {"body": "elm"}, "label": "bird"},
    {"id": 2, "title": "cod", "text": "owl", "meta": {"body": "oak"}, "label": "fish"},
]
TITLE_MODEL = BAG_OF_WORDS.replace(fields=("title",))


def test_repeated_and_dotted_fields_are_joined():
    record = run_nlpcli("bow --field title --field meta.body", stdin=RECORDS[:1]).record
    assert record["bow"] == {"owl": 1, "elm": 1}
    assert parse_signature(record["prep"])[1].fields == ("title", "meta.body")


def test_a_trainer_stores_the_field_that_tokenize_read():
    direct = run_nlpcli("nb-train --field title", stdin=RECORDS).out
    assert (
        run_nlpcli("nb-train", stdin=run_nlpcli("tokenize --field title", stdin=RECORDS).records).out
        == direct
    )
    header = json.loads(direct.splitlines()[0])
    assert (header["version"], header["prep"], header["fields"]) == (2, "penn+lower+bow", ["title"])


@pytest.mark.parametrize("step", [None, tokenize, add_bow])
@pytest.mark.parametrize(("record", "expected"), [(RECORDS[0], "owl"), ({"text": "cod"}, "cod")])
def test_a_model_reads_its_field_else_the_text(step, record, expected):
    batch = step(Batch.of([record])) if step else Batch.of([record])
    assert stages.bags(batch, model=TITLE_MODEL).dicts() == [{expected: 1}]
    assert stages.read_sequences(batch, model=PreprocessingConfig(fields=("title",))).to_lists() == [
        [expected]
    ]


def test_an_explicit_field_overrides_the_models():
    batch = Batch.of(RECORDS[:1])
    assert stages.bags(batch, TextOptions(field="text"), TITLE_MODEL).dicts() == [{"cod": 1}]
    assert stages.bags(tokenize(batch, TextOptions(field="meta.body")), model=TITLE_MODEL).dicts() == [
        {"elm": 1}
    ]


def test_the_error_names_the_field_of_the_model():
    with pytest.raises(DataError, match='no "title" field'):
        stages.bags(Batch.of([{"other": "owl"}]), model=TITLE_MODEL)


def test_corpus_from_different_fields_stores_no_field():
    assert check_same_preprocessing(TITLE_MODEL, BAG_OF_WORDS.replace(fields=("body",))).fields == ()


def test_the_header_round_trips():
    preprocessing = PreprocessingConfig(
        stopwords=("english", "german"), fields=("a+b", "c.d"), sentences=True
    )
    header = SerializedModel("ngram", {}, {}, preprocessing.to_header()).get_header()
    assert (
        PreprocessingConfig.from_header(header.get_preprocessing_header(), PreprocessingConfig())
        == preprocessing
    )


def test_an_unknown_normalization_is_rejected():
    with pytest.raises(ModelError, match="normalization"):
        PreprocessingConfig.from_header({"steps": "penn", "normalization": 3}, PreprocessingConfig())


@pytest.mark.parametrize(
    ("trainer", "option", "message"),
    [
        ("nb-train", "--field title", "--field title, but"),
        ("ngram-train", "--sentences", "has --sentences, but"),
    ],
)
def test_merge_rejects_shards_of_other_fields_or_splitting(trainer, option, message):
    shards = [run_nlpcli(f"{trainer} --counts-only {flags}", stdin=RECORDS).out for flags in ("", option)]
    assert message in run_nlpcli("merge", stdin="".join(shards), code=1).err


@pytest.mark.parametrize(("term", "code"), [("street", 0), ("straße", 1)])
def test_merge_accepts_legacy_shard_only_if_terms_are_normalized(term, code):
    shard = run_nlpcli("nb-train --counts-only", stdin=RECORDS).out
    legacy_shard = shard.replace('"normalization":2,', "").replace('"owl"', f'"{term}"')
    result = run_nlpcli("merge", stdin=legacy_shard + shard, code=code)
    assert "older Unicode normalization" in result.err if code else '"normalization":2' in result.out
