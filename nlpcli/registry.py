"""The kinds of model, the names of bundled and pretrained models, and the evaluation measures.

Functions are given as `module:name` strings. This module therefore imports nothing, and any layer may use it.
"""

from typing import NamedTuple


class Merger(NamedTuple):
    """How shards are merged. Kinds that have the same Merger can be merged with each other."""

    shard_loader: str
    """A function from a SerializedModel to a `merging.Shard`."""
    function: str = "nlpcli.merging:merge_in_memory"
    """A function of the shards, a MemoryBudget and `counts_only` that returns the merged model."""


class ModelKind(NamedTuple):
    """A kind of model, named by the header field `nlpcli_model`."""

    title: str
    trainer: str
    """The command that creates it, for error messages."""
    loader: str
    """A function from a SerializedModel to the Model."""
    merger: Merger | None = None
    export_formats: tuple[str, ...] = ()
    """The external formats that `get_exporters` may offer."""
    external_reader: str | None = None
    """A function from an open input in an external format to the Model, or to None for any other input."""
    is_fully_checked: bool = False
    """Whether loading verifies the checksums of large tensors too, because it reads them in any case."""


_BAYES_MERGER = Merger("nlpcli.classify.bayes_counts:deserialize")
_TFIDF_MERGER = Merger("nlpcli.vectors.tfidf_counts:deserialize")
_NGRAM_MERGER = Merger("nlpcli.lm.count_model:deserialize", "nlpcli.lm.training:merge_shards")
_INDEX_MERGER = Merger("nlpcli.vectors.index:Index.from_stored", "nlpcli.vectors.indexing:merge_indexes")
_NEURAL_LOADER = "nlpcli.neural.models:deserialize"

KINDS = {
    "nb": ModelKind(
        "a naive Bayes classifier", "nb-train", "nlpcli.classify.models:deserialize", _BAYES_MERGER
    ),
    "nb-counts": ModelKind(
        "the counts for naive Bayes", "nb-train --counts-only", _BAYES_MERGER.shard_loader, _BAYES_MERGER
    ),
    "linear": ModelKind("a linear classifier", "linear-train", "nlpcli.classify.models:deserialize"),
    "langid": ModelKind("a language identifier", "langid-train", "nlpcli.langid.model:deserialize"),
    "tfidf": ModelKind(
        "a tf-idf model", "tfidf-train", "nlpcli.vectors.tfidf:TfidfModel.deserialize", _TFIDF_MERGER
    ),
    "tfidf-counts": ModelKind(
        "the counts for tf-idf", "tfidf-train --counts-only", _TFIDF_MERGER.shard_loader, _TFIDF_MERGER
    ),
    "index": ModelKind("a search index", "index", _INDEX_MERGER.shard_loader, _INDEX_MERGER),
    "topics": ModelKind("a topic model", "topics-train", "nlpcli.topics.model:TopicModel.deserialize"),
    "ngram": ModelKind(
        "a language model",
        "ngram-train",
        "nlpcli.lm.models:deserialize",
        export_formats=("arpa",),
        external_reader="nlpcli.lm.models:read_external_format",
    ),
    "ngram-counts": ModelKind(
        "the counts for a language model",
        "ngram-train --counts-only",
        _NGRAM_MERGER.shard_loader,
        _NGRAM_MERGER,
    ),
    "tagger": ModelKind("a tagger", "tag-train", "nlpcli.tagging.models:deserialize"),
    "parser": ModelKind(
        "a parser",
        "parse-train",
        "nlpcli.parsing.models:deserialize",
        export_formats=("grammar",),
        external_reader="nlpcli.parsing.models:read_external_format",
    ),
    "aligner": ModelKind(
        "a word aligner", "align-train", "nlpcli.translation.loading:deserialize", export_formats=("lexicon",)
    ),
    # Vector files have no signature, so their reader consumes the input and must be the last external reader.
    "vectors": ModelKind(
        "word vectors",
        "embed-train",
        "nlpcli.embeddings.models:deserialize",
        export_formats=("word2vec-text", "word2vec-binary"),
        external_reader="nlpcli.embeddings.models:read_external_format",
    ),
    "neural-classifier": ModelKind(
        "a neural classifier", "neural-train", _NEURAL_LOADER, is_fully_checked=True
    ),
    "finetuned": ModelKind("a fine-tuned classifier", "finetune", _NEURAL_LOADER, is_fully_checked=True),
    "neural-lm": ModelKind("a neural language model", "neural-train", _NEURAL_LOADER, is_fully_checked=True),
    "translator": ModelKind("a translator", "neural-train", _NEURAL_LOADER, is_fully_checked=True),
}

BUNDLED_MODELS = ("en-penn", "en-upos", "en-parser", "langid")

HUB_ALIASES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
    "bert-cased": "google-bert/bert-base-cased",
    "bert-multilingual": "google-bert/bert-base-multilingual-cased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "gpt2": "openai-community/gpt2",
    "distilgpt2": "distilbert/distilgpt2",
    "t5-small": "google-t5/t5-small",
}
"""Short names of pretrained models."""

MEASURES = {
    "labels": "nlpcli.metrics.labels:evaluate_labels",
    "regression": "nlpcli.metrics.regression:evaluate_regression",
    "tags": "nlpcli.tagging.api:evaluate_tags",
    "trees": "nlpcli.parsing.api:evaluate_trees",
    "tokens": "nlpcli.metrics.tokens:evaluate_tokens",
    "perplexity": "nlpcli.metrics.perplexity:evaluate_perplexity",
    "ranking": "nlpcli.retrieval.api:evaluate_ranking",
    "topics": "nlpcli.topics.api:evaluate_topics",
    "similarity": "nlpcli.embeddings.api:evaluate_similarity",
    "analogies": "nlpcli.embeddings.api:evaluate_analogies",
    "links": "nlpcli.translation.api:evaluate_links",
    "translation": "nlpcli.neural.api:evaluate_translation",
}
