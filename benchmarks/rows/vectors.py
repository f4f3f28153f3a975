"""Counts, tf-idf and search. bm25s stems and drops stop words, so our index has `--stem english`."""

from benchmarks.row import Row

SKLEARN = "$PEER $SCRIPTS/sklearn_vectors.py"
BM25S = "$PEER $SCRIPTS/bm25s_search.py"
CRANFIELD = "$DATA/retrieval/cranfield"

OUR_INDEX = "nlpcli index --stem english $BIG -o big-index.nlp"
PEER_INDEX = f"{BM25S} index $BIG big-bm25s"
# The first eight words of 1,000 documents, spread over the corpus.
QUERIES = (
    """jq -cn '[inputs.text | split(" ") | select(length >= 8) | .[:8] | join(" ")] as $starts"""
    """ | range(1000) | {id: ., text: $starts[. * ($starts | length) / 1000 | floor]}' $BIG"""
)
CRANFIELD_RUN = (
    f"nlpcli index --stem english {CRANFIELD}/docs.jsonl.gz -o cranfield.nlp; "
    f"nlpcli search -m cranfield.nlp {CRANFIELD}/queries.jsonl.gz --top 1000"
)
METRICS_FILTER = """jq -r '[.ndcg_10, .map] | map(. * 10000 | round / 10000) | join(", ")'"""
EVALUATE = f"nlpcli eval ranking --qrels {CRANFIELD}/qrels.txt.gz"

ROWS = [
    Row(
        "Count the terms of big",
        "nlpcli bow $BIG > ours.jsonl",
        "scikit-learn, to npz",
        f"{SKLEARN} counts $BIG peer.npz",
        goal=3.0,
    ),
    Row(
        "Tf-idf of big",
        "nlpcli tfidf --scheme sklearn $BIG > ours.jsonl",
        "scikit-learn",
        f"{SKLEARN} tfidf $BIG > peer.jsonl",
        goal=3.0,
    ),
    Row("Index big", OUR_INDEX, "bm25s", PEER_INDEX),
    Row(
        "Search big, 1,000 queries",
        "nlpcli search -m big-index.nlp big-queries.jsonl > ours.jsonl",
        "bm25s",
        f"{BM25S} search big-bm25s big-queries.jsonl 10 > peer.jsonl",
        prepare=f"{OUR_INDEX}; [ -d big-bm25s ] || {PEER_INDEX}; {QUERIES} > big-queries.jsonl",
    ),
    Row(
        "Index and search Cranfield, 1,000 hits a query",
        f"{CRANFIELD_RUN} > ours.jsonl",
        "bm25s",
        f"{BM25S} both {CRANFIELD}/docs.jsonl.gz {CRANFIELD}/queries.jsonl.gz 1000 > peer.jsonl",
        goal=None,
        measure="nDCG@10, MAP",
        our_quality=f"{EVALUATE} ours.jsonl | {METRICS_FILTER}",
        peer_quality=f"{EVALUATE} peer.jsonl | {METRICS_FILTER}",
    ),
    Row(
        "Score that run",
        "nlpcli eval ranking --qrels cranfield.qrels cranfield.run > ours.jsonl",
        "trec_eval (pytrec_eval)",
        "$PEER $SCRIPTS/trec_eval_ranking.py cranfield.qrels cranfield.run > peer.jsonl",
        goal=None,
        prepare=f"{CRANFIELD_RUN} --to trec > cranfield.run; "
        f"gzip -dc {CRANFIELD}/qrels.txt.gz > cranfield.qrels",
        measure="nDCG@10, MAP",
        our_quality=f"{METRICS_FILTER} ours.jsonl",
        peer_quality=f"{METRICS_FILTER} peer.jsonl",
    ),
]
