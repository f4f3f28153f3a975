"""kenlm_text.py FILE.jsonl: each text in lower case, with spaces between its words and marks."""

import json
import re
import sys

with open(sys.argv[1], encoding="utf-8") as records:
    for record in records:
        print(*re.findall(r"\w+|[^\w\s]", json.loads(record)["text"].lower()))
