"""Word alignment of sentence pairs, and the bilingual lexicon that it gives."""
