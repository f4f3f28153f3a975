import math
from collections import Counter

import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from nlpcli.records import Batch
from nlpcli.store.files import load, save
from nlpcli.text.prep import TextOptions
from nlpcli.vectors.bow import add_bow
from nlpcli.vectors.counts import Cutoffs
from nlpcli.vectors.tfidf import Scheme, TfidfModel, corpus_tfidf
from tests.running import MODELS, run_nlpcli, run_shell
from tests.vectors.corpora import create_source, create_token_source, generate_zipfian_documents

OWLS = "Owls hunt at night alone.\nCats hunt night mice.\nOwls also hunt voles.\n"
DOCUMENTS = generate_zipfian_documents(100)
SAME_TOKENS = {"tokenizer": list, "preprocessor": list, "token_pattern": None}


def collect_weights(batches, field="tfidf"):
    return [record[field] for batch in batches for record in batch.records()]


def to_dicts(vectorizer, matrix):
    terms = vectorizer.get_feature_names_out()
    return [pytest.approx(dict(zip(terms[row.indices], row.data, strict=True)), abs=1e-6) for row in matrix]


def test_weights_equal_the_textbook_example():
    first, second, third = (record["tfidf"] for record in run_nlpcli("tfidf", stdin=OWLS).records)
    actual = first["hunt"], first["alone"], second["cats"], first["owls"], third["owls"]
    assert actual == pytest.approx((0, 0.219722, 0.274653, 0.081093, 0.101366), abs=1e-6)
    decimal = run_nlpcli("tfidf --log-base 10", stdin=OWLS).records[0]["tfidf"]
    assert decimal["alone"] == pytest.approx(0.095424, abs=1e-6)


def test_sublinear_tf_replaces_the_relative_frequency():
    record = run_nlpcli("tfidf --sublinear --log-base 10", stdin="a " * 100 + "\nb\n").records[0]
    assert record["tfidf"] == pytest.approx({"a": 3 * math.log10(2)})


def test_counts_equal_scikit_learns():
    vectorizer = CountVectorizer(**SAME_TOKENS, ngram_range=(1, 3))
    actual = add_bow(Batch.of({"tokens": tokens} for tokens in DOCUMENTS), TextOptions(ngrams=3))
    assert collect_weights([actual], "bow") == to_dicts(vectorizer, vectorizer.fit_transform(DOCUMENTS))


@pytest.mark.parametrize(
    ("options", "scheme", "cutoffs", "sklearn_options"),
    [
        ({}, {}, {}, {}),
        ({"ngrams": 2}, {"sublinear": True}, {}, {"ngram_range": (1, 2), "sublinear_tf": True}),
        ({"binary": True}, {"norm": "l1"}, {}, {"binary": True, "norm": "l1"}),
        ({}, {"norm": "none"}, {"min_df": 3, "max_df": 0.5}, {"norm": None, "min_df": 3, "max_df": 0.5}),
        ({}, {}, {"max_terms": 4}, {"max_features": 4}),
    ],
)
def test_weights_equal_scikit_learns(options, scheme, cutoffs, sklearn_options, tmp_path):
    vectorizer = TfidfVectorizer(**SAME_TOKENS, **sklearn_options)
    settings = TextOptions(**options), Scheme("sklearn", **scheme), Cutoffs(**cutoffs)
    source = create_token_source(DOCUMENTS, tmp_path)
    assert collect_weights(corpus_tfidf(source, *settings)) == to_dicts(
        vectorizer, vectorizer.fit_transform(DOCUMENTS)
    )

    unseen = generate_zipfian_documents(30, seed=1)
    for name in ("model.nlp", "model.jsonl"):
        save(TfidfModel.train(source, *settings), str(tmp_path / name))
        model = TfidfModel.deserialize(load(str(tmp_path / name)))
        actual = model.add_tfidf(Batch.of({"tokens": tokens} for tokens in unseen))
        assert collect_weights([actual]) == to_dicts(vectorizer, vectorizer.transform(unseen))


def test_a_cutoff_does_not_change_the_other_textbook_weights(tmp_path):
    source = create_token_source(DOCUMENTS, tmp_path)
    frequencies = Counter(term for tokens in DOCUMENTS for term in set(tokens))
    assert 7 in frequencies.values()
    expected = [
        {term: row[term] for term in row if frequencies[term] >= 7}
        for row in collect_weights(corpus_tfidf(source))
    ]
    assert collect_weights(corpus_tfidf(source, cutoffs=Cutoffs(min_df=0.07))) == expected


@pytest.mark.parametrize("top", [1, 3, 10**30])
def test_keywords_are_the_highest_weighted_terms_in_order(top, tmp_path):
    source = create_token_source(DOCUMENTS, tmp_path)
    for all_weights, keywords in zip(
        collect_weights(corpus_tfidf(source)), collect_weights(corpus_tfidf(source, top=top)), strict=True
    ):
        assert list(keywords.values()) == sorted(all_weights.values(), reverse=True)[:top]
        assert keywords.items() <= all_weights.items()


def test_the_model_does_not_depend_on_the_batch_size(tmp_path):
    for size in (200, 10**6):
        model = TfidfModel.train(create_token_source(DOCUMENTS, tmp_path, size), TextOptions(ngrams=2))
        save(model, str(tmp_path / f"{size}.nlp"))
    assert (tmp_path / "200.nlp").read_bytes() == (tmp_path / "1000000.nlp").read_bytes()


def test_a_users_own_bags_may_have_fractions_and_zeros(tmp_path):
    source = create_source([{"bow": {"A": 0.5, "b": 0}}, {"bow": {"b": 70000}}], tmp_path)
    assert collect_weights(corpus_tfidf(source)) == [
        pytest.approx({"A": math.log(2)}),
        pytest.approx({"b": math.log(2)}),
    ]


def test_new_steps_do_not_leave_a_bag_that_the_signature_misdescribes():
    actual = run_shell("nlpcli bow | nlpcli tfidf --stem english", stdin=OWLS).records[0]
    assert "bow" not in actual
    assert "owl" in actual["tfidf"]
    own = run_nlpcli("tfidf --stem english", stdin=[{"bow": {"owls": 1}}]).record
    assert own["gold_bow"] == {"owls": 1}


def test_an_empty_text_gets_empty_weights():
    assert run_nlpcli("tfidf --scheme sklearn --top 2", stdin=[{"text": ""}]).record["tfidf"] == {}


@pytest.mark.parametrize(
    "command",
    ["tfidf --min-df 3", "tfidf --max-df 0.1", "tfidf --stopwords english", "index --stopwords english"],
)
def test_an_option_that_leaves_no_vocabulary_is_named(command):
    assert command.split()[1] in run_nlpcli(command, stdin="the of\nof it\n", code=1).err


def test_a_hand_written_model_is_applied(tmp_path):
    path = tmp_path / "model.jsonl"
    path.write_text('{"nlpcli_model":"tfidf"}\n{"table":"terms","term":"owls","idf":2}\n')
    assert run_nlpcli("tfidf -m", path, stdin="Owls hunt").record["tfidf"] == {"owls": 1}
    assert "tfidf-train" in run_nlpcli("tfidf --sublinear -m", path, stdin="x", code=2).err


@pytest.mark.parametrize("name", ["tfidf.nlp", "tfidf.jsonl"])
def test_stored_models_still_open(name):
    model = TfidfModel.deserialize(load(str(MODELS / name), "tfidf"))
    output = model.add_tfidf(Batch.of([{"text": "Cats hunt bats alone"}]))
    assert collect_weights([output]) == [
        pytest.approx({"cats": math.log(3) / 4, "hunt": 0, "alone": math.log(3) / 4})
    ]
