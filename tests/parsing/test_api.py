"""The public API for parsers, compared with the commands."""

import pytest

import nlpcli
from nlpcli.errors import UsageError
from tests.running import MODELS, SAMPLES, run_nlpcli

GRAMMAR = SAMPLES / "grammar.txt"
TREES = SAMPLES / "trees.mrg"
TEXTS = ["cats chase mice with zeal", "the cats chase"]


def test_grammar_file_parses_and_generates_as_the_command_does():
    grammar = nlpcli.load_model(GRAMMAR)
    expected = run_nlpcli("parse --best 2 --as pcfg --grammar", GRAMMAR, stdin="\n".join(TEXTS)).records
    assert list(grammar.apply(TEXTS, best=2, prefix="pcfg")) == expected
    expected = run_nlpcli("parse --sample 4 --seed 1 --max-length 6 --grammar", GRAMMAR).records
    assert list(grammar.generate(sample=4, seed=1, max_length=6)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["# Pets\n\nS → 'a'\n", "%start S\nS -> 'a'", "1.0 S -> a\r\n"])
def test_load_model_detects_grammar_files(tmp_path, text, encoding):
    path = tmp_path / "rules"
    path.write_text(text, encoding)
    assert next(nlpcli.load_model(path).apply(["a"]))["tree"] == "(S a)"


def test_load_model_does_not_take_word_vectors_for_a_grammar(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("a 0.5 1\n-> 1 0.5\n")
    assert list(nlpcli.load_model(path).words) == ["a", "->"]


@pytest.mark.parametrize("name", ["parser-latent.nlp", "parser-markov.nlp"])
def test_apply_evaluate_and_describe_equal_the_commands(name):
    model, records = nlpcli.load_model(MODELS / name), list(nlpcli.read_records(TREES))[:4]
    parsed = list(model.apply(records))
    assert parsed == run_nlpcli("parse -m", MODELS / name, stdin=records).records
    scores = nlpcli.evaluate_records(parsed, "trees", punctuation="gold")
    assert scores == run_nlpcli("eval trees --punctuation gold", stdin=parsed).record
    counts = nlpcli.evaluate_records(parsed, "trees", per_sentence=True)
    assert counts == run_nlpcli("eval trees --per-sentence", stdin=parsed).records
    assert model.describe() == run_nlpcli("info", MODELS / name).record
    assert repr(model).startswith(f"<{type(model).__name__} algorithm=")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--algorithm markov --horizontal 0 --lower",
            {"algorithm": "markov", "horizontal": 0, "lower": True},
        ),
        ("--rounds 1 --grammars 1 --seed 2", {"rounds": 1, "grammars": 1, "seed": 2}),
        ("--induce 2 --iterations 2", {"induce": 2, "iterations": 2}),
    ],
)
def test_training_on_dicts_gives_the_model_of_the_command(tmp_path, flags, options):
    records, path = list(nlpcli.read_records(TREES))[:5], tmp_path / "parser.jsonl"
    model = nlpcli.train_parser(records, **options)
    model.save(path)
    assert path.read_text() == run_nlpcli(f"parse-train {flags}", stdin=records).out
    assert list(nlpcli.load_model(path).apply(records)) == list(model.apply(records))


def test_reestimation_takes_a_path_or_a_loaded_grammar():
    from_path, from_model = (
        nlpcli.train_parser(TEXTS, grammar=start) for start in (GRAMMAR, nlpcli.load_model(GRAMMAR))
    )
    assert from_path.rules == from_model.rules != nlpcli.load_model(GRAMMAR).rules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 8}, "`rounds`"),
        ({"horizontal": 0}, "`horizontal` is for"),
        ({"algorithm": "plain", "seed": 0}, "`seed` is for"),
        ({"iterations": 3}, "`iterations` is for raw sentences"),
        ({"tokenizer": "penn"}, "`tokenizer` is for raw sentences"),
        ({"induce": 2, "algorithm": "latent"}, "`algorithm` is for treebanks"),
        ({"induce": 2, "grammar": GRAMMAR}, "`induce` cannot go with `grammar`"),
        ({"grammar": 3}, "`grammar` must be"),
    ],
)
def test_training_errors_name_the_parameter(options, message):
    with pytest.raises(UsageError, match=message):
        nlpcli.train_parser(TREES, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tokens": "cats chase mice"}, r"`tokens` must be a list of strings.* apply"),
        ({"tokens": [["cats", "chase"]]}, "`tokens` must be a list of strings"),
        ({"tokens": ["cats", "chase"], "tags": "NV"}, "`tags` must be a list"),
        ({"tokens": ["cats", "chase"], "tags": ["Noun"]}, "`tags` has 1 items"),
        ({"tokens": ["cats"], "max_length": 0}, "`max_length` must be at least 1"),
    ],
)
def test_parse_rejects_invalid_arguments(arguments, message):
    with pytest.raises(UsageError, match=message):
        nlpcli.load_model(GRAMMAR).parser().parse(**arguments)
