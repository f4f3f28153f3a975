"""The Python API for bags of words, tf-idf, search and statistics."""

import pytest

import nlpcli
from tests.running import MODELS, SAMPLES, run_nlpcli

PATH = SAMPLES / "search" / "documents.jsonl"
TEXTS = ["Owls hunt at night.", "Cats hunt mice, cats do.", "Bread rises."]


@pytest.mark.parametrize(
    ("command", "function", "arguments"),
    [
        ("bow --ngrams 2", "compute_bow", {"ngrams": 2}),
        ("bow --dense --min-df 2 --as a", "compute_bow", {"dense": True, "min_df": 2, "prefix": "a"}),
        ("tfidf --scheme sklearn --top 2", "compute_tfidf", {"scheme": "sklearn", "top": 2}),
    ],
)
def test_filters_equal_their_commands(command, function, arguments):
    expected = run_nlpcli(command, stdin="\n".join(TEXTS)).records
    records = [{"id": position, "text": text} for position, text in enumerate(TEXTS, 1)]
    for data in (TEXTS, records, iter(TEXTS)):
        assert list(getattr(nlpcli, function)(data, **arguments)) == expected


def test_statistics_equal_the_command():
    expected = run_nlpcli("stats --lower --ngrams 2 --measure pmi", PATH).record
    assert nlpcli.compute_statistics(PATH, lower=True, ngrams=2, measure="pmi") == expected


def test_a_saved_vocabulary_fixes_the_columns(tmp_path):
    first = list(nlpcli.compute_bow(["b a"], dense=True, save_vocabulary=tmp_path / "terms.txt"))
    [second] = nlpcli.compute_bow(["b c b"], dense=True, vocabulary=tmp_path / "terms.txt")
    assert (second["vector"], second["vector_model"]) == ([0, 2], first[0]["vector_model"])


@pytest.mark.parametrize(
    ("function", "trainer", "command"),
    [("build_index", "index", "search"), ("train_tfidf_model", "tfidf-train", "tfidf")],
)
def test_models_equal_those_of_the_commands(function, trainer, command, tmp_path):
    run_nlpcli(f"{trainer} --stem english -o", tmp_path / "command.nlp", PATH)
    expected = run_nlpcli(f"{command} --top 3 -m", tmp_path / "command.nlp", stdin="\n".join(TEXTS)).records
    for data in (PATH, list(nlpcli.read_records(PATH))):
        model = getattr(nlpcli, function)(data, stem="english")
        model.save(tmp_path / "api.nlp")
        assert (tmp_path / "api.nlp").read_bytes() == (tmp_path / "command.nlp").read_bytes()
        loaded = nlpcli.load_model(tmp_path / "api.nlp")
        assert model.describe() == loaded.describe()
        assert list(model.apply(TEXTS, top=3)) == list(loaded.apply(TEXTS, top=3)) == expected
        assert "documents=16" in repr(model)


def test_an_index_of_strings_identifies_them_by_position():
    [record] = nlpcli.build_index(TEXTS, keep="text", memory="1G").apply(["cats"], top=3)
    assert [(hit["id"], hit["text"]) for hit in record["hits"]] == [(2, TEXTS[1])]


def test_counts_merge_into_the_model_of_all_documents(tmp_path):
    paths = [tmp_path / "a.nlp", tmp_path / "b.nlp"]
    for path, texts in zip(paths, (TEXTS[:1], TEXTS[1:]), strict=True):
        nlpcli.train_tfidf_model(texts, counts_only=True).save(path)
    with pytest.raises(nlpcli.UsageError, match="merge_models"):
        nlpcli.load_model(paths[0]).apply(TEXTS)
    assert list(nlpcli.merge_models(paths).apply(TEXTS)) == list(nlpcli.compute_tfidf(TEXTS))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("compute_bow", {"vocabulary": "terms.txt", "min_df": 2}, "`min_df` is for the corpus's own"),
        ("compute_bow", {"one_hot": True, "ngrams": 2}, "`one_hot`.*`ngrams`"),
        ("compute_tfidf", {"log_base": 1}, "`log_base`"),
        ("train_tfidf_model", {"scheme": "bm25"}, "`scheme`.*sklearn"),
        ("train_tfidf_model", {"min_df": 9}, "`min_df=9` leaves no terms"),
        ("build_index", {"keep": "titel"}, '`keep="titel"`'),
        ("compute_statistics", {"top": "3"}, "`top`"),
    ],
)
def test_errors_name_the_parameter(function, arguments, message):
    with pytest.raises(nlpcli.NlpcliError, match=message):
        getattr(nlpcli, function)(TEXTS, **arguments)


def test_bm25_parameters_are_rejected_for_tfidf():
    with pytest.raises(nlpcli.UsageError, match='`b` is for `method="bm25"`'):
        nlpcli.load_model(MODELS / "index.nlp").apply(["owls"], method="tfidf", b=0)


def test_a_query_is_its_text_even_if_it_has_a_field_of_the_documents():
    documents = [{"id": "a", "title": "owls"}, {"id": "b", "title": "cats"}]
    index = nlpcli.build_index(documents, field="title")
    records = index.apply([{"title": "owls", "text": "cats"}, {"title": "owls"}])
    assert [[hit["id"] for hit in record["hits"]] for record in records] == [["b"], ["a"]]
