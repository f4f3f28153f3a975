"""eflomal_align.py PAIRS.jsonl: the records again, with the links that both directions found."""

import json
import sys
import tempfile
from pathlib import Path

import eflomal

records = [json.loads(line) for line in Path(sys.argv[1]).read_text(encoding="utf-8").split("\n") if line]
with tempfile.TemporaryDirectory() as directory:
    forward, reverse = Path(directory, "forward"), Path(directory, "reverse")
    eflomal.Aligner().align(
        [record["source"].lower() for record in records],
        [record["target"].lower() for record in records],
        links_filename_fwd=str(forward),
        links_filename_rev=str(reverse),
    )
    directions = [path.read_text().splitlines() for path in (forward, reverse)]
for record, one, other in zip(records, *directions, strict=True):
    print(json.dumps(record | {"links": " ".join(sorted(set(one.split()) & set(other.split())))}))
