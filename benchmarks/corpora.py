"""Generates the corpora that several areas use."""

import gzip
import json
from pathlib import Path


def build_growing_corpus_script(megabytes: float) -> str:
    """Return a script that writes the first `megabytes` of a 1 GB text with a growing vocabulary."""
    full_name, prefix_name = "growing-1000.txt", f"growing-{megabytes:g}.txt"
    return (
        f"[ -s {full_name} ] || {{ python $BENCHMARKS/growing.py $BIG 1000 > part; mv part {full_name}; }}; "
        f"[ -s {prefix_name} ] || head -c {round(megabytes * 10**6)} {full_name} | sed '$d' > {prefix_name}"
    )


def write_big_corpus(data_directory: Path, output_path: Path) -> None:
    """Write four corpora from `data_directory` to `output_path`, a record for each line."""
    text = data_directory / "text"
    sources = [text / f"{name}.txt.gz" for name in ("brown", "reuters", "state_union")]
    sources += sorted((text / "gutenberg").glob("*.txt.gz"))
    lines = [
        line.strip()
        for source in sources
        for line in gzip.decompress(source.read_bytes()).decode().split("\n")
        if line.strip()
    ]
    with output_path.open("w", encoding="utf-8") as file:
        for line_number, line in enumerate(lines, 1):
            print(json.dumps({"id": line_number, "text": line}, ensure_ascii=False), file=file)
