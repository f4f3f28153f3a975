"""Constituency parsing from words alone. F1 counts every test sentence."""

from benchmarks.row import Row

DISCODOP = "${PEER%/bin/python}/discodop/bin/python $SCRIPTS/discodop_parser.py"
PEER_NAME = "disco-dop, Markov PCFG"
GRAMMAR = "$SCRIPTS/../../sample_data/grammar.txt"
WSJ = "$DATA/trees/wsj_sample"
TRAIN_LATENT = f"nlpcli parse-train {WSJ}/train.mrg.gz -o wsj-latent.nlp"
WSJ_TREES = f"nlpcli convert {WSJ}/train.mrg.gz > wsj-trees.jsonl"
BUNDLED_TREES = "nlpcli convert $DATA/trees/{masc,gum_open_silver}/train.mrg.gz > masc-trees.jsonl"


def build_f1_script(path: str) -> str:
    return f"nlpcli eval trees --punctuation gold {path} | jq '.f1 * 1000 | round / 10'"


def build_peer_training_script(name: str) -> str:
    return f"{DISCODOP} train {name}-trees.jsonl {name}-discodop.json"


def create_parsing_row(job: str, model: str, name: str, corpus: str, prepare: str, goal: float) -> Row:
    test = f"nlpcli convert $DATA/trees/{corpus}/test.mrg.gz | jq -c '{{tokens, gold_tree: .tree}}'"
    return Row(
        job,
        f"nlpcli parse -m {model} {name}-test.jsonl > ours.jsonl",
        f"{PEER_NAME} with a beam",
        f"{DISCODOP} parse {name}-discodop.json {name}-test.jsonl > peer.jsonl",
        goal=goal,
        prepare=f"{prepare}; {build_peer_training_script(name)}; {test} > {name}-test.jsonl",
        measure="F1",
        our_quality=build_f1_script("ours.jsonl"),
        peer_quality=build_f1_script("peer.jsonl"),
        runs=1,
    )


def build_logprob_script(path: str) -> str:
    return f"jq -n '[inputs.logprob] | add * 1000 | round / 1000' {path}"


ROWS = [
    Row(
        "Train latent grammars on the WSJ sample",
        TRAIN_LATENT,
        PEER_NAME,
        build_peer_training_script("wsj"),
        goal=None,
        prepare=WSJ_TREES,
        runs=1,
    ),
    create_parsing_row(
        "Parse 245 WSJ sentences, latent",
        "wsj-latent.nlp",
        "wsj",
        "wsj_sample",
        f"{WSJ_TREES}; [ -s wsj-latent.nlp ] || {TRAIN_LATENT}",
        goal=4,
    ),
    create_parsing_row(
        "Parse 245 WSJ sentences, Markov",
        "wsj-markov.nlp",
        "wsj",
        "wsj_sample",
        f"{WSJ_TREES}; nlpcli parse-train --algorithm markov wsj-trees.jsonl -o wsj-markov.nlp",
        goal=2,
    ),
    create_parsing_row("Parse MASC's test set, bundled", "en-parser", "masc", "masc", BUNDLED_TREES, goal=2),
    Row(
        "Parse one sentence, bundled",
        "echo 'The committee said that it would publish its report in the spring.' | nlpcli parse",
        "`import numpy`",
        "python -c 'import numpy'",
        goal=None,
        runs=7,
    ),
    Row(
        "Parse 1,000 sentences, typed grammar",
        f"nlpcli parse --grammar {GRAMMAR} sampled.jsonl > ours.jsonl",
        "NLTK Viterbi",
        f"$PEER $SCRIPTS/nltk_parser.py {GRAMMAR} sampled.jsonl > peer.jsonl",
        prepare=f"nlpcli parse --grammar {GRAMMAR} --sample 1000 --seed 0 --max-length 25 > sampled.jsonl",
        measure="total log probability",
        our_quality=build_logprob_script("ours.jsonl"),
        peer_quality=build_logprob_script("peer.jsonl"),
        runs=1,
    ),
]
