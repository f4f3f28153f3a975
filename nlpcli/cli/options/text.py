"""The preprocessing options. Each group passes `text_arguments`: those of its options that were given."""

import click

from nlpcli.cli.options.common import Decorator, bundle_options, select_given
from nlpcli.cli.options.types import DocumentFrequency, IntRange
from nlpcli.errors import UsageError
from nlpcli.text.prep import MAX_NGRAM, Names, collapse_names


def _parse_fields(
    context: click.Context, parameter: click.Parameter, fields: tuple[str, ...]
) -> Names | None:
    if "" in fields:
        raise UsageError("--field must not be empty")
    return collapse_names(fields) or None


field_option = click.option(
    "--field",
    metavar="FIELD",
    multiple=True,
    callback=_parse_fields,
    help="The field that holds the text, or a dotted path to it; starts again from it. Repeat it to join "
    "several.  [default: the model's, else text]",
)
"""Passes `field`: None, a name, or a tuple of several names."""

_WORD_OPTIONS: dict[str, Decorator] = {
    "field": field_option,
    "tokenizer": click.option(
        "--tokenizer",
        metavar="NAME",
        help="penn, german, french, spanish, unicode, "
        "whitespace, char, bert, gpt2, a hub owner/name or a tokenizer.json file; "
        "starts again from the text.  [default: the model's, else penn]",
    ),
    "keep_hyphens": click.option("--keep-hyphens", is_flag=True, help="Keep hyphenated words whole."),
    "lower": click.option("--lower", is_flag=True, help="Put tokens in lower case."),
}
_TEXT_OPTIONS: dict[str, Decorator] = {
    **_WORD_OPTIONS,
    "stopwords": click.option(
        "--stopwords",
        metavar="LIST",
        multiple=True,
        help="Drop these words: english, german and so on, or a file with one on each line. May be repeated.",
    ),
    "stem": click.option(
        "--stem",
        metavar="LANG",
        help="Reduce tokens to lower-case Snowball stems: english, german and so on.",
    ),
}
_BAG_OPTIONS: dict[str, Decorator] = {
    **_TEXT_OPTIONS,
    "ngrams": click.option("--ngrams", type=IntRange(1, MAX_NGRAM), help="Count n-grams of 1 to N words."),
    "keep_case": click.option("--keep-case", is_flag=True, help="Leave terms in their letter case."),
    "keep_punctuation": click.option(
        "--keep-punctuation/--drop-punctuation",
        default=None,
        help="Whether punctuation marks count as terms.",
    ),
    "binary": click.option("--binary", is_flag=True, help="Count a term once in a document."),
}


word_options = bundle_options("text_arguments", select_given, _WORD_OPTIONS)
"""For taggers and parsers, which need every word."""
pair_options = bundle_options(
    "text_arguments",
    select_given,
    {name: option for name, option in _WORD_OPTIONS.items() if name != "field"},
)
"""For sentence pairs, whose two fields have options of their own."""
text_options = bundle_options("text_arguments", select_given, _TEXT_OPTIONS)
bag_options = bundle_options("text_arguments", select_given, _BAG_OPTIONS)

min_df_option = click.option(
    "--min-df",
    type=DocumentFrequency(),
    help="Drop terms that are in fewer documents: a number (5) or a fraction (0.01 or 1%).",
)

cutoff_options = bundle_options(
    "cutoffs",
    dict,
    {
        "min_df": min_df_option,
        "max_df": click.option(
            "--max-df",
            type=DocumentFrequency(),
            help="Drop terms that are in more documents: a number (500) or a fraction (0.5 or 50%).",
        ),
        "max_terms": click.option(
            "--max-terms", type=IntRange(), help="Keep only the N most frequent terms."
        ),
    },
)
