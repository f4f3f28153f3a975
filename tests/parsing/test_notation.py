import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError, collect_warnings
from nlpcli.parsing.grammar import Grammar, Rule
from nlpcli.parsing.notation import format_grammar, read_grammar
from tests.parsing.reference import generate_grammars

EXPECTED = ["S -> N V [0.75]", "S -> V [0.25]", "N -> 'cats' [0.5]", "N -> 'mice' [0.5]", "V -> 'run' [1.0]"]


def reformat_grammar(text):
    return list(format_grammar(read_grammar(text.split("\n"), "g.txt")))


@pytest.mark.parametrize(
    "text",
    [
        "S -> N V [0.75] | V [0.25]\nN -> 'cats' [0.5] | \"mice\" [0.5]\nV -> 'run' [1.0]",
        "S → N V 0.75\nS → V .25\nN → cats 0.5\nN → mice 0.5\nV → run 1",
        "S->N V[.75]|V\nN->'cats'|'mice'\nV->'run'",
        "# A comment\n\nS --> N V (0.75)  # another\n  | V (0.25)\nN ::= ‘cats’ | “mice”\nV ⟶ 'run'",
        "S -> N V [3/4] |\n V [2.5e-1]\nN -> cats \\\n | mice\nV -> run\n",
        "0.75\tS → N V\n0.25\tS → V\nN → cats 0,5\nN → mice 0,5\nV → run",
        "%start S\nN -> cats | mice | cats\nV -> run\nS -> V [0.25] | N V [0.5] | N V [0.25]",
    ],
)
def test_notation_variants_give_the_same_grammar(text):
    assert reformat_grammar(text) == EXPECTED


def test_special_characters_are_read_as_words():
    grammar = read_grammar(["N' -> 'don't' | \"'s\" | '|' '#' '[' '->' | '3' | '0.5' N' 0.2"])
    assert [rule.children for rule in grammar.rules] == [
        ("don't",),
        ("'s",),
        ("|", "#", "[", "->"),
        ("3",),
        ("0.5", 0),
    ]


def test_a_list_of_names_needs_no_quotes_but_warns():
    with collect_warnings() as warnings:
        assert reformat_grammar("S -> Name runs\nName -> Ann")[1] == "Name -> 'Ann' [1.0]"
    assert "are read as words: Ann;" in next(iter(warnings))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> A\n\nA -> 'a' [0.5]\nA -> 'b' [0.4]", "3: the probabilities for A sum to 0.9, not 1"),
        ("S -> A\nA -> 'a' | A B", "2: the symbol B has no rule"),
        ("S → A VP 1\nA → a 1", "1: the symbol VP has no rule"),
        ("s -> np vp\nnp -> cats", "1: the symbol vp has no rule"),
        ("S -> A\nA -> 'a' | b", "2: the symbol b has no rule"),
        ("S -> 'a' [1.5]", "1: '1.5' is not a probability"),
        ("S -> 'a' [-0.1]", "1: '-0.1' is not a probability"),
        ("S -> 'a' [nan]", "1: 'nan' is not a probability"),
        ("S -> 'a' [1/0]", "1: '1/0' is not a probability"),
        ("S -> 'a' [1] | 'b'", "1: the other rules for S sum to 1"),
        ("S -> 'a' [0.5] 'b' [0.5]", "1: 'b' comes after a probability"),
        ("S -> 'a", "1: cannot read 'a"),
        ("S -> 'a' [0.5", "1: cannot read ["),
        ("S -> A A -> 'a'", "1: cannot read ->"),
        ("S -> 'a'\nA B -> 'a'", "2: \"A B -> 'a'\" does not start with one symbol"),
        ("S -> 'a' | ε", "1: S has an empty alternative"),
        ("S -> 'a' |", "1: S has an empty alternative"),
        ("S -> 'a' | A\nA -> A 'a'", "2: A derives no sentence"),
        ("%start T\nS -> 'a'", "1: the start symbol T has no rule"),
        ("# nothing", "1: no rules"),
    ],
)
def test_errors_name_their_line(text, message):
    with pytest.raises(DataError) as error:
        reformat_grammar(text)
    assert str(error.value).startswith(f"g.txt:{message}")


def test_thirds_may_be_rounded():
    assert reformat_grammar("S -> 'a' [0.33] | 'b' [0.33] | 'c' [0.33]")[0] == "S -> 'a' [0.33]"


@given(generate_grammars(loops=True))
def test_written_grammars_read_back(grammar):
    reloaded = read_grammar(format_grammar(grammar))
    assert (reloaded.names, set(reloaded.rules)) == (grammar.names, set(grammar.rules))


@given(st.text("ab'\"|[]#\\“”", min_size=1, max_size=5))
def test_any_word_reads_back(word):
    grammar = Grammar(["S"], ["S"], [Rule(0, (word, word), 1.0)])
    assert read_grammar(format_grammar(grammar)).rules == grammar.rules


@given(st.text("SA ->|'[]0.15\n#\\", max_size=30))
def test_any_text_gives_a_grammar_or_an_error(text):
    with collect_warnings():
        try:
            assert read_grammar(text.split("\n")).rules
        except DataError as error:
            assert str(error).startswith("grammar:")
