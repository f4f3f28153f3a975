"""Word alignment. Both sides learn from all three Hansards files, and are scored on the test part."""

from benchmarks.row import Row

HANSARDS = "gzip -dc $DATA/parallel/hansards_en_fr/{train,dev,test}.jsonl.gz > hansards.jsonl"
TEST_PAIRS = 447


def build_error_rate_script(path: str) -> str:
    return f"tail -n {TEST_PAIRS} {path} | nlpcli eval links | jq '.aer * 1000 | round / 10'"


def create_alignment_row(job: str, pairs: str, prepare: str, is_scored: bool) -> Row:
    return Row(
        job,
        f"nlpcli align-train --tokenizer whitespace --lower {pairs} -o aligner.nlp; "
        f"nlpcli align -m aligner.nlp {pairs} > ours.jsonl",
        "eflomal",
        f"$PEER $SCRIPTS/eflomal_align.py {pairs} > peer.jsonl",
        cores=2,
        prepare=prepare,
        measure="AER" * is_scored,
        our_quality=build_error_rate_script("ours.jsonl") * is_scored,
        peer_quality=build_error_rate_script("peer.jsonl") * is_scored,
        runs=3 if is_scored else 1,
    )


ROWS = [
    create_alignment_row(
        "Train on and align 2,867 Hansards pairs", "hansards.jsonl", HANSARDS, is_scored=True
    ),
    create_alignment_row(
        "Train on and align Multi30k's 29,000 pairs",
        "multi30k.jsonl",
        "gzip -dc $DATA/parallel/multi30k_en_de/train.jsonl.gz > multi30k.jsonl",
        is_scored=False,
    ),
]
