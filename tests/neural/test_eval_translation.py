import math

import pytest

from nlpcli.errors import DataError
from tests.neural.helpers import run_command

pytestmark = pytest.mark.reference


def evaluate_pairs(*pairs, options=""):
    return run_command(
        f"eval translation {options}", records=[{"translation": item, "target": own} for item, own in pairs]
    ).record


def test_bleu_matches_formula():
    result = evaluate_pairs(("a b c d x", "a b c d e f"))
    assert result["bleu"] == pytest.approx(
        100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    )
    assert (result["n"], result["length_ratio"]) == (1, 5 / 6)
    assert "tok:13a" in result["bleu_signature"]


def test_chrf_matches_formula():
    # Unigrams and bigrams only, with precision 1 and recalls of 2/3 and 1/2.
    recall = (2 / 3 + 1 / 2) / 2
    assert evaluate_pairs(("ab", "abc"))["chrf"] == pytest.approx(100 * 5 * recall / (4 + recall))


def test_any_of_a_records_references_may_match():
    result = evaluate_pairs(("a b c d", ["w x y z", "a b c d"]), ("E f g h", "e f g h"), options="--lower")
    assert (result["bleu"], result["chrf"]) == pytest.approx((100, 100))


@pytest.mark.parametrize(
    ("text", "tokenizer"), [("今天天气很好", "zh"), ("今日はいい天気です", "char"), ("วันนี้อากาศดี", "char")]
)
def test_scripts_without_spaces_use_another_tokenizer(text, tokenizer):
    result = evaluate_pairs((text[:-1], text))
    assert result["bleu"] > 70
    assert f"tok:{tokenizer}" in result["bleu_signature"]


def test_missing_fields_and_no_records_are_errors():
    with pytest.raises(DataError, match="run translate first"):
        run_command("eval translation", records=[{"target": "a"}])
    with pytest.raises(DataError, match="no records"):
        evaluate_pairs()
