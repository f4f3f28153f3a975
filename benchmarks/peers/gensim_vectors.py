"""Uses a word2vec file: gensim_vectors.py neighbors VECTORS WORDS | analogies VECTORS QUESTIONS"""

import sys
from pathlib import Path

import orjson
from gensim.models import KeyedVectors

job, path, queries = sys.argv[1:]
vectors = KeyedVectors.load_word2vec_format(path, binary=path.endswith(".bin"))
if job == "analogies":
    print(orjson.dumps({"accuracy": vectors.evaluate_word_analogies(queries)[0]}).decode())
else:
    for word in Path(queries).read_text(encoding="utf-8").split():
        hits = [{"id": neighbor, "score": score} for neighbor, score in vectors.most_similar(word)]
        print(orjson.dumps({"text": word, "hits": hits}).decode())
