"""Greedy generation and translation, against a loop that gives transformers one record at a time."""

from benchmarks.row import Row

CAPTIONS = "zcat $DATA/parallel/multi30k_en_de/test2016.jsonl.gz"
PROMPTS = f"""{CAPTIONS} | jq -c '{{text: (.source | split(" ")[:5] | join(" "))}}'"""


def _create_greedy_row(job: str, command: str, model: str, source: str, max_tokens: int, field: str) -> Row:
    ours = f"nlpcli {command} -m {model} --greedy --max-tokens {max_tokens}"
    peer = f"HF_HUB_OFFLINE=1 $PEER $SCRIPTS/transformers_loop.py {command} {model} {max_tokens}"
    texts = f"<(jq .{field} {command}.jsonl) <(jq .{field} {command}-peer.jsonl)"
    return Row(
        job=job,
        prepare=f"{source} > {command}-input.jsonl; echo A dog | {ours}",
        ours=f"{ours} {command}-input.jsonl > {command}.jsonl",
        peer_name="transformers",
        peer=f"{peer} < {command}-input.jsonl > {command}-peer.jsonl",
        cores=2,
        measure="identical texts",
        our_quality=f"paste {texts} | awk -F '\\t' '$1 == $2' | wc -l",
        peer_quality=f"wc -l < {command}-peer.jsonl",
        runs=1,
    )


ROWS = [
    _create_greedy_row(
        "Add 10 tokens to 1,000 prompts, DistilGPT-2",
        "generate",
        "distilbert/distilgpt2",
        PROMPTS,
        10,
        "text",
    ),
    _create_greedy_row(
        "Translate 1,000 captions, t5-small", "translate", "google-t5/t5-small", CAPTIONS, 100, "translation"
    ),
]
