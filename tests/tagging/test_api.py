"""The public API for taggers, compared with the commands."""

import numpy as np
import pytest

import nlpcli
from nlpcli.errors import UsageError
from nlpcli.tagging.corpus import Corpus
from tests.running import MODELS, run_nlpcli
from tests.tagging.helpers import CONLLU, RECORDS, get_sample_tagger

MODEL = MODELS / "tagger-crf.nlp"
TEXTS = ["The dog saw a cat. A saw cut the logs.", "Zorblat saw the dog"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--confidence --sentences", {"confidence": True, "sentences": True}),
        ("--as crf --tokenizer whitespace", {"prefix": "crf", "tokenizer": "whitespace"}),
    ],
)
def test_apply_on_texts_equals_the_command(flags, options):
    expected = run_nlpcli(f"tag {flags} -m", MODEL, stdin="\n".join(TEXTS)).records
    assert list(nlpcli.load_model(MODEL).apply(TEXTS, **options)) == expected


def test_apply_and_evaluate_on_a_path_equal_the_commands():
    tagger = nlpcli.load_model(MODEL)
    records = list(tagger.apply(CONLLU))
    assert records == run_nlpcli("tag -m", MODEL, CONLLU).records
    expected = run_nlpcli("eval tags --top 2 -m", MODEL, stdin=records).record
    for model in (tagger, MODEL):
        assert nlpcli.evaluate_records(records, "tags", model=model, top=2) == expected


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--epochs 2 --seed 3", {"epochs": 2, "seed": 3}),
        (
            f"--algorithm logistic --epochs 2 --dev {CONLLU}",
            {"algorithm": "logistic", "epochs": 2, "dev": RECORDS},
        ),
        ("--algorithm hmm --lower", {"algorithm": "hmm", "lower": True}),
        ("--unsupervised --states 3 --epochs 2", {"unsupervised": True, "states": 3, "epochs": 2}),
    ],
)
def test_training_on_dicts_gives_the_model_of_the_command(tmp_path, flags, options):
    tagger, path = nlpcli.train_tagger(RECORDS[:20], **options), tmp_path / "tagger.jsonl"
    tagger.save(path)
    assert path.read_text() == run_nlpcli(f"tag-train {flags}", stdin=RECORDS[:20]).out
    assert list(nlpcli.load_model(path).apply(TEXTS)) == list(tagger.apply(TEXTS))


def test_one_feature_may_be_given_as_a_string():
    records = [{"tokens": ["x", "x"], "pos": ["N", "V"], "tags": ["A", "B"]}]
    assert nlpcli.train_tagger(records, feature="pos").describe()["columns"] == ["pos"]


def test_describe_equals_info_and_repr_names_the_algorithm():
    tagger = nlpcli.load_model(MODEL)
    assert tagger.describe() == run_nlpcli("info", MODEL).record
    assert repr(tagger).startswith("<LinearTagger algorithm='crf'")


@pytest.mark.parametrize(
    "tokens", ["Owls hunt.", ["Owls hunt."], ["Owls", "hunt"], [["Owls"], "hunt"], [{"text": "a"}]]
)
def test_tag_rejects_strings_in_place_of_token_lists(tokens):
    with pytest.raises(TypeError, match=r"`tokens` must be a list .* apply"):
        get_sample_tagger("hmm").tag(tokens)


@pytest.mark.parametrize("lower", [False, True])
def test_tag_rejects_tokens_that_are_not_strings(lower):
    with pytest.raises(TypeError, match="`tokens` must contain strings, got int"):
        nlpcli.train_tagger(RECORDS[:2], algorithm="hmm", lower=lower).tag([["a", 1]])


def test_tag_accepts_tuples_and_arrays():
    tagger, tokens = get_sample_tagger("hmm"), [["The", "dog"], ["A", "cat"]]
    assert tagger.tag(tuple(map(tuple, tokens))) == tagger.tag(np.array(tokens, object)) == tagger.tag(tokens)


def test_corpus_rejects_a_string_in_place_of_a_tag_list():
    with pytest.raises(TypeError, match="`tags` must be a list"):
        Corpus.of([["a", "cat"]], ["DT"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "svm"}, "`algorithm`"),
        ({"epochs": 0}, "`epochs`"),
        ({"states": 3}, "`states` is for `unsupervised`"),
        ({"unsupervised": True}, "needs `states`"),
        ({"algorithm": "hmm", "seed": 0}, "`seed` cannot go with"),
        ({"algorithm": "hmm", "dev": RECORDS}, "`dev` is for"),
        ({"dev": 3}, "`dev` must be"),
        ({"feature": "tags"}, "`feature` tags"),
    ],
)
def test_training_errors_name_the_parameter(options, message):
    with pytest.raises(UsageError, match=message):
        nlpcli.train_tagger(RECORDS, **options)


@pytest.mark.parametrize("options", [{"lower": True}, {"tagset": "upos"}, {"confidence": "yes"}])
def test_apply_errors_name_the_parameter(options):
    with pytest.raises(UsageError, match=f"`{next(iter(options))}`"):
        nlpcli.load_model(MODEL).apply(TEXTS, **options)


def test_evaluation_rejects_a_model_of_another_kind():
    with pytest.raises(TypeError, match="`model` must be a tagger"):
        nlpcli.evaluate_records(RECORDS, "tags", model=nlpcli.load_model(MODELS / "parser-markov.nlp"))
