from tests.contracts import Case

TEXTS = [{"text": text} for text in ("cats chase mice", "dogs chase cats", "mice fear cats and dogs")]
WORDS = [{"text": word} for word in ("cats", "dogs - cats + mice", "chase")]
VECTORS = [{"vector": vector} for vector in ([1, 0], [1, 1], [0, 2])]
PAIRS = [
    {"word1": "cats", "word2": word, "score": score} for word, score in (("dogs", 7), ("mice", 5), ("and", 0))
]
QUESTIONS = [{"a": "dogs", "b": "cats", "c": "cats", "d": word} for word in ("mice", "fear", "and")]

# So small a corpus is one job, whose result repeats with any number of threads.
TRAINER = Case("embed-train --min-count 1 --dim 4 --epochs 1", "trainer", TEXTS)

CASES = [
    TRAINER,
    Case("embed-train --algorithm glove --min-count 1 --dim 4", "trainer", TEXTS),
    Case("embed", "filter", TEXTS, adds=("vector", "known"), model=TRAINER),
    Case("neighbors", "filter", WORDS, adds=("hits",), model=TRAINER, exact=False),
    Case("neighbors --top 1", "two-pass", VECTORS, adds=("hits",)),
    Case(
        "eval similarity",
        "summary",
        PAIRS,
        adds=("spearman", "pearson", "n", "oov"),
        model=TRAINER,
        uses_workers=False,
    ),
    Case(
        "eval analogies",
        "summary",
        QUESTIONS,
        adds=("accuracy", "n", "oov"),
        model=TRAINER,
        uses_workers=False,
    ),
]
