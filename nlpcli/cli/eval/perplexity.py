"""`eval perplexity`."""

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import field_name_option, input_options, output_options
from nlpcli.metrics.perplexity import evaluate_perplexity
from nlpcli.records import Sink, Source


@define_command("nlpcli ngram-score -m lm.nlp book.txt | nlpcli eval perplexity")
@field_name_option("--predicted", "logprob", "the log probability: after ngram-score --as a, a_logprob")
@output_options()
@input_options
def perplexity(source: Source, sink: Sink, predicted: str) -> None:
    """Sum up the scores of ngram-score over a corpus.

    The perplexity is per token, with unknown tokens and each end of sequence counted; `n` is their number.
    Only models with the same tokens and vocabulary can be compared by it.
    """
    sink.write_records([evaluate_perplexity(source, predicted=predicted)])
