"""Unsupervised tagging: a first-order HMM, trained by Baum-Welch on untagged sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nlpcli.limits import MAX_FLOAT64_TABLE_VALUES, require_size
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringTable
from nlpcli.numeric.types import (
    BoolArray,
    FloatArray,
    IntArray,
)
from nlpcli.progress import show_progress
from nlpcli.store.serialized import SerializedModel
from nlpcli.tagging import tag_matrix
from nlpcli.tagging.attributes import WordAttributes
from nlpcli.tagging.chain import LinearChain
from nlpcli.tagging.corpus import Corpus, StringColumn
from nlpcli.tagging.tag_matrix import (
    TagMatrixColumn,
    compress_matrix,
    expand_rows,
)
from nlpcli.tagging.tagger import DecodedTags, Tables, Tagger, read_tagger_header
from nlpcli.tagging.tagset import TagSet
from nlpcli.text.prep import PreprocessingConfig

ITERATIONS = 40
TOLERANCE = 1e-5
"""Training stops once an iteration gains less than this much log likelihood for each token."""

# The floors of probabilities, during training and in the trained model.
_ZERO = 1e-80
_MIN_PROBABILITY = 1e-9
# Initialization clusters words by their contexts, and biases each toward its cluster's state.
_SEED_CLUSTERS = 100
_CLUSTERING_ROUNDS = 3
_CLUSTER_BIAS = 30
_EMISSIONS = TagMatrixColumn("symbols", "emissions")


class InducedTagger(Tagger):
    """An unsupervised HMM.

    A symbol is a lower-cased word or a rare word's class. `emissions` is P(symbol | state).
    """

    def __init__(
        self,
        tagset: TagSet,
        preprocessing: PreprocessingConfig,
        metadata: dict[str, Any],
        symbols: StringTable,
        emissions: CsrMatrix,
        chain: LinearChain,
    ) -> None:
        super().__init__(tagset, preprocessing, metadata)
        self.symbols = symbols
        self.emissions = emissions
        self.chain = chain

    def is_known(self, words: list[str]) -> BoolArray:
        """Return whether each of `words`, lower-cased, is a symbol of the model."""
        return np.asarray(self.symbols.find_ids(WordAttributes(words).lower)) >= 0

    def _decode_batches(self, corpus: Corpus, confidence: bool) -> Iterator[DecodedTags]:
        words = WordAttributes(corpus.words.values)
        word_ids, classes = (
            np.asarray(self.symbols.find_ids(keys)) for keys in (words.lower, _get_word_classes(words))
        )
        symbols = np.where(word_ids >= 0, word_ids, classes)
        for tokens, offsets in corpus.iterate_batches(len(self.tagset.names)):
            emissions = expand_rows(self.emissions, len(self.tagset.names), symbols[corpus.words.ids[tokens]])
            yield self.chain.decode_scores(
                np.log(np.maximum(emissions, _MIN_PROBABILITY)), offsets, confidence
            )

    def _get_sizes(self) -> dict[str, Any]:
        return {"symbols": len(self.symbols)}

    def get_details(self) -> dict[str, Any]:
        """Return the tagger's details, with each state's likeliest symbols."""
        order = np.lexsort((-self.emissions.values, self.emissions.columns))
        bounds = np.searchsorted(self.emissions.columns[order], np.arange(len(self.tagset.names) + 1))
        symbols = np.split(self.emissions.get_entry_rows()[order], bounds[1:-1])
        top_symbols = [self.symbols.take(rows[:10]).tolist() for rows in symbols]
        return {**super().get_details(), "states": dict(zip(self.tagset.names, top_symbols, strict=True))}

    def _build_tables(self, as_text: bool) -> Tables:
        tables: Tables = {"symbols": {"symbol": self.symbols.build_hash_table()}}
        _EMISSIONS.write_matrix(tables, self.emissions, self.tagset.names, as_text)
        self.chain.write_tables(tables, self.tagset, as_text)
        return tables

    @classmethod
    def deserialize(cls, stored: SerializedModel) -> InducedTagger:
        """Read the tagger from `stored`."""
        tagset, preprocessing, metadata = read_tagger_header(stored)
        emissions = _EMISSIONS.read_matrix(stored, tagset.names, 0, 1)
        return cls(
            tagset,
            preprocessing,
            metadata,
            stored.get_strings("symbols", "symbol"),
            emissions,
            LinearChain.deserialize(stored, tagset),
        )


class HmmParameters(NamedTuple):
    """`emissions[symbol, state]` and `transitions[state, next]`. The last state is the sentence boundary."""

    emissions: FloatArray
    transitions: FloatArray

    @classmethod
    def from_counts(cls, emissions: FloatArray, transitions: FloatArray) -> HmmParameters:
        """Return the maximum-likelihood parameters for the counts `emissions` and `transitions`."""
        emissions, transitions = emissions + _ZERO, transitions + _ZERO
        return cls(emissions / emissions.sum(axis=0), transitions / transitions.sum(axis=1, keepdims=True))


def train_unsupervised(
    corpus: Corpus, states: int, *, iterations: int | None = None, seed: int = 0
) -> InducedTagger:
    """Fit an HMM with `states` states to `corpus`, for at most `iterations`, initialized from `seed`.

    The metadata's `log_likelihoods` has the initial value and the value after each iteration.
    """
    corpus = Corpus.concatenate([corpus])
    tagset = TagSet([f"S{state}" for state in range(states)], column=corpus.tagset).validate_names()
    symbols = _encode_symbols(corpus.words)
    shape = {"words": len(symbols.values), "states": states}
    require_size(shape, MAX_FLOAT64_TABLE_VALUES, "lower `states`, or train on a sample")
    observed = corpus._replace(words=symbols)
    parameters = _initialize_parameters(observed, states, np.random.default_rng(seed))
    likelihood, improved = run_baum_welch_step(observed, parameters)
    history = [likelihood]
    with show_progress("training", iterations or ITERATIONS) as bar:
        for _ in range(iterations or ITERATIONS):
            likelihood, next_parameters = run_baum_welch_step(observed, improved)
            if likelihood - history[-1] < TOLERANCE * len(symbols.ids):
                break
            parameters, improved = improved, next_parameters
            history.append(likelihood)
            bar.update(1, f"log likelihood {likelihood:.0f}")
    metadata = {"algorithm": "hmm", "unsupervised": True, **corpus.get_sizes(), "seed": seed}
    metadata |= {"iterations": len(history) - 1, "log_likelihood": history[-1], "log_likelihoods": history}
    emissions = compress_matrix(np.where(parameters.emissions > _MIN_PROBABILITY, parameters.emissions, 0))
    chain = LinearChain(np.log(np.maximum(parameters.transitions, _MIN_PROBABILITY)))
    return InducedTagger(
        tagset, corpus.preprocessing, metadata, StringTable.from_strings(symbols.values), emissions, chain
    )


def run_baum_welch_step(corpus: Corpus, parameters: HmmParameters) -> tuple[float, HmmParameters]:
    """Return the log likelihood of `corpus` under `parameters`, and the re-estimated parameters."""
    chain = LinearChain(np.log(np.maximum(parameters.transitions, _ZERO)))
    scores = np.log(np.maximum(parameters.emissions, _ZERO)).astype(np.float32)
    emission_counts, transition_counts = np.zeros(scores.shape), np.zeros(chain.transitions.shape)
    likelihood = 0.0
    for tokens, offsets in corpus.iterate_batches(scores.shape[1]):
        symbols = corpus.words.ids[tokens]
        marginals, pairs, log_total = chain.compute_marginals(scores.take(symbols, axis=0), offsets)
        tag_matrix.kernel.sum_by_word(symbols, marginals, emission_counts)
        transition_counts += pairs
        likelihood += log_total
    return likelihood, HmmParameters.from_counts(emission_counts, transition_counts)


def _get_word_classes(words: WordAttributes) -> list[str]:
    """Return the classes of `words`, in capitals so that none equals a lower-cased word."""
    return [
        f"<RARE {kind} {ending}>" if kind == "a" else f"<RARE {kind}>"
        for kind, ending in zip(words.get_attribute("kind"), words.get_attribute("suffix2"), strict=True)
    ]


def _encode_symbols(column: StringColumn) -> StringColumn:
    """Lower-case the words in `column`, and replace those that occur once by their classes."""
    words = WordAttributes(column.values)
    lower = StringColumn.from_strings(words.lower).ids
    is_rare = np.bincount(lower[column.ids])[lower] == 1
    return column.replace_values(
        np.where(is_rare, np.array(_get_word_classes(words), object), np.array(words.lower, object))
    )


def _initialize_parameters(corpus: Corpus, states: int, random: np.random.Generator) -> HmmParameters:
    """Initialize from word clusters: from a random start, the states hardly match parts of speech."""
    counts = np.bincount(corpus.words.ids)
    by_frequency = np.argsort(-counts, kind="stable")
    # Initially each of the most common symbols is a cluster, and the rest form one more.
    clusters: IntArray = np.minimum(np.argsort(by_frequency), _SEED_CLUSTERS)
    for _ in range(_CLUSTERING_ROUNDS):
        vectors = _compute_context_vectors(corpus, clusters)
        clusters = _cluster_symbols(vectors, counts, vectors[np.resize(by_frequency, states)])
    bias = random.uniform(0.5, 1.5, (len(counts), states))
    bias[np.arange(len(counts)), clusters] *= _CLUSTER_BIAS * states
    emission_counts = counts[:, None] * bias / bias.sum(axis=1, keepdims=True)
    transition_counts = np.ones((states + 1, states + 1))
    transition_counts[states, states] = 0
    return HmmParameters.from_counts(emission_counts, transition_counts)


def _compute_context_vectors(corpus: Corpus, clusters: IntArray) -> FloatArray:
    """Return the square roots of each symbol's distributions over its neighbors' `clusters`."""
    size = clusters.max() + 2
    padded = np.insert(clusters[corpus.words.ids], corpus.offsets, size - 1)
    positions = np.flatnonzero(padded != size - 1)
    sides = []
    for offset in (-1, 1):
        cells = corpus.words.ids * np.int64(size) + padded[positions + offset]
        counts = np.bincount(cells, minlength=len(clusters) * size).reshape(-1, size).astype(np.float32)
        sides.append(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))
    return np.hstack(sides)


def _cluster_symbols(vectors: FloatArray, counts: IntArray, centroids: FloatArray) -> IntArray:
    """Cluster `vectors` by spherical k-means, weighted by `counts` and starting from `centroids`."""
    weighted = vectors * counts[:, None].astype(np.float32)
    for _ in range(10):
        clusters: IntArray = (vectors @ centroids.T).argmax(axis=1).astype(np.int32)
        totals = np.zeros(centroids.shape)
        tag_matrix.kernel.sum_by_word(clusters, weighted, totals)
        norms = np.linalg.norm(totals, axis=1, keepdims=True)
        centroids = np.where(norms > 0, totals / np.maximum(norms, 1e-30), centroids).astype(np.float32)
    return clusters
