"""Natural language processing as Unix filters, and the Python API that the commands call.

Each name is imported on first use. docs/python.md is the reference.
"""

lazy from nlpcli.api import evaluate_records, load_model, merge_models
lazy from nlpcli.attention.api import compute_attention
lazy from nlpcli.classify.api import cross_validate_classifier, train_classifier
lazy from nlpcli.classify.classifier import Classifier
lazy from nlpcli.corpus.api import split_records
lazy from nlpcli.corpus.chunking import chunk_texts
lazy from nlpcli.corpus.concordance import find_collocates, find_occurrences
lazy from nlpcli.corpus.dedup import deduplicate_records
lazy from nlpcli.corpus.quality import compute_quality_signals
lazy from nlpcli.embeddings.api import find_neighbors, train_embeddings
lazy from nlpcli.embeddings.models import WordVectors
lazy from nlpcli.errors import (
    ArgumentTypeError,
    DataError,
    MismatchError,
    ModelError,
    NlpcliError,
    NlpcliWarning,
    UsageError,
)
lazy from nlpcli.langid.api import identify_languages, train_language_identifier
lazy from nlpcli.langid.model import LanguageIdentifier
lazy from nlpcli.lm.api import train_language_model
lazy from nlpcli.lm.model import NgramModel
lazy from nlpcli.neural.api import finetune_classifier, train_translator
lazy from nlpcli.parsing.api import train_parser
lazy from nlpcli.parsing.base import ParserModel
lazy from nlpcli.records.api import flatten_records, read_records, write_records
lazy from nlpcli.records.stream import RecordStream
lazy from nlpcli.store.model import Model
lazy from nlpcli.tagging.api import train_tagger
lazy from nlpcli.tagging.tagger import Tagger
lazy from nlpcli.text.api import tokenize_texts, train_tokenizer
lazy from nlpcli.topics.api import train_topic_model
lazy from nlpcli.topics.model import TopicModel
lazy from nlpcli.translation.api import train_aligner
lazy from nlpcli.translation.model import Aligner
lazy from nlpcli.vectors.api import (
    build_index,
    compute_bow,
    compute_statistics,
    compute_tfidf,
    train_tfidf_model,
)
lazy from nlpcli.vectors.groups import compare_groups
lazy from nlpcli.vectors.index import Index
lazy from nlpcli.vectors.tfidf import TfidfModel

__version__ = "0.2.0"

__all__ = [
    "Aligner",
    "ArgumentTypeError",
    "Classifier",
    "DataError",
    "Index",
    "LanguageIdentifier",
    "MismatchError",
    "Model",
    "ModelError",
    "NgramModel",
    "NlpcliError",
    "NlpcliWarning",
    "ParserModel",
    "RecordStream",
    "Tagger",
    "TfidfModel",
    "TopicModel",
    "UsageError",
    "WordVectors",
    "build_index",
    "chunk_texts",
    "compare_groups",
    "compute_attention",
    "compute_bow",
    "compute_quality_signals",
    "compute_statistics",
    "compute_tfidf",
    "cross_validate_classifier",
    "deduplicate_records",
    "evaluate_records",
    "find_collocates",
    "find_neighbors",
    "find_occurrences",
    "finetune_classifier",
    "flatten_records",
    "identify_languages",
    "load_model",
    "merge_models",
    "read_records",
    "split_records",
    "tokenize_texts",
    "train_aligner",
    "train_classifier",
    "train_embeddings",
    "train_language_identifier",
    "train_language_model",
    "train_parser",
    "train_tagger",
    "train_tfidf_model",
    "train_tokenizer",
    "train_topic_model",
    "train_translator",
    "write_records",
]
