"""Runs a command's job through the Python API, and writes nothing: python library.py COMMAND FILE [MODEL]"""

import sys
from collections import deque

import nlpcli

# For each command without a model: its function, and the arguments that the command implies.
FUNCTIONS = {
    "tokenize": ("tokenize_texts", {}),
    "stats": ("compute_statistics", {}),
    "convert": ("read_records", {}),
    "bow": ("compute_bow", {}),
    "subword-train": ("train_tokenizer", {}),
    "tfidf-train": ("train_tfidf_model", {}),
    "index": ("build_index", {}),
    "nb-train": ("train_classifier", {"algorithm": "nb"}),
    "linear-train": ("train_classifier", {}),
    "ngram-train": ("train_language_model", {}),
    "tag-train": ("train_tagger", {}),
    "topics-train": ("train_topic_model", {}),
    "align-train": ("train_aligner", {}),
    "embed-train": ("train_embeddings", {}),
}
# For each command that applies a model: its default model.
DEFAULT_MODELS = {"tag": "en-penn", "parse": "en-parser"} | dict.fromkeys(
    ("tfidf", "search", "nb-classify", "classify", "ngram-score", "topics", "align", "embed")
)


def main(command: str, path: str, model: str | None = None) -> None:
    """Run the job of `command` on the file `path`, with `model` if it applies one."""
    if command in FUNCTIONS:
        name, arguments = FUNCTIONS[command]
        result = getattr(nlpcli, name)(path, **arguments)
    else:
        result = nlpcli.load_model(model or DEFAULT_MODELS[command]).apply(path)
    if hasattr(result, "__next__"):
        deque(result, maxlen=0)


if __name__ == "__main__":
    main(*sys.argv[1:])
