"""Each command through each interface, on inputs that nothing was tuned on."""

from dataclasses import dataclass
from statistics import median

from benchmarks import library
from benchmarks.corpora import build_growing_corpus_script

MULTILINGUAL_TEXT = "for _ in $(seq 40); do gzip -dc $DATA/text/udhr_multilingual.txt.gz | grep .; done"
LABEL = """awk '{gsub(/[\\t"]/, ""); print substr("abcd", length % 4 + 1, 1) "\\t" $0}'"""
# For each kind of data: its own format, the script that writes it, and the same in 27 languages.
KINDS = {
    "text": ("--from text", "cat growing-10.txt", MULTILINGUAL_TEXT),
    "queries": ("--from text", "cut -d' ' -f1-6 growing-10.txt", f"{MULTILINGUAL_TEXT} | cut -d' ' -f1-6"),
    "words": ("--from text", "tr ' ' '\\n' < growing-10.txt | grep -x '[a-z]\\+'", ""),
    "labelled": (
        "--from tsv --columns label,text",
        f"{LABEL} growing-10.txt",
        f"{MULTILINGUAL_TEXT} | {LABEL}",
    ),
    "tagged": ("--from tagged", "nlpcli tag --to tagged growing-10.txt", ""),
    "trees": ("--from trees", "nlpcli convert --to trees $DATA/trees/gum_open_silver/train.mrg.gz", ""),
    "pairs": (
        "--from tsv --columns source,target",
        "nlpcli convert $DATA/parallel/multi30k_en_de/train.jsonl.gz | "
        "jq -r '[.source, .target] | @tsv' | tr -d '\"'",
        "",
    ),
}


@dataclass(frozen=True)
class InterfaceRow:
    COLUMNS = ("Command", "Input, MB", "One line", "Own format", "JSONL", "Pipe", "Library", "27 languages")

    command: str
    kind: str = "text"
    megabytes: float = 10
    model: str = ""
    """The trainer of its model, which trains on the same kind of data unless it names a file."""
    takes_one_line: bool = True

    @property
    def job(self) -> str:
        return self.command

    @property
    def key(self) -> list[str]:
        return [f"`{self.command.split(' -o ')[0]}`", f"{self.megabytes:g} of {self.kind}"]

    def measure_cells(self, runner, runs: int | None) -> list[str]:
        format, script, multilingual_script = KINDS[self.kind]
        name = self.command.split()[0]
        truncate = f"head -c {round(self.megabytes * 10**6)}"
        runner.run_script(build_growing_corpus_script(10))
        for kind, generator_script in (
            (self.kind, script),
            (f"{self.kind}-27", multilingual_script or "echo"),
        ):
            runner.run_script(f"[ -s input-{kind} ] || {{ {generator_script}; }} > input-{kind}")
        runner.run_script(
            f"{truncate} input-{self.kind} | sed '$d' > input; "
            f"{truncate} input-{self.kind}-27 | sed '$d' > input-27; "
            f"head -1 input > input-line; nlpcli convert {format} input > input.jsonl"
        )
        model = "input.nlp" if self.model else ""
        if self.model:
            runner.run_script(f"nlpcli {self.model} -o {model}")
        command = f"nlpcli {self.command} {model and f'-m {model}'}"
        runner.run_script(
            f"{command} {format} input-line || true"
        )  # It may have a pretrained model to fetch.
        has_library_row = (
            name in library.FUNCTIONS | library.DEFAULT_MODELS and self.command.split(" -o ")[0] == name
        )
        scripts = [
            self.takes_one_line and f"{command} {format} < input-line",
            f"{command} {format} input",
            f"{command} input.jsonl",
            f"cat input.jsonl | {command}",
            has_library_row and f"python $BENCHMARKS/library.py {name} input.jsonl {model}",
            multilingual_script and f"{command} {format} input-27",
        ]
        return [
            f"{median(runner.run_script(f'{script} > ours.jsonl', 1).seconds for _ in range(runs or 3)):.2f}"
            if script
            else ""
            for script in scripts
        ]


def create_trainer_row(
    command: str, kind: str = "text", megabytes: float = 10, one_line: bool = True
) -> InterfaceRow:
    return InterfaceRow(f"{command} -o trained.nlp", kind, megabytes, takes_one_line=one_line)


SMALL = "--from text <(head -c 3000000 input-text | sed '$d')"
LABELLED = "--from tsv --columns label,text <(head -20000 input)"
VECTORS = f"embed-train --epochs 1 {SMALL}"

ROWS = [
    InterfaceRow("tokenize"),
    InterfaceRow("tokenize --sentences"),
    create_trainer_row("subword-train", megabytes=5),
    InterfaceRow("stats"),
    InterfaceRow("convert"),
    InterfaceRow("split", takes_one_line=False),
    InterfaceRow("bow"),
    InterfaceRow("tfidf", model=f"tfidf-train {SMALL}"),
    create_trainer_row("tfidf-train"),
    create_trainer_row("index"),
    InterfaceRow("search", "queries", 0.2, f"index {SMALL}"),
    create_trainer_row("nb-train", "labelled", one_line=False),
    InterfaceRow("nb-classify", "labelled", model=f"nb-train {LABELLED}"),
    create_trainer_row("linear-train", "labelled", 2, one_line=False),
    InterfaceRow("classify", "labelled", model=f"linear-train {LABELLED}"),
    create_trainer_row("ngram-train"),
    InterfaceRow("ngram-score", model=f"ngram-train {SMALL}"),
    InterfaceRow("ngram-generate", "queries", 0.2, f"ngram-train {SMALL}"),
    create_trainer_row("tag-train", "tagged", 0.5),
    InterfaceRow("tag", megabytes=3),
    create_trainer_row("parse-train --algorithm markov", "trees", 1),
    InterfaceRow("parse", megabytes=0.02),
    create_trainer_row("topics-train", megabytes=1, one_line=False),
    InterfaceRow("topics", megabytes=3, model=f"topics-train --iterations 20 {SMALL}"),
    create_trainer_row("align-train", "pairs", 2),
    InterfaceRow("align", "pairs", 2, "align-train input.jsonl"),
    InterfaceRow("attend", megabytes=0.01),
    create_trainer_row("embed-train", megabytes=2, one_line=False),
    InterfaceRow("embed", model=VECTORS),
    InterfaceRow("neighbors", "words", 0.05, VECTORS),
]
