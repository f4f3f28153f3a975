"""Scores tokens and sentences against a reference, by their exact spans in the text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple, Unpack

from nlpcli.arguments import Name, check_arguments, reject_arguments
from nlpcli.errors import DataError, warn
from nlpcli.metrics.precision_recall import compute_precision_recall
from nlpcli.records.arguments import Data
from nlpcli.records.batch import Batch
from nlpcli.text import segment
from nlpcli.text.arguments import FieldArguments, open_text_input
from nlpcli.text.prep import GIVEN, Names, parse_signature

Span = tuple[int, int]
# The text that is searched for the next token after one that does not occur verbatim.
_SEARCH_WINDOW = r"\S{0,100}\s{0,100}\S{0,100}"


class TreebankSentence(NamedTuple):
    """A sentence's `text` and `tokens`, whether it `starts_paragraph`, and whether it has a `space_after`."""

    text: str
    tokens: list[str]
    starts_paragraph: bool = False
    space_after: bool = True

    @classmethod
    def from_conllu(cls, text: str, tokens: list[str], lines: str) -> TreebankSentence:
        """Return the sentence with `text` and `tokens`, whose CoNLL-U source is `lines`."""
        starts_paragraph = re.search(r"(?m)^#\s*new(par|doc)\b", lines) is not None
        rows = [line.split("\t") for line in lines.split("\n") if not line.startswith("#")]
        # The last word, or the multiword token that ends with it.
        last_rows = [row for row in rows if row[0].rpartition("-")[2] == str(len(tokens))]
        return cls(text, tokens, starts_paragraph, not any("SpaceAfter=No" in row[-1] for row in last_rows))


class Paragraph(NamedTuple):
    """A `text`, with the spans of its reference `tokens` and `sentences`."""

    text: str
    tokens: list[Span | None]
    sentences: list[Span]


def build_paragraphs(sentences: Iterable[TreebankSentence]) -> Iterator[Paragraph]:
    """Join a treebank's `sentences` into paragraphs of running text."""
    texts: list[str] = []
    tokens: list[Span | None] = []
    spans: list[Span] = []
    length = 0
    for sentence in sentences:
        if sentence.starts_paragraph and texts:
            yield Paragraph("".join(texts), tokens, spans)
            texts, tokens, spans, length = [], [], [], 0
        text = sentence.text.strip()
        tokens += _shift_spans(locate_tokens(text, sentence.tokens), length)
        spans.append((length, length + len(text)))
        texts.append(text + " " * sentence.space_after)
        length += len(texts[-1])
    if texts:
        yield Paragraph("".join(texts), tokens, spans)


def locate_tokens(text: str, tokens: list[str]) -> list[Span | None]:
    """Return the span of each of `tokens` in `text`, ignoring case; None if absent, as `de` is from `du`."""
    spans: list[Span | None] = []
    position = 0
    for token in filter(None, map(str.strip, tokens)):
        while (
            position < len(text)
            and (text[position].isspace() or not text[position].isprintable())
            and text[position] != token[:1]
        ):
            position += 1
        end = _find_token_end(token, text, position)
        span = None if end is None else (position, end)
        if span is None and spans and spans[-1] is None:
            span = _find_nearby_token(token, text, position)
        spans.append(span)
        position = span[1] if span else position
    warn("a token is not in its text, and counts as wrong", spans.count(None))
    return spans


def _find_token_end(token: str, text: str, position: int) -> int | None:
    if text.startswith(token, position):
        return position + len(token)
    # Lower-casing can lengthen a word, and composing its accents shorten it.
    expected = _fold_word(token)
    ends = (
        range(position + 1, min(position + 3 * len(token), len(text)) + 1)
        if len(token) < 100
        else [position + len(token)]
    )
    return next((end for end in ends if _fold_word(text[position:end]) == expected), None)


def _fold_word(word: str) -> str:
    return unicodedata.normalize("NFD", word.casefold()).replace("’", "'")


def _find_nearby_token(token: str, text: str, position: int) -> Span | None:
    window = re.compile(_SEARCH_WINDOW).match(text, position)
    start = text.find(token, position, window.end() if window else position)
    end = start + len(token)
    is_inside_word = token.isalnum() and (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
    return None if start < 0 or is_inside_word else (start, end)


def count_matches(gold: Sequence[Span | None], predicted: Sequence[Span | None], unit: str) -> Counter[str]:
    """Return the counts of `gold`, `predicted` and common spans of `unit`: "tokens" or "sentences"."""
    correct_count = len(set(gold) & set(predicted) - {None})
    return Counter(
        {f"correct {unit}": correct_count, f"gold {unit}": len(gold), f"predicted {unit}": len(predicted)}
    )


def compute_scores(counts: Counter[str]) -> dict[str, float | int]:
    """Return the record of `eval tokens` for `counts`, a sum of `count_matches` results."""
    if not counts["gold tokens"]:
        raise DataError("no reference tokens to score against")
    record: dict[str, float | int] = {}
    for unit, prefix in (("tokens", ""), ("sentences", "sentence_")):
        correct_count, gold, predicted = (
            counts[f"{kind} {unit}"] for kind in ("correct", "gold", "predicted")
        )
        if gold:
            for name, score in compute_precision_recall(correct_count, predicted, gold).items():
                record[prefix + name] = score
            record["sentences" if prefix else "n"] = gold
    return record


def compare_tokenizer(
    treebank: Iterable[TreebankSentence], tokenizer: str, keep_hyphens: bool
) -> Counter[str]:
    """Return the match counts on `treebank` of `tokenizer`, with `keep_hyphens`, and of the splitter."""
    counts: Counter[str] = Counter()
    for paragraph in build_paragraphs(treebank):
        words = segment.word_spans([paragraph.text], tokenizer, keep_hyphens).pairs(0)
        counts += count_matches(paragraph.tokens, _drop_whitespace_spans(paragraph.text, words), "tokens")
        counts += count_matches(
            paragraph.sentences, segment.sentence_spans([paragraph.text], tokenizer).pairs(0), "sentences"
        )
    return counts


class TokenPrediction(NamedTuple):
    """A record's `text`, its `gold` tokens, and the spans of its `predicted` tokens."""

    text: str
    gold: list[str]
    predicted: Sequence[Span | None]


def compare_predictions(predictions: Iterable[TokenPrediction]) -> Counter[str]:
    """Return the match counts of `predictions`."""
    counts: Counter[str] = Counter()
    for text, gold, predicted in predictions:
        counts += count_matches(locate_tokens(text, gold), _drop_whitespace_spans(text, predicted), "tokens")
    return counts


def _shift_spans(spans: Iterable[Span | None], offset: int) -> list[Span | None]:
    return [span and (span[0] + offset, span[1] + offset) for span in spans]


def _drop_whitespace_spans(text: str, spans: Iterable[Span | None]) -> list[Span | None]:
    return [span for span in spans if span is None or text[span[0] : span[1]].strip()]


@check_arguments
def evaluate_tokens(
    data: Data,
    *,
    gold: Name | None = None,
    predicted: Name | None = None,
    tokenizer: Literal["penn", "unicode", "whitespace", "char", "german", "french", "spanish"] | None = None,
    keep_hyphens: bool = False,
    **options: Unpack[FieldArguments],
) -> dict[str, float | int]:
    """Score tokens and sentences by their exact spans, as `nlpcli eval tokens` does.

    Args:
        data: Tokenized records with reference tokens, or a CoNLL-U treebank.
        gold: The field of the reference tokens; by default "gold_tokens".
        predicted: The field of the predicted tokens; by default "tokens".
        tokenizer: The tokenizer to run on a treebank's text; by default "penn".
        keep_hyphens: Keep hyphenated words whole in a treebank's text.
        options: The `field` of the text, and the options for reading files.
    """
    source, text_options = open_text_input(
        data, {**options, "tokenizer": tokenizer, "keep_hyphens": keep_hyphens}
    )

    def read_items(batch: Batch) -> list[Any]:
        if not (gold or predicted) and batch.has_field("conllu") and not batch.contains_field("gold_tokens"):
            return _read_sentences(batch, text_options.field or "text")
        return _read_predictions(batch, gold or "gold_tokens", predicted or "tokens", text_options.field)

    groups = groupby(chain.from_iterable(source.replace(keep_conllu=True).map(read_items)), type)
    item_type, items = next(groups, (None, iter(())))
    if item_type is None:
        raise DataError("no records to score")
    if item_type is TreebankSentence:
        counts = compare_tokenizer(items, tokenizer or "penn", keep_hyphens)
    else:
        reason = "is for a treebank, but these records have been tokenized"
        reject_arguments(reason, tokenizer=tokenizer, keep_hyphens=keep_hyphens)
        counts = compare_predictions(items)
    if next(groups, None):
        raise DataError("the input mixes a treebank with tokenized records; score them separately")
    return compute_scores(counts)


def _read_sentences(batch: Batch, field: Names) -> list[TreebankSentence]:
    hint = 'each sentence needs its "# text = " line'
    texts = batch.get_column(field, str, hint) if isinstance(field, str) else batch.get_texts(field)
    columns = texts, batch.get_column("tokens", list[str]), batch.get_column("conllu", str)
    return list(map(TreebankSentence.from_conllu, *columns, strict=True))


def _read_predictions(batch: Batch, gold: str, predicted: str, field: Names | None) -> list[TokenPrediction]:
    references = batch.get_column(gold, list[str], "pipe records with tokens of your own through tokenize")
    predictions = batch.get_column(predicted, list[str], "name it with `predicted`")
    # Without a text, the spans are those in the concatenated reference tokens.
    has_text = field is not None or batch.has_field("text")
    texts = batch.get_texts(field or "text") if has_text else list(map("".join, references))
    prefix = predicted.removesuffix("tokens")
    if has_text and predicted.endswith("tokens") and batch.has_field(prefix + "spans"):
        spans: list[Any] = batch.get_column(prefix + "spans", list[tuple[int, int]])
    else:
        steps = parse_signature(batch.get_uniform_value(prefix + "prep") or GIVEN)[0]
        if steps.stem or steps.stopwords or steps.tokenizer not in (GIVEN, *segment.TOKENIZERS):
            raise DataError(f"tokens prepared as {steps} cannot be found in the text; tokenize with `spans`")
        spans = list(map(locate_tokens, texts, predictions, strict=True))
    return list(map(TokenPrediction, texts, references, spans, strict=True))
