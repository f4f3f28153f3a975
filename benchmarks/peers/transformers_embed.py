"""Mean-pooled unit vectors, in batches sorted by length: transformers_embed.py MODEL < JSONL > JSONL"""

import sys

import orjson
import torch
from transformers import AutoModel, AutoTokenizer

BATCH_SIZE = 32

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModel.from_pretrained(sys.argv[1])
records = [orjson.loads(line) for line in sys.stdin.buffer]
sequences = tokenizer([record["text"] for record in records])["input_ids"]
order = sorted(range(len(records)), key=lambda index: len(sequences[index]))
with torch.inference_mode():
    for start in range(0, len(order), BATCH_SIZE):
        indices = order[start : start + BATCH_SIZE]
        padded = tokenizer.pad({"input_ids": [sequences[index] for index in indices]}, return_tensors="pt")
        sums = (model(**padded).last_hidden_state * padded["attention_mask"][..., None]).sum(1)
        for index, vector in zip(indices, torch.nn.functional.normalize(sums).numpy(), strict=True):
            records[index]["vector"] = vector
for record in records:
    sys.stdout.buffer.write(
        orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    )
