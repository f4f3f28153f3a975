"""regex.findall from JSONL to JSONL: `penn FILE` with our tokenizer's pattern, or `simple FILE`."""

import sys
from pathlib import Path

import msgspec
import regex

sys.path.append(str(Path(__file__).parents[2]))

mode, path = sys.argv[1:]
if mode == "penn":
    from tests.text.penn_reference import compile_pattern

    findall = compile_pattern().findall
else:
    findall = regex.compile(r"\w+|[^\w\s]").findall
with open(path, "rb") as lines:
    for record in map(msgspec.json.decode, lines):
        record["tokens"] = findall(record["text"])
        sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
