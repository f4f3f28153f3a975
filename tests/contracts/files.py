from tests.contracts import Case

RECORDS = [{"text": f"Document {index}.", "label": "ab"[index % 2]} for index in range(6)]

CASES = [
    Case("convert", "filter", RECORDS),
    Case("split", "two-pass", RECORDS, adds=("part",)),
    Case("info", "other"),
    Case("export", "other"),
]
