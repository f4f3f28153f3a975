"""`nb-train` and `linear-train`."""

from typing import Any

import click
import msgspec

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import (
    cluster_input_options,
    input_options,
    label_option,
    reject_options,
    seed_option,
    select_given,
)
from nlpcli.cli.options.model import model_output_option, save_model
from nlpcli.cli.options.scale import counts_only_option
from nlpcli.cli.options.text import bag_options, min_df_option
from nlpcli.cli.options.types import FloatRange, IntRange, create_choice
from nlpcli.records import Sink, Source
lazy from nlpcli.classify.api import cross_validate_classifier, train_classifier


class ClassValues(click.ParamType[Any]):
    """One of `keywords`, or a number for each class: `pos=2,neg=1`, or a JSON object."""

    name = "numbers by class"

    def __init__(self, *keywords: str) -> None:
        self.keywords = keywords

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the keyword or the dict in `value`. Errors name the option `param` of `ctx`."""
        if value.lower() in self.keywords:
            return value.lower()
        try:
            if value.lstrip().startswith("{"):
                pairs = list(msgspec.json.decode(value, type=dict[str, float]).items())
            else:
                items = [item.rpartition("=") for item in value.split(",")]
                pairs = [(name.strip(), float(number)) for name, _, number in items]
        except ValueError:
            pairs = []
        class_values = dict(pairs)
        if not pairs or "" in class_values:
            self.fail(f"give {' or '.join(self.keywords)}, or LABEL=NUMBER,LABEL=NUMBER,...", param, ctx)
        if len(class_values) < len(pairs):
            self.fail("name each class once", param, ctx)
        return class_values


folds_option = click.option(
    "--folds",
    type=IntRange(2),
    metavar="K",
    help="Cross-validate on K stratified folds, and print the scores. A model is then made only with -o.",
)


def _train_and_save(source: Source, output: str | None, **options: Any) -> None:
    if "folds" not in options:
        return save_model(train_classifier(source, **options), output)
    reject_options("makes no model for --folds to score", "counts_only")
    if output is None:
        return Sink().write_records([cross_validate_classifier(source, **options)])
    model = train_classifier(source, **options)
    # The per-class scores replace the number of classes.
    return save_model(model, output, **model.summarize() | (model.validation_scores or {}))


@define_command(
    "nlpcli nb-train train.jsonl -o reviews.nlp",
    "nlpcli nb-train --variant complement --ngrams 2 --binary --folds 5 train.jsonl",
    "nlpcli nb-train --priors spam=0.1,ham=0.9 mail/ -o mail.nlp",
)
@click.option(
    "--variant",
    type=create_choice("multinomial", "bernoulli", "complement", "dirichlet"),
    default="multinomial",
    help="The generative model of a class's documents.",
)
@click.option(
    "--alpha",
    type=FloatRange(0, 1e9),
    default=0.5,
    metavar="X",
    help="Added to every count; 1 is Laplace's rule.",
)
@click.option(
    "--priors",
    type=ClassValues("counted", "uniform"),
    metavar="PRIORS",
    help="counted, uniform, or such as pos=0.4,neg=0.6.  [default: counted; for complement, uniform]",
)
@counts_only_option
@folds_option
@seed_option()
@label_option
@bag_options
@model_output_option
@cluster_input_options
def nb_train(source: Source, output: str | None, text_arguments: dict[str, Any], **values: Any) -> None:
    """Train a naive Bayes classifier.

    Reads `label`, and `bow`, else `tokens`, else `text`. Memory follows the vocabulary, not the corpus.

    multinomial is the textbook model of word counts. bernoulli models whether each term is present or
    absent. complement scores a class by how badly all the others fit, which suits classes of unequal
    size. dirichlet is the fully Bayesian posterior predictive, in which a repeated word weighs less.
    """
    _train_and_save(source, output, algorithm="nb", **text_arguments, **select_given(**values))


@define_command(
    "nlpcli linear-train train.jsonl -o reviews.nlp",
    "nlpcli linear-train --algorithm logistic --class-weights balanced --folds 5 train.jsonl",
    "nlpcli embed -m vectors.nlp train.jsonl | nlpcli linear-train -o dense.nlp",
    "nlpcli linear-train --task regress --label-field stars sample_data/reviews-rated.jsonl -o stars.nlp",
    "nlpcli linear-train --label-field aspects sample_data/reviews-rated.jsonl -o aspects.nlp",
)
@click.option(
    "--task",
    type=create_choice("classify", "regress"),
    default="classify",
    help="Predict a label or a list of labels; or a number, by ridge regression.",
)
@click.option(
    "--algorithm",
    type=create_choice("svm", "logistic", "nbsvm"),
    help="The kind of classifier.  [default: nbsvm; for vectors, svm]",
)
@click.option(
    "-C",
    "--cost",
    type=FloatRange(1e-6, 1e6),
    metavar="C",
    help="The cost of errors: more fits the training data more closely.  "
    "[default: 3; for logistic, 50; for regress, tuned]",
)
@click.option(
    "--class-weights",
    type=ClassValues("balanced"),
    metavar="WEIGHTS",
    help="How much each class's records count: balanced, or such as spam=3.  [default: 1 each]",
)
@min_df_option
@folds_option
@seed_option()
@label_option
@bag_options
@model_output_option
@input_options
def linear_train(source: Source, output: str | None, text_arguments: dict[str, Any], **values: Any) -> None:
    """Train a linear classifier or regressor, the most accurate kind.

    Reads `label`, and the first that the records have of `vector`, `tfidf`, `bow`, `tokens` and `text`.
    From tokens or text, the features are the tf-idf of words and bigrams; --ngrams 1 leaves out bigrams.

    svm is a support vector machine and logistic is logistic regression, each class against the rest.
    nbsvm is an SVM whose terms are scaled by their naive Bayes log-count ratios. Probabilities are
    calibrated on held-out records, and the final model learns from all of them.

    If labels are lists, the model predicts lists, with thresholds that are tuned on held-out records.
    """
    _train_and_save(source, output, **text_arguments, **select_given(**values))
