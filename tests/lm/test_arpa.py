import gzip
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import ModelError
from nlpcli.lm.escaping import escape_word, unescape_word
from nlpcli.lm.models import load
from tests.lm.helpers import (
    compute_logprobs,
    corpora,
    export_arpa,
    import_arpa,
    prunings,
    queries,
    train_model,
)
from tests.lm.reference import ArpaTable
from tests.running import get_corpus_path

SMALL = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.5
-1\t</s>
-0.5\ta\t-0.25
-0.75\tb

\\2-grams:
-0.125\t<s> a
-0.25\ta b

\\end\\
"""


def compute_log10_scores(model, *texts):
    return [logprob / math.log(10) for logprob in compute_logprobs(model, [text.split() for text in texts])]


@given(corpora, st.integers(1, 6), st.sampled_from(["kneser-ney", "add-k", "witten-bell"]), prunings, queries)
def test_export_keeps_every_score(sentences, order, smoothing, prune, query):
    model = train_model(sentences, order, smoothing, prune)
    arpa, tested = export_arpa(model), [query, *sentences]
    expected = pytest.approx(compute_logprobs(model, tested), abs=1e-4)
    assert list(map(ArpaTable(arpa.decode()).compute_logprob, tested)) == expected
    assert compute_logprobs(import_arpa(arpa), tested) == expected


@given(
    st.dictionaries(st.lists(st.sampled_from("abc"), min_size=2, max_size=4).map(tuple), st.integers(1, 40)),
    queries,
)
def test_missing_contexts_and_suffixes_are_restored(longer, query):
    entries = {(word,): 9 for word in ("a", "b", "c", "<s>", "</s>")} | longer
    lines = ["\\data\\", *(f"ngram {n}={sum(len(ngram) == n for ngram in entries)}" for n in range(1, 5))]
    for order in range(1, 5):
        lines.append(f"\\{order}-grams:")
        for ngram, value in entries.items():
            if len(ngram) == order:
                lines.append(f"{-value / 10} {' '.join(ngram)} {(value % 5 - 3) / 10}")
    arpa = "\n".join([*lines, "\\end\\"])
    tested = [query, *map(list, longer)]
    assert compute_logprobs(import_arpa(arpa), tested) == pytest.approx(
        list(map(ArpaTable(arpa).compute_logprob, tested)), abs=1e-3
    )


@given(
    st.lists(st.sampled_from(["<s>", "</s>", "<unk>", "<UNK>", "<word:", ">", " ", "\n", "%20", "%", "é"]))
)
def test_escaping_is_reversible(parts):
    word = "".join(parts)
    assert unescape_word(escape_word(word)) == word
    assert len(escape_word(word).split()) == 1


def test_only_reserved_words_are_escaped():
    special_words = [
        "<s>",
        "</s>",
        "<unk>",
        "<UNK>",
        "New York",
        "",
        "\n",
        "<word:x>",
        "1\\/2",
        "100%",
        "\\end\\",
        "-1",
    ]
    model = train_model([special_words, special_words[::2]])
    arpa = export_arpa(model)
    assert b"\t1\\/2 100% \\end\\\n" in arpa
    assert b"\t<word:<unk>> <word:<UNK>> <word:New%20York>\n" in arpa
    assert list(import_arpa(arpa).words) == list(model.words)
    assert compute_logprobs(import_arpa(arpa), [special_words]) == pytest.approx(
        compute_logprobs(model, [special_words])
    )


@pytest.mark.parametrize(
    "arpa",
    [
        SMALL,
        SMALL.replace("\t", " "),
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", " \n\n"),
        SMALL.rstrip(),
        "\ufeff" + SMALL,
        "Made by some tool. It starts at \\data\\\n\\1-grams:\n" + SMALL,
        SMALL.replace("ngram 1=", "ngram  1=   "),
        SMALL.replace("-0.125", "-1.25e-01").replace("-99", "-inf"),
        SMALL.replace("<unk>", "<UNK>"),
    ],
)
def test_format_variants_give_the_same_scores(arpa):
    assert compute_log10_scores(import_arpa(arpa), "a b", "b a", "<unk>", "new") == pytest.approx(
        [-1.375, -3, -3.5, -3.5]
    )


def test_a_file_without_the_unknown_word_scores_it_as_kenlm_does():
    arpa = SMALL.replace("-2\t<unk>\n", "").replace("1=5", "1=4")
    assert compute_log10_scores(import_arpa(arpa), "new") == pytest.approx([-101.5])


@pytest.mark.parametrize(
    ("arpa", "message"),
    [
        (SMALL.replace("\\end\\\n", ""), "truncated"),
        (SMALL[: SMALL.index(" b\n\n\\end")], "lm.arpa:14: the ARPA file is truncated"),
        (SMALL.replace("2=2", "2=3"), "has 2 2-grams, but its header says 3"),
        (SMALL.replace("-0.75", "-0,75"), "lm.arpa:10: .* expected a number"),
        (SMALL.replace("-0.75", "nan"), "lm.arpa:10: .* expected a number"),
        (SMALL.replace("-0.75", "0.75"), "lm.arpa:10: .* above 0"),
        (SMALL.replace("a b", "a b c d"), "lm.arpa:14: "),
        (SMALL.replace("a b", "a q"), '"q" is missing from the 1-grams'),
        (SMALL.replace("a b", "<s> a"), '"<s> a" is listed twice'),
        (SMALL.replace("\\2-grams", "\\3-grams"), "lm.arpa:12: expected"),
        (SMALL.replace("\tb", "\té").encode("latin-1"), "lm.arpa:10: not UTF-8"),
        ("\\data\\\n" + "".join(f"ngram {order}=0\n" for order in range(1, 12)), "limit of 10"),
        (b"mmap lm format version 5\n" + bytes(200), "KenLM binary"),
        ("# nlpcli prep: penn+\n" + SMALL, "lm.arpa:1: .* preprocessing"),
        ("Just some text.\n", "nor an ARPA file"),
    ],
)
def test_invalid_files_are_rejected(arpa, message):
    with pytest.raises(ModelError, match=message):
        import_arpa(arpa)


@pytest.mark.parametrize(
    "name", ["kenlm_test", "kenlm_test_nounk", "srilm_5gram", "cmuslm_trigram", "quicklm_turtle"]
)
def test_external_files_match_the_reference(name):
    path = get_corpus_path(f"formats/arpa/{name}.arpa.gz")
    table, generator = ArpaTable(gzip.decompress(path.read_bytes()).decode()), random.Random(0)
    ngrams = [[word for word in ngram if word not in ("<s>", "</s>")] for ngram in table.entries]
    tested = [
        [word for ngram in generator.choices([*ngrams, ["unheard"]], k=3) for word in ngram]
        for _ in range(300)
    ]
    assert compute_logprobs(load(str(path)), tested) == pytest.approx(
        list(map(table.compute_logprob, tested)), rel=1e-6
    )
