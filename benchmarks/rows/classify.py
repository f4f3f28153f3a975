"""Naive Bayes and linear classifiers, on 20 Newsgroups."""

from benchmarks.row import Row

UNPACK = (
    "for part in train test; do [ -s news-$part.jsonl ] || "
    "gzip -dc $DATA/classification/20newsgroups/$part.jsonl.gz > news-$part.jsonl; done"
)
LINEAR = f"{UNPACK}; [ -s news-linear.nlp ] || nlpcli linear-train news-train.jsonl -o news-linear.nlp"
BAYES = f"{UNPACK}; [ -s news-nb.nlp ] || nlpcli nb-train news-train.jsonl -o news-nb.nlp"
WORDS = "nlpcli tokenize --lower --to text"
# The number of epochs changes fastText's accuracy, but not the size of its model nor its speed in use.
FASTTEXT = (
    f"[ -s news.bin ] || {{ paste -d ' ' <(jq -r '\"__label__\" + .label' news-train.jsonl) "
    f"<({WORDS} news-train.jsonl) > news.txt; "
    "fasttext supervised -input news.txt -output news -epoch 1 -thread 1 -verbose 0; rm news.vec; }"
)
ONE_LINE = "echo 'The shuttle reached orbit on Tuesday.'"


def build_accuracy_script(path: str) -> str:
    return f"nlpcli eval labels {path} | jq '.accuracy * 1000 | round / 10'"


def create_training_row(job: str, trainer: str, model: str, peer_name: str, peer: str, runs: int) -> Row:
    return Row(
        f"{job}: train and classify 20 Newsgroups",
        f"nlpcli {trainer} news-train.jsonl -o {model}; "
        f"nlpcli classify -m {model} news-test.jsonl > ours.jsonl",
        peer_name,
        f"$PEER $SCRIPTS/sklearn_classify.py {peer} news-train.jsonl news-test.jsonl > peer.jsonl",
        goal=3.0,
        prepare=UNPACK,
        measure="accuracy",
        our_quality=build_accuracy_script("ours.jsonl"),
        peer_quality=build_accuracy_script("peer.jsonl"),
        runs=runs,
    )


def create_fasttext_row(job: str, model: str, prepare: str) -> Row:
    return Row(
        f"{job}: classify 20 Newsgroups",
        f"nlpcli classify -m {model} news-test.jsonl > ours.jsonl",
        "fasttext predict, fed by our tokenizer",
        f"{WORDS} news-test.jsonl | fasttext predict news.bin - > peer.txt",
        prepare=f"{prepare}; {FASTTEXT}",
        runs=11,
    )


def create_startup_row(job: str, command: str, prepare: str, goal: float | None) -> Row:
    return Row(
        f"{job}: classify one line",
        f"{ONE_LINE} | nlpcli {command} > ours.jsonl",
        "import numpy",
        "python -c 'import numpy'",
        goal=goal,
        prepare=prepare,
        runs=11,
    )


ROWS = [
    create_training_row("Naive Bayes", "nb-train", "news-nb.nlp", "scikit-learn MultinomialNB", "nb", runs=7),
    create_training_row(
        "Linear", "linear-train", "news-linear.nlp", "scikit-learn LinearSVC, bigrams", "svc", runs=1
    ),
    create_fasttext_row("Naive Bayes", "news-nb.nlp", BAYES),
    create_fasttext_row("Linear", "news-linear.nlp", LINEAR),
    create_startup_row("Naive Bayes", "nb-classify -m news-nb.nlp", BAYES, goal=0.5),
    create_startup_row("Linear", "classify -m news-linear.nlp", LINEAR, goal=None),
]
