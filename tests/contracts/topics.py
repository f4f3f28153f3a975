from tests.contracts import Case

TEXTS = [
    {"text": "Owls hunt mice at night, and owls hunt voles."},
    {"text": 'Bake the "café" bread with flour and yeast 👍'},
    {"text": "Cats hunt mice at night."},
    {"text": "Yeast makes bread rise."},
]
LDA = Case("topics-train --topics 2", "trainer", TEXTS)

CASES = [
    LDA,
    Case("topics-train --algorithm lda-vb --topics 2 --batch-size 2", "trainer", TEXTS),
    Case("topics", "filter", TEXTS, adds=("topics",), model=LDA),
    Case("eval topics", "summary", TEXTS, adds=("npmi", "perplexity", "n"), model=LDA),
]
