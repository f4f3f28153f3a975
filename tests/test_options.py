"""An option has the same kind of value on every command, and is never ignored."""

import re
from collections import defaultdict

import click
import pytest

from tests.running import SAMPLES, run_nlpcli
from tools import man_pages

OPTIONS = [
    (ctx, option)
    for ctx in man_pages.iterate_contexts()
    for option in ctx.command.params
    if isinstance(option, click.Option)
]
# Names that the field itself uses in two senses.
HOMONYMS = {
    "--alpha": {"X", "RATE"},
    "--by": {"FIELD", "choice"},
    "--dev": {"FILE", "FRACTION"},
    "--explain": {"N", "flag"},
    "--layer": {"N", "N|mean|all"},
    "--period": {"LENGTH", "choice"},
    "--query": {"PATTERN", "TEXT"},
    "-q": {"PATTERN", "TEXT"},
    "--sample": {"N", "FRACTION"},
    "--threshold": {"P", "SIMILARITY"},
    "--tokenizer": {"NAME", "choice"},
    "--weights": {"FIELD", "FILE"},
}
REVIEWS = SAMPLES / "reviews-train.jsonl"


def get_value_kind(ctx, option):
    if option.is_flag:
        return "flag"
    return "choice" if isinstance(option.type, click.Choice) else option.make_metavar(ctx)


def test_a_name_takes_the_same_kind_of_value_everywhere():
    value_kinds = defaultdict(set)
    for ctx, option in OPTIONS:
        for name in option.opts:
            value_kinds[name].add(get_value_kind(ctx, option))
    assert {name: kinds for name, kinds in value_kinds.items() if len(kinds) > 1} == HOMONYMS


def test_a_short_option_always_has_the_same_long_name():
    names = {option.opts[0]: option.opts[1] for _, option in OPTIONS if len(option.opts[0]) == 2}
    for ctx, option in OPTIONS:
        for letter, name in names.items():
            assert (letter in option.opts) == (name in option.opts), f"{ctx.command_path} {name}"


def test_option_help_has_a_uniform_format():
    for ctx, option in OPTIONS:
        location = f"{ctx.command_path} {option.opts[-1]}"
        assert re.fullmatch(r"\S.*\.(  \[default: [^]]+\])?", option.help), location
        assert not re.search(r'"[a-z_]+"', option.help), f"{location}: put a field in backticks"
        assert get_value_kind(ctx, option) not in ("INTEGER", "FLOAT", "NUMBER", "PATH"), location
        assert (get_value_kind(ctx, option) == "FILE") <= isinstance(option.type, click.Path), location
        assert option.opts[-1].endswith("field") <= (get_value_kind(ctx, option) == "FIELD"), location


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search --top 0", "0 is not in the range 1<=x"),
        ("ngram-train --order 2.5", "'2.5' is not a valid integer"),
        ("split --test nan", "nan is not a number"),
        ("split --test 1", "1.0 is not in the range 0<x<1"),
        ("neighbors -q caf\udce9", "it is not UTF-8"),
        ("convert --to mtx --save-vocabulary missing/terms.txt", "its directory is missing"),
        ("tag-train --algorithm hmm --epochs 3", "--epochs cannot go with --algorithm hmm"),
        ("convert --drop-punctuation", "--drop-punctuation is for --to mtx"),
        ("tokenize --tagset upos", "--tagset selects a column of CoNLL-U, but none is read or written"),
        ("tag -m en-penn --tagset upos", "--tagset cannot change a model's tags"),
    ],
)
def test_a_usage_error_names_the_option_and_the_expected_value(command, message):
    assert message in run_nlpcli(command, stdin="Owls hunt.\n", code=2).err


def test_tagset_selects_the_column_of_output_too():
    record = {"tokens": ["Owls"], "tags": ["NOUN"]}
    assert "Owls\t_\tNOUN\t_" in run_nlpcli("convert --tagset upos --to conllu", stdin=[record]).out
    assert run_nlpcli("tag -m en-upos --tagset upos", stdin="Owls hunt.").record["tags"][-1] == "PUNCT"


def test_min_df_means_the_same_to_a_classifier_as_to_tfidf(tmp_path):
    terms = {
        run_nlpcli(f"{command} --ngrams 1 --min-df {min_df} -o", tmp_path / "model.nlp", REVIEWS).record[
            "terms"
        ]
        for command, min_df in [("tfidf-train", "5%"), ("linear-train", "5%"), ("linear-train", "6")]
    }
    assert len(terms) == 1


def test_an_empty_list_of_stop_words_gets_a_warning(tmp_path):
    (tmp_path / "stop.txt").write_text("# none yet\n")
    result = run_nlpcli("tokenize --stopwords stop.txt", stdin="the owl", cwd=tmp_path)
    assert result.record["tokens"] == ["the", "owl"]
    assert "warning: --stopwords stop.txt has no words" in result.err
