from tests.contracts import Case
from tests.running import MODELS

TEXTS = [{"text": "red green"}, {"text": "blue"}, {"text": "white black red"}]
PAIRS = [
    {"source": "one", "target": "eins", "translation": "eins"},
    {"source": "five two", "target": "fünf zwei", "translation": "fünf drei"},
    {"source": "six", "target": "sechs", "translation": "sechs"},
]

CASES = [
    Case("neural-train --task lm --dim 4 --epochs 1", "trainer", TEXTS, needs_torch=True, exact=False),
    # It reads and saves as neural-train does, and each start of transformers takes seconds.
    Case("finetune", "other", needs_torch=True),
    Case(
        f"generate --seed 1 -m '{MODELS}/neural-lm-lstm.nlp'",
        "filter",
        TEXTS,
        ("text", "prompt", "stop"),
        needs_torch=True,
    ),
    Case(
        f"translate -m '{MODELS}/translator-attention.nlp'",
        "filter",
        [{"source": pair["source"]} for pair in PAIRS],
        ("translation",),
        needs_torch=True,
    ),
    Case("eval translation", "summary", PAIRS, ("bleu", "chrf", "n"), needs_torch=True),
]
