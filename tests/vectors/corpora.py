"""Small corpora for tests that call the library."""

import numpy as np

from nlpcli.records import Source
from tests.running import encode_jsonl


def generate_zipfian_documents(count, seed=0, max_length=30):
    """Return `count` token lists shorter than `max_length`, some empty, with Zipfian word frequencies."""
    random = np.random.default_rng(seed)
    return [
        [f"w{rank % 300}" for rank in random.zipf(1.3, random.integers(max_length))] for _ in range(count)
    ]


def create_source(records, directory, batch_bytes=700):
    """Write `records` to `directory`. The small `batch_bytes` gives a small corpus many batches."""
    path = directory / "records.jsonl"
    path.write_bytes(encode_jsonl(records))
    return Source([str(path)], batch_bytes=batch_bytes)


def create_token_source(documents, directory, batch_bytes=700):
    return create_source([{"tokens": tokens} for tokens in documents], directory, batch_bytes)
