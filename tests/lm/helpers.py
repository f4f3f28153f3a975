"""Trains and queries models in this process."""

import io
import math
import tempfile

import numpy as np
from hypothesis import strategies as st

from nlpcli.errors import collect_warnings
from nlpcli.lm.arpa_reading import read_arpa
from nlpcli.lm.escaping import escape_vocabulary
from nlpcli.lm.scoring import score
from nlpcli.lm.settings import Settings
from nlpcli.lm.training import train
from nlpcli.lm.trie import BEGIN, END, UNKNOWN
from nlpcli.records.inputs import Input
from nlpcli.text.coded import Coded

words = st.sampled_from("abcde")
corpora = st.lists(st.lists(words, max_size=12), min_size=1, max_size=12).filter(any)
# "z" is never in a corpus.
queries = st.lists(st.sampled_from("abcdez"), max_size=8)
prunings = st.sampled_from([(0,), (0,), (0, 1), (0, 0, 1), (0, 1, 2)])


def train_model(sentences, order=3, smoothing="kneser-ney", prune=(0,), **settings):
    with collect_warnings():
        return train([Coded.of(sentences)], Settings(order, smoothing, prune=prune[:order], **settings))


def compute_logprobs(model, sentences):
    return score(model, Coded.of(sentences))["logprob"]


def compute_probabilities(model, sentence):
    [tokens] = score(model, Coded.of([sentence]), per_token=True)["per_token"]
    return [math.exp(-token.surprisal) for token in tokens]


def compute_distribution(model, history):
    """The probability of each word, the end and the unknown word after a history, by scoring each."""
    ids = [BEGIN, *model.encode_tokens(Coded.of([history]))]
    outcomes = {word: name for word, name in enumerate(escape_vocabulary(model.words)) if word != BEGIN}
    scores, _ = model.trie.score_tokens(np.array([[*ids, word] for word in outcomes], np.int32).ravel())
    assert (outcomes[UNKNOWN], outcomes[END]) == ("<unk>", "</s>")
    return dict(zip(outcomes.values(), np.exp(scores[len(ids) :: len(ids) + 1]).tolist(), strict=True))


def export_arpa(model):
    output = io.BytesIO()
    model.get_exporters()["arpa"](output)
    return output.getvalue()


def import_arpa(arpa):
    data = arpa.encode() if isinstance(arpa, str) else arpa
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        return read_arpa(Input("lm.arpa", file))
