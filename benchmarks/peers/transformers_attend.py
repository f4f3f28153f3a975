"""The last layer's attention, as the mean of its heads: transformers_attend.py MODEL < TEXT > JSONL"""

import sys

import orjson
import torch
from transformers import AutoModel, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModel.from_pretrained(sys.argv[1], attn_implementation="eager")
with torch.inference_mode():
    for line in sys.stdin:
        encoded = tokenizer(line.rstrip("\n"), return_tensors="pt")
        attention = model(**encoded, output_attentions=True).attentions[-1][0].mean(0)
        print(orjson.dumps({"pieces": encoded.tokens(), "attention": attention.tolist()}).decode())
