"""Tiny tasks, and a way to run commands in this process, which imports torch only once."""

import io
import json
import shlex
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from random import Random

from nlpcli.cli.main import cli
from nlpcli.errors import collect_warnings
from tests.running import Result, encode_jsonl

NUMBERS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf", "six": "sechs"}
FILLERS = ["we", "saw", "it", "then", "here", "and"]
CYCLE = ["red", "green", "blue", "white", "black"]
SMALL = "--dim 32 --dropout 0 --batch-size 32"


def run_command(words, *extra, records=None):
    """Like `tests.running.run_nlpcli`, but errors are raised, and `err` holds the warnings."""
    out = io.TextIOWrapper(io.BytesIO())
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(out), collect_warnings() as warnings:
        arguments = [*shlex.split(words), *map(str, extra)]
        if arguments[0] not in ("export", "info"):
            arguments += ["-j", "1"]  # Tests run side by side, and a second thread would only wait.
        if records is not None:
            arguments.append(str(write_jsonl(Path(directory, "input.jsonl"), records)))
        cli.main(arguments, "nlpcli", standalone_mode=False, obj=[])
    return Result(0, out.buffer.getvalue(), "\n".join(warnings))


def write_jsonl(path, records):
    path.write_bytes(encode_jsonl(records))
    return path


def create_text_records(*lines):
    return [{"text": line} for line in lines]


def get_column(result, field):
    return [record[field] for record in result.records]


def create_order_records(count, seed=0):
    """Both classes have the same words, so only their order tells them apart."""
    random, records = Random(seed), []
    for index in range(count):
        before, after = (random.choices(FILLERS, k=random.randint(0, 3)) for _ in range(2))
        core = ["good", "not", "bad"] if index % 2 else ["bad", "not", "good"]
        records.append({"text": " ".join(before + core + after), "label": index % 2})
    return records


def create_cycle_records(count, seed=0):
    """Each text goes once round a cycle. Only its start is random: one of five."""
    starts = Random(seed).choices(range(len(CYCLE)), k=count)
    return create_text_records(*(" ".join(CYCLE[start:] + CYCLE[:start]) for start in starts))


def create_counting_pairs(count, seed=0):
    random = Random(seed)
    sources = [random.sample(list(NUMBERS), random.randint(1, 3)) for _ in range(count)]
    return [{"source": " ".join(words), "target": " ".join(map(NUMBERS.get, words))} for words in sources]


TASKS = {
    "classify": (create_order_records, 10),
    "lm": (create_cycle_records, 20),
    "translate": (create_counting_pairs, 20),
}
"""Each task's records, and the epochs that it takes."""


def train_model(task, arch, path, extra=""):
    create_records, epochs = TASKS[task]
    arch_options = (
        "--layers 2 --heads 2 --learning-rate 0.005" if arch == "transformer" else "--learning-rate 0.01"
    )
    schedule = f"--epochs {epochs} --patience 99 {extra}"
    line = f"neural-train --task {task} --arch {arch} {SMALL} {arch_options} {schedule} -o"
    return run_command(line, path, records=create_records(320))


def edit_model(path, target, change):
    """A copy of a model as JSONL, after `change(header, rows)`."""
    header, *rows = map(json.loads, run_command("export --to jsonl -m", path).out.splitlines())
    del header["rows"]
    change(header, rows)
    return write_jsonl(target, [header, *rows])
