"""Trains a topic model on records."""

from pkgutil import resolve_name

from nlpcli.limits import MAX_FLOAT32_TABLE_VALUES, require_size
from nlpcli.records import Source
from nlpcli.text.prep import TextOptions
from nlpcli.text.stages import NO_OPTIONS
from nlpcli.topics import corpus, hdp, lda, plsa, variational
from nlpcli.topics.algorithms import ALGORITHMS
from nlpcli.topics.matrices import ThreadGroup, open_threads
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import DEFAULTS, Settings
from nlpcli.vectors.counts import NO_CUTOFFS, Cutoffs

_IN_MEMORY_TRAINERS = {"lda": lda.train_lda, "plsa": plsa.train_plsa, "hdp": hdp.train_hdp}


def train(
    source: Source,
    settings: Settings = DEFAULTS,
    options: TextOptions = NO_OPTIONS,
    cutoffs: Cutoffs = NO_CUTOFFS,
) -> TopicModel:
    """Train on `source` with `settings`, the preprocessing `options` and `cutoffs`. Topics sort by size."""
    documents = corpus.read_corpus(source, options, cutoffs, settings)
    _check_table_sizes(len(documents.terms), documents.document_count, settings)
    with open_threads(source.jobs) as workers:
        model: TopicModel = resolve_name(ALGORITHMS[settings.algorithm].trainer)(documents, settings, workers)
    return model


def train_basic_model(documents: corpus.TopicCorpus, settings: Settings, workers: ThreadGroup) -> TopicModel:
    """Train a model that has only counts and priors on `documents` with `settings`, in `workers`."""
    term_count, algorithm = len(documents.terms), settings.algorithm
    if algorithm in _IN_MEMORY_TRAINERS:
        rows = documents.load_token_counts(algorithm) if settings.samples_tokens else documents.load_matrix()
        fit = _IN_MEMORY_TRAINERS[algorithm](rows, term_count, settings, workers)
    else:
        fit = variational.train_variational(documents.iterate_batches(), term_count, settings, workers)
    return documents.create_model(fit, settings)[0]


def _check_table_sizes(term_count: int, document_count: int, settings: Settings) -> None:
    can_grow = settings.algorithm == "hdp" and settings.max_topics > settings.topics
    topic_count, parameter = (settings.max_topics, "max_topics") if can_grow else (settings.topics, "topics")
    tables = [("terms", term_count, f"lower `{parameter}`, or set `max_terms`")]
    if settings.algorithm == "plsa":
        tables.append(("documents", document_count, 'lower `topics`, or use `algorithm="lda-vb"`'))
    elif settings.algorithm == "lda-vb":
        tables.append(("documents", min(document_count, settings.batch_size), "lower `batch_size`"))
    for name, row_count, hint in tables:
        require_size({name: row_count, "topics": topic_count}, MAX_FLOAT32_TABLE_VALUES, hint)
