"""Parquet against JSONL, on the same records."""

from benchmarks.row import Row

WRITE_PARQUET = (
    "python -c 'import sys, pyarrow.json as json, pyarrow.parquet as parquet; "
    'parquet.write_table(json.read_json(sys.argv[1]), "big.parquet")\' $BIG'
)

ROWS = [
    Row(
        "Tokenize big from Parquet",
        "nlpcli tokenize big.parquet > ours.jsonl",
        "ours, from JSONL",
        "nlpcli tokenize $BIG > peer.jsonl",
        goal=1 / 1.3,
        prepare=WRITE_PARQUET,
        runs=7,
    ),
]
