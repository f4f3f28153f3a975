"""The sample sentences, and a tagger of each kind trained on them."""

from functools import cache

from nlpcli.records import Source
from nlpcli.tagging.corpus import Corpus
from nlpcli.tagging.hmm import train_hmm
from nlpcli.tagging.induction import train_unsupervised
from nlpcli.tagging.learning import train_linear
from tests.running import SAMPLES

CONLLU = SAMPLES / "tagged.conllu"
RECORDS = list(Source([str(CONLLU)]).records())
TOKENS, TAGS = ([record[field] for record in RECORDS] for field in ("tokens", "tags"))
SUPERVISED = ("crf", "logistic", "hmm")
KINDS = (*SUPERVISED, "unsupervised")


def train_kind(kind, tokens, tags, columns=None, **options):
    corpus = Corpus.of(tokens, tags, columns)
    if kind == "unsupervised":
        return train_unsupervised(corpus, 4, **options)
    return train_hmm(corpus) if kind == "hmm" else train_linear(corpus, kind, **options)


@cache
def get_sample_tagger(kind):
    return train_kind(kind, TOKENS, TAGS)


def compute_confidences(tagger, tokens):
    return tagger.decode_corpus(Corpus.of(tokens), confidence=True)[1]
