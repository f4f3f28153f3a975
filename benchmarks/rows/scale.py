"""How time and memory grow with the input, and what a second core adds, on text with a growing vocabulary."""

from dataclasses import dataclass
from statistics import median

from benchmarks.corpora import build_growing_corpus_script
from benchmarks.rows.classify import BAYES, LINEAR


@dataclass(frozen=True)
class ScalingRow:
    COLUMNS = (
        "Job",
        "Input, MB",
        "Time, s: a tenth / whole",
        "Growth (at most 11)",
        "Time with `-j 2`, s",
        "Speed-up (1.7)",
        "Same bytes",
        "Peak MB",
    )

    job: str
    command: str
    megabytes: float = 1000
    prepare: str = "true"
    on_two_cores: bool = True
    runs: int = 1

    @property
    def key(self) -> list[str]:
        return [self.job, f"{self.megabytes:g}"]

    def measure_cells(self, runner, runs: int | None) -> list[str]:
        runner.run_script(
            f"{self.prepare}; {build_growing_corpus_script(self.megabytes)}; "
            f"{build_growing_corpus_script(self.megabytes / 10)}"
        )

        def build_command(jobs: int, fraction: float = 1) -> str:
            return f"nlpcli {self.command} -j {jobs} growing-{self.megabytes * fraction:g}.txt"

        configurations = [(1, 0.1), (1, 1), (2, 1)][: 2 + self.on_two_cores]
        results = [
            [
                runner.run_script(f"{build_command(jobs, fraction)} > /dev/null", jobs)
                for jobs, fraction in configurations
            ]
            for _ in range(runs or self.runs)
        ]
        tenth_time, full_time, *parallel_times = (
            median(run.seconds for run in side) for side in zip(*results, strict=True)
        )
        peak = max(run.megabytes for result in results for run in result)
        parallel = ["", "", ""]
        if parallel_times:
            checksums = {runner.run_script(f"{build_command(jobs, 0.1)} | cksum").output for jobs in (1, 2)}
            parallel = [
                f"{parallel_times[0]:.3g}",
                f"**{full_time / parallel_times[0]:.2f}x**",
                "yes" if len(checksums) == 1 else "**no**",
            ]
        return [
            f"{tenth_time:.3g} / {full_time:.3g}",
            f"**{full_time / tenth_time:.1f}x**",
            *parallel,
            f"{peak:.0f}",
        ]


def create_single_core_row(job: str, command: str, prepare: str = "true") -> ScalingRow:
    return ScalingRow(job, command, prepare=prepare, on_two_cores=False)


ROWS = [
    ScalingRow("`tokenize`", "tokenize", runs=5),
    ScalingRow("`nb-classify`", "nb-classify -m news-nb.nlp", prepare=BAYES, runs=3),
    ScalingRow("`tag`", "tag"),
    # A gigabyte would take it more than a day.
    ScalingRow("`parse`", "parse", 1),
    create_single_core_row("`bow`", "bow"),
    create_single_core_row("`classify`, linear", "classify -m news-linear.nlp", LINEAR),
    create_single_core_row(
        "`tfidf -m`", "tfidf -m news-idf.nlp", f"{BAYES}; nlpcli tfidf-train news-train.jsonl -o news-idf.nlp"
    ),
    create_single_core_row(
        "`ngram-score`",
        "ngram-score -m news-lm.nlp",
        f"{BAYES}; nlpcli ngram-train news-train.jsonl -o news-lm.nlp",
    ),
    create_single_core_row("`tfidf-train`", "tfidf-train -o /dev/null"),
    create_single_core_row("`index --memory 500M`", "index --memory 500M -o /dev/null"),
]
