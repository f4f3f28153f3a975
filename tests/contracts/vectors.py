from tests.contracts import Case

TEXTS = [
    {"text": "Owls hunt at night alone."},
    {"text": 'Cats hunt "night" mice, café mice 👍'},
    {"text": "Owls also hunt voles."},
]
RANKINGS = [
    {"hits": [{"id": "a", "score": 2.0}, {"id": "b", "score": 1.0}], "relevant": ["b"]},
    {"hits": [{"id": 7, "score": 0.5}], "relevant": {"7": 2}},
    {"hits": [], "relevant": ["a"]},
]
TFIDF = Case("tfidf-train", "trainer", TEXTS)
INDEX = Case("index --stem english", "trainer", TEXTS)

CASES = [
    Case("bow", "filter", TEXTS, adds=("bow", "prep")),
    Case("bow --dense --one-hot", "two-pass", TEXTS, adds=("bow", "vector", "one_hot")),
    Case("tfidf", "two-pass", TEXTS, adds=("tfidf",)),
    TFIDF,
    Case("tfidf --top 2", "filter", TEXTS, adds=("tfidf",), model=TFIDF),
    INDEX,
    Case("search --top 2", "filter", TEXTS, adds=("hits",), model=INDEX),
    Case("stats", "summary", TEXTS, adds=("documents", "tokens", "types", "hapaxes", "zipf_exponent")),
    Case("eval ranking --gold relevant", "summary", RANKINGS, adds=("map", "ndcg_10", "n")),
]
