from tests.contracts import Case

PAIRS = [
    {"source": "the cat sleeps", "target": "le chat dort"},
    {"source": "the dog sleeps", "target": "le chien dort"},
    {"source": "a red door", "target": "une porte rouge"},
]
LINKED = [{**pair, "gold": "0-0 1-1 2-2", "links": "0-0 1-2"} for pair in PAIRS]
TRAINER = Case("align-train", "trainer", PAIRS)

CASES = [
    TRAINER,
    Case("align", "filter", PAIRS, ("links", "source_tokens", "target_tokens"), model=TRAINER),
    Case("eval links", "summary", LINKED, ("aer", "precision", "recall", "n")),
]
