"""Trains the CRF and the logistic tagger by AdaGrad, one sentence per step, with dropout and averaging."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nlpcli.errors import DataError, format_list
from nlpcli.numeric.csr import CsrMatrix
from nlpcli.numeric.strings import StringInterner, StringTable
from nlpcli.numeric.types import (
    FloatArray,
    IntArray,
)
from nlpcli.progress import show_progress
from nlpcli.tagging import chain, tag_matrix
from nlpcli.tagging.attributes import WordAttributes
from nlpcli.tagging.corpus import Corpus, StringColumn
from nlpcli.tagging.features import (
    RESERVED_VALUES,
    FeatureExtractor,
    FeatureSet,
    KnownWords,
    encode_values,
    encode_word_attributes,
    format_column_attribute,
    get_default_templates,
    parse_template,
)
from nlpcli.tagging.lexicon import TagLexicon
from nlpcli.tagging.linear import LinearTagger
from nlpcli.tagging.tag_matrix import (
    create_tag_matrix,
)
from nlpcli.tagging.tagset import TagSet

EPOCHS = 10
EPOCHS_WITH_DEV = 40
EARLY_STOPPING_EPOCHS = 4
"""Training stops after this many consecutive epochs without a gain in dev accuracy."""

# These were chosen on the development sets of English and Afrikaans treebanks.
_LEARNING_RATE = 0.22
_TRANSITION_RATE = 0.1
_DAMPING = 0.1
_DROPOUT = 0.3
_MARGIN = 1.0
_BEAM = 1e-3
_SNAPSHOTS_PER_EPOCH = 2
# Scaling all weights changes no tag. This factor calibrates confidence to accuracy on held-out text.
_CALIBRATION = 0.7
_MIN_WEIGHT = 0.035
_MIN_PEAK_WEIGHT = 0.07
# The weight of an impossible transition.
_FORBIDDEN_WEIGHT = -100.0


def train_linear(
    corpus: Corpus,
    algorithm: str = "crf",
    *,
    dev: Corpus | None = None,
    epochs: int | None = None,
    seed: int = 0,
) -> LinearTagger:
    """Train a tagger on `corpus` for `epochs`, shuffling by `seed`. `algorithm` is "crf" or "logistic".

    With `dev`, `epochs` is a maximum, and the epoch with the best accuracy on `dev` is returned.
    """
    corpus = Corpus.concatenate([corpus])
    tagset = TagSet.from_corpus(corpus)
    if dev is not None and set(dev.tags.values).isdisjoint(tagset.names):
        raise DataError(
            f"the dev sentences have none of the training tags; they have {format_list(dev.tags.values, 6)}"
        )
    epochs = epochs or (EPOCHS if dev is None else EPOCHS_WITH_DEV)
    features, feature_ids = _extract_features(corpus)
    features, weights = _allocate_weights(features, feature_ids, corpus)

    def build_tagger(averages: tuple[FloatArray, FloatArray], epoch: int) -> LinearTagger:
        metadata: dict[str, Any] = {
            "algorithm": algorithm,
            **corpus.get_sizes(),
            "epochs": epoch,
            "seed": seed,
        }
        transitions = _forbid_invalid_transitions(averages[1], corpus) if algorithm == "crf" else averages[1]
        pruned = _prune_weights(features, weights.replace_values(averages[0]), len(corpus.tags.values))
        return LinearTagger(tagset, corpus.preprocessing, metadata, *pruned, chain.LinearChain(transitions))

    history: list[float] = []
    with show_progress("training", epochs, unit="epoch") as bar:
        for epoch, averages in enumerate(
            _run_epochs(corpus, feature_ids, weights, algorithm == "crf", seed), 1
        ):
            bar.update(1)
            if dev is not None:
                candidate = build_tagger(averages, epoch)
                history.append(candidate.compute_accuracy(dev))
                if np.argmax(history) == epoch - 1:
                    best = candidate
            if epoch == epochs or (history and epoch - best.metadata["epochs"] >= EARLY_STOPPING_EPOCHS):
                break
    if dev is None:
        return build_tagger(averages, epochs)
    best.metadata |= {"dev_accuracy": max(history), "dev_accuracies": history}
    return best


def _extract_features(corpus: Corpus) -> tuple[FeatureSet, IntArray]:
    """Return all features of `corpus`, and a row of feature ids for each token."""
    templates = get_default_templates(len(corpus.columns))
    extractor = FeatureExtractor(dict(enumerate(map(parse_template, templates))), np.empty((0, 4), np.int32))
    vocabulary = StringInterner()
    encode = vocabulary.add_strings
    encode(RESERVED_VALUES)
    words = WordAttributes(corpus.words.values)
    by_word = encode_word_attributes(words, extractor.attributes, encode)
    values = {name: column[corpus.words.ids] for name, column in by_word.items()}
    for index, column in enumerate(corpus.columns.values()):
        values[format_column_attribute(index)] = encode_values(column.values, encode)[column.ids]

    # Both lexicons share one list of forms, which starts with the original words.
    forms = StringColumn.from_strings([*words.words, *words.lower])
    lower_ids = forms.ids[len(words.words) :][corpus.words.ids]
    exact = TagLexicon(corpus.words.ids, len(forms.values), corpus, encode)
    caseless = TagLexicon(lower_ids, len(forms.values), corpus, encode)
    values["tags"], values["usual_tag"] = exact.get_held_out_entries()
    values["caseless_tags"] = caseless.get_held_out_entries().tags
    entries = np.column_stack([*exact.get_entries(), caseless.get_entries().tags])
    known_words = KnownWords(StringTable.from_strings(forms.values), entries)

    feature_ids = extractor.extract_features(values, corpus.offsets, grow=True)
    keys = extractor.index.features
    return FeatureSet(templates, list(corpus.columns), vocabulary.to_table(), keys, known_words), feature_ids


def _allocate_weights(
    features: FeatureSet, feature_ids: IntArray, corpus: Corpus
) -> tuple[FeatureSet, CsrMatrix]:
    """Drop rare context features, remapping `feature_ids` in place, and allocate zero weights.

    A frequent feature has a weight for every tag, and a rare one only for the tags seen with it.
    """
    tag_count = len(corpus.tags.values)
    counts, pair_rows, pair_tags = tag_matrix.kernel.count_feature_tags(
        feature_ids, corpus.tags.ids, len(features.keys)
    )
    min_count = 1 if len(feature_ids) < 10_000 else 2 if len(feature_ids) < 100_000 else 3
    uses_context = [any(offset for _, offset in parse_template(name)) for name in features.templates]
    is_context = np.array(uses_context)[features.keys[:, 0]]
    kept_ids = np.flatnonzero((counts >= min_count) | ~is_context)
    # Sorted by frequency, most lookups hit the CPU cache.
    kept_ids = kept_ids[np.lexsort((-counts[kept_ids], ~is_context[kept_ids]))]
    new_ids = np.full(len(counts) + 1, -1, np.int32)
    new_ids[kept_ids] = np.arange(len(kept_ids))
    for tokens, _ in corpus.iterate_batches(feature_ids.shape[1]):
        feature_ids[tokens] = new_ids[feature_ids[tokens]]

    is_full = counts[kept_ids] >= tag_count * min_count / 8
    pair_rows = new_ids[pair_rows]
    is_listed = (pair_rows >= 0) & ~is_full[pair_rows]
    pair_rows, pair_tags = pair_rows[is_listed], pair_tags[is_listed]
    lengths = np.where(is_full, tag_count, np.bincount(pair_rows, minlength=len(kept_ids)))
    in_full_row = np.repeat(is_full, lengths)
    tags = np.empty(len(in_full_row), np.uint16)
    tags[in_full_row] = np.tile(np.arange(tag_count, dtype=np.uint16), is_full.sum())
    tags[~in_full_row] = pair_tags[np.argsort(pair_rows, kind="stable")]
    weights = create_tag_matrix(lengths, tags, np.zeros(len(tags), np.float32))
    return features._replace(keys=features.keys[kept_ids]), weights


def _run_epochs(
    corpus: Corpus, feature_ids: IntArray, weights: CsrMatrix, is_chain: bool, seed: int
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield the averaged weights and transitions after each epoch. Transitions are zero unless `is_chain`."""
    random = np.random.default_rng(seed)
    tag_count, max_length = len(corpus.tags.values), np.diff(corpus.offsets).max()
    scores = np.empty((max_length, tag_count), np.float32)
    transitions = np.zeros((tag_count + 1, tag_count + 1), np.float32)
    learner = tag_matrix.kernel.AdaGradTrainer(
        tuple(weights),
        feature_ids,
        scores,
        _DROPOUT,
        _LEARNING_RATE,
        _DAMPING,
        random.integers(2**63),
    )
    loss = chain.kernel.CrfLoss(
        chain.kernel.ChainLattice(scores, transitions, max_length, _BEAM), corpus.tags.ids, _MARGIN
    )
    sentences = np.column_stack([corpus.offsets[:-1], corpus.offsets[1:]])
    averages = np.zeros_like(weights.values), np.zeros_like(transitions)
    snapshots = 0
    while True:
        for shard in np.array_split(random.permutation(sentences), _SNAPSHOTS_PER_EPOCH):
            for start, stop in shard.tolist():
                learner.score_sentence(start, stop)
                loss.compute_gradient(start, stop)
                learner.update_weights(stop - start)
                if is_chain:
                    loss.update_transitions(_TRANSITION_RATE)
            # Later snapshots have more weight, so the average is usable after any epoch.
            snapshots += 1
            for average, current in zip(averages, (weights.values, transitions), strict=True):
                average += (current - average) * (3 / (snapshots + 2))
        # All features are active at inference, so the weights are scaled by the keep probability.
        yield averages[0] * ((1 - _DROPOUT) * _CALIBRATION), averages[1] * _CALIBRATION


def _prune_weights(features: FeatureSet, weights: CsrMatrix, tag_count: int) -> tuple[FeatureSet, CsrMatrix]:
    """Drop small `weights` and the `features` left without any, and round the rest to storage precision."""
    row_indices, magnitudes = weights.get_entry_rows(), np.abs(weights.values)
    is_kept = np.bincount(row_indices[magnitudes >= _MIN_PEAK_WEIGHT], minlength=len(features.keys)) > 0
    keep_mask = (magnitudes >= _MIN_WEIGHT) & is_kept[row_indices]
    # A row that is more than half full is faster to add as a dense row.
    keep_mask |= (np.bincount(row_indices[keep_mask], minlength=len(is_kept)) > tag_count / 2)[row_indices]
    lengths = np.bincount(row_indices[keep_mask], minlength=len(is_kept))[is_kept]
    values = weights.values[keep_mask].astype(np.float16)
    return features.select_features(is_kept), create_tag_matrix(lengths, weights.columns[keep_mask], values)


def _forbid_invalid_transitions(transitions: FloatArray, corpus: Corpus) -> FloatArray:
    """Forbid an I-X tag that continues no X span, unless `corpus` has one."""
    names = [*corpus.tags.values, ""]
    is_inside = np.array([name.startswith("I-") for name in names])
    if not is_inside.any():
        return transitions
    span_types = np.array([name[2:] if name.startswith(("B-", "I-")) else "" for name in names])
    is_invalid = is_inside & (span_types[:, None] != span_types)
    previous = np.roll(corpus.tags.ids, 1)
    previous[corpus.offsets[:-1]] = len(names) - 1
    return (
        transitions
        if is_invalid[previous, corpus.tags.ids].any()
        else np.where(is_invalid, _FORBIDDEN_WEIGHT, transitions)
    )
