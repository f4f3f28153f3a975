"""Inputs for the tokenizer's rows, as JSONL: `rare`, or `tokens|sentences TREEBANK`.

`rare` is 10 MB of random words. The others are a treebank's paragraphs, with its tokens or its sentences
as `gold_tokens`.
"""

import json
import random
import string
import sys

from nlpcli.metrics.tokens import TreebankSentence, build_paragraphs
from nlpcli.records import Source


def generate_rare_words():
    generator = random.Random(0)
    for _ in range(30_000):
        words = [
            "".join(generator.choices(string.ascii_lowercase, k=generator.randint(4, 11))) for _ in range(40)
        ]
        yield {"text": " ".join(words) + "."}


def read_treebank(unit, path):
    records = Source([path], keep_conllu=True).records()
    for paragraph in build_paragraphs(
        TreebankSentence.from_conllu(one["text"], one["tokens"], one["conllu"]) for one in records
    ):
        segments = [paragraph.text[start:end] for start, end in getattr(paragraph, unit)]
        yield {"text": paragraph.text, "gold_tokens": segments}


for record in generate_rare_words() if sys.argv[1] == "rare" else read_treebank(*sys.argv[1:]):
    print(json.dumps(record))
