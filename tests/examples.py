"""The examples in the docs and in --help, and a directory that holds the files that they name."""

import json
import re
import shlex
import shutil
from typing import NamedTuple

from tests.running import ROOT, SAMPLES, run_shell
from tools import man_pages

_RENAMED_SAMPLES = {
    "train.jsonl": "reviews-train.jsonl",
    "test.jsonl": "reviews-test.jsonl",
    "book.txt": "prose.txt",
    "train.conllu": "tagged.conllu",
    "test.conllu": "tagged.conllu",
    "pairs.jsonl": "parallel.jsonl",
    "docs.jsonl": "search/documents.jsonl",
    "queries.jsonl": "search/queries.jsonl",
    "qrels.txt": "search/qrels.txt",
}
_SAMPLES = ("trees.mrg", "grammar.txt", "chunks.conll", "messages.tsv", "word-pairs.tsv", "analogies.txt")
_PRETRAINED = re.compile(
    r"nlpcli (neural-train|finetune|generate|translate|eval translation)|nlpcli\.neural"
    r"|(-m|--tokenizer) (bert|gpt2|minilm|t5-small|\w+/)|nlpcli embed (?!-m)|\.' \| nlpcli attend"
    r'|(load_model\(|model=)"(t5|gpt2|bert|minilm)'
)


class Example(NamedTuple):
    code: str
    language: str = "sh"
    output: str | None = None
    """The output that the page shows."""

    @property
    def is_pretrained(self):
        """Whether it needs torch or a model from the hub."""
        return bool(_PRETRAINED.search(self.code))

    def run_and_check(self, directory):
        runner = "python -c" if self.language == "python" else "bash -e -o pipefail -c"
        offline = {} if self.is_pretrained else {"HF_HUB_OFFLINE": "1"}
        result = run_shell(f"{runner} {shlex.quote(self.code)}", cwd=directory, code=None, env=offline)
        assert result.code == 0, f"{self.code}\n{result.err}"
        assert self.output is None or _split_lines(result.out) == _split_lines(self.output), self.code


def _split_lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


def extract_help_examples(command):
    lines = "\n".join(man_pages.get_examples(command))
    return [Example(code) for code in re.split(r"(?<![\\|])\n", lines)]


def extract_page_examples(text):
    """Return every sh and python block of `text`, and each console block that shows output."""
    examples = []
    for language, code in re.findall(r"(?ms)^```(sh|python|console)\n(.*?)^```", text):
        if language != "console":
            examples.append(Example(code, language))
        elif any(re.search(r"(?m)^[^#\n]", output) for _, output in parse_console_block(code)):
            examples += [
                Example(command, output=output if output.strip() else None)
                for command, output in parse_console_block(code)
            ]
    return examples


def parse_console_block(block):
    """Return the commands of a console `block`, each with its output."""
    return re.findall(r"(?m)^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", block)


def copy_checkout_files(directory):
    for name in ("sample_data", "docs"):
        shutil.copytree(ROOT / name, directory / name)


def write_example_files(directory):
    """Write the files that the examples in --help name to `directory`."""
    shutil.copytree(SAMPLES, directory / "sample_data")
    for name, sample in (_RENAMED_SAMPLES | {name: name for name in _SAMPLES}).items():
        shutil.copy(SAMPLES / sample, directory / name)
    pairs = [json.loads(line) for line in (SAMPLES / "parallel.jsonl").read_text().splitlines()]
    for name, side in (("pairs.en", "source"), ("pairs.fr", "target")):
        (directory / name).write_text("".join(f"{pair[side]}\n" for pair in pairs))
    for index, line in enumerate((SAMPLES / "messages.tsv").read_text().splitlines()[1:11]):
        label, text = line.split("\t")
        (directory / "mail" / label).mkdir(parents=True, exist_ok=True)
        (directory / "mail" / label / f"{index}.txt").write_text(text)
