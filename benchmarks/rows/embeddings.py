"""Word vectors, against gensim, on the same tokens and at the same settings."""

from benchmarks.row import Row

WORDS = r"""[ -f big-words.txt ] || { python -c '
import json, re, sys
for line in sys.stdin:
    print(*re.findall(r"\w+|[^\w\s]", json.loads(line)["text"].lower()))
' < $BIG > big-words.tmp && mv big-words.tmp big-words.txt; }"""
TRAIN = "nlpcli embed-train --tokenizer whitespace --epochs 2 big-words.txt"
VECTORS = f"""{WORDS}
if [ ! -f vector-queries.txt ]; then
    {TRAIN} -o vectors.nlp
    nlpcli export -m vectors.nlp --to word2vec-text -o vectors.txt
    nlpcli export -m vectors.nlp --to word2vec-binary -o vectors.bin
    sed -n '1002,6001s/ .*//p' vectors.txt > vector-queries.txt
fi"""
QUESTIONS = "$DATA/wordsim/questions-words.txt.gz"
ACCURACY = "jq '.accuracy * 10000 | round / 100'"


def _build_mean_score_script(directory: str) -> str:
    """Each run of a training row takes the next seed, and leaves its vectors in `directory`."""
    return f"""for model in {directory}/*; do
        nlpcli eval similarity -m $model $DATA/wordsim/wordsim353.tsv.gz | jq .spearman
        nlpcli eval analogies -m $model {QUESTIONS} | jq .accuracy
    done | awk '{{sum[NR % 2] += $1}} END {{printf "%.3f, %.1f%%", 2 * sum[1] / NR, 200 * sum[0] / NR}}'"""


def _create_training_row(title: str, algorithm: str) -> Row:
    ours, peer = f"{algorithm}-ours", f"{algorithm}-peer"
    return Row(
        job=f"{title}, big, 100 dimensions, 2 epochs",
        prepare=f"{WORDS}; rm -rf {ours} {peer}; mkdir {ours} {peer}",
        ours=f"seed=$(($(ls {ours} | wc -l) + 1)); "
        f"{TRAIN} --algorithm {algorithm} --seed $seed -o {ours}/$seed.nlp",
        peer_name="gensim",
        peer=f"seed=$(($(ls {peer} | wc -l) + 1)); "
        f"$PEER $SCRIPTS/gensim_word2vec.py {algorithm} big-words.txt {peer}/$seed.bin 2 $seed",
        cores=2,
        measure="WordSim-353 ρ and analogies, mean of the runs' seeds:",
        our_quality=_build_mean_score_script(ours),
        peer_quality=_build_mean_score_script(peer),
    )


ROWS = [
    _create_training_row("Skip-gram", "skipgram"),
    _create_training_row("CBOW", "cbow"),
    Row(
        job="Read 30,000 vectors as text, and find one word's neighbours",
        prepare=f"{VECTORS}\necho king > vector-query.txt",
        ours="nlpcli neighbors -m vectors.txt vector-query.txt > near.jsonl",
        peer_name="gensim",
        peer="$PEER $SCRIPTS/gensim_vectors.py neighbors vectors.txt vector-query.txt > near-peer.jsonl",
    ),
    Row(
        job="Neighbours of 5,000 words",
        prepare=VECTORS,
        ours="nlpcli neighbors -m vectors.bin vector-queries.txt > near.jsonl",
        peer_name="gensim",
        peer="$PEER $SCRIPTS/gensim_vectors.py neighbors vectors.bin vector-queries.txt > near-peer.jsonl",
    ),
    Row(
        job="Score 19,544 analogies",
        prepare=VECTORS,
        ours=f"nlpcli eval analogies -m vectors.bin {QUESTIONS} > analogies.json",
        peer_name="gensim",
        peer=f"$PEER $SCRIPTS/gensim_vectors.py analogies vectors.bin {QUESTIONS} > analogies-peer.json",
        measure="accuracy",
        our_quality=f"{ACCURACY} analogies.json",
        peer_quality=f"{ACCURACY} analogies-peer.json",
    ),
]
