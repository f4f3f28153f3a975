"""BLEU and chrF of a corpus, through sacrebleu."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Annotated, Any

import msgspec
import regex
lazy from sacrebleu.metrics.bleu import BLEU
lazy from sacrebleu.metrics.chrf import CHRF

from nlpcli.errors import DataError
from nlpcli.records.batch import Batch

_References = str | Annotated[list[str], msgspec.Meta(min_length=1)]
TranslationPair = tuple[str, list[str]]
"""A translation and its references."""

_SAMPLE_SIZE = 1000


def read_translation_pairs(
    batch: Batch, gold: str = "target", predicted: str = "translation"
) -> list[TranslationPair]:
    """Return the translation in `predicted` and the references in `gold` of each record of `batch`."""
    references = batch.get_column(gold, _References, "name the references with `gold`")
    translations = batch.get_column(predicted, str, "run translate first, or name the field with `predicted`")
    return [
        (translation, [record_references] if isinstance(record_references, str) else record_references)
        for translation, record_references in zip(translations, references, strict=True)
    ]


def score_translations(
    batches: Iterable[list[TranslationPair]], lower: bool = False, tokenizer: str | None = None
) -> dict[str, Any]:
    """Return sacrebleu's corpus scores, from 0 to 100, for the pairs in `batches`.

    `lower` ignores case. `tokenizer` is BLEU's; by default it depends on the script of the references.
    """
    bleu, chrf, (translations, references) = create_metrics(batches, lower, tokenizer)
    score = bleu.corpus_score(translations, references)
    return {
        "bleu": score.score,
        "chrf": chrf.corpus_score(translations, references).score,
        "brevity_penalty": score.bp,
        "length_ratio": score.ratio,
        "n": len(translations),
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
    }


def create_metrics(
    batches: Iterable[list[TranslationPair]], lower: bool, tokenizer: str | None
) -> tuple[BLEU, CHRF, tuple[list[str], list[Any]]]:
    """Return sacrebleu's metrics for `lower` and `tokenizer`, and `batches` as the arguments they take."""
    corpus = [pair for batch in batches for pair in batch]
    if not corpus:
        raise DataError("the input has no records to evaluate")
    translations = [translation for translation, _ in corpus]
    references: list[Any] = list(zip_longest(*(record_references for _, record_references in corpus)))
    tokenizer = tokenizer or _select_tokenizer("".join(references[0][:_SAMPLE_SIZE]))
    bleu, chrf = BLEU(lowercase=lower, force=True, tokenize=tokenizer), CHRF(lowercase=lower)
    return bleu, chrf, (translations, references)


def _select_tokenizer(text: str) -> str:
    """The default tokenizer splits at spaces, so it would score nearly 0 for a script without them."""
    letter_count = len(regex.findall(r"\p{L}", text))
    han_count = len(regex.findall(r"\p{Han}", text))
    other_count = len(regex.findall(r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]", text))
    if 2 * (han_count + other_count) <= letter_count:
        return "13a"
    return "char" if 10 * other_count > han_count else "zh"
