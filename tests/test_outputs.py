"""Output files, pipes and terminals: nothing is destroyed, mislabelled or silently truncated."""

import os
import pty
import subprocess
import threading
import tty
from contextlib import suppress

import pytest

from nlpcli.cgroups import count_usable_cpus
from nlpcli.cli import stdin_probe
from nlpcli.errors import UsageError, collect_warnings
from nlpcli.records.formats.extensions import choose_format
from nlpcli.records.outputs import open_output
from tests.running import NLPCLI, build_environment, encode_jsonl, run_nlpcli, run_shell

RECORDS = [{"text": f"Owls hunt {noun}. Cats sleep.", "label": noun} for noun in ("mice", "voles") * 3]
TRAIN_TAGGER = "nlpcli tag-train --from tagged --algorithm hmm"


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "corpus").mkdir()
    for name in ("c.jsonl", "corpus/c.jsonl", "no-extension"):
        (tmp_path / name).write_bytes(encode_jsonl(RECORDS))
    for name in ("a.txt", "stop.txt"):
        (tmp_path / name).write_text("dog\n")
    (tmp_path / "c.csv").write_text("text,label\nOwls hunt.,a\n")
    (tmp_path / "c.conllu").write_text("1\tOwls\towl\tNOUN\tGOLD\t_\t0\troot\t_\t_\n\n")
    (tmp_path / "symbolic.jsonl").symlink_to("c.jsonl")
    (tmp_path / "hard.jsonl").hardlink_to(tmp_path / "corpus" / "c.jsonl")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "nb-train c.jsonl -o c.jsonl",
        "stats c.jsonl -o symbolic.jsonl",
        "stats symbolic.jsonl -o corpus/../c.jsonl",
        "stats corpus -o hard.jsonl",
        "convert corpus -o corpus/c.jsonl",
        "tokenize c.jsonl --skip-bad -o c.jsonl",
        "tokenize c.jsonl --sentences -o c.jsonl",
        "tokenize no-extension --to text -o no-extension",
        "tokenize c.jsonl --from text -o c.jsonl",
        "tokenize a.txt -o a.txt",
        "tokenize a.txt --to text -o a.txt",
        "convert c.csv --columns _,label -o c.csv",
        "tag c.conllu -o c.conllu",
        "bow c.jsonl --stopwords stop.txt -o stop.txt",
        "bow c.jsonl --dense --vocabulary stop.txt --save-vocabulary stop.txt",
        "bow a.txt --dense --save-vocabulary a.txt",
        "neighbors no-extension --among c.jsonl -o c.jsonl",
        "eval ranking c.jsonl --qrels a.txt -o a.txt",
        "tag-train c.conllu --dev no-extension -o no-extension",
        "merge a.txt stop.txt -o a.txt",
    ],
)
def test_an_output_does_not_overwrite_an_input(command, directory):
    before = read_tree(directory)
    assert "would overwrite" in run_nlpcli(command, cwd=directory, code=2).err
    assert read_tree(directory) == before


@pytest.mark.parametrize(
    "script", ["nlpcli stats -o c.jsonl < c.jsonl", "cat c.jsonl | nlpcli nb-train -o c.jsonl"]
)
def test_an_output_does_not_overwrite_the_input_on_stdin(script, directory):
    assert "would overwrite" in run_shell(script, cwd=directory, code=2).err
    assert (directory / "c.jsonl").read_bytes() == encode_jsonl(RECORDS)


def test_two_outputs_need_two_files(directory):
    error = run_nlpcli("bow c.jsonl --dense --save-vocabulary out -o ./out", cwd=directory, code=2).err
    assert "--save-vocabulary and --output both name" in error


@pytest.mark.parametrize("name", ["c.jsonl", "no-extension", "c.csv", "symbolic.jsonl"])
def test_a_filter_may_rewrite_its_input_in_the_same_format(name, directory):
    before = run_nlpcli("convert", name, cwd=directory).records
    run_nlpcli("tokenize", name, "-o", name, cwd=directory)
    after = run_nlpcli("convert", name, cwd=directory).records
    assert [(row["text"], row["label"]) for row in after] == [(row["text"], row["label"]) for row in before]
    assert all("tokens" in row for row in after)


@pytest.mark.parametrize(
    ("path", "requested", "expected"),
    [
        ("out", None, "jsonl"),
        ("out.txt", None, "jsonl"),
        ("out.json", None, "jsonl"),
        ("OUT.CSV", None, "csv"),
        ("run.trec.gz", None, "trec"),
        ("run.tsv", "trec", "trec"),
        ("out.txt", "csv", "csv"),
    ],
)
def test_an_extension_selects_or_permits_a_format(path, requested, expected):
    assert choose_format(path, requested, ("jsonl", "csv", "trec")) == expected


@pytest.mark.parametrize(
    ("path", "requested"),
    [("a.feather", None), ("a.XLSX", "csv"), ("a.conllu.gz", None), ("a.jsonl", "csv"), ("a.jsonl.GZ", None)],
)
def test_an_extension_of_another_format_is_rejected(path, requested):
    with pytest.raises(UsageError, match="another extension"):
        choose_format(path, requested, ("jsonl", "csv"))


@pytest.mark.parametrize(
    "command",
    [
        "nb-train -o model.arpa",
        "nb-train -o model.csv",
        "nb-train -o model.json",
        "tokenize -o tokens.nlp",
        "export --to jsonl -m en-penn -o model.safetensors",
        "bow --dense --save-vocabulary terms.xlsx",
    ],
)
def test_an_extension_is_rejected_before_the_input_is_read(command, tmp_path):
    assert "another extension" in run_nlpcli(command, stdin="{not JSON\n", cwd=tmp_path, code=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "script",
    [
        "nlpcli tokenize bad.jsonl -o /dev/stdout | nlpcli ngram-train -o model",
        "nlpcli tokenize bad.jsonl -o /dev/fd/3 3>&1 >/dev/null | nlpcli ngram-train -o model",
        "mkfifo fifo; nlpcli tokenize bad.jsonl -o fifo >/dev/null & nlpcli ngram-train fifo -o model",
    ],
)
def test_a_failure_follows_the_output_into_a_pipe(script, tmp_path):
    (tmp_path / "bad.jsonl").write_bytes(encode_jsonl(RECORDS) + b"{oops\n" + encode_jsonl(RECORDS))
    assert "an earlier command failed" in run_shell(script, cwd=tmp_path, code=1).err
    assert not (tmp_path / "model").exists()


def test_a_killed_filter_leaves_a_truncated_record_and_so_no_model(tmp_path):
    # The second input is a FIFO without a writer, which blocks the filter between two batches.
    (tmp_path / "first.jsonl").write_bytes(encode_jsonl(RECORDS) * 2000)
    os.mkfifo(tmp_path / "second")
    complete_output = run_nlpcli("convert first.jsonl", cwd=tmp_path).stdout
    command = [NLPCLI, "convert", "-j", "1", "first.jsonl", "second"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        output = process.stdout.read(len(complete_output) - 2)
        watchdog.cancel()
        process.kill()
        output += process.stdout.read()
    assert output + b"}\n" == complete_output
    run_nlpcli("ngram-train -o model", stdin=output, cwd=tmp_path, code=1)
    assert not (tmp_path / "model").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may change a file's owner")
def test_a_replaced_file_keeps_its_owner_group_and_mode(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    path.chmod(0o440)
    with open_output(str(path)):
        pass
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777, status.st_size) == (1234, 5678, 0o440, 0)
    assert status.st_mtime > 0


def test_another_group_does_not_inherit_the_old_groups_access(tmp_path, monkeypatch):
    path = tmp_path / "out"
    path.write_text("old")
    other_groups = [5678] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not other_groups:
        pytest.skip("needs a second group")
    os.chown(path, -1, other_groups[0])
    path.chmod(0o664)
    monkeypatch.setattr(os, "chown", lambda *arguments: None)
    with open_output(str(path)):
        pass
    assert path.stat().st_mode & 0o777 == 0o644


def run_at_terminal(script, directory):
    controller, terminal = pty.openpty()
    tty.setraw(terminal)
    variables = build_environment(TERMINAL=os.ttyname(terminal), TERM="xterm", NO_COLOR="")
    output = b""
    with subprocess.Popen(
        ["sh", "-e", "-c", script], stdout=terminal, cwd=directory, env=variables
    ) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end as EIO.
            while data := os.read(controller, 2**16):
                output += data
    os.close(controller)
    assert process.returncode == 0
    return output.decode()


@pytest.mark.parametrize(
    "script",
    [
        "nlpcli convert in.jsonl",
        "nlpcli convert in.jsonl --to csv",
        "nlpcli convert in.jsonl --to text -o $TERMINAL >/dev/full",
        "nlpcli ngram-train --tokenizer whitespace in.jsonl | nlpcli export --to arpa -o /dev/stdout",
    ],
)
def test_control_characters_do_not_reach_a_terminal(script, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(encode_jsonl([{"text": "a\x1b[31mred\x9b0m\u202e"}]))
    output = run_at_terminal(script, tmp_path)
    assert r"a\u001b[31mred\u009b0m\u202e" in output
    assert not set(output) & set("\x1b\x9b\u202e")


def test_a_heat_map_keeps_its_colors_at_a_terminal(tmp_path):
    script = """echo '{"x": [[1, 0], [0, 1]]}' | nlpcli attend --to heatmap"""
    assert "\x1b[48;2;" in run_at_terminal(script, tmp_path)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        (
            "1:cpu,cpuacct:/a",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            2,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 16),
    ],
)
def test_usable_cpus_respect_a_cgroup_quota(membership, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert count_usable_cpus(str(tmp_path / "membership"), str(tmp_path)) == expected


@pytest.mark.parametrize(
    "script",
    [
        f"echo dog_OWN | {TRAIN_TAGGER} | (nlpcli tag a.txt; true)",
        f"echo dog_OWN | {TRAIN_TAGGER} | gzip | nlpcli tag a.txt",
        f"echo dog_OWN | {TRAIN_TAGGER} -o m.nlp >/dev/null; nlpcli tag a.txt < m.nlp",
    ],
)
def test_a_model_on_stdin_replaces_the_default(script, directory):
    assert run_shell(script, cwd=directory).record["tags"] == ["OWN"]


def test_a_trainer_announces_its_model_before_it_reads_its_input():
    command = [NLPCLI, "nb-train"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        first_byte = process.stdout.read(1)
        assert (
            first_byte + process.communicate(encode_jsonl(RECORDS))[0]
            == run_nlpcli("nb-train", stdin=RECORDS).stdout
        )


def test_a_loop_over_a_file_keeps_its_lines(directory):
    (directory / "names").write_text("a.txt\nstop.txt\n")
    result = run_shell("while read name; do nlpcli tag $name; done < names", cwd=directory)
    assert ([record["file"] for record in result.records], result.err) == (["a.txt", "stop.txt"], "")


def test_a_silent_pipe_on_stdin_times_out_with_a_warning(monkeypatch):
    monkeypatch.setattr(stdin_probe, "_PIPE_TIMEOUT_SECONDS", 0.05)
    descriptors = reader, _, original_stdin = *os.pipe(), os.dup(0)
    os.dup2(reader, 0)
    try:
        with collect_warnings() as warnings:
            assert not stdin_probe.wait_for_stdin("the default is used")
    finally:
        os.dup2(original_stdin, 0)
        for descriptor in descriptors:
            os.close(descriptor)
    assert list(warnings) == ["stdin is an open pipe without data, so the default is used"]
