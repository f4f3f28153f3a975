"""A dask cluster of two workers on loopback, beside -j 2. Starting the cluster is part of the time."""

from benchmarks.corpora import build_growing_corpus_script
from benchmarks.row import Row

LOCAL = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
ADDRESS = "tcp://127.0.0.1:18786"
START = (
    "trap 'kill $(jobs -p)' EXIT; "
    f"dask scheduler {LOCAL} --port 18786 & "
    f"for _ in 1 2; do dask worker {ADDRESS} {LOCAL} --nthreads 1 --no-nanny & done; "
    "TIMEFORMAT='%U %S'"
)


def create_cluster_row(job: str, command: str) -> Row:
    command_line = f"nlpcli {command} growing-1000.txt"
    return Row(
        job,
        f"{START}; {{ time {command_line} --cluster {ADDRESS} > /dev/null; }} 2> cluster.cpu",
        "our `-j 2`",
        f"{command_line} -j 2 > /dev/null",
        goal=None,
        cores=2,
        prepare=build_growing_corpus_script(1000),
        measure="processor seconds in the command itself",
        our_quality="""awk 'END {printf "%.1f", $1 + $2}' cluster.cpu""",
        runs=1,
    )


def create_directory_row(job: str, inputs: str, prepare: str = "true") -> Row:
    command_line = f"rm -rf tokens; time nlpcli tokenize {inputs} --output-dir tokens"
    wait = f"python -c 'import distributed; distributed.Client(\"{ADDRESS}\").wait_for_workers(2)'"
    return Row(
        job,
        f"{START}; {wait}; TIMEFORMAT=%1R; "
        f"{{ {command_line} --cluster {ADDRESS} > /dev/null; }} 2> ours.time",
        "our `-j 2`",
        f"TIMEFORMAT=%1R; {{ {command_line} -j 2 > /dev/null; }} 2> peer.time",
        goal=0.83,
        cores=2,
        prepare=f"{build_growing_corpus_script(1000)}; {prepare}",
        measure="seconds without starting the cluster",
        our_quality="tail -1 ours.time",
        peer_quality="tail -1 peer.time",
        runs=1,
    )


ROWS = [
    create_cluster_row("Tokenize a gigabyte on a cluster", "tokenize"),
    create_cluster_row("Count its terms for tf-idf", "tfidf-train -o /dev/null"),
    create_directory_row(
        "Tokenize it from 16 files into a directory",
        "growing-parts/*",
        "[ -d growing-parts ] || { mkdir growing-parts; split -n l/16 growing-1000.txt growing-parts/; }",
    ),
    create_directory_row("Tokenize it from one file into a directory", "growing-1000.txt"),
]
