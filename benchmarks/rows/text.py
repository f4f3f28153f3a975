"""Words, sentences and subwords. `python` is ours: regex and tokenizers 1.0 are the product's own copies."""

from benchmarks.row import Row

EWT = "$DATA/tagging/en_ewt/test.conllu.gz"
WORDS = "$PEER $SCRIPTS/word_tokenizers.py"
GOLD = f"for unit in tokens sentences; do python $SCRIPTS/text_inputs.py $unit {EWT} > ewt-$unit.jsonl; done"
INPUTS = {
    "27 languages": (
        "scripts.jsonl",
        "for _ in $(seq 20); do gzip -dc $DATA/text/udhr_multilingual.txt.gz; done | nlpcli convert",
    ),
    "words that never repeat": ("rare.jsonl", "python $SCRIPTS/text_inputs.py rare"),
}


def build_percent_filter(key: str) -> str:
    return f"jq '.{key} * 1000 | round / 10'"


def create_tokenizer_row(
    job: str, peer: str, ours: str, theirs: str, unit: str, goal: float | None = 2.0
) -> Row:
    """A row with each side's F1 on the paragraphs of EWT's test set."""
    key, mode = ("f1", "words") if unit == "tokens" else ("sentence_f1", "segments")
    return Row(
        job,
        f"nlpcli tokenize {ours} > ours.jsonl",
        peer,
        f"{WORDS} {peer.lower()} {theirs} > peer.jsonl",
        goal=goal,
        prepare=GOLD,
        measure=f"{unit.removesuffix('s')} F1 on EWT",
        our_quality=f"nlpcli eval tokens {EWT} | {build_percent_filter(key)}",
        peer_quality=f"{WORDS} {peer.lower()} {mode} ewt-{unit}.jsonl | nlpcli eval tokens | "
        f"{build_percent_filter('f1')}",
    )


def create_findall_row(name: str, pattern: str) -> Row:
    path, generator_script = INPUTS[name]
    return Row(
        f"Tokenize {name}",
        f"nlpcli tokenize {path} > ours.jsonl",
        "regex.findall, " + ("our pattern" if pattern == "penn" else "words and marks only"),
        f"python $SCRIPTS/regex_findall.py {pattern} {path} > peer.jsonl",
        goal=1.0 if pattern == "penn" else None,
        prepare=f"[ -s {path} ] || {{ {generator_script}; }} > {path}",
    )


def create_subword_row(name: str) -> Row:
    return Row(
        f"Subwords of big, {name}",
        f"nlpcli tokenize --tokenizer {name} $BIG > ours.jsonl",
        "tokenizers 1.0",
        f"python $SCRIPTS/tokenizers_bare.py encode {name} $BIG > peer.jsonl",
        goal=1 / 1.3,
        prepare=f"echo x | nlpcli tokenize --tokenizer {name}",
    )


def create_training_row(algorithm: str) -> Row:
    count_script = (
        "head -20000 $BIG | nlpcli tokenize --tokenizer {} | jq -n '[inputs.tokens | length] | add'"
    )
    return Row(
        f"Learn 30,000 {algorithm} pieces from big",
        f"nlpcli subword-train --algorithm {algorithm} -o ours.json $BIG",
        "tokenizers 0.23",
        f"$PEER $SCRIPTS/tokenizers_bare.py train {algorithm} $BIG peer.json",
        measure="pieces in 20,000 records",
        our_quality=count_script.format("ours.json"),
        peer_quality=count_script.format("peer.json"),
        runs=1,
    )


ROWS = [
    Row(
        "Tokenize one line",
        "echo 'Dr. Lee does not mind.' | nlpcli tokenize",
        "`import click`",
        "python -c 'import click'",
        goal=0.5,
        runs=21,
    ),
    create_tokenizer_row("Tokenize big", "blingfire", "$BIG", "words $BIG", "tokens"),
    create_tokenizer_row(
        "Sentences and tokens of big", "blingfire", "--sentences $BIG", "sentences $BIG", "sentences"
    ),
    create_tokenizer_row(
        "Tokenize EWT's test set", "spaCy", "ewt-tokens.jsonl", "words ewt-tokens.jsonl", "tokens"
    ),
    create_tokenizer_row(
        "Sentences and tokens of EWT's test set",
        "spaCy",
        "--sentences ewt-tokens.jsonl",
        "sentences ewt-tokens.jsonl",
        "sentences",
    ),
    *(create_findall_row(name, pattern) for name in INPUTS for pattern in ("penn", "simple")),
    *map(create_subword_row, ("bert", "gpt2")),
    *map(create_training_row, ("bpe", "wordpiece")),
]
