"""The public API for training classifiers."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, Unpack
lazy from pkgutil import resolve_name

from msgspec import Meta

from nlpcli.arguments import (
    MAX_COUNT,
    DocumentFrequency,
    FilePath,
    Name,
    PositiveInt,
    Seed,
    check_arguments,
    reject_arguments,
)
from nlpcli.classify.classifier import Classifier
from nlpcli.classify.corpus import LabeledCorpus, counted, joined
from nlpcli.classify.likelihoods import Variant
from nlpcli.errors import UsageError
from nlpcli.records.arguments import Data
from nlpcli.records.labels import format_label
from nlpcli.text.arguments import BagArguments, open_text_input
from nlpcli.transformer.training_arguments import NetworkArguments
lazy from nlpcli.classify.bayes import BayesSettings
lazy from nlpcli.classify.bayes_counts import BayesCounts
lazy from nlpcli.classify.bayes_training import train_bayes
lazy from nlpcli.classify.features import Reader
lazy from nlpcli.classify.linear_training import LinearOptions, train_linear
lazy from nlpcli.classify.multilabel_training import train_multilabel
lazy from nlpcli.classify.regression_training import train_regressor
lazy from nlpcli.classify.validation import cross_validate

type FoldCount = Annotated[int, Meta(ge=2, le=MAX_COUNT)]
type Task = Literal["classify", "regress"]
type Cost = Annotated[float, Meta(ge=1e-6, le=1e6)]


class BagClassifierArguments(BagArguments, total=False):
    """The hyperparameters of the linear and naive Bayes algorithms; see `train_classifier`."""

    cost: Cost | None
    class_weights: Literal["balanced"] | Mapping[Any, Cost] | None
    min_df: DocumentFrequency | None
    variant: Variant | None
    alpha: Annotated[float, Meta(ge=0, le=1e9)] | None
    priors: Literal["counted", "uniform"] | Mapping[Any, Annotated[float, Meta(ge=0, le=1e15)]] | None
    seed: Seed


class ClassifierArguments(BagClassifierArguments, NetworkArguments, total=False):
    """The hyperparameters of all algorithms."""

    min_count: PositiveInt
    max_vocab: PositiveInt | None
    vectors: FilePath | None


_NEURAL_ALGORITHMS = ("cnn", "lstm")
_LINEAR_PARAMETERS = ("cost", "class_weights", "min_df")
_BAYES_PARAMETERS = ("variant", "alpha", "priors")
_BAG_PARAMETERS = ("ngrams", "binary", "keep_punctuation")
_NEURAL_PARAMETERS = ClassifierArguments.__optional_keys__ - BagClassifierArguments.__optional_keys__


@check_arguments
def train_classifier(
    data: Data,
    *,
    algorithm: Literal["nbsvm", "svm", "logistic", "nb", "cnn", "lstm"] | None = None,
    task: Task = "classify",
    label_field: Name = "label",
    folds: FoldCount | None = None,
    counts_only: bool = False,
    **options: Unpack[ClassifierArguments],
) -> Classifier | Any:
    """Train a document classifier, as `linear-train`, `nb-train` and `neural-train --task classify` do.

    Args:
        data: Records with a label, and `text`, `tokens` or `bow`; for a linear model also `tfidf` or
            `vector`.
        algorithm: A linear model: "nbsvm" (the default), "svm" (the default for vectors) or "logistic";
            "nb" for naive Bayes; or a neural network: "cnn" or "lstm".
        task: "classify", or "regress" to predict a number by ridge regression, without an `algorithm`.
        label_field: The field that holds the class; for a linear model also a list of labels, or the number.
        folds: Also cross-validate on this many stratified folds, and put the scores in the model's
            `validation_scores`. Not for neural networks.
        counts_only: For "nb", return the counts of a shard, for `merge_models`.
        options: The reading and text options, such as `field`, `ngrams` and `stem`; `seed` (default 0); and:

            - for linear models, `cost` (default 3; for "logistic", 50), `class_weights` ("balanced" or
              {label: weight}) and `min_df`;
            - for "nb", `variant` ("multinomial", the default; "bernoulli", "complement" or "dirichlet"),
              `alpha` (default 0.5) and `priors` ("counted", "uniform" or {label: proportion});
            - for neural networks, the options of `neural-train`, such as `epochs`, `dev` and `vectors`.

    Returns:
        The model. Its `apply` classifies records, and its `save` writes it to a file.
    """
    if algorithm != "nb":
        reject_arguments('is for `algorithm="nb"`', counts_only=counts_only)
    _reject_unused_options(algorithm, task, options)
    if algorithm in _NEURAL_ALGORITHMS:
        reject_arguments("is not for neural networks, which are validated on `dev`", folds=folds)
        unused = (*_LINEAR_PARAMETERS, *_BAYES_PARAMETERS, *_BAG_PARAMETERS)
        network_options = {name: value for name, value in options.items() if name not in unused}
        # Resolved by name, since the neural package imports this one.
        train_network = resolve_name("nlpcli.neural.api:train_network")
        return train_network(
            data, task="classify", arch=algorithm, label_field=label_field, **network_options
        )
    if algorithm == "nb" and not folds:
        reject_arguments("is for `folds`: training naive Bayes is deterministic", seed=options.get("seed"))
        counts = _count_terms(data, label_field, options)
        return counts if counts_only else counts.estimate_model()

    reject_arguments("makes no model for `folds` to score", counts_only=counts_only)
    corpus, train = _prepare_training(data, algorithm, task, label_field, options)
    scores = cross_validate(corpus, train, folds, options.get("seed", 0)) if folds else None
    model = train(corpus)
    model.validation_scores = scores
    return model


@check_arguments
def cross_validate_classifier(
    data: Data,
    *,
    algorithm: Literal["nbsvm", "svm", "logistic", "nb"] | None = None,
    task: Task = "classify",
    label_field: Name = "label",
    folds: FoldCount = 5,
    **options: Unpack[BagClassifierArguments],
) -> dict[str, Any]:
    """Cross-validate a linear or naive Bayes classifier, without training a final model.

    Args:
        data: The labeled records.
        algorithm: As for `train_classifier`.
        task: As for `train_classifier`.
        label_field: The field that holds the class.
        folds: The number of stratified folds.
        options: As for `train_classifier`. The same `seed` gives the same folds.

    Returns:
        The record of `eval labels` over all folds, with `folds` and `fold_accuracies`; for
        regression, that of `eval regression` with `folds`.
    """
    _reject_unused_options(algorithm, task, options)
    corpus, train = _prepare_training(data, algorithm, task, label_field, options)
    return cross_validate(corpus, train, folds, options.get("seed", 0))


def _reject_unused_options(algorithm: str | None, task: Task, options: Mapping[str, Any]) -> None:
    if task == "regress":
        reason = 'is for classes, not for `task="regress"`'
        reject_arguments(reason, algorithm=algorithm, class_weights=options.get("class_weights"))
    is_neural = algorithm in _NEURAL_ALGORITHMS
    is_linear = not is_neural and algorithm != "nb"
    for names, is_used, reason in (
        (_LINEAR_PARAMETERS, is_linear, "is for the linear algorithms: nbsvm, svm and logistic"),
        (_BAYES_PARAMETERS, algorithm == "nb", 'is for `algorithm="nb"`'),
        (_BAG_PARAMETERS, not is_neural, "is for linear and naive Bayes models"),
        (_NEURAL_PARAMETERS, is_neural, "is for the neural algorithms: cnn and lstm"),
        (["cluster"], not is_linear, "is not for linear models, which are trained on one machine"),
    ):
        if not is_used:
            reject_arguments(
                reason, **{name: True for name in options if name in names and options[name] is not None}
            )


def _select_hyperparameters(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Return the `options` in `names` that are set. A mapping by label gets class names as its keys."""
    values = {name: options[name] for name in names if options.get(name) is not None}
    for name, value in values.items():
        if isinstance(value, Mapping):
            values[name] = {format_label(label): number for label, number in value.items()}
            if len(values[name]) < len(value) or not any(value.values()):
                raise UsageError(f"`{name}` must name each class once, and not have only zeros, got {value}")
    return values


def _count_terms(data: Data, label_field: str, options: Mapping[str, Any]) -> BayesCounts:
    settings = BayesSettings(**_select_hyperparameters(options, _BAYES_PARAMETERS))
    source, text_options = open_text_input(data, options, label_field)
    shards = source.map(
        lambda batch: BayesCounts.from_corpus(counted(batch, text_options, label_field), settings)
    )
    return BayesCounts.from_shards(shards)


def _prepare_training(
    data: Data, algorithm: Any, task: Task, label_field: str, options: Mapping[str, Any]
) -> tuple[LabeledCorpus, Callable[[LabeledCorpus], Classifier]]:
    """Return the corpus in `data`, and the function that trains `algorithm` on a corpus."""
    source, text_options = open_text_input(data, options, label_field)
    if algorithm == "nb":
        settings = BayesSettings(**_select_hyperparameters(options, _BAYES_PARAMETERS))
        batches = source.map(partial(counted, options=text_options, label_field=label_field))
        return joined(batches), lambda corpus: train_bayes([corpus], settings)
    hyperparameters = _select_hyperparameters(options, (*_LINEAR_PARAMETERS, "seed"))
    linear_options = LinearOptions(algorithm, jobs=source.jobs, **hyperparameters)
    corpus = joined(source.map(Reader(text_options, label_field, task == "regress")))
    if task == "regress":
        return corpus, partial(train_regressor, options=linear_options)
    if corpus.label_sets is not None:
        return corpus, partial(train_multilabel, options=linear_options)
    return corpus, partial(train_linear, options=linear_options)
