"""Linear models of lists of labels and of numbers, on Reuters' 90 topics and on movie ratings."""

from benchmarks.row import Row


def create_row(
    job: str, corpus: str, options: str, peer: tuple[str, str], measure: str, script: str, goal: float | None
) -> Row:
    name = corpus.partition("/")[2]
    return Row(
        job,
        f"nlpcli linear-train {options} {name}-train.jsonl -o {name}.nlp; "
        f"nlpcli classify -m {name}.nlp {name}-test.jsonl > ours.jsonl",
        peer[0],
        f"$PEER $SCRIPTS/sklearn_targets.py {peer[1]} {name}-train.jsonl {name}-test.jsonl > peer.jsonl",
        goal=goal,
        prepare=f"for part in train test; do "
        f"gzip -dc $DATA/{corpus}/$part.jsonl.gz > {name}-$part.jsonl; done",
        measure=measure,
        our_quality=script.format("ours.jsonl"),
        peer_quality=script.format("peer.jsonl"),
        runs=1,
    )


ROWS = [
    create_row(
        "Multi-label: train and classify Reuters",
        "multilabel/reuters90",
        "--task classify",
        ("scikit-learn LinearSVC, bigrams", "multilabel"),
        "micro F1",
        "nlpcli eval labels {} | jq '.micro_f1 * 1000 | round / 10'",
        3.0,
    ),
    create_row(
        "Regression: train and predict movie ratings",
        "regression/movie_scale",
        "--task regress",
        ("scikit-learn Ridge, bigrams", "ridge"),
        "R²",
        "nlpcli eval regression {} | jq '.r2 * 1000 | round / 1000'",
        None,
    ),
]
