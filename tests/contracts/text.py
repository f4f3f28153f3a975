from tests.contracts import Case

TEXTS = [
    {"text": "Owls don't hunt by day. Cats do!"},
    {"text": "Café №5 👍"},
    {"text": "owls hunt, cats hunt"},
]
TOKENIZED = [
    {"text": "It's fine.", "gold_tokens": ["It", "'s", "fine", "."], "tokens": ["It's", "fine", "."]},
    {"text": "Yes", "gold_tokens": ["Yes"], "tokens": ["Yes"]},
    {"text": "No way", "gold_tokens": ["No", "way"], "tokens": ["No", "way"]},
]

CASES = [
    Case("tokenize", "filter", TEXTS, adds=("tokens", "prep")),
    Case("tokenize --spans --stem english --stopwords english", "filter", TEXTS, adds=("tokens", "spans")),
    Case("subword-train --vocab-size 260", "summary", TEXTS, adds=("model", "pre_tokenizer")),
    Case("eval tokens", "summary", TOKENIZED, adds=("precision", "recall", "f1", "n")),
]
