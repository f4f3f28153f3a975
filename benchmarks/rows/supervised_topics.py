"""Supervised LDA with 20 topics, on the movie ratings."""

from benchmarks.row import Row
from benchmarks.rows.topics import SCRIPT, build_seed_script

SLDA = "$PEER $SCRIPTS/tomotopy_slda.py"
TOKENS = "ratings-tokens.jsonl"

ROWS = [
    Row(
        "slda: 200 sweeps",
        f"{build_seed_script('ours')}; nlpcli topics-train --algorithm slda --topics 20 --seed $seed "
        f"{TOKENS} -o slda.nlp; nlpcli topics -m slda.nlp --list > topics/ours/$seed",
        "tomotopy",
        f"{build_seed_script('peer')}; {SLDA} train {TOKENS} $seed > topics/peer/$seed",
        prepare=f"[ -s {TOKENS} ] || {SLDA} corpus $DATA/regression/movie_scale/train.jsonl.gz > {TOKENS}; "
        "rm -rf topics; mkdir -p topics/ours topics/peer",
        measure="NPMI",
        our_quality=f"{SCRIPT} npmi {TOKENS} topics/ours/*",
        peer_quality=f"{SCRIPT} npmi {TOKENS} topics/peer/*",
    )
]
