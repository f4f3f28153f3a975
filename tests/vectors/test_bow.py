import re

import pytest

from tests.running import run_nlpcli, run_shell

TEXTS = "Owls hunt mice.\nCats hunt mice too, cats do.\n"


def run_bow(options, *arguments, stdin):
    return [record["bow"] for record in run_nlpcli(f"bow {options}", *arguments, stdin=stdin).records]


@pytest.mark.parametrize(
    ("options", "text", "bag"),
    [
        ("", "Owls hunt mice. Cats hunt mice too.", {"owls": 1, "hunt": 2, "mice": 2, "cats": 1, "too": 1}),
        ("", "x y 7 z 👍", {"x": 1, "y": 1, "7": 1, "z": 1, "👍": 1}),
        ("", "caf\u00e9 cafe\u0301", {"café": 2}),
        ("--binary", "a a b", {"a": 1, "b": 1}),
        ("--keep-case", "Owl owl", {"Owl": 1, "owl": 1}),
        ("--ngrams 2", "a b a b", {"a": 2, "b": 2, "a b": 2, "b a": 1}),
        ("--tokenizer whitespace", 'a"b c\\d', {'a"b': 1, "c\\d": 1}),
    ],
)
def test_bow_equals_the_expected_counts(options, text, bag):
    assert run_bow(options, stdin=text) == [bag]


def test_tokenizing_first_gives_the_same_bag():
    piped = run_shell("nlpcli tokenize | nlpcli bow --ngrams 2", stdin=TEXTS).records
    assert [record["bow"] for record in piped] == run_bow("--ngrams 2", stdin=TEXTS)
    assert piped[0]["tokens"] == ["Owls", "hunt", "mice", "."]


def test_dense_columns_are_alphabetical_and_the_saved_vocabulary_repeats_them(tmp_path):
    path = tmp_path / "terms.txt"
    first = run_nlpcli("bow --dense --save-vocabulary", path, stdin=TEXTS)
    assert path.read_text().split() == ["cats", "do", "hunt", "mice", "owls", "too"]
    assert [record["vector"] for record in first.records] == [[0, 0, 1, 1, 1, 0], [2, 1, 1, 1, 0, 1]]
    assert run_nlpcli("bow --dense --vocabulary", path, stdin=TEXTS).stdout == first.stdout


@pytest.mark.parametrize(
    ("options", "record"),
    [
        # The stem of "university" is not its own stem.
        ("--stem english", {"text": "university univ agreed"}),
        ("--keep-punctuation", {"tokens": ["a\nb", " c", '"d"', '"', "New York", "", "\ufeffe"]}),
    ],
)
def test_special_terms_round_trip_through_a_vocabulary_file(options, record, tmp_path):
    path = tmp_path / "terms.txt"
    first = run_nlpcli(f"bow --dense {options} --save-vocabulary", path, stdin=[record])
    assert run_nlpcli(f"bow --dense {options} --vocabulary", path, stdin=[record]).stdout == first.stdout


def test_a_hand_written_vocabulary_is_preprocessed_like_the_text(tmp_path):
    path = tmp_path / "terms.txt"
    path.write_bytes(b"\xef\xbb\xbfHunting \r\n\r\nvoles\r\nCats")
    record = run_nlpcli(
        "bow --stem english --dense --one-hot --vocabulary", path, stdin="Cats hunt mice."
    ).record
    assert record["bow"] == {"cat": 1, "hunt": 1}
    assert record["vector"] == [1, 0, 1]
    assert record["one_hot"] == [[0, 0, 1], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("owls\nhunt mice\n", "", "terms.txt:2: .* --ngrams 2"),
        ("owls\nOwls\n", "--dense", "terms.txt:2: .* line 1"),
        ("\n", "", "has no terms"),
    ],
)
def test_an_invalid_vocabulary_is_rejected(terms, options, message, tmp_path):
    (tmp_path / "terms.txt").write_text(terms)
    result = run_nlpcli(f"bow --vocabulary terms.txt {options}", stdin=TEXTS, cwd=tmp_path, code=1)
    assert re.search(message, result.err)


def test_cutoffs_limit_the_vocabulary():
    assert run_bow("--min-df 2", stdin=TEXTS) == [{"hunt": 1, "mice": 1}] * 2
    assert run_bow("--max-df 50% --max-terms 1", stdin=TEXTS) == [{}, {"cats": 2}]


def test_an_oversized_one_hot_is_rejected():
    text = " ".join(f"w{number}" for number in range(8000))
    assert "limit" in run_nlpcli("bow --one-hot", stdin=text, code=1).err


def test_retokenizing_keeps_the_users_tokens_and_weights():
    record = run_nlpcli(
        "bow --field text", stdin=[{"text": "A b", "tokens": ["x"], "tfidf": {"x": 1}}]
    ).record
    assert record.pop("original_tfidf") == {"x": 1}
    assert record == {"text": "A b", "gold_tokens": ["x"], "prep": "penn+lower+bow", "bow": {"a": 1, "b": 1}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--one-hot --ngrams 2", "--one-hot .* cannot go with --ngrams"),
        ("--vocabulary x --min-df 2", "--min-df is for the corpus's own vocabulary"),
        ("--min-df 1.5", "--min-df.*1.5"),
    ],
)
def test_incompatible_options_are_rejected(options, message):
    assert re.search(message, run_nlpcli(f"bow {options}", stdin=TEXTS, code=2).err)


def test_count_vectors_over_different_vocabularies_are_not_compared(tmp_path):
    run_nlpcli("bow --dense --save-vocabulary terms.txt -o documents.jsonl", stdin="a\nb\n", cwd=tmp_path)
    search = "nlpcli neighbors --top 1 --among documents.jsonl"
    same = run_shell(f"nlpcli bow --dense --vocabulary terms.txt | {search}", stdin="b c\n", cwd=tmp_path)
    assert same.record["hits"] == [{"id": 2, "score": 1}]
    other = run_shell(f"nlpcli bow --dense | {search}", stdin="b c\n", cwd=tmp_path, code=1)
    assert len(set(re.findall(r"bow@[0-9a-f]{16}", other.err))) == 2


@pytest.mark.parametrize("command", ["bow --dense --one-hot", "tfidf"])
def test_the_users_values_under_output_names_are_preserved(command):
    values = {name: f"my {name}" for name in ("bow", "tfidf", "one_hot", "prep")}
    record = run_nlpcli(command, stdin=[{"text": "a b", "vector": [7, 8]} | values]).record
    assert all(value in record.values() for value in [[7, 8], *values.values()])


def test_records_of_different_shapes_share_one_vocabulary():
    records = [{"text": "a", "tokens": ["x"], "tags": ["N"]}, {"text": "b", "tokens": ["y"]}]
    outputs = run_nlpcli("bow --field text --dense", stdin=records).records
    assert [record["vector"] for record in outputs] == [[1, 0], [0, 1]]


def test_one_hot_rows_follow_the_tokenizer_of_an_input_bag():
    record = run_shell("nlpcli bow --tokenizer whitespace | nlpcli bow --one-hot", stdin="b-c a").record
    assert record["one_hot"] == [[0, 1], [1, 0]]
