"""Topic models with 50 topics on 20 Newsgroups, and with 20 on the State of the Union addresses."""

from benchmarks.row import Row

SCRIPT = "$PEER $SCRIPTS/topic_models.py"
TOKENS = "news-tokens.jsonl"
PREPARE = (
    f"[ -s {TOKENS} ] || {SCRIPT} corpus $DATA/classification/20newsgroups/train.jsonl.gz > {TOKENS}; "
    "rm -rf topics; mkdir -p topics/ours topics/peer"
)


def build_seed_script(side: str) -> str:
    """Each run has a seed of its own, and the quality is the mean over the runs."""
    return f"seed=$(ls topics/{side} | wc -l)"


def create_training_row(job: str, options: str, peer_name: str, peer: str, cores: int) -> Row:
    return Row(
        job,
        f"{build_seed_script('ours')}; nlpcli topics-train --topics 50 {options} --seed $seed {TOKENS} "
        "-o topics.nlp; nlpcli topics -m topics.nlp --list > topics/ours/$seed",
        peer_name,
        f"{build_seed_script('peer')}; {SCRIPT} {peer} $seed > topics/peer/$seed",
        cores=cores,
        prepare=PREPARE,
        measure="NPMI",
        our_quality=f"{SCRIPT} npmi {TOKENS} topics/ours/*",
        peer_quality=f"{SCRIPT} npmi {TOKENS} topics/peer/*",
    )


def create_structured_row(algorithm: str, options: str, topics_filter: str, goal: float) -> Row:
    """Both sides of dtm are scored on each topic's words in each decade."""
    corpus = "union-paragraphs.jsonl"
    return Row(
        f"{algorithm}: 200 sweeps",
        f"nlpcli topics-train --algorithm {algorithm} {options} --iterations 200 {corpus} -o {algorithm}.nlp",
        "tomotopy",
        f"{SCRIPT} {algorithm} {corpus} 200 > {algorithm}-peer.jsonl",
        goal=goal,
        prepare=f"[ -s {corpus} ] || {SCRIPT} paragraphs $DATA/dated/state_union.jsonl.gz > {corpus}",
        measure="NPMI",
        our_quality=f"nlpcli topics -m {algorithm}.nlp --list | jq -c '{topics_filter}' > {algorithm}.jsonl; "
        f"{SCRIPT} npmi {corpus} {algorithm}.jsonl",
        peer_quality=f"{SCRIPT} npmi {corpus} {algorithm}-peer.jsonl",
        # The peer's ctm takes over a minute.
        runs=1 if algorithm == "ctm" else 3,
    )


ROWS = [
    create_training_row("lda: 200 sweeps", "--iterations 200", "tomotopy", f"tomotopy {TOKENS} 1", cores=1),
    create_training_row(
        "lda: 200 sweeps, in parallel", "--iterations 200", "tomotopy", f"tomotopy {TOKENS} 2", cores=2
    ),
    create_training_row(
        "lda-vb: 5 passes", "--algorithm lda-vb --iterations 5", "gensim", f"gensim {TOKENS} 5", cores=1
    ),
    create_structured_row("ctm", "", ".", goal=10),
    create_structured_row("dtm", "--time-field year --period decade", ".periods[]", goal=3),
]
