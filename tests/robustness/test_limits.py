"""Each limit in docs/limits.md gives a one-line error, under a memory limit that the job would exceed."""

import gzip
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.limits import MAX_NESTING
from nlpcli.records.kernels.scanning import exceeds_depth
from tests.robustness.processes import needs_linux, run_process, start_process
from tests.running import MODELS, encode_jsonl, run_nlpcli

pytestmark = needs_linux

MEGABYTES = 800


def make_words(count, first=0):
    return [f"w{index}" for index in range(first, first + count)]


def make_documents(terms):
    return encode_jsonl({"tokens": make_words(100, first)} for first in range(0, terms, 100))


def make_nested_json(depth, opening=b"[", closing=b"]"):
    return opening * depth + b"0" + closing * depth


def make_sentence(length):
    return encode_jsonl([{"tokens": ["a"] * length}])


def make_ambiguous_grammar():
    return b"S -> S S [0.5] | 'a' [0.5]\n"


def make_unary_cycle(size):
    return "".join(f"S{index} -> S{(index + 1) % size} | 'a'\n" for index in range(size)).encode()


def make_vector_file(dim):
    return b"a" + b" 1" * dim + b"\n"


def write_files(directory, files):
    for name, data in zip("ab", files(), strict=False):
        (directory / name).write_bytes(data)


# A command on the files a and b, their contents, and the expected error.
LIMIT_CASES = [
    ("convert a", lambda: [gzip.compress(b"x" * 2**20) * 2000], "limit of 256 MB; split"),
    (
        "convert --from conll a",
        lambda: [gzip.compress((b"x" * 1023 + b"\n") * 1024) * 2000],
        "limit of 256 MB",
    ),
    (
        "convert a",
        lambda: [b'{"x":%b}' % make_nested_json(MAX_NESTING)],
        "a:1: the JSON is nested too deeply, over the limit of 1,000",
    ),
    (
        "convert --from csv a",
        lambda: [b"text,tags\nx,%b" % make_nested_json(5000)],
        "a:2: a cell's JSON is nested too deeply",
    ),
    (
        "tfidf -m b a",
        lambda: [b"x", b'{"nlpcli_model":"tfidf","settings":{"x":%b}}' % make_nested_json(MAX_NESTING)],
        "its header is nested too deeply",
    ),
    ("convert --from trees a", lambda: [b"(A " * 10**6], "a:1: a tree is nested more than 10,000 deep"),
    (
        "convert --from trees --to indented a",
        lambda: [b"(A " * 9000 + b"(B (C c))" * 10**5 + b")" * 9000],
        "20,000,000 spaces",
    ),
    (
        "convert --to csv a",
        lambda: [encode_jsonl({word: 1} for word in make_words(70_000))],
        "limit of 65,536 columns",
    ),
    (
        "convert --to table a",
        lambda: [encode_jsonl({word: 1} for word in make_words(70_000))],
        "limit of 65,536 columns",
    ),
    (
        "attend a",
        lambda: [encode_jsonl([{"x": [[1]] * 9000}])],
        "a:1: 9,000 queries by 9,000 keys is over the limit of 67,108,864",
    ),
    (
        "attend a",
        lambda: [encode_jsonl([{"q": [[1]] * 20_000, "k": [[1]], "v": [[1] * 20_000]}])],
        "20,000 columns of v is over",
    ),
    (
        "attend --weights b a",
        lambda: [
            encode_jsonl([{"x": [[1]] * 20_000}]),
            encode_jsonl([{f"w{role}": [[1] * 20_000] for role in "qkv"}]),
        ],
        "20,000 columns of wq is over",
    ),
    (
        "attend --top 3000 a",
        lambda: [encode_jsonl([{"x": [[1]] * 2100}])],
        "limit of 4,194,304 numbers; lower --top",
    ),
    (
        "bow --one-hot a",
        lambda: [encode_jsonl([{"tokens": make_words(30_000)}])],
        "limit of 50,000,000 values",
    ),
    (
        "embed --per-token -m b a",
        lambda: [make_sentence(10**5), make_vector_file(10_000)],
        "100,000 tokens by 10,000 dimensions is over",
    ),
    (
        "embed-train --dim 10000 --min-count 1 a",
        lambda: [make_documents(110_000)],
        "1,073,741,824 numbers; lower --dim",
    ),
    (
        "topics-train --topics 4096 a",
        lambda: [make_documents(270_000)],
        "1,073,741,824 numbers; lower --topics",
    ),
    (
        "topics-train --algorithm hdp --max-topics 4096 a",
        lambda: [make_documents(270_000)],
        "lower --max-topics",
    ),
    (
        "topics-train --algorithm plsa --topics 4096 a",
        lambda: [make_sentence(1) * 270_000],
        "270,000 documents by 4,096 topics",
    ),
    (
        "tag-train a",
        lambda: [encode_jsonl([{"tokens": make_words(30_000), "tags": make_words(30_000)}])],
        "the limit is 4000",
    ),
    (
        "tag-train --unsupervised --states 1000 a",
        lambda: [make_documents(270_000) * 2],
        "268,435,456 numbers; lower --states",
    ),
    (
        "parse-train a",
        lambda: [encode_jsonl({"tree": f"(S ({word} {word}))"} for word in make_words(17_000))],
        "use coarser tags",
    ),
    ("parse-train --induce 1000 a", lambda: [make_sentence(3)], "more than 3,000,000 rules"),
    (
        "parse --best 10000 --grammar b a",
        lambda: [make_sentence(150), make_ambiguous_grammar()],
        "500,000 leaves; lower --best",
    ),
    ("parse --grammar b a", lambda: [make_sentence(3), make_unary_cycle(3000)], "limit of 500,000 pairs"),
    ("parse --grammar b a", lambda: [make_sentence(3), make_unary_cycle(20_000)], "over 5,000 symbols"),
]


@pytest.mark.parametrize(("command", "files", "message"), LIMIT_CASES, ids=[case[0] for case in LIMIT_CASES])
def test_exceeding_a_limit_is_an_error(command, files, message, tmp_path):
    write_files(tmp_path, files)
    result = run_process(f"{command} -j 1 -o out", tmp_path, megabytes=MEGABYTES)
    assert result.code in (1, 2)
    assert message in result.err
    assert result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_record_of_64_megabytes_is_counted(tmp_path):
    write_files(tmp_path, lambda: [b"abcdefghijklmno " * 2**22])
    result = run_process("bow -j 1 a", tmp_path, megabytes=2 * MEGABYTES)
    assert result.record["bow"] == {"abcdefghijklmno": 2**22}


# A naive implementation of each would take quadratic time or memory.
LARGE_JOBS = [
    ("attend a", lambda: [encode_jsonl([{"x": [[0]] * 3000}])], 1),
    ("convert --from csv a", lambda: [",".join(["text", *make_words(10**5)]).encode() + b"\nx\n"], 1),
    ("convert --from tsv a", lambda: [b"text\tlabel\n" + b'x"\t"b\n' * 50_000], 50_000),
    (
        "parse --grammar b a",
        lambda: [make_sentence(1), b"S -> 'a' |\n" + b"'%b' |\n" % (b"b" * 100) * 30_000 + b"'c'"],
        1,
    ),
    ("parse --grammar b a", lambda: [make_sentence(1), b"S -> 'a' | '" + b"b " * 200_000 + b"b'"], 1),
    (
        f"align -m '{MODELS}/aligner.nlp' a",
        lambda: [encode_jsonl([{"source": "the cat " * 6000, "target": "le chat " * 6000}])],
        1,
    ),
    (
        "nb-train --folds 2 a",
        lambda: [encode_jsonl({"text": word, "label": word} for word in make_words(6000)) * 2],
        1,
    ),
]


@pytest.mark.parametrize(("command", "files", "lines"), LARGE_JOBS, ids=[case[0][:24] for case in LARGE_JOBS])
def test_a_large_job_within_the_limits_fits(command, files, lines, tmp_path):
    write_files(tmp_path, files)
    result = run_process(f"{command} -j 1", tmp_path, megabytes=MEGABYTES)
    assert (result.code, result.stdout.count(b"\n")) == (0, lines), result.err


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("convert --from csv a", lambda: [",".join(["text", *make_words(5000)]).encode() + b"\nx" * 10**5]),
        ("embed -m b a", lambda: [b"a\n" * 10**5, make_vector_file(10_000)]),
        (
            "neighbors --top 50000 --among a a",
            lambda: [encode_jsonl({"vector": [1, index]} for index in range(50_000))],
        ),
        (
            "neighbors --top 50000 a",
            lambda: [encode_jsonl({"vector": [1, index]} for index in range(50_000))],
        ),
    ],
)
def test_an_output_much_larger_than_its_input_is_streamed(command, files, tmp_path):
    write_files(tmp_path, files)
    with start_process(
        f"{command} -j 1", tmp_path, megabytes=MEGABYTES, stderr=subprocess.DEVNULL
    ) as process:
        assert "nlpcli_error" not in json.loads(process.stdout.readline())


@pytest.mark.parametrize("options", ["--grammar b", "--grammar b --best 5 --max-length 1000000", ""])
def test_a_long_sentence_gets_the_fallback(options, tmp_path):
    write_files(tmp_path, lambda: [encode_jsonl([{"tokens": ["a", "."] * 50_000}]), make_ambiguous_grammar()])
    record = run_process(f"parse -j 1 {options} a", tmp_path, megabytes=MEGABYTES).record
    assert record["fallback"].startswith("too long: 100000 tokens")
    assert record["tree"].count(" a)") == 50_000


@pytest.mark.parametrize(
    "value", [make_nested_json(MAX_NESTING - 1), make_nested_json(MAX_NESTING - 1, b'{"a":', b"}")], ids="[{"
)
def test_nesting_up_to_the_limit_works(value):
    line = b'{"x":%b}\n' % value
    assert run_nlpcli("convert", stdin=line).stdout == line
    assert "…" in run_nlpcli("convert --to table", stdin=line * 2).out


_BRACKET_STRINGS = st.text('[]{}"\\a', max_size=6)


@given(
    st.recursive(_BRACKET_STRINGS, lambda inner: st.lists(inner) | st.dictionaries(_BRACKET_STRINGS, inner))
)
def test_depth_counts_no_bracket_in_a_string(value):
    def get_depth(value):
        children = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(get_depth, children), default=0)

    text = json.dumps([value]).encode()
    assert exceeds_depth(text, get_depth(value))
    assert not exceeds_depth(text, get_depth(value) + 1)


def test_running_out_of_memory_below_a_limit_is_one_line(tmp_path):
    write_files(tmp_path, lambda: [make_documents(100_000)])
    result = run_process("embed-train --dim 10000 --min-count 1 -j 1 a", tmp_path, megabytes=MEGABYTES)
    assert result.code == 1
    assert result.err.startswith("nlpcli embed-train: out of memory; ")
