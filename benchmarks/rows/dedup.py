"""Near duplicates. Both sides use word 5-grams, 128 hash functions and the threshold 0.8."""

from benchmarks.row import Row

ROWS = [
    Row(
        "Remove near duplicates from 20 Newsgroups",
        "nlpcli dedup --near all-newsgroups.jsonl > ours.jsonl",
        "rensa",
        "$PEER $SCRIPTS/rensa_dedup.py all-newsgroups.jsonl > peer.jsonl",
        goal=3.0,
        prepare="gzip -dcf $DATA/classification/20newsgroups/{train,test}.jsonl* > all-newsgroups.jsonl",
        measure="records kept",
        our_quality="wc -l < ours.jsonl",
        peer_quality="wc -l < peer.jsonl",
    ),
]
