"""gensim's word2vec at its defaults: gensim_word2vec.py skipgram|cbow CORPUS VECTORS EPOCHS SEED"""

import sys

from gensim.models import Word2Vec

algorithm, corpus, vectors, epochs, seed = sys.argv[1:]
model = Word2Vec(
    corpus_file=corpus, sg=algorithm == "skipgram", epochs=int(epochs), seed=int(seed), workers=2
)
model.wv.save_word2vec_format(vectors, binary=True)
