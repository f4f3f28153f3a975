"""Usage: re_concordance.py WORD FILE. Writes a JSON line for each occurrence of WORD."""

import re
import sys

import orjson

pattern = re.compile(rf"\b{re.escape(sys.argv[1])}\b", re.IGNORECASE)
with open(sys.argv[2], "rb") as lines:
    for record in map(orjson.loads, lines):
        text = record.pop("text")
        for match in pattern.finditer(text):
            start, end = match.span()
            context = {"left": text[max(0, start - 40) : start], "right": text[end : end + 40]}
            sys.stdout.buffer.write(
                orjson.dumps(record | context | {"match": match[0], "offset": start}) + b"\n"
            )
