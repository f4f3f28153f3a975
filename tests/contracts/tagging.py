from tests.contracts import Case

TAGGED = [
    {"tokens": ["The", "cat", "slept", "."], "tags": ["DT", "NN", "VBD", "."]},
    {"tokens": ["Marta", "lit", "the", "lamp", "."], "tags": ["NNP", "VBD", "DT", "NN", "."]},
    {"tokens": ["Owls", "hunt"], "tags": ["NNS", "VBP"]},
]
TEXTS = [{"text": "The cat slept. Marta lit the lamp."}, {"text": "Owls hunt."}, {"text": "Zorblat left."}]
PREDICTIONS = [{**record, "gold_tags": sorted(record["tags"])} for record in TAGGED]

CASES = [
    Case("tag-train", "trainer", TAGGED),
    Case("tag --confidence", "filter", TEXTS, ("tokens", "tags", "confidence", "unknown")),
    Case("eval tags", "summary", PREDICTIONS, ("accuracy", "n", "by_tag", "confusions")),
]
