"""The topic algorithms. Code is named as `module:name`, so that importing this table imports no trainer."""

from typing import NamedTuple


class RecordField(NamedTuple):
    """A field that a trainer reads from each record, besides its terms."""

    parameter: str
    """The attribute of `Settings` that names the field."""
    reader: str
    """A function of a Batch and the Settings that returns a list with each record's value."""


class AlgorithmEntry(NamedTuple):
    """How an algorithm trains, and what it produces."""

    iterations: int
    """The default number of passes over the corpus."""
    summary: str
    trainer: str
    """A function of a TopicCorpus, the Settings and a ThreadGroup that returns the TopicModel."""
    model: str = "nlpcli.topics.model:TopicModel"
    """The model's class. A subclass overrides `from_stored` and `serialize` for its own parameters."""
    samples_tokens: bool = True
    """Whether it samples a topic for each token, and so needs integer counts."""
    field: RecordField | None = None
    parameters: tuple[str, ...] = ()
    """The parameters of `train_topic_model` that it accepts and other algorithms reject."""


_BASIC_TRAINER = "nlpcli.topics.training:train_basic_model"

ALGORITHMS = {
    "lda": AlgorithmEntry(200, "collapsed Gibbs sampling", _BASIC_TRAINER),
    "lda-vb": AlgorithmEntry(
        5,
        "online variational Bayes, for corpora larger than memory",
        _BASIC_TRAINER,
        samples_tokens=False,
        parameters=("batch_size",),
    ),
    "plsa": AlgorithmEntry(100, "maximum likelihood by EM", _BASIC_TRAINER, samples_tokens=False),
    "hdp": AlgorithmEntry(1000, "finds the number of topics", _BASIC_TRAINER, parameters=("max_topics",)),
    "ctm": AlgorithmEntry(
        200,
        "also finds which topics occur together",
        "nlpcli.topics.correlated:train_correlated_model",
        "nlpcli.topics.correlated_model:CorrelatedTopicModel",
    ),
    "dtm": AlgorithmEntry(
        200,
        "topics whose words and shares change over time",
        "nlpcli.topics.dynamic:train_dynamic_model",
        "nlpcli.topics.dynamic_model:DynamicTopicModel",
        field=RecordField("time_field", "nlpcli.topics.periods:read_training_times"),
        parameters=("time_field", "period"),
    ),
    "slda": AlgorithmEntry(
        200,
        "topics that predict a number or a class",
        "nlpcli.topics.slda:train_slda",
        "nlpcli.topics.slda:SupervisedTopicModel",
        field=RecordField("label_field", "nlpcli.topics.responses:read_targets"),
        parameters=("label_field", "task"),
    ),
    "corrlda": AlgorithmEntry(
        500,
        "topics that predict a list of annotations",
        "nlpcli.topics.corrlda:train_corrlda",
        "nlpcli.topics.corrlda:CorrespondenceTopicModel",
        field=RecordField("label_field", "nlpcli.topics.responses:read_annotations"),
        parameters=("label_field",),
    ),
}
