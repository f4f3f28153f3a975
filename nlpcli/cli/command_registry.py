"""Every command, by job, with the module that defines it. A module is imported only when it is needed."""

COMMANDS = {
    "Text": {
        "tokenize": "commands.tokenize",
        "subword-train": "commands.subwords",
        "stats": "commands.stats",
        "concordance": "commands.concordance",
        "convert": "commands.files",
        "chunk": "commands.chunk",
        "dedup": "commands.dedup",
        "split": "commands.files",
    },
    "Vectors and search": {
        "bow": "commands.vectors",
        "tfidf": "commands.vectors",
        "tfidf-train": "commands.vectors",
        "index": "commands.search",
        "search": "commands.search",
    },
    "Classes": {
        "nb-train": "commands.classify_train",
        "nb-classify": "commands.classify",
        "linear-train": "commands.classify_train",
        "classify": "commands.classify",
        "langid-train": "commands.langid",
        "langid": "commands.langid",
    },
    "Language models": {
        "ngram-train": "commands.lm",
        "ngram-score": "commands.lm",
        "ngram-generate": "commands.lm",
    },
    "Tags and trees": {
        "tag-train": "commands.tagging",
        "tag": "commands.tagging",
        "parse-train": "commands.parsing",
        "parse": "commands.parsing",
    },
    "Topics": {
        "topics-train": "commands.topics",
        "topics": "commands.topics",
    },
    "Alignment": {
        "align-train": "commands.alignment",
        "align": "commands.alignment",
    },
    "Meaning": {
        "attend": "commands.attention",
        "embed-train": "commands.embeddings",
        "embed": "commands.embeddings",
        "neighbors": "commands.embeddings",
    },
    "Neural": {
        "neural-train": "commands.neural_train",
        "finetune": "commands.neural_train",
        "generate": "commands.generate",
        "translate": "commands.translate",
    },
    "Any job": {
        "eval": "commands.evaluate",
        "info": "commands.models",
        "export": "commands.models",
        "merge": "commands.merge",
    },
}

MEASURES = {
    "Measures": {
        "labels": "eval.labels",
        "regression": "eval.regression",
        "tags": "eval.tags",
        "trees": "eval.trees",
        "tokens": "eval.tokens",
        "perplexity": "eval.perplexity",
        "ranking": "eval.ranking",
        "topics": "eval.topics",
        "similarity": "eval.vectors",
        "analogies": "eval.vectors",
        "links": "eval.links",
        "translation": "eval.translation",
    },
}
