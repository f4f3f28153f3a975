from tests.contracts import Case

RECORDS = [
    {"text": "Owls hunt at night.", "year": 2001},
    {"text": "Cats hunt at dusk, café mice 👍", "year": 2002},
    {"text": "Owls also hunt voles.", "year": 2001},
]

CASES = [
    Case(
        "concordance -q hunt", "summary", [record | {"id": "a"} for record in RECORDS], adds=("left", "match")
    ),
    Case("concordance -q hunt --collocates --window 1", "summary", RECORDS, adds=("term", "score")),
    Case("stats --by year --keyness", "summary", RECORDS, adds=("group", "term", "log_ratio")),
    Case("stats --per-record", "filter", RECORDS, adds=("length_words", "letter_fraction")),
]
