"""The maximum absolute difference between two files in a field: largest_difference.py FIELD JSONL JSONL"""

import sys
from pathlib import Path

import numpy as np
import orjson

field, *paths = sys.argv[1:]
ours, theirs = (
    [orjson.loads(line)[field] for line in Path(path).read_bytes().splitlines()] for path in paths
)
print(f"{np.abs(np.array(ours) - np.array(theirs)).max():.0e}")
