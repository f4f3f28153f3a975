"""The fuzz targets: for each reader a valid file, its mutation function, and the commands that read it."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.contracts import Case
from tests.robustness import mutations
from tests.running import MODELS, SAMPLES, encode_jsonl
from tests.test_contract import CASES


class Target(NamedTuple):
    seed: bytes | str
    """The valid file, or the command that writes it. In commands, {} is the file."""
    commands: list[str]
    mutate: Callable = mutations.mutate_bytes
    suffix: str = ""
    trainer: Case | None = None
    """The case that trains the commands' {model}."""
    needs_torch: bool = False


TEXT = "The cats chase mice. A dog saw the cat sleep, and owls hunt! bake bread a b c zzz é"
SIDE_FILES = {
    "texts": encode_jsonl([{"text": TEXT}, {"text": "cats chase mice"}, {"text": ""}, {"text": "the cat"}]),
    "words": b"cats\ndogs - cats + mice\n",
    "pairs": encode_jsonl(
        [{"source": "the cat sleeps .", "target": "le chat dort"}, {"source": "zz", "target": "le"}]
    ),
    "hits": encode_jsonl([{"id": "q1", "hits": [{"id": "owls", "score": 2}, {"id": "bats", "score": 1}]}]),
    "matrix": encode_jsonl([{"x": [[1, 0], [0, 1]]}]),
    "parses": encode_jsonl([{"gold_tree": "(S (N a) (. .))", "tree": "(S (NP (N a)) (. .))"}]),
    "reviews": encode_jsonl(
        {"text": text, "label": label} for text, label in zip(TEXT.split(), "aab" * 9, strict=False)
    ),
}
DIRECTORIES = {"samples": SAMPLES, "models": MODELS}


def _read_sample_start(name, separator, count):
    return separator.join((SAMPLES / name).read_bytes().split(separator)[:count]) + separator


def _read_as_one_line(name):
    return encode_jsonl([json.loads((MODELS / name).read_bytes())])


TREES = (
    b"( (S (NP-SBJ (DT The) (NN cat))\n  (VP (VBD slept) (NP (-NONE- *)))\n  (. .)) )\n(NP (NN a) (NN b))\n"
)
COLUMNS = b"-DOCSTART- -X- O\n\nMarta NNP B-PER\nslept VBD O\n\nIn IN O\nNew NNP B-LOC\nYork NNP I-LOC\n"
CSV = (
    'Reviews\n\nid,text,label,tokens\n1,"Good, ""very""\ngood",pos,"[""a""]"\n2,\'=café,neg,[]\n3,ok,pos,[]\n'
)
RUN = b"q1 Q0 owls 1 2.5 run\nq1 Q0 bats 2 1.5 run\nq2 Q0 yeast 1 0.5 run\n"
WEIGHTS = {"heads": 1, "bq": [0, 1]} | {f"w{role}": [[1, 0], [0.5, 1]] for role in "qkvo"}

_SEQUENCES = ["convert {} --to conllu", "convert {} --to conll", "tag-train --algorithm hmm {}"]
_TABULAR = ["convert {} --to csv", "convert {} --to table", "nb-train {}"]
_CLASSIFY = ["classify -m {} {texts}", "classify -m {} --explain 2 --scores {texts}"]
_LANGUAGE = [
    "ngram-score -m {} --per-token {texts}",
    "ngram-generate -m {} --seed 1 --count 3",
    "ngram-generate -m {} --seed 1 --top-p 0.9 --temperature 0.5 --prompt a",
    "ngram-generate -m {} --next 3 --prompt a",
    "export -m {} --to arpa",
]
_VECTORS = ["embed -m {} {texts}", "neighbors -m {} {words}", "export -m {} --to word2vec-text"]
_SUBWORDS = ["tokenize --tokenizer {} --spans {texts}", "nb-train --tokenizer {} {reviews}"]
_MERGE = ["merge {}", "merge {} {}"]
_TAG = ["tag -m {} {texts}", "tag -m {} --confidence {texts}"]
_PARSE = ["parse -m {} {texts}", "parse -m {} --sample 2 --seed 1"]
_ANY_MODEL = ["info {}", "export -m {} --to jsonl", "export -m {} --to safetensors"]

TARGETS = {
    "trees": Target(
        TREES,
        [
            "convert {} --to drawing",
            "convert {} --to svg",
            "parse-train --algorithm markov {}",
            "parse-train --rounds 1 --grammars 1 {}",
            "eval trees --gold tree {}",
        ],
        suffix=".mrg",
    ),
    "grammar": Target(
        (SAMPLES / "grammar.txt").read_bytes()
        + b"0.5 Name -> 'Ann' | 'Bo' \\\n | Name (1/4)\n#%label PP\n%start S\n",
        [
            "parse --grammar {} --best 3 {texts}",
            "parse --grammar {} --sample 2 --seed 1",
            "parse-train --grammar {} --iterations 2 {texts}",
        ],
    ),
    "conllu": Target(_read_sample_start("tagged.conllu", b"\n\n", 2), _SEQUENCES, suffix=".conllu"),
    "conll": Target(COLUMNS, [*_SEQUENCES, "eval tags --gold tags {}"], suffix=".conll"),
    "tagged": Target(b"The/DT cat/NN 1/2/CD\nOwls/NNS hunt/VBP\n", _SEQUENCES, suffix=".tagged"),
    "csv": Target(CSV.encode(), _TABULAR, suffix=".csv"),
    "tsv": Target(b'pos\tGood "film"\nneg\tBad\npos\t"Fine"\n', _TABULAR, suffix=".tsv"),
    "arpa": Target("export -m {models}/ngram.nlp --to arpa", [*_LANGUAGE, *_ANY_MODEL]),
    "word2vec-text": Target("export -m {models}/vectors.nlp --to word2vec-text", [*_VECTORS, *_ANY_MODEL]),
    "word2vec-binary": Target(
        "export -m {models}/vectors.nlp --to word2vec-binary", [*_VECTORS, *_ANY_MODEL]
    ),
    "glove": Target(b"cats 1 0.5\ndogs -1e-2 .5\nmice 0 2\n", [*_VECTORS, *_ANY_MODEL]),
    "qrels": Target(_read_sample_start("search/qrels.txt", b"\n", 5), ["eval ranking --qrels {} {hits}"]),
    "run": Target(RUN, ["eval ranking --qrels {samples}/search/qrels.txt {}"]),
    "evalb": Target(
        b"CUTOFF_LEN 40\nLABELED 1\nDELETE_LABEL .\nEQ_LABEL S NP\n", ["eval trees --parameters {} {parses}"]
    ),
    "weights": Target(encode_jsonl([WEIGHTS]), ["attend --weights {} {matrix}"], mutations.mutate_records),
    "bpe": Target(_read_as_one_line("bpe.json"), _SUBWORDS, mutations.mutate_records),
    "wordpiece": Target(_read_as_one_line("wordpiece.json"), _SUBWORDS, mutations.mutate_records),
    "terms": Target(
        b"cats\nthe\nmice\n", ["bow --dense --vocabulary {} {texts}", "bow --stopwords {} {texts}"]
    ),
    "safetensors": Target((MODELS / "nb.nlp").read_bytes(), [*_CLASSIFY, *_ANY_MODEL]),
}

_FIXTURES = {
    "aligner": ["align -m {} {pairs}", "export -m {} --to lexicon"],
    "index": [
        "search -m {} {texts}",
        "search -m {} --method tfidf {texts}",
        "search -m {} --to table {texts}",
        "merge {}",
    ],
    "linear": _CLASSIFY,
    "nb": [*_CLASSIFY, *_MERGE],
    "ngram": _LANGUAGE,
    "parser-latent": _PARSE,
    "parser-markov": [*_PARSE, "parse -m {} --best 3 {texts}", "export -m {} --to grammar"],
    "tagger-crf": _TAG,
    "tagger-hmm": _TAG,
    "tagger-logistic": _TAG,
    "tagger-unsupervised": _TAG,
    "tfidf": ["tfidf -m {} {texts}"],
    "topics": ["topics -m {} {texts}", "topics -m {} --list", "eval topics -m {} {texts}"],
    "vectors": _VECTORS,
}
_TRAINED = {
    "nb-bernoulli": ("nb-train --variant bernoulli {reviews}", _CLASSIFY),
    "nb-complement": ("nb-train --variant complement {reviews}", _CLASSIFY),
    "linear-logistic": ("linear-train --algorithm logistic {reviews}", _CLASSIFY),
    "ngram-kneser-ney": ("ngram-train --order 4 {texts}", _LANGUAGE),
    "ngram-add-k": ("ngram-train --smoothing add-k {texts}", _LANGUAGE),
    "tfidf-unpruned": ("tfidf-train {texts}", ["tfidf -m {} {texts}", *_MERGE]),
    "nb-counts": ("nb-train --counts-only {reviews}", _MERGE),
    "ngram-counts": ("ngram-train --counts-only {texts}", _MERGE),
    "tfidf-counts": ("tfidf-train --counts-only {texts}", _MERGE),
    "aligner-ibm2": ("align-train --algorithm ibm2 {pairs}", _FIXTURES["aligner"]),
}
for suffix, mutate in ((".jsonl", mutations.mutate_jsonl_model), (".nlp", mutations.mutate_binary_model)):
    for name, commands in _FIXTURES.items():
        seed = (MODELS / (name + suffix)).read_bytes()
        TARGETS[name + suffix] = Target(seed, [*commands, *_ANY_MODEL], mutate, suffix)
    for name, (trainer, commands) in _TRAINED.items():
        TARGETS[name + suffix] = Target(trainer, [*commands, *_ANY_MODEL], mutate, suffix)

_NEURAL = {
    ("neural-cnn", "neural-lstm", "finetuned"): ["classify -m {} {texts}"],
    ("neural-lm-rnn", "neural-lm-lstm", "neural-lm-transformer"): [
        "ngram-score -m {} {texts}",
        "generate -m {} --seed 1 --max-tokens 4",
    ],
    ("translator-attention", "translator-lstm", "translator-transformer"): [
        "translate -m {} --max-tokens 4 {pairs}",
    ],
}
for names, commands in _NEURAL.items():
    for name in names:
        seed = (MODELS / f"{name}.nlp").read_bytes()
        TARGETS[f"{name}.nlp"] = Target(
            seed, [*commands, "info {}"], mutations.mutate_binary_model, ".nlp", needs_torch=True
        )

# The fields that each command reads.
for index, case in enumerate(CASES):
    if case.records and not case.needs_torch:
        command = case.command + " -m {model}" * bool(case.model) + " {}"
        name = "-".join(["records", *case.command.split()[:2], str(index)])
        TARGETS[name] = Target(
            encode_jsonl(case.records), [command], mutations.mutate_records, ".jsonl", case.model
        )
