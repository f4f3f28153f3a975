"""The public functions for word alignment."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, Unpack

from msgspec import Meta

from nlpcli.arguments import Name, check_arguments
from nlpcli.records.arguments import Data, ReadArguments, create_source
from nlpcli.translation.settings import MAX_ITERATIONS, Algorithm, AlignerConfig
lazy from nlpcli.metrics.links import compute_scores, count_links
lazy from nlpcli.translation.model import Aligner
lazy from nlpcli.translation.parallel import PairArguments, open_pair_input
lazy from nlpcli.translation.tokens import pair_tokens
lazy from nlpcli.translation.training import train


@check_arguments
def train_aligner(
    data: Data | Iterable[tuple[str, str]],
    *,
    algorithm: Algorithm = "hmm",
    iterations: Annotated[int, Meta(ge=1, le=MAX_ITERATIONS)] = AlignerConfig.iterations,
    prior: float | None = None,
    **options: Unpack[PairArguments],
) -> Aligner:
    """Train a word aligner on sentence pairs, as `nlpcli align-train` does.

    Args:
        data: (source, target) tuples of texts or of token lists; "source ||| target" strings; records; a
            path; or a list of two `pathlib.Path`, text files that pair by line.
        algorithm: What a link's position depends on: the previous link, the diagonal, or nothing.
        iterations: The number of EM passes after the initial ones.
        prior: The weight of the prior on a word's translations, in links; by default 4, or less for a small
            vocabulary.
        options: `source_field` and `target_field`, and the options for tokenizing and for reading files.
    """
    settings = AlignerConfig(algorithm, iterations, prior)
    source, text_options = open_pair_input(data, options)
    return train(
        source.map(partial(pair_tokens, options=text_options, fields=source.sides)), settings, source.jobs
    )


@check_arguments
def evaluate_links(
    data: Data,
    *,
    gold: Name | None = None,
    possible: Name | None = None,
    predicted: Name = "links",
    **options: Unpack[ReadArguments],
) -> dict[str, Any]:
    """Return the alignment error rate, precision and recall of word links, as `nlpcli eval links` does.

    Args:
        data: Records with predicted and reference links.
        gold: The field of the sure links; by default "gold", else "gold_links".
        possible: The field of further possible links; without `gold`, by default "possible".
        predicted: The field of the predicted links.
        options: The options for reading files.
    """
    source = create_source(data, options, gold or "gold", possible or "possible")
    return compute_scores(source.map(partial(count_links, gold=gold, possible=possible, predicted=predicted)))
