"""Usage: rensa_dedup.py FILE. Writes the records of a JSONL file without near duplicates."""

import sys

import orjson
from rensa import RMinHash, RMinHashLSH

index = RMinHashLSH(threshold=0.8, num_perm=128, num_bands=16)
kept = []
with open(sys.argv[1], "rb") as lines:
    for line in lines:
        words = orjson.loads(line)["text"].lower().split()
        signature = RMinHash(num_perm=128, seed=42)
        signature.update([" ".join(words[start : start + 5]) for start in range(max(len(words) - 4, 1))])
        if all(signature.jaccard(kept[key]) < 0.8 for key in index.query(signature)):
            index.insert(len(kept), signature)
            kept.append(signature)
            sys.stdout.buffer.write(line)
