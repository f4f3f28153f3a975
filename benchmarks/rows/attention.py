"""Pretrained transformers, against transformers and torch. Neither side touches the network when timed."""

from benchmarks.row import Row

SENTENCE = "echo 'The animal did not cross the street because it was too tired.'"


def _create_attention_row(job: str, model: str, source: str, goal: float | None) -> Row:
    peer = f"$PEER $SCRIPTS/transformers_attend.py {model} > attention-peer.jsonl"
    return Row(
        job=job,
        prepare=f"{SENTENCE} | nlpcli attend -m {model}",
        ours=f"{source} | nlpcli attend -m {model} > attention.jsonl",
        peer_name="transformers",
        peer=f"{source} | HF_HUB_OFFLINE=1 {peer}",
        goal=goal,
        cores=2,
        measure="largest difference",
        our_quality="$PEER $SCRIPTS/largest_difference.py attention attention.jsonl attention-peer.jsonl",
    )


MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SST2 = "zcat $DATA/classification/sst2/*.jsonl.gz"

ROWS = [
    _create_attention_row(
        "Attention of one sentence, bert-base-uncased", "google-bert/bert-base-uncased", SENTENCE, 8
    ),
    _create_attention_row("Attention of one sentence, GPT-2", "openai-community/gpt2", SENTENCE, None),
    Row(
        job="Embed SST-2's 9,613 sentences, MiniLM",
        prepare=f"{SENTENCE} | nlpcli embed -m {MINILM}",
        ours=f"{SST2} | nlpcli embed -m {MINILM} > embedded.jsonl",
        peer_name="transformers",
        peer=f"{SST2} | HF_HUB_OFFLINE=1 $PEER $SCRIPTS/transformers_embed.py {MINILM} > embedded-peer.jsonl",
        goal=1.2,
        cores=2,
        measure="largest difference",
        our_quality="$PEER $SCRIPTS/largest_difference.py vector embedded.jsonl embedded-peer.jsonl",
    ),
]
