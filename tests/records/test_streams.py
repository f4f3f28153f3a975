import bz2
import gzip
import lzma
import os
import re
import signal
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlpcli.errors import DataError, collect_warnings
from nlpcli.execution.workers import map_in_workers
from nlpcli.records import Batch, Source, inputs
from tests.running import NLPCLI, encode_jsonl, run_nlpcli, run_shell


def test_a_hundred_thousand_lines_into_head_end_without_a_message():
    result = run_shell("yes 'a line' | head -100000 | nlpcli tokenize | head -1")
    assert (result.record["tokens"], result.err) == (["a", "line"], "")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_stdin(compress):
    assert run_nlpcli("convert", stdin=compress(b"one\ntwo\n")).records[1] == {"id": 2, "text": "two"}


def test_truncated_compressed_input_is_an_error():
    assert (
        "truncated or corrupt" in run_nlpcli("convert", stdin=gzip.compress(b"one\n" * 9999)[:-9], code=1).err
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"fine\nbad \xff\n", "<stdin>:2: byte 0xff is not UTF-8; name the encoding with --encoding"),
        (b'{"text":"a"}\n{"text":"a","x":"\xff"}\n', "<stdin>:2: byte 0xff"),
        ("hello\n".encode("utf-16"), "--encoding utf-16"),
        ("hello\n".encode("utf-16-le"), "--encoding utf-16"),
        (b'{"text":"a"}\n{"text":"\\ud83d"}\n', "<stdin>:2: .*surrogate"),
        (b'[{"text": "a"}, {"text": "b"}]', "jq -c"),
        (b'[\n  {\n    "text": "a"\n  }\n]', "jq -c"),
        (b'{\n  "text": "a"\n}', "jq -c"),
        (b'{"text": null}', '<stdin>:1: "text": expected str, got null'),
        (b'{"text": 5}', '<stdin>:1: "text": expected str, got int'),
        (b'{"id": 1, "body": "a"}', r'no "text" field \(has: id, body\); name it with --field'),
        (b'{"text":"a","x":' + b"[" * 5_000_000 + b"]" * 5_000_000 + b"}", "nested too deeply"),
        (b"# sent_id = 1\n1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_\n", "--from conllu"),
        (b"( (S (NP (PRP It)) (VP (VBZ is))))\n", "--from trees"),
        (b"( (S \n    (NP-SBJ \n      (NP (NNP Pierre) )\n", "--from trees"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_with_a_hint(data, message):
    error = run_nlpcli("tokenize", stdin=data, code=1).err
    assert re.search(message, error)
    assert error.count("\n") == 1


@pytest.mark.parametrize("line", ["[Chapter 1]", "(a remark)", "(See (A) above)", "1\ttwo", "# A heading"])
def test_text_that_only_resembles_a_format_is_text(line):
    assert run_nlpcli("convert", stdin=line).record == {"id": 1, "text": line}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(encoding):
    records = run_nlpcli("convert --encoding", encoding, stdin="café\r\nnaïve".encode(encoding)).records
    assert [record["text"] for record in records] == ["café", "naïve"]


def test_blank_lines_count_and_can_be_kept_or_echoed():
    text = "a\u2028b\x0cc\n\n  \nd\n"
    assert [record["id"] for record in run_nlpcli("convert", stdin=text).records] == [1, 4]
    assert [record["text"] for record in run_nlpcli("convert --keep-blank", stdin=text).records][1:] == [
        "",
        "",
        "d",
    ]
    assert run_nlpcli("tokenize --to text", stdin=text).out == "a b c\n\n\nd\n"


def test_a_failure_propagates_through_a_pipeline(tmp_path):
    valid_lines = encode_jsonl({"text": f"word {number}", "label": number % 2} for number in range(411))
    script = "nlpcli tokenize | nlpcli bow | nlpcli nb-train -o model"
    result = run_shell(script, stdin=valid_lines + b"oops\n" + valid_lines, code=1, cwd=tmp_path)
    assert "nlpcli nb-train: an earlier command failed: nlpcli tokenize: <stdin>:412: " in result.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("first", ["tokenize --to text", "tokenize --no-such-option", "tokenize missing.txt"])
def test_every_kind_of_failure_propagates(first):
    assert (
        "an earlier command failed"
        in run_shell(f"nlpcli {first} | nlpcli convert", stdin=b"a\n\xff\n", code=1).err
    )


def test_a_record_of_64_megabytes_passes():
    text = "x" * 2**26
    assert run_nlpcli("convert", stdin=[{"text": text}]).record["text"] == text


def test_workers_return_results_of_any_size_in_order():
    sizes = [3, 2**24 + 1, 0, None, 2**23, *range(20)]
    items = (size if size is None else b"x" * size for size in sizes)
    results = map_in_workers(lambda data: data * 2, items, jobs=2)
    assert list(map(len, results)) == [2 * size for size in sizes if size is not None]


def test_a_record_over_the_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_RECORD_BYTES", 100)
    (tmp_path / "long").write_text("x" * 1000)
    with pytest.raises(DataError, match="larger than the limit"):
        list(Source([str(tmp_path / "long")], batch_bytes=10).records())


@given(st.lists(st.sampled_from(["good", "other", "bad"]), max_size=30), st.integers(1, 400))
def test_skipping_keeps_exactly_the_good_records_in_order(tmp_path_factory, kinds, size):
    shapes = {"good": {"text": "a"}, "other": {"text": "a", "tokens": []}, "bad": {"text": 5}}
    path = tmp_path_factory.mktemp("skip") / "input.jsonl"
    path.write_bytes(encode_jsonl({"id": number, **shapes[kind]} for number, kind in enumerate(kinds)))

    def read_ids(batch):
        batch.has_field("tokens")
        batch.get_texts()
        return batch.get_column("id", int)

    with collect_warnings() as warnings:
        results = list(Source([str(path)], skip_bad=True, batch_bytes=size).map(read_ids))
    assert [number for ids in results for number in ids] == [
        index for index, kind in enumerate(kinds) if kind != "bad"
    ]
    assert warnings.total() == kinds.count("bad")


def test_references_move_to_gold_once_and_derived_fields_are_dropped():
    annotated = Batch.of([{"tokens": ["a"], "tags": ["X"]}])
    tagged = annotated.answer({"tags": [["Y"]], "unknown": [[]]})
    assert tagged.answer({"tags": [["Z"]], "unknown": [[0]]}).records() == [
        {"tokens": ["a"], "gold_tags": ["X"], "tags": ["Z"], "unknown": [0]}
    ]
    assert annotated.answer({"tokens": [["b"]]}).records() == [
        {"gold_tokens": ["a"], "gold_tags": ["X"], "tokens": ["b"]}
    ]
    tokenized = Batch.of([{"tokens": ["a"], "prep": "penn+bow+lower", "bow": {"a": 1}, "spans": [[0, 1]]}])
    assert tokenized.answer({"tokens": [["b"]]}).records() == [{"tokens": ["b"]}]
    assert Batch(annotated.rows, "nb_").answer({"tags": [["Y"]]}).records()[0]["nb_tags"] == ["Y"]


def test_output_follows_its_name_and_keeps_links_and_permissions(tmp_path):
    run_nlpcli("convert -o out.csv.gz", stdin="a\n", cwd=tmp_path)
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == b"id,text\r\n1,a\r\n"
    (tmp_path / "private").touch(mode=0o600)
    (tmp_path / "link").symlink_to("private")
    run_nlpcli("convert -o link", stdin="a\n", cwd=tmp_path)
    assert (tmp_path / "private").read_text() == '{"id":1,"text":"a"}\n'
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    assert (
        run_shell("nlpcli convert > /dev/full", stdin="a\n", code=1).err
        == "nlpcli convert: no space left on device\n"
    )


@pytest.mark.parametrize(("signal_number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_no_output_file(tmp_path, signal_number, code):
    def restore_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [NLPCLI, "convert", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, preexec_fn=restore_sigint) as process:
        while not list(tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(signal_number)
        assert process.wait(30) == code
    assert not list(tmp_path.iterdir())


def test_a_mistyped_command_gets_a_suggestion():
    assert "did you mean tokenize" in run_nlpcli("tokenise", code=2).err


def test_shell_completion():
    variables = {
        "_NLPCLI_COMPLETE": "bash_complete",
        "COMP_WORDS": "nlpcli convert --to con",
        "COMP_CWORD": "3",
    }
    assert run_nlpcli("", env=variables).out.split() == ["plain,conllu", "plain,conll"]
