"""A row of a benchmark table."""

from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    """One job, done by nlpcli and by a peer.

    Commands run under `bash -e -o pipefail` in a working directory that all rows share. They can use:

        $DATA     the corpora
        $BIG      the big corpus, as JSONL
        $PEER     the Python of the peers' environment, whose programs are also on the PATH, after ours
        $SCRIPTS  benchmarks/peers, beside $BENCHMARKS
    """

    COLUMNS = (
        "Job",
        "Cores",
        "Peer",
        "Time, s: ours / peer",
        "Speed (goal)",
        "Peak MB: ours / peer",
        "Quality: ours / peer",
    )

    job: str
    ours: str
    peer_name: str
    peer: str
    goal: float | None = 2.0
    """The target speed, as a multiple of the peer's."""
    cores: int = 1
    prepare: str = ""
    """Run once and not timed. A row must prepare all that it needs, but may keep files that exist."""
    measure: str = ""
    """The name of the quality figure, if there is one."""
    our_quality: str = ""
    """Run after the timed command; prints the figure."""
    peer_quality: str = ""
    runs: int = 3
    """Each side's time is the median of this many runs, which alternate."""

    @property
    def key(self) -> list[str]:
        """The first cells, which identify the row."""
        return [self.job, str(self.cores), self.peer_name]

    def measure_cells(self, runner, runs: int | None) -> list[str]:
        """Run both sides `runs` times with `runner`, and return the cells after `key`."""
        runner.run_script(self.prepare)
        results = [
            (runner.run_script(self.ours, self.cores), runner.run_script(self.peer, self.cores))
            for _ in range(runs or self.runs)
        ]
        ours, peer = (median(run.seconds for run in side) for side in zip(*results, strict=True))
        our_peak, peer_peak = (max(run.megabytes for run in side) for side in zip(*results, strict=True))
        qualities = [
            runner.run_script(script).output or "-" for script in (self.our_quality, self.peer_quality)
        ]
        return [
            f"{ours:.3g} / {peer:.3g}",
            f"**{peer / ours:.2f}x**" + (f" ({self.goal:.3g})" if self.goal else ""),
            f"{our_peak:.0f} / {peer_peak:.0f} = {our_peak / peer_peak:.2f}",
            f"{self.measure} {qualities[0]} / {qualities[1]}" if self.measure else "",
        ]
