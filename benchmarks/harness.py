"""Runs nlpcli and its peers alternately, and prints ratios of time and peak memory, and the quality of each.

python -m benchmarks.harness [AREA ...] [--match WORDS] [--runs N] [--update docs/benchmarks.md]
"""

import argparse
import compileall
import importlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import nlpcli
from benchmarks.corpora import write_big_corpus
from benchmarks.row import Row

BENCHMARK_DIRECTORY = Path(__file__).parent
AREAS = sorted(path.stem for path in (BENCHMARK_DIRECTORY / "rows").glob("[!_]*.py"))
# Settings of a particular machine, which would slow one side or the other.
UNSET_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass
class RunResult:
    """The wall time, peak memory and output of a script."""

    seconds: float
    megabytes: float
    output: str


class ScriptRunner:
    """Runs scripts in the benchmarks' directory and environment."""

    def __init__(self) -> None:
        if "NLPCLI_DATA" not in os.environ:
            sys.exit("set NLPCLI_DATA to the directory of corpora; see docs/benchmarks.md")
        data = Path(os.environ["NLPCLI_DATA"]).resolve()
        peers = Path(os.environ.get("NLPCLI_PEERS", "build/peers")).resolve()
        self.directory = Path(os.environ.get("NLPCLI_BENCH", "build/bench")).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        big = self.directory / "big.jsonl"
        if not big.exists():
            write_big_corpus(data, big)
        compileall.compile_dir(Path(nlpcli.__file__).parent, quiet=1)
        self.environment = {
            name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES
        } | {
            "DATA": str(data),
            "BIG": str(big),
            "BENCHMARKS": str(BENCHMARK_DIRECTORY),
            "TMPDIR": str(self.directory),
            "PEER": str(peers / "bin" / "python"),
            "SCRIPTS": str(BENCHMARK_DIRECTORY / "peers"),
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), str(peers / "bin"), os.environ["PATH"]]
            ),
        }

    def run_script(self, script: str, cores: int | None = None) -> RunResult:
        """Run `script` on `cores` cores. Return its wall time, and the peak RSS of its largest process."""
        usable_cpus = sorted(os.sched_getaffinity(0))
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start_time = time.perf_counter()
            process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", script],
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                preexec_fn=lambda: os.sched_setaffinity(0, usable_cpus[:cores]),
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start_time
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if process.returncode:
                raise RuntimeError(f"{script}\n{err.read()[-2000:].decode(errors='replace')}")
            return RunResult(seconds, usage.ru_maxrss / 1024, out.read(200).decode(errors="replace").strip())


def format_table_row(cells: Iterable[str]) -> str:
    """Return `cells` as a row of a Markdown table."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def format_table_header(rows: list[Row]) -> list[str]:
    """Return the two header lines of the table of `rows`."""
    return [format_table_row(rows[0].COLUMNS), "|" + "---|" * len(rows[0].COLUMNS)]


def update_page(page: Path, area: str, line: str) -> None:
    """Write `line` into the table of `area` in `page`. Rows that were not run keep their figures."""
    table_pattern = re.compile(rf"(<!-- {area} -->\n)(.*?)(<!-- end -->)", re.DOTALL)
    text = page.read_text()
    match = table_pattern.search(text)
    if match is None:
        sys.exit(f"{page} has no <!-- {area} --> marker")
    rows, known_lines = load_rows(area), [line, *match[2].splitlines()[2:]]
    lines = (
        next(
            (known_line for known_line in known_lines if known_line.startswith(format_table_row(row.key))),
            None,
        )
        for row in rows
    )
    table = "\n".join([*format_table_header(rows), *filter(None, lines), ""])
    page.write_text(text[: match.start(2)] + table + text[match.end(2) :])


def load_rows(area: str) -> list[Row]:
    """Return the rows of `area`: objects with `job`, `COLUMNS`, `key` and `measure_cells`."""
    return importlib.import_module(f"benchmarks.rows.{area}").ROWS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--match", default="", help="only the jobs whose name matches this pattern")
    parser.add_argument("--runs", type=int, help="runs for each side, instead of each row's own number")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also write the tables into this page")
    options = parser.parse_args()
    runner = ScriptRunner()
    failure_count = 0
    for area in options.areas or AREAS:
        print(*format_table_header(load_rows(area)), sep="\n", flush=True)
        for row in load_rows(area):
            if not re.search(options.match, row.job):
                continue
            try:
                line = format_table_row([*row.key, *row.measure_cells(runner, options.runs)])
            except RuntimeError as error:
                print(f"{row.job} failed: {error}", file=sys.stderr)
                failure_count += 1
                continue
            print(line, flush=True)
            if options.update:
                update_page(options.update, area, line)
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
