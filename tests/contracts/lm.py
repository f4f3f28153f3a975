from tests.contracts import Case

TEXTS = [
    {"text": "The cat climbed the stairs."},
    {"text": "The captain lit the lamp, and the cat slept."},
    {"text": "Marta climbed the tower."},
]
SCORES = [{"logprob": -2.5 * scored, "scored": scored, "oov": 0} for scored in (3, 4, 9)]

TRAIN = Case("ngram-train --smoothing witten-bell", "trainer", TEXTS)

CASES = [
    TRAIN,
    Case("ngram-score", "filter", TEXTS, ("logprob", "perplexity", "oov", "scored"), TRAIN),
    Case(
        "ngram-generate --seed 1",
        "filter",
        TEXTS,
        ("text", "prompt", "stop", "tokens"),
        TRAIN,
        uses_workers=False,
    ),
    Case("eval perplexity", "summary", SCORES, ("perplexity", "n")),
]
