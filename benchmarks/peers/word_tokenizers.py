"""Word tokenizers from JSONL to JSONL: `blingfire|spacy MODE FILE`.

`words` adds tokens. `sentences` writes a record, with its tokens, for each sentence. `segments` puts the
sentences in `tokens`, for `nlpcli eval tokens` to score.
"""

import sys

import orjson


def load_blingfire():
    from blingfire import text_to_sentences, text_to_words

    return lambda text: text_to_words(text).split(), lambda text: text_to_sentences(text).split("\n")


def load_spacy():
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    return (
        lambda text: [token.text for token in nlp.tokenizer(text)],
        lambda text: [sentence.text for sentence in nlp(text).sents],
    )


peer, mode, path = sys.argv[1:]
words, sentences = {"blingfire": load_blingfire, "spacy": load_spacy}[peer]()
tokens = sentences if mode == "segments" else words
with open(path, "rb") as lines:
    for record in map(orjson.loads, lines):
        for text in sentences(record["text"]) if mode == "sentences" else [record["text"]]:
            record["text"], record["tokens"] = text, tokens(text)
            sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
