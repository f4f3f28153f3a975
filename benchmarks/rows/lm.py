"""N-gram language models on space-separated tokens. KenLM rejects `<unk>` in a text, so its PTB has `UNK`."""

from benchmarks.corpora import build_growing_corpus_script
from benchmarks.row import Row

TEXTS = (
    "[ -s big.txt ] || python $SCRIPTS/kenlm_text.py $BIG > big.txt; for part in train test; do "
    "gzip -dc $DATA/text/ptb/ptb.$part.txt.gz | tee ptb-$part.txt | "
    "sed 's/<unk>/UNK/g' > kenlm-$part.txt; done"
)
TRAIN = "nlpcli ngram-train --tokenizer whitespace"
LMPLZ = "lmplz -S 1G -T ."
OUR_BIG = f"{TRAIN} --order 5 big.txt -o big-lm.nlp"
BIG_ARPA = f"{LMPLZ} -o 5 < big.txt > big.arpa"
BIG_BINARY = "build_binary big.arpa big.kenlm"
MODELS = f"{TEXTS}; {OUR_BIG}; [ -s big.kenlm ] || {{ {BIG_ARPA}; {BIG_BINARY}; }}"
QUERY = "query -v sentence big.kenlm"

OUR_PERPLEXITY = "nlpcli eval perplexity | jq '.perplexity * 1000 | round / 1000'"
PEER_PERPLEXITY = """awk '/^Perplexity including/ {printf "%.3f", $4}'"""


def build_file_size_script(path: str) -> str:
    return f"echo $(($(wc -c < {path}) / 1000000))"


def create_ptb_row(job: str, order: int, options: str = "", goal: float | None = None) -> Row:
    return Row(
        job,
        f"{TRAIN} --order {order} {options} ptb-train.txt -o ptb-lm.nlp",
        "lmplz",
        f"{LMPLZ} -o {order} < kenlm-train.txt > ptb.arpa",
        goal=goal,
        prepare=TEXTS,
        measure="test perplexity",
        our_quality=f"nlpcli ngram-score -m ptb-lm.nlp ptb-test.txt | {OUR_PERPLEXITY}",
        peer_quality=f"query -v summary ptb.arpa < kenlm-test.txt | {PEER_PERPLEXITY}",
        runs=3 if goal else 1,
    )


ROWS = [
    create_ptb_row("Train a 5-gram on PTB", 5, goal=2.0),
    create_ptb_row("Train a Pitman-Yor trigram on PTB", 3, "--smoothing pitman-yor"),
    *(
        Row("Train a 5-gram on big", OUR_BIG, "lmplz", BIG_ARPA, cores=cores, prepare=TEXTS)
        for cores in (1, 2)
    ),
    Row(
        "Train a 5-gram on big",
        OUR_BIG,
        "lmplz + build_binary",
        f"{BIG_ARPA}; {BIG_BINARY}",
        goal=4.0,
        prepare=TEXTS,
        measure="file MB",
        our_quality=build_file_size_script("big-lm.nlp"),
        peer_quality=build_file_size_script("big.kenlm"),
        runs=1,
    ),
    Row(
        "Train a 5-gram on 100M growing tokens in 2 GB",
        f"{TRAIN} --order 5 --memory 2G growing-tokens.txt -o growing.nlp",
        "lmplz",
        "lmplz -S 2G -T . -o 5 --discount_fallback < growing-tokens.txt > growing.arpa",
        goal=1.0,
        cores=2,
        prepare=f"{build_growing_corpus_script(500)}; "
        "awk '{print; if ((n += NF) >= 1e8) exit}' growing-500.txt > growing-tokens.txt",
        measure="n-grams",
        our_quality="nlpcli info growing.nlp | jq '.ngrams | add'; rm growing.nlp",
        peer_quality="head -6 growing.arpa | awk -F= '{n += $2} END {print n}'; rm growing.arpa",
        runs=1,
    ),
    Row(
        "Score big",
        "nlpcli ngram-score -m big-lm.nlp big.txt > ours.jsonl",
        "query",
        f"{QUERY} < big.txt > peer.txt",
        goal=1.5,
        prepare=MODELS,
        measure="perplexity",
        our_quality=f"cat ours.jsonl | {OUR_PERPLEXITY}",
        peer_quality=f"query -v summary big.kenlm < big.txt | {PEER_PERPLEXITY}",
        runs=5,
    ),
    Row(
        "Score one line",
        "echo the cat sat | nlpcli ngram-score -m big-lm.nlp",
        "query",
        f"echo the cat sat | {QUERY}",
        goal=None,
        prepare=MODELS,
        runs=11,
    ),
    Row(
        "Generate a million tokens",
        "nlpcli ngram-generate -m big-lm.nlp --count 36000 --seed 1 > ours.jsonl",
        "a clock, at 200,000 tokens a second",
        "sleep 5",
        goal=1.0,
        prepare=f"{TEXTS}; {OUR_BIG}",
        measure="tokens",
        our_quality="jq -n '[inputs.tokens | length] | add' ours.jsonl",
        peer_quality="echo 1000000",
    ),
    Row(
        "Convert big's ARPA file",
        "nlpcli export -m big.arpa --to safetensors -o converted.nlp",
        "build_binary",
        BIG_BINARY,
        goal=None,
        prepare=f"{TEXTS}; [ -s big.arpa ] || {BIG_ARPA}",
        runs=1,
    ),
]
