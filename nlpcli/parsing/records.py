"""Converts parses to the fields of records, and reads those fields back."""

from collections import defaultdict
from typing import Any

from nlpcli.errors import warn
from nlpcli.parsing.defaults import MAX_LENGTH
from nlpcli.parsing.parser import Parse, Parser
from nlpcli.records.batch import ABSENT, Batch
from nlpcli.records.trees import escape_token, replace_words
from nlpcli.text.sentences import SentenceBatch

# JSON has no infinity.
LOG_OF_ZERO = -1e308


def parse_sentences(
    parser: Parser,
    sentences: SentenceBatch,
    best: int | None = None,
    use_tags: bool = False,
    max_length: int = MAX_LENGTH,
) -> Batch:
    """Return a record for each of `sentences`, with its tree from `parser`.

    `best`, `use_tags` and `max_length` are those of `ParserModel.apply`.
    """
    batch, token_ids = sentences.split_records()[:2]
    tokens = token_ids.to_lists()
    tags = (
        batch.get_token_values("tags", hint="`use_tags` needs it: run `nlpcli tag` first")
        if use_tags
        else None
    )
    leaves = None
    if token_ids.preprocessing.lower:
        # A lower-case model parses lower-cased words, but the leaves are the record's own tokens.
        prefixed = batch.prefix + "tokens"
        leaves = batch.get_column(prefixed if batch.has_field(prefixed) else "tokens", list[str])
    columns: dict[str, list[Any]] = defaultdict(list)
    for index, words in enumerate(tokens):
        parse = parser.parse(words, tags[index] if tags else None, best or 1, max_length)
        if leaves:
            _restore_leaves(parse, leaves[index])
        # Trees are serialized immediately, because thousands per sentence would exhaust memory.
        columns["tree"].append(str(parse.tree))
        columns["logprob"].append(max(parse.logprob, LOG_OF_ZERO))
        if parser.is_exhaustive:
            columns["sentence_logprob"].append(max(parse.sentence_logprob, LOG_OF_ZERO))
        columns["oov"].append(parser.count_unknown_words(words))
        columns["fallback"].append(parse.fallback or ABSENT)
        if best:
            columns["parses"].append(
                [{"tree": str(tree), "logprob": logprob} for tree, logprob in parse.best]
            )
    fallback_count = len(tokens) - columns["fallback"].count(ABSENT)
    warn('a sentence got a fallback tree; the field "fallback" gives the reason', fallback_count)
    return batch.answer(columns)


def _restore_leaves(parse: Parse, tokens: list[str]) -> None:
    for tree in [tree for tree, _ in parse.best] or [parse.tree]:
        replace_words(tree, map(escape_token, tokens))


def get_output_trees(batch: Batch) -> list[list[str]]:
    """Return the trees to render for each record of `batch`: its `parses`, or else its `tree`."""
    trees = batch.get_column("tree", str)
    if not batch.has_own_field("parses"):
        return [[tree] for tree in trees]
    ranked = batch.get_column("parses", list[dict[str, Any]])
    return [
        [str(parse.get("tree")) for parse in parses] or [tree]
        for tree, parses in zip(trees, ranked, strict=True)
    ]
