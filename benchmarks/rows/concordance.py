"""Concordances. The goal is 50 MB a second, which is 3.06 seconds for these 153 MB."""

from benchmarks.row import Row

ROWS = [
    Row(
        "Concordance of a word in 153 MB",
        "nlpcli concordance -q government newsgroups-x4.jsonl > ours.jsonl",
        "re and orjson",
        "$PEER $SCRIPTS/re_concordance.py government newsgroups-x4.jsonl > peer.jsonl",
        goal=None,
        prepare="for i in 1 2 3 4; do gzip -dcf $DATA/classification/20newsgroups/{train,test}.jsonl*; done"
        " > newsgroups-x4.jsonl",
        measure="occurrences",
        our_quality="wc -l < ours.jsonl",
        peer_quality="wc -l < peer.jsonl",
    ),
]
