"""NLTK's Viterbi parser with a hand-written grammar.

nltk_parser.py GRAMMAR.txt SENTENCES.jsonl
"""

import math
import sys
from pathlib import Path

import nltk
import orjson

grammar_path, sentences_path = map(Path, sys.argv[1:])
parser = nltk.ViterbiParser(nltk.PCFG.fromstring(grammar_path.read_text(encoding="utf-8")))
for line in sentences_path.read_bytes().splitlines():
    [tree] = parser.parse(orjson.loads(line)["tokens"])
    record = {"tree": tree.pformat(margin=sys.maxsize), "logprob": math.log(tree.prob())}
    sys.stdout.buffer.write(orjson.dumps(record) + b"\n")
