"""The terms that `topics-train` drops by default."""

from collections import Counter

import numpy as np
import pytest

from nlpcli.records import Source
from nlpcli.text.prep import TextOptions
from nlpcli.topics import corpus as corpora
from nlpcli.topics.settings import Settings
from nlpcli.vectors.counts import Cutoffs
from tests.running import SAMPLES, encode_jsonl, get_corpus_path, run_nlpcli, run_shell

POSTS = [f"The usual {'owl vole' if n % 2 else 'bread yeast'} rare{n} {n % 3} x 水" for n in range(100)]
POSTS += ["cat and his dog"] * 100 + ["usual"] * 20
TOPICAL = {"owl", "vole", "bread", "yeast", "cat", "dog", "水"}
GERMAN = ["Der Hund und die Katze sind im Garten.", "Das Brot ist auf dem Tisch, aber nicht die Butter."]


@pytest.fixture
def read_bags(tmp_path):
    def read_documents(documents, options=TextOptions(), keep_all=False, **cutoffs):  # noqa: B008
        path = tmp_path / "posts.jsonl"
        path.write_bytes(
            encode_jsonl(
                [{"text": document} if isinstance(document, str) else document for document in documents]
            )
        )
        bags = corpora.read_corpus(
            Source([str(path)]), options, Cutoffs(**cutoffs), Settings(keep_all=keep_all)
        )
        bags.rows = bags.load_matrix()
        return bags

    return read_documents


def test_text_tokens_and_bags_have_the_same_defaults(read_bags):
    tokens = [{"tokens": text.split()} for text in POSTS]
    bags = [{"bow": Counter(text.lower().split())} for text in POSTS]
    for records in (POSTS, tokens, bags):
        result = read_bags(records)
        assert set(result.terms) == TOPICAL
        assert result.dropped == {
            "stopwords": "english",
            "frequent": ["usual"],
            "frequent_count": 1,
            "rare_count": 100,
            "non_word_count": 4,
        }
        assert set(read_bags(records, keep_all=True).terms) == set(" ".join(POSTS).lower().split())


def test_options_replace_the_defaults(read_bags):
    assert set(read_bags(POSTS, max_df=1.0).terms) == TOPICAL | {"usual"}
    assert read_bags(POSTS, max_df=110).dropped["frequent"] == ["usual"]
    assert "rare7" in set(read_bags(POSTS, min_df=1).terms)
    assert set(read_bags(POSTS, max_terms=3).terms) == {"cat", "dog", "水"}
    assert "the" in set(read_bags(POSTS, TextOptions(stopwords="german")).terms)


@pytest.mark.parametrize("texts", [["owl vole"] * 300, [f"word{n}" for n in range(300)], ["1 2", "3"]])
def test_the_defaults_never_take_the_whole_corpus(texts, read_bags):
    assert set(read_bags(texts).terms) == set(" ".join(texts).split())


def test_tokens_in_no_language_keep_every_word(read_bags):
    assert set(read_bags([{"tokens": ["it", "sku1", "sku2"]}]).terms) == {"it", "sku1", "sku2"}
    assert set(read_bags([{"tokens": list("acgtd")}]).terms) == set("acgtd")


def test_long_documents_keep_topical_terms_that_all_of_them_have(read_bags):
    random = np.random.default_rng(0)
    texts = [
        " ".join(
            ["filler"] * 40
            + ["tax"] * 4
            + ["war"] * (150 if index % 4 == 0 else 8)
            + [f"word{word}" for word in random.integers(0, 5000, 2000)]
        )
        for index in range(24)
    ]
    result = read_bags(texts)
    assert result.dropped["frequent"] == ["filler"]
    assert {"tax", "war"} <= set(result.terms)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (TextOptions(), {"hund", "katze", "garten", "brot", "tisch", "butter"}),
        (TextOptions(stem="de"), {"hund", "katz", "gart", "brot", "tisch", "butt"}),
        (TextOptions(ngrams=2), {"hund", "katze", "garten", "brot", "tisch", "butter"}),
    ],
)
def test_the_stop_list_fits_the_language(options, expected, read_bags):
    result = read_bags(GERMAN, options)
    assert (set(result.terms), result.dropped["stopwords"]) == (expected, "german")


def test_stemmed_tokens_lose_the_stems_of_stop_words(read_bags):
    records = run_nlpcli("tokenize --stem english", stdin="Why does anybody have very many owls?").records
    assert set(read_bags(records).terms) == {"owl"}


def test_the_guessed_list_gives_the_counts_of_the_named_list(read_bags):
    texts = ["Il est dans l'hôtel, et un hôtel de la ville.", "Nous sommes à l'école avec les enfants."]
    guessed, named = read_bags(texts), read_bags(texts, TextOptions(stopwords="french"))
    assert (guessed.preprocessing, guessed.terms.tolist()) == (named.preprocessing, named.terms.tolist())
    assert all(map(np.array_equal, guessed.rows, named.rows, strict=True))
    assert guessed.rows.values.max() == 2


def test_each_stage_of_a_pipe_gives_the_same_model():
    documents = SAMPLES / "search" / "documents.jsonl"
    stages = ["cat", "nlpcli tokenize", "nlpcli bow"]
    assert len({run_shell(f"{stage} {documents} | nlpcli topics-train -k 3").out for stage in stages}) == 1


def test_state_of_the_union_topics_have_its_themes(tmp_path):
    model = tmp_path / "model.nlp"
    summary = run_nlpcli("topics-train -k 10 -o", model, get_corpus_path("dated/state_union.jsonl.gz")).record
    assert "year" in summary["dropped"]["frequent"]
    topics = run_nlpcli("topics --list -m", model).records
    assert {"war", "tax", "health"} <= {word for topic in topics for word in topic["words"]}
