from tests.contracts import Case

RECORDS = [{"text": text} for text in ("A cat sat.", "A dog ran.", "A cat sat.", "a dog ran")]

CASES = [
    Case("dedup", "summary", RECORDS),
    Case(
        "dedup --near --mark",
        "summary",
        [{"_id": index} | record for index, record in enumerate(RECORDS)],
        adds=("duplicate_of",),
    ),
    Case(
        "chunk --size 2 --overlap 1", "summary", [record | {"id": "a"} for record in RECORDS], adds=("chunk",)
    ),
]
