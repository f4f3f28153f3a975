"""Taggers, on given tokens. Both sides read the same JSONL."""

from benchmarks.row import Row

PEER_NAME = "python-crfsuite"
CRFSUITE = "$PEER $SCRIPTS/crfsuite_tagger.py"
# A name for each corpus, with its files (% is the part) and the options that read them.
CORPORA = {
    "xpos": "en_ewt/%.conllu.gz",
    "upos": "en_ewt/%.conllu.gz --tagset upos",
    "af-xpos": "af_afribooms/%.conllu.gz",
    "af-upos": "af_afribooms/%.conllu.gz --tagset upos",
    "chunks": "conll2000/%.txt.gz --from conll --columns tokens,pos,tags",
}


def build_conversion_script(name: str) -> str:
    fields = "{tokens, tags, pos}" if name == "chunks" else "{tokens, tags}"
    source = CORPORA[name].replace("%", "$part")
    return (
        f"for part in train test; do nlpcli convert $DATA/tagging/{source} | "
        f"jq -c '{fields}' > {name}-$part.jsonl; done"
    )


def create_training_row(
    job: str, name: str, iterations: int = 50, goal: float | None = 3.0, options: str = ""
) -> Row:
    measure, key = ("span F1", "f1") if name == "chunks" else ("accuracy", "accuracy")
    score_script = f"nlpcli eval tags | jq '.{key} * 10000 | round / 100'"
    return Row(
        job,
        f"nlpcli tag-train {options} {name}-train.jsonl -o tagger.nlp",
        PEER_NAME,
        f"{CRFSUITE} train {name}-train.jsonl {name}.crfsuite {iterations}",
        goal=goal,
        prepare=build_conversion_script(name),
        measure=measure,
        our_quality=f"nlpcli tag -m tagger.nlp {name}-test.jsonl | {score_script}",
        peer_quality=f"{CRFSUITE} tag {name}-test.jsonl {name}.crfsuite | {score_script}",
        runs=1,
    )


MILLION = (
    f"{build_conversion_script('xpos')}; "
    f"[ -s xpos.crfsuite ] || {CRFSUITE} train xpos-train.jsonl xpos.crfsuite 50; "
    "gzip -dc $DATA/text/brown.txt.gz | nlpcli tokenize --sentences | jq -c '{tokens}' > brown.jsonl"
)

ROWS = [
    create_training_row("Train a CRF on EWT, XPOS", "xpos"),
    create_training_row("Train a CRF on EWT, UPOS", "upos", iterations=100),
    create_training_row("Train a CRF on AfriBooms, XPOS", "af-xpos"),
    create_training_row("Train a CRF on AfriBooms, UPOS", "af-upos", iterations=100),
    create_training_row(
        "Train a CRF on CoNLL-2000 chunks", "chunks", iterations=100, options="--feature pos"
    ),
    create_training_row(
        "Train a logistic tagger on EWT, XPOS", "xpos", goal=None, options="--algorithm logistic"
    ),
    create_training_row("Train an HMM on EWT, XPOS", "xpos", goal=None, options="--algorithm hmm"),
    Row(
        "Tag Brown's 1.2 million tokens",
        "nlpcli tag brown.jsonl > ours.jsonl",
        PEER_NAME,
        f"{CRFSUITE} tag brown.jsonl xpos.crfsuite > peer.jsonl",
        goal=4.0,
        prepare=MILLION,
    ),
    Row(
        "Tag one line",
        "echo 'The old man the boats.' | nlpcli tag",
        "import numpy",
        "python -c 'import numpy'",
        goal=0.5,
        runs=11,
    ),
]
