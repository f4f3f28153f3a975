import random
import unicodedata
from itertools import chain, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.errors import DataError
from nlpcli.records import Source
from nlpcli.tagging import models
from nlpcli.tagging.corpus import MAX_SENTENCE_LENGTH, Corpus
from nlpcli.tagging.induction import HmmParameters, run_baum_welch_step, train_unsupervised
from nlpcli.tagging.learning import EARLY_STOPPING_EPOCHS, train_linear
from nlpcli.tagging.records import read_corpus
from tests.running import get_corpus_path
from tests.tagging.helpers import (
    KINDS,
    SUPERVISED,
    TAGS,
    TOKENS,
    compute_confidences,
    get_sample_tagger,
    train_kind,
)


@pytest.mark.parametrize("kind", SUPERVISED)
def test_an_unknown_word_is_tagged_by_its_shape(kind):
    sentences = ["We saw Zorblat .", "She blorfed 731 snarks .", "They were glimming quietly ."]
    expected = ["PRP VBD NNP .", "PRP VBD CD NNS .", "PRP VBD VBG RB ."]
    actual = get_sample_tagger(kind).tag([sentence.split() for sentence in sentences])
    assert list(map(" ".join, actual)) == expected


@pytest.mark.parametrize("kind", SUPERVISED)
def test_context_decides_between_a_words_tags(kind):
    first, second = get_sample_tagger(kind).tag([["We", "will", "book", "it"], ["I", "saw", "a", "book"]])
    assert (first[2], second[3]) == ("VB", "NN")


def test_only_the_crf_propagates_tags_beyond_the_feature_window():
    tokens = [[start, *["x"] * 7] for start in "ab"] * 200
    tags = [[tag] * 8 for tag in "AB"] * 200
    assert train_kind("crf", tokens, tags).tag(tokens[:2]) == tags[:2]
    assert train_kind("logistic", tokens, tags).tag(tokens[:2]) != tags[:2]


def test_the_crf_never_breaks_a_bio_scheme_that_its_training_data_keeps():
    tokens = [["New", "York", "is", "big"], ["see", "Ann", "Lee"]]
    tagger = train_kind("crf", tokens, [["B-LOC", "I-LOC", "O", "O"], ["O", "B-PER", "I-PER"]])
    for tags in tagger.tag(list(product(chain(*tokens), repeat=3))):
        assert all(before[2:] == tag[2:] for before, tag in pairwise(["O", *tags]) if tag[0] == "I")


def test_additional_column_is_used_as_a_feature():
    generator = random.Random(0)
    flags = [[generator.random() < 0.5 for _ in range(4)] for _ in range(60)]
    tags = [["ON" if flag else "OFF" for flag in row] for row in flags]
    tagger = train_kind("crf", [["x"] * 4] * 60, tags, {"flag": flags})
    assert tagger.tag([["x"] * 3], {"flag": [["true", "true", "false"]]}) == [["ON", "ON", "OFF"]]
    with pytest.raises(DataError, match="needs these columns: flag"):
        tagger.tag([["x"]])


def test_dev_sentences_stop_training_and_pick_the_best_epoch():
    dev = Corpus.of(TOKENS[60:], TAGS[60:])
    tagger = train_kind("crf", TOKENS[:60], TAGS[:60], dev=dev)
    history = tagger.metadata["dev_accuracies"]
    assert len(history) == tagger.metadata["epochs"] + EARLY_STOPPING_EPOCHS
    assert tagger.compute_accuracy(dev) == max(history) == history[tagger.metadata["epochs"] - 1]


def test_seed_determines_the_model():
    one, same, other = (train_kind("crf", TOKENS, TAGS, epochs=1, seed=seed).weights for seed in (1, 1, 2))
    assert one.values.tolist() == same.values.tolist() != other.values.tolist()


@pytest.mark.parametrize("kind", SUPERVISED)
def test_hundreds_of_tags_in_another_script(kind):
    generator = random.Random(0)
    tag_ids = [[generator.randrange(300) for _ in range(6)] for _ in range(400)]
    tokens = [["कम" + chr(0x4E00 + tag_id) for tag_id in row] for row in tag_ids]
    tagger = train_kind(kind, tokens, tag_ids)
    for prefix, min_accuracy in (("कम", 0.95), ("धर", 0.4)):
        [actual] = tagger.tag([[prefix + chr(0x4E00 + tag_id) for tag_id in range(300)]])
        assert np.mean(np.array(actual) == np.arange(300)) > min_accuracy


@pytest.mark.parametrize("kind", KINDS)
def test_a_very_long_sentence_keeps_its_tags_and_finite_confidence(kind):
    tagger, sentence = get_sample_tagger(kind), ["The", "dog", "saw", "a", "gull", "."]
    long_sentences = [sentence * MAX_SENTENCE_LENGTH]
    assert tagger.tag(long_sentences)[0][-12:] == tagger.tag([sentence * 3])[0][-12:]
    assert len(actual := compute_confidences(tagger, long_sentences)) == len(long_sentences[0])
    assert 0 < actual.min() <= actual.max() <= 1.000001


@settings(max_examples=25)
@given(st.sampled_from(KINDS), st.lists(st.lists(st.text(max_size=4), max_size=5), max_size=4))
def test_any_tokens_get_a_tag_each_whatever_their_batch(kind, tokens):
    tagger = get_sample_tagger(kind)
    tags = tagger.tag(tokens)
    assert list(map(len, tags)) == list(map(len, tokens))
    assert tags == [tagger.tag([sentence])[0] for sentence in tokens]


@settings(max_examples=25)
@given(
    st.sampled_from(KINDS),
    st.lists(st.lists(st.tuples(st.text(max_size=3), st.sampled_from("ABC")), min_size=1), min_size=1),
)
def test_any_tiny_corpus_trains(kind, sentences):
    tokens, tags = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))
    actual = compute_confidences(train_kind(kind, tokens, tags), [*tokens, ["unseen"]])
    assert 0 < actual.min() <= actual.max() <= 1.000001


@pytest.mark.parametrize("kind", SUPERVISED)
def test_quotes_brackets_and_accents_are_normalized(kind):
    tokens = ["``", "café", "''", "-LRB-", "n't", "-RRB-"]
    tagger = train_kind(kind, [tokens] * 3, [list("ABCDEF")] * 3)
    for marks in ('""', "“”"):
        variant = [marks[0], unicodedata.normalize("NFD", "café"), marks[1], "(", "n’t", ")"]
        assert tagger.tag([variant]) == [list("ABCDEF")]
        assert tagger.is_known(Corpus.of([variant]).words.values)[Corpus.of([variant]).words.ids].all()


def test_a_step_of_baum_welch_equals_brute_force():
    observed, random = Corpus.of([list("aba"), list("cb")]), np.random.default_rng(0)
    parameters = HmmParameters.from_counts(
        random.random((len(observed.words.values), 2)), random.random((3, 3))
    )
    emission_counts, transition_counts, likelihood = np.zeros(parameters.emissions.shape), np.zeros((3, 3)), 0
    for symbols in np.split(observed.words.ids, [3]):
        paths = np.array([(2, *path, 2) for path in product(range(2), repeat=len(symbols))])
        joint = parameters.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        joint *= parameters.emissions[symbols, paths[:, 1:-1]].prod(axis=1)
        likelihood += np.log(joint.sum())
        np.add.at(emission_counts, (symbols, paths[:, 1:-1]), joint[:, None] / joint.sum())
        np.add.at(transition_counts, (paths[:, :-1], paths[:, 1:]), joint[:, None] / joint.sum())
    actual, improved = run_baum_welch_step(observed, parameters)
    assert actual == pytest.approx(likelihood)
    assert improved.emissions == pytest.approx(emission_counts / emission_counts.sum(axis=0), abs=1e-6)
    assert improved.transitions == pytest.approx(
        transition_counts / transition_counts.sum(axis=1, keepdims=True), abs=1e-6
    )


@pytest.mark.parametrize("states", [1, 3, 12, 400])
def test_likelihood_never_decreases(states):
    tagger = train_unsupervised(Corpus.of(TOKENS), states, iterations=3 if states > 100 else None)
    history = tagger.metadata["log_likelihoods"]
    assert history == sorted(history)
    assert len(history) > 1 or states == 1


def test_baum_welch_finds_hidden_classes():
    generator = random.Random(0)
    classes = [["the", "a"], ["cat", "dog", "owl"], ["ran", "slept", "sang"]]
    tokens = [[generator.choice(words) for words in classes] for _ in range(100)]
    [tags] = set(map(tuple, train_unsupervised(Corpus.of(tokens), 3).tag(tokens)))
    assert len(set(tags)) == 3


def read_treebank(name, tagset):
    return read_corpus(Source([str(get_corpus_path(f"tagging/{name}.conllu.gz"))], tagset=tagset))


@pytest.mark.parametrize(
    ("name", "tagset", "min_accuracy"), [("en-penn", "xpos", 0.947), ("en-upos", "upos", 0.951)]
)
def test_bundled_taggers_on_ewt(name, tagset, min_accuracy):
    assert models.load(name).compute_accuracy(read_treebank("en_ewt/test", tagset)) >= min_accuracy


def test_an_unknown_first_word_does_not_affect_other_tags():
    assert models.load().tag([["Zorblat", "saw", "the", "dog", "."]]) == [["NNP", "VBD", "DT", "NN", "."]]


def test_the_crf_on_afrikaans_with_calibrated_confidence():
    tagger, dev = (
        train_linear(read_treebank("af_afribooms/train", "upos")),
        read_treebank("af_afribooms/dev", "upos"),
    )
    assert tagger.compute_accuracy(dev) >= 0.962
    assert tagger.decode_corpus(dev, confidence=True)[1].mean() == pytest.approx(
        tagger.compute_accuracy(dev), abs=0.015
    )
