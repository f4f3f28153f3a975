"""Runs commands on corrupt files inside this process, which is fifty times faster than starting each.

For a longer run: python -m tests.robustness.fuzzing FIRST_CASE LAST_CASE [TARGET...]
"""

import faulthandler
import os
import re
import shlex
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from random import Random
from unittest.mock import patch

from nlpcli.cli.main import cli
from nlpcli.errors import NlpcliError, collect_warnings
from tests.robustness.targets import DIRECTORIES, SIDE_FILES, TARGETS
from tests.running import encode_jsonl

CASE_TIMEOUT_SECONDS = 120
# NaN is written as null, which these fields never hold by design.
_NAN = re.compile(
    rb'"(?:logprob|score|probability|topics|vector|confidence|attention)":[^"]*null'
    rb'|"(?:probabilities|scores|tfidf)":\{[^}]*":null'
)


class Fuzzer:
    def __init__(self, name, directory):
        self.name, self.target = name, TARGETS[name]
        self.path, self.output = directory / f"case{self.target.suffix}", directory / "output"
        self.paths = DIRECTORIES | {side_file: directory / side_file for side_file in SIDE_FILES}
        for side_file, data in SIDE_FILES.items():
            self.paths[side_file].write_bytes(data)
        if trainer := self.target.trainer:
            self.paths["model"] = directory / "model"
            self.path.write_bytes(encode_jsonl(trainer.records))
            self.run_command(trainer.command + " {}", self.paths["model"])
        self.seed = self.target.seed
        if isinstance(self.seed, str):
            self.run_command(self.seed, self.path)
            self.seed = self.path.read_bytes()

    def run_command(self, command, output):
        arguments = [argument.format(self.path, **self.paths) for argument in shlex.split(command)]
        if output == self.output:
            output.unlink(missing_ok=True)  # A model may not replace the records of an earlier command.
        if arguments[0] == "parse-train":
            arguments += ["-j", "1"]  # It would fork at once, in a process that pytest has given threads.
        with (
            open(os.devnull) as empty_input,
            patch("sys.stdin", empty_input),
            collect_warnings(),
            warnings.catch_warnings(action="error", category=RuntimeWarning),
        ):
            cli.main([*arguments, "-o", str(output)], "nlpcli", standalone_mode=False, obj=[])

    def generate_case(self, case_index):
        random = Random(f"{self.name} {case_index}")
        data = self.seed
        for _ in range(random.choice([1, 1, 1, 2, 4])):
            try:
                data = self.target.mutate(data, random)
            except AttributeError, TypeError:
                break  # An earlier mutation made this one inapplicable.
        return data

    def count_successes(self, data):
        """Return the number of commands that succeed on `data`. Any error but NlpcliError is raised."""
        self.path.write_bytes(data)
        success_count = 0
        for command in self.target.commands:
            try:
                self.run_command(command, self.output)
                assert b"null" in data or not _NAN.search(self.output.read_bytes()), "a NaN in the output"
                success_count += 1
            except NlpcliError:
                pass
            except Exception as error:
                error.add_note(f"in: nlpcli {command}")
                raise
        return success_count


def main(first, last, *names):
    faulthandler.enable()
    directory = Path(tempfile.mkdtemp(prefix="nlpcli-fuzz-"))
    print(f"after a crash or a hang, the failing input is in {directory}", file=sys.stderr)
    failures = set()
    for name in names or [name for name, target in TARGETS.items() if not target.needs_torch]:
        fuzzer, success_count = Fuzzer(name, directory), 0
        for case_index in range(int(first), int(last)):
            faulthandler.dump_traceback_later(CASE_TIMEOUT_SECONDS, exit=True)
            try:
                success_count += fuzzer.count_successes(fuzzer.generate_case(case_index)) > 0
            except Exception as error:
                frames = [
                    frame
                    for frame in traceback.extract_tb(error.__traceback__)
                    if "nlpcli/" in frame.filename
                ]
                location = " < ".join(
                    f"{frame.filename.rpartition('nlpcli/')[2]}:{frame.lineno}" for frame in frames[:-4:-1]
                )
                if (failure := (type(error), location or error.__notes__[-1])) not in failures:
                    failures.add(failure)
                    print(
                        f"FAILURE {name} {case_index}: {error!r:.150} at {location} {error.__notes__[-1]}",
                        file=sys.stderr,
                    )
        print(f"{name}: {success_count} cases succeeded", file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
