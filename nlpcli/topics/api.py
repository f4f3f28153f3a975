"""The public API for topic models."""

from typing import Annotated, Any, Unpack

from msgspec import Meta

from nlpcli.arguments import (
    DocumentFrequency,
    FilePath,
    Name,
    PositiveInt,
    Seed,
    check_arguments,
    convert_argument,
    reject_arguments,
)
from nlpcli.errors import UsageError
from nlpcli.records.arguments import Data
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.topics.algorithms import ALGORITHMS
from nlpcli.topics.model import TopicModel
from nlpcli.topics.settings import (
    CORRLDA_TOPICS,
    TOP_WORDS,
    Algorithm,
    Period,
    Prior,
    Settings,
    Task,
    TopicCount,
)
from nlpcli.vectors.counts import Cutoffs
lazy from nlpcli.store.files import load
lazy from nlpcli.topics.evaluation import evaluate
lazy from nlpcli.topics.responses import detect_task
lazy from nlpcli.topics.training import train


@check_arguments
def train_topic_model(
    data: Data,
    *,
    algorithm: Algorithm = "lda",
    topics: TopicCount | None = None,
    iterations: PositiveInt | None = None,
    alpha: Prior = None,
    beta: Prior = None,
    max_topics: TopicCount | None = None,
    batch_size: PositiveInt | None = None,
    label_field: Name | None = None,
    task: Task | None = None,
    time_field: Name | None = None,
    period: Period | None = None,
    seed: Seed = 0,
    keep_all: bool = False,
    min_df: DocumentFrequency | None = None,
    max_df: DocumentFrequency | None = None,
    max_terms: PositiveInt | None = None,
    **options: Unpack[BagArguments],
) -> TopicModel:
    """Train a topic model, as `nlpcli topics-train` does.

    Args:
        data: The documents.
        algorithm: Gibbs sampling (lda), online variational Bayes (lda-vb), EM (plsa), the HDP (hdp), or
            correlated (ctm), dynamic (dtm), supervised (slda) or correspondence LDA (corrlda).
        topics: The number of topics, 20 by default and 50 for corrlda; for hdp, the initial number.
        iterations: The number of passes over the corpus. The default depends on `algorithm`.
        alpha: Each topic's prior count in a document; for hdp, their sum. Estimated by default.
        beta: Each term's prior count in a topic. Estimated by default.
        max_topics: For hdp, the maximum number of topics; 200 by default.
        batch_size: For lda-vb, the number of documents in an update; 2000 by default.
        label_field: For slda and corrlda, the field to predict; `label` by default.
        task: For slda, whether to predict a class or a number. By default a number, if most labels are.
        time_field: For dtm, the field with a year, a date or a number; `time` by default.
        period: For dtm, a period's length: a number (of years, for dates), or "day", "week", "month",
            "quarter", "year" or "decade". By default, the shortest round one that gives at most 20 periods.
        seed: The random seed.
        keep_all: Whether to keep stop words, numbers, and the least and most frequent terms.
        min_df: Drop terms in fewer documents: a count as an int, or a fraction as a float.
        max_df: Drop terms in more documents, likewise.
        max_terms: Keep only this many of the most frequent terms.
        options: The reading and preprocessing options.
    """
    specific: dict[str, Any] = {
        "max_topics": max_topics,
        "batch_size": batch_size,
        "label_field": label_field,
    }
    specific |= {"task": task, "time_field": time_field, "period": period}
    if algorithm == "ctm":
        reject_arguments("is not for ctm, which estimates a normal prior", alpha=alpha)
    for name, value in specific.items():
        if name not in ALGORITHMS[algorithm].parameters:
            accepting = [
                f'`algorithm="{key}"`' for key, entry in ALGORITHMS.items() if name in entry.parameters
            ]
            reject_arguments(f"is for {' or '.join(accepting)}", **{name: value})
    if algorithm == "corrlda":
        topics = topics or CORRLDA_TOPICS
    settings = Settings(
        algorithm, iterations=iterations, alpha=alpha, beta=beta, seed=seed, keep_all=keep_all
    )
    settings = settings.replace(
        **{name: value for name, value in (specific | {"topics": topics}).items() if value}
    )
    if algorithm == "hdp" and topics and topics > settings.max_topics:
        raise UsageError(f"`topics` is above `max_topics={settings.max_topics}`; raise that too")
    field = ALGORITHMS[algorithm].field
    source, text_options = open_text_input(
        data, options, getattr(settings, field.parameter) if field else None
    )
    if algorithm == "slda" and task is None:
        source, task = detect_task(source, settings.label_field)
        settings = settings.replace(task=task)
    return train(source, settings, text_options, Cutoffs(min_df, max_df, max_terms))


@check_arguments
def evaluate_topics(
    data: Data,
    *,
    model: TopicModel | FilePath,
    top: Annotated[int, Meta(ge=2, le=100)] = TOP_WORDS,
    seed: Seed = 0,
    **options: Unpack[BagArguments],
) -> dict[str, Any]:
    """Return the coherence and perplexity of a topic model, as `nlpcli eval topics` does.

    Args:
        data: The documents. For perplexity, they should not be the training documents.
        model: The topic model, or its path.
        top: The number of each topic's words that count for coherence and diversity.
        seed: The random seed for splitting each document in two.
        options: The reading and preprocessing options.
    """
    if not isinstance(model, TopicModel):
        model = TopicModel.deserialize(load(convert_argument("model", model, str), "topics"))
    source, text_options = open_text_input(data, options, model.extra_fields)
    return evaluate(model, source, text_options, top, seed)
