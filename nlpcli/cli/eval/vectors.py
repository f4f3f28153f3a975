"""`eval similarity` and `eval analogies`."""

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import input_options, output_options
from nlpcli.cli.options.model import model_option
from nlpcli.cli.options.types import IntRange
from nlpcli.records import Sink, Source
lazy from nlpcli.embeddings.api import evaluate_analogies, evaluate_similarity


@define_command(
    "nlpcli eval similarity -m vectors.nlp word-pairs.tsv", "nlpcli eval similarity -m minilm word-pairs.tsv"
)
@model_option("Word vectors in any format that embed reads, or a transformer.")
@click.option("--gold", metavar="FIELD", help="The field or column that holds the score.  [default: score]")
@output_options()
@input_options
def similarity(source: Source, sink: Sink, model: str, gold: str | None) -> None:
    """Score vectors by the correlation of their cosines with gold similarities.

    Each line has two words and a score, as in WordSim-353 and SimLex-999; a record has `word1`, `word2` and
    `score`. With a transformer the two may be sentences. Case is ignored in word vectors, and pairs with an
    unknown word are skipped and counted in `oov`.
    """
    sink.write_records([evaluate_similarity(source, model=model, gold=gold)])


@define_command("nlpcli eval analogies -m vectors.nlp analogies.txt --to table")
@model_option("Word vectors in any format that embed reads.")
@click.option("--max-words", type=IntRange(), default=300_000, help="Use only the model's first N words.")
@output_options()
@input_options
def analogies(source: Source, sink: Sink, model: str, max_words: int) -> None:
    """Score word vectors on analogies, overall and by section.

    Each line "a b c d" asks: a is to b as c is to what? A line ": name" starts a section. A record has `a`,
    `b`, `c`, `d` and optionally `section`. The prediction is the word nearest to b - a + c, other than those
    three. Case is ignored, and questions with an unknown word are skipped and counted in `oov`.
    """
    sink.write_records([evaluate_analogies(source, model=model, max_words=max_words)])
