"""`tokenize`."""

from typing import Any

import click

from nlpcli.cli.base import define_command
from nlpcli.cli.options.common import cluster_input_options, filter_output_options, reject_options
from nlpcli.cli.options.text import text_options
from nlpcli.records import Sink, Source
from nlpcli.records.formats.extras import exclude_numpy
from nlpcli.text.api import tokenize_texts

_TOKENS_ONLY = ("text", "conllu", "conll")


@define_command(
    'echo "Dr. Lee doesn\'t mind. Do you?" | nlpcli tokenize --sentences',
    "nlpcli tokenize --stem english --stopwords english --to text book.txt",
    "nlpcli tokenize --tokenizer bert --spans train.jsonl",
)
@click.option("--sentences", is_flag=True, help="Write a record for each sentence.")
@click.option("--spans", is_flag=True, help="Add each token's [start, end) in the text, in code points.")
@text_options
@filter_output_options(*_TOKENS_ONLY)
@cluster_input_options
def tokenize(
    source: Source, sink: Sink, text_arguments: dict[str, Any], sentences: bool, spans: bool
) -> None:
    """Split text into words, sentences or subwords.

    Adds `tokens`, which are verbatim substrings of the text unless --lower or --stem changes them, and
    `prep`, which names the steps. A subword tokenizer adds `token_ids` too. With --sentences, `text`
    becomes the sentence, `sentence` counts from 0 and `offset` is its start in the document.

    The penn tokenizer splits off punctuation and clitics, and keeps abbreviations, numbers, URLs and
    emoji whole. unicode follows UAX #29, whitespace splits at white space, and char gives graphemes.
    --to text writes the tokens with a space between them.
    """
    if sink.format in _TOKENS_ONLY:
        reject_options(f"adds a field, which --to {sink.format} does not show", "spans")
    join_tokens = sink.format == "text"
    exclude_numpy()
    sink.write_stream(
        tokenize_texts(source, sentences=sentences, spans=spans, join_tokens=join_tokens, **text_arguments)
    )
