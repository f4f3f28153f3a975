import math
from xml.etree import ElementTree

import pytest
from pytest import approx

from nlpcli.records.trees import parse_tree, parse_tree_fields, tagged_leaves
from tests.running import MODELS, SAMPLES, run_nlpcli, run_shell

GRAMMAR = SAMPLES / "grammar.txt"
TREES = SAMPLES / "trees.mrg"


def test_ambiguous_sentence_has_two_parses():
    record = run_nlpcli("parse --best 5 --grammar", GRAMMAR, stdin="cats chase mice with zeal").record
    assert {parse["tree"] for parse in record["parses"]} == {
        "(S (NP (Noun cats)) (VP (Verb chase) (NP (NP (Noun mice)) (PP (P with) (NP (Noun zeal))))))",
        "(S (NP (Noun cats)) (VP (VP (Verb chase) (NP (Noun mice))) (PP (P with) (NP (Noun zeal)))))",
    }
    assert [record["logprob"], *(parse["logprob"] for parse in record["parses"])] == approx([-11.330604] * 3)
    assert math.exp(record["sentence_logprob"]) == approx(2.4e-5)
    assert "fallback" not in record


def test_the_bundled_grammar_parses_ordinary_and_edge_case_input():
    inputs = [
        {"text": "Zorblat saw the dog. “It’s late,” she said."},
        {"tokens": ["f(x)", "is", "(", "odd", ")", ":)"]},
        {"tokens": ["the", "dog", "saw", "a", "cat", "and", "it", "ran", "away", ","] * 50},
        {"text": ""},
    ]
    result = run_nlpcli("parse", stdin=inputs)
    unknown, quoted, brackets, long, empty = result.records
    assert unknown["tree"] == "(TOP (S (NP (NNP Zorblat)) (VP (VBD saw) (NP (DT the) (NN dog))) (. .)))"
    assert (unknown["oov"], quoted["oov"], quoted["sentence"]) == (1, 0, 1)
    assert [tag for _, tag in tagged_leaves(parse_tree(quoted["tree"]))][:3] == ["``", "PRP", "VBZ"]
    assert brackets["tokens"] == inputs[1]["tokens"] == parse_tree_fields(brackets["tree"])["tokens"]
    assert (long["fallback"], long["logprob"]) == ("too long: 500 tokens, over 150", -1e308)
    assert parse_tree_fields(long["tree"])["tokens"] == inputs[2]["tokens"]
    assert "(NP (DT a) (NN cat))" in long["tree"]
    assert (empty["tree"], empty["fallback"]) == ("(TOP)", "no words")
    assert "fallback tree" in result.err


def test_training_parsing_and_scoring_in_one_pipe():
    score = run_shell(
        f"nlpcli parse-train --algorithm markov {TREES} | nlpcli parse {TREES} | nlpcli eval trees"
    ).record
    assert score["n"] == 80
    assert score["f1"] > 0.95


def test_latent_training_gives_the_same_bytes_whatever_the_jobs():
    one, two = (run_nlpcli(f"parse-train --rounds 1 --grammars 2 -j {jobs}", TREES).stdout for jobs in (1, 2))
    assert one == two


def test_tokenizing_first_changes_nothing():
    text = "The dog saw a cat. Owls hunt mice."
    model = MODELS / "parser-markov.nlp"
    assert (
        run_shell(f"nlpcli tokenize | nlpcli parse -m {model}", text).records
        == run_nlpcli("parse -m", model, stdin=text).records
    )


def test_a_second_parse_clears_the_first_ones_flags():
    script = f"nlpcli parse --best 2 --grammar {GRAMMAR} | nlpcli parse -m {MODELS / 'parser-latent.nlp'}"
    assert (
        run_shell(script, "The dog saw a cat.")
        .record.keys()
        .isdisjoint(["fallback", "parses", "sentence_logprob"])
    )


def test_a_lower_case_model_keeps_the_tokens_as_leaves(tmp_path):
    run_nlpcli("parse-train --algorithm plain --lower -o", tmp_path / "m", TREES)
    record = run_nlpcli("parse --best 2 -m", tmp_path / "m", stdin="THE DOG SAW A CAT.").record
    assert record["oov"] == 0
    assert record["tree"] == record["parses"][0]["tree"]
    assert parse_tree_fields(record["tree"])["tokens"] == ["THE", "DOG", "SAW", "A", "CAT", "."]


def test_reestimating_and_exporting():
    script = f"nlpcli parse-train --grammar {GRAMMAR} | nlpcli export --to grammar"
    result = run_shell(script, "cats chase mice\nthe cats chase\nmice chase\ndogs bark\n")
    rules = dict(line.rstrip("]").split(" [") for line in result.out.splitlines())
    assert [float(rules[rule]) for rule in ("NP -> Noun", "VP -> Verb", "NP -> NP PP")] == approx(
        [3 / 4, 2 / 3, 0]
    )
    assert "cannot derive" in result.err


def test_inducing_then_sampling():
    script = "nlpcli parse-train --induce 4 --iterations 50 | nlpcli parse --sample 5 --seed 1 --to text"
    assert run_shell(script, "cats sleep\n" * 3).out == "cats sleep\n" * 5


def test_the_formats_show_every_parse(tmp_path):
    def render_parses(*options):
        return run_nlpcli(
            "parse --best 2 --grammar", GRAMMAR, *options, stdin="cats chase mice with zeal"
        ).out

    lines = render_parses("--to", "trees").splitlines()
    assert [
        str(parse_tree(tree)) for tree in render_parses("--to", "indented").strip().split("\n\n")
    ] == lines
    assert len(lines) == render_parses("--to", "drawing").count("cats  chase  mice  with  zeal") == 2
    render_parses("-o", tmp_path / "trees.svg")
    assert [node.text for node in ElementTree.parse(tmp_path / "trees.svg").getroot()].count("zeal") == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("parse --best 2", 2, "--best needs"),
        ("parse --seed 1", 2, "--seed is for --sample"),
        ("parse --sample 1 --use-tags", 2, "--use-tags is for parsing"),
        (f"parse --grammar {GRAMMAR} -m en-parser", 2, "cannot go with --grammar"),
        (f"parse --grammar {GRAMMAR} --use-tags", 1, 'no "tags" field'),
        (f"parse --grammar {TREES}", 1, "trees.mrg:1: "),
        ("parse-train", 1, "--from trees"),
        ("parse-train --algorithm plain --rounds 2", 2, "--rounds is for --algorithm latent"),
        ("parse-train --induce 2 --algorithm plain", 2, "--algorithm is for treebanks"),
        (f"parse-train --grammar {GRAMMAR}", 1, "derives none"),
        ("export -m en-parser --to grammar", 2, "cannot be written as grammar"),
    ],
)
def test_errors_name_their_cause(arguments, code, message):
    assert message in run_nlpcli(arguments, stdin="some words\n", code=code).err


def test_grammar_file_is_accepted_as_a_model(tmp_path):
    path = tmp_path / "grammar.txt"
    path.write_text("S -> 'a'\n")
    assert run_nlpcli("parse -m", path, stdin="a").record["tree"] == "(S a)"
    assert "nor a grammar" in run_nlpcli("parse -m", TREES, stdin="a", code=1).err


MULTIWORD_GRAMMAR = """
S -> Place 'is' Quality [0.5] | "don't" 'go' [0.5]
Place -> 'New York' [0.25] | 'Stoke-on-Trent Station' [0.75]
Quality -> 'well-known'
"""


@pytest.mark.parametrize("options", ["", "--keep-hyphens", "--tokenizer whitespace"])
def test_multi_token_terminal_matches_its_tokens(options, tmp_path):
    (tmp_path / "g.txt").write_text(MULTIWORD_GRAMMAR)
    text = "New York is well-known\nStoke-on-Trent Station is well-known\ndon't go\n"
    records = run_nlpcli(f"parse --grammar g.txt {options}", stdin=text, cwd=tmp_path).records
    assert [math.exp(record["sentence_logprob"]) for record in records] == approx([0.125, 0.375, 0.5])
    assert records[0]["tree"].startswith("(S (Place New York) is (Quality well")
    assert [record["oov"] for record in records] == [0, 0, 0]


def test_reestimation_counts_multi_token_terminals(tmp_path):
    (tmp_path / "g.txt").write_text(MULTIWORD_GRAMMAR)
    (tmp_path / "text.txt").write_text("New York is well-known\nStoke-on-Trent Station is well-known\n")
    records = run_shell(
        "nlpcli parse-train --grammar g.txt text.txt | nlpcli parse text.txt", cwd=tmp_path
    ).records
    assert [math.exp(record["logprob"]) for record in records] == approx([0.5, 0.5])
