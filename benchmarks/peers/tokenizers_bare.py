"""The tokenizers library by itself, on JSONL.

`encode HUB_NAME FILE` adds tokens and token_ids, with release 1.0. `train bpe|wordpiece FILE OUT` needs 0.23.
"""

import gc
import sys
from itertools import islice

import msgspec
import tokenizers


def read_records(path):
    with open(path, "rb") as lines:
        yield from map(msgspec.json.decode, lines)


def encode_records(name, path):
    from nlpcli.transformer.hub import fetch_file  # reads the cache with no network call, as on our side

    tokenizer = tokenizers.Tokenizer.from_file(fetch_file(name, "tokenizer.json")).compile()
    get_token = {token_id: token for token, token_id in tokenizer.get_vocab().items()}.__getitem__
    gc.disable()
    records = read_records(path)
    while batch := list(islice(records, 1000)):
        encodings = tokenizer.encode_batch([record["text"] for record in batch], add_special_tokens=False)
        for record, encoding in zip(batch, encodings, strict=True):
            ids = encoding.ids
            record["tokens"], record["token_ids"] = list(map(get_token, ids)), ids
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(batch))


def train_tokenizer(algorithm, path, output_path):
    is_bpe = algorithm == "bpe"
    tokenizer = (
        tokenizers.ByteLevelBPETokenizer() if is_bpe else tokenizers.BertWordPieceTokenizer(lowercase=False)
    )
    tokenizer.train_from_iterator(
        (record["text"] for record in read_records(path)), 30_000, show_progress=False
    )
    tokenizer.save(output_path)


if __name__ == "__main__":
    {"encode": encode_records, "train": train_tokenizer}[sys.argv[1]](*sys.argv[2:])
