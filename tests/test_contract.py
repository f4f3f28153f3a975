"""The contract of every command. A command that is registered but has no case here fails."""

import gzip
import json
import os
import select
import shlex
import subprocess
from importlib import import_module
from random import Random

import click
import msgspec
import pytest

from nlpcli.records.schema import FIELDS
from nlpcli.records.sink import Sink
from tests.contracts import Case
from tests.contracts._inputs import INPUT_FORMS, USER_VALUES, write_input_files
from tests.running import NLPCLI, ROOT, SAMPLES, Result, encode_jsonl, run_nlpcli, run_with_workers
from tools import man_pages

CASES: list[Case] = [
    case
    for path in sorted((ROOT / "tests" / "contracts").glob("[!_]*.py"))
    for case in import_module(f"tests.contracts.{path.stem}").CASES
]
COMMANDS = {
    ctx.command_path.removeprefix("nlpcli "): ctx.command
    for ctx in man_pages.iterate_contexts()
    if ctx.parent
}
UNUSUAL_FIELDS = b'"big":123456789012345678901234567890,"price":1.10,"deep":{"a":[1e3,"\\u00e9"]}'


def get_command_name(case):
    words = case.command.split()
    return " ".join(words[: 2 if words[0] == "eval" else 1])


def parametrize_cases(*roles, option=None):
    parameters = [
        pytest.param(case, id=case.command, marks=[pytest.mark.reference] * case.needs_torch)
        for case in CASES
        if case.role in roles
        and option in (None, *(parameter.name for parameter in COMMANDS[get_command_name(case)].params))
    ]
    return pytest.mark.parametrize("case", parameters)


each_filter = parametrize_cases("filter", "two-pass")
each_reader = parametrize_cases("filter", "two-pass", "trainer", "summary")


@pytest.fixture(scope="session")
def build_command(tmp_path_factory):
    """A function that returns a case's command line, and trains its model once."""
    models = {}

    def build_command_line(case):
        command = case.command.replace("{samples}", shlex.quote(str(SAMPLES)))
        if case.model is None:
            return command
        key = repr(case.model)
        if key not in models:
            models[key] = tmp_path_factory.mktemp("contract") / "model.nlp"
            run_nlpcli(build_command_line(case.model), "-o", models[key], stdin=case.model.records)
        return f"{command} -m {shlex.quote(str(models[key]))}"

    return build_command_line


@pytest.fixture(scope="session")
def get_clean_output(build_command):
    """A function that returns a case's output on its own records."""
    outputs = {}

    def get_output(case):
        if repr(case) not in outputs:
            outputs[repr(case)] = run_nlpcli(build_command(case), stdin=case.records)
        return outputs[repr(case)]

    return get_output


def assert_same_output(case, actual, expected):
    def parse_float(text):
        return pytest.approx(float(text), abs=1e-4)

    if case.exact:
        assert actual.stdout == expected.stdout
    else:
        lines = expected.stdout.splitlines()
        assert actual.records == [json.loads(line, parse_float=parse_float) for line in lines]


def insert_invalid_line(case):
    return encode_jsonl(case.records[:1]) + b'{"text": oops}\n' + encode_jsonl(case.records[1:])


@pytest.mark.parametrize("name", COMMANDS)
def test_command_has_a_case_help_an_example_and_docs(name):
    command = COMMANDS[name]
    assert isinstance(command, click.Group) or name in map(get_command_name, CASES)
    assert command.help
    assert any(f"nlpcli {name}" in example for example in man_pages.get_examples(command))
    assert all(option.help for option in command.params if isinstance(option, click.Option))
    assert any(f"nlpcli {name}" in page.read_text() for page in (ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("name", COMMANDS)
def test_bad_usage_is_one_line_and_exit_2(name):
    result = run_nlpcli(f"{name} --no-such-option", code=2)
    assert result.err.count("\n") == 1
    assert "--no-such-option" in result.err


def test_man_pages_match_the_commands():
    actual = {path.name: path.read_text() for path in man_pages.MAN_DIRECTORY.glob("*.1")}
    assert actual == man_pages.render_pages(), "run: make man"


@each_reader
def test_output_is_jsonl_with_the_promised_fields(case, get_clean_output):
    records = get_clean_output(case).records
    assert records
    assert all(field in record for record in records for field in case.adds)
    assert all(line.startswith("nlpcli ") for line in get_clean_output(case).err.splitlines())


@each_filter
def test_other_fields_pass_through_verbatim_and_in_order(case, build_command):
    lines = [
        b'{"id":%d,%s,%s' % (index, UNUSUAL_FIELDS, encode_jsonl([record])[1:])
        for index, record in enumerate(case.records)
    ]
    result = run_nlpcli(build_command(case), stdin=b"".join(lines))
    assert [record["id"] for record in result.records] == list(range(len(lines)))
    assert result.stdout.count(UNUSUAL_FIELDS) == len(lines)


@each_reader
def test_a_compressed_windows_file_gives_the_same_bytes(case, build_command, get_clean_output, tmp_path):
    path = tmp_path / "input.jsonl.gz"
    path.write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + encode_jsonl(case.records).replace(b"\n", b"\r\n\r\n").rstrip())
    )
    assert run_nlpcli(build_command(case), path, env={"LC_ALL": "C"}).stdout == get_clean_output(case).stdout


@each_reader
def test_a_bad_record_is_named_and_ends_the_output_with_the_failure(case, build_command):
    result = run_nlpcli(build_command(case), stdin=insert_invalid_line(case), code=1)
    assert result.err.splitlines()[-1].startswith(f"nlpcli {get_command_name(case)}: <stdin>:2: ")
    assert result.records[-1] == {"nlpcli_error": result.err.splitlines()[-1]}


@each_reader
def test_skip_bad_continues_with_a_warning(case, build_command, get_clean_output):
    result = run_nlpcli(build_command(case), "--skip-bad", stdin=insert_invalid_line(case))
    assert "skipped a bad record, first at <stdin>:2" in result.err
    assert_same_output(case, result, get_clean_output(case))


@each_reader
def test_an_earlier_failure_stops_it_and_leaves_the_old_output(case, build_command, tmp_path):
    output = tmp_path / "old"
    output.write_text("intact")
    records = [*case.records, {"nlpcli_error": "the disk caught fire"}]
    result = run_nlpcli(build_command(case), "--skip-bad", "-o", output, stdin=records, code=1)
    assert "the disk caught fire" in result.err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "intact")]


@parametrize_cases("filter", "two-pass", "trainer", "summary", option="cluster")
def test_a_cluster_does_not_change_the_output(case, build_command, get_clean_output, cluster, tmp_path):
    (tmp_path / "input.jsonl").write_bytes(encode_jsonl(case.records))
    arguments = build_command(case), "--cluster", cluster.address, tmp_path / "input.jsonl"
    if case.needs_torch:
        assert "--cluster is not for" in run_with_workers(*arguments, code=2).err
        return
    result = run_with_workers(*arguments)
    assert result.err == get_clean_output(case).err
    assert_same_output(case, result, get_clean_output(case))


@parametrize_cases("filter", "two-pass", "summary", option="output_dir")
def test_an_output_directory_has_each_files_output_or_is_rejected(
    case, build_command, get_clean_output, tmp_path
):
    if get_command_name(case) == "split":
        pytest.skip("its directory has a file for each part")
    inputs = [tmp_path / name for name in ("a.jsonl", "b.jsonl")]
    for path in inputs:
        path.write_bytes(encode_jsonl(case.records))
    arguments = build_command(case), *inputs, "--output-dir", tmp_path / "out", "--compress", "gz"
    result = run_nlpcli(*arguments, "-j", 2, code=None if case.role != "filter" else 0)
    if result.code:
        assert result.code == 2
        assert ": --output-dir " in result.err
        assert not (tmp_path / "out").exists()
        return
    # A generator's random numbers continue from one file to the next.
    for name in "a" if "prompt" in case.adds else "ab":
        output = gzip.decompress((tmp_path / "out" / f"{name}.jsonl.gz").read_bytes())
        assert_same_output(case, Result(0, output, ""), get_clean_output(case))
    assert [record["skipped"] for record in run_nlpcli(*arguments).records] == [True, True]


@pytest.mark.parametrize("name", sorted({get_command_name(case) for case in CASES if case.role == "filter"}))
def test_every_filter_has_an_output_directory(name):
    assert {"output_dir", "compress"} <= {parameter.name for parameter in COMMANDS[name].params}


@parametrize_cases("trainer")
def test_both_encodings_hold_the_same_model(case, build_command, tmp_path):
    exported = []
    for path in (tmp_path / "model.nlp", tmp_path / "model.jsonl"):
        assert run_nlpcli(build_command(case), "-o", path, stdin=case.records).record["model"] == str(path)
        exported.append(run_nlpcli("export --to jsonl -m", path).records)
    assert exported[0] == exported[1]


@parametrize_cases("trainer")
def test_no_records_is_an_error_and_no_model(case, build_command, tmp_path):
    run_nlpcli(build_command(case), "-o", tmp_path / "model.nlp", code=1)
    assert not list(tmp_path.iterdir())


def start_command(line):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([NLPCLI, *shlex.split(line)], **pipes, bufsize=0)


@parametrize_cases("filter")
def test_a_record_is_written_while_the_input_is_paused(case, build_command):
    with start_command(build_command(case)) as process:
        process.stdin.write(encode_jsonl(case.records[:1]))
        assert select.select([process.stdout], [], [], 60)[0]
        assert set(case.adds) <= set(json.loads(process.stdout.readline()))
        process.stdin.close()
        assert process.wait(60) == 0


@each_reader
def test_a_closed_pipe_ends_quietly(case, build_command, get_clean_output, tmp_path):
    path = tmp_path / "input.jsonl"
    path.write_bytes(encode_jsonl(case.records))
    reader, writer = os.pipe()
    os.close(reader)
    command = [NLPCLI, *shlex.split(build_command(case)), path]
    process = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=writer, stderr=subprocess.PIPE, timeout=60
    )
    os.close(writer)
    assert process.returncode == 0
    assert set(process.stderr.decode().splitlines()) <= set(get_clean_output(case).err.splitlines())


def has_type(value, field):
    try:
        msgspec.json.decode(json.dumps(value), type=field.type)
    except msgspec.ValidationError:
        return False
    return True


def test_every_field_has_a_well_typed_user_value():
    assert [name for name, field in FIELDS.items() if not any(has_type(v, field) for v in USER_VALUES)] == []


def generate_user_fields(case, is_well_typed):
    """Yield mappings from the schema's names to users' values: each alone, and ill-typed ones in sets."""
    generator = Random(case.command)
    # A corpus that mixes these with raw text, or the vectors of two models, is rejected as a whole.
    excluded = ("tokens", "bow", "vector_model") if is_well_typed and case.role == "two-pass" else ()
    candidates = {
        name: [value for value in USER_VALUES if has_type(value, field) == is_well_typed]
        for name, field in FIELDS.items()
        if not field.is_input and name not in (*case.records[0], *excluded)
    }
    for name, values in candidates.items():
        yield from ({name: value} for value in generator.sample(values, min(2, len(values))))
    for _ in range(0 if is_well_typed else 20):
        yield {name: generator.choice(candidates[name]) for name in generator.sample(list(candidates), 15)}


@each_filter
@pytest.mark.parametrize("is_well_typed", [False, True], ids=["ill-typed", "well-typed"])
def test_a_users_value_under_any_schema_name_is_still_in_the_output(case, is_well_typed, build_command):
    user_fields = list(generate_user_fields(case, is_well_typed))
    records = [case.records[0] | fields | {"id": index} for index, fields in enumerate(user_fields)]
    # A command may read a well-typed value, and report that it does not fit. No command reads the others.
    outputs = run_nlpcli(build_command(case), *["--skip-bad"] * is_well_typed, stdin=records).records
    assert len(outputs) >= len(records) * (0.9 if is_well_typed else 1)
    lost = [
        (name, value)
        for output in outputs
        for name, value in user_fields[output["id"]].items()
        if value not in [output[key] for key in (name, f"original_{name}", f"gold_{name}") if key in output]
    ]
    assert lost == []


def assert_workers_change_nothing(case, arguments, directory):
    expected = run_nlpcli(*arguments, "-j", 1, cwd=directory)
    actual = run_with_workers(*arguments, "-j", 2, cwd=directory)
    assert actual.worker_count > 0 or not case.uses_workers or case.needs_torch
    assert_same_output(case, actual, expected)
    assert actual.err == expected.err


@each_reader
def test_batches_and_workers_do_not_change_the_output(case, build_command, tmp_path):
    generator = Random(case.command)
    records = [*case.records, *generator.choices(case.records, k=12)]
    fits_csv = all(isinstance(value, str) for record in records for value in record.values())
    name = generator.choice(["input.jsonl", "input.csv" if fits_csv else "input.jsonl.gz"])
    # Records of several shapes, so that the batches of one process are mixed.
    records = [record | generator.choice([{}, {"note": "x"}, {"unknown": "x"}]) for record in records]
    Sink(str(tmp_path / name), name.split(".")[1]).write_records(records)
    assert_workers_change_nothing(case, [build_command(case), name], tmp_path)


@pytest.mark.parametrize("command", INPUT_FORMS)
def test_workers_do_not_change_the_output_for_other_input_forms(command, tmp_path):
    write_input_files(tmp_path)
    assert_workers_change_nothing(Case(command, "summary"), [command], tmp_path)


@each_reader
def test_an_output_over_the_input_keeps_every_record_or_is_rejected(case, build_command, tmp_path):
    path = tmp_path / "input.jsonl"
    path.write_bytes(encode_jsonl(case.records))
    may_rewrite = case.role in ("filter", "two-pass") and "prompt" not in case.adds
    run_nlpcli(build_command(case), path, "-o", path, code=0 if may_rewrite else 2)
    for record, line in zip(case.records, path.read_text().splitlines(), strict=True):
        assert all(value in json.loads(line).values() for value in record.values())


@parametrize_cases("filter", "two-pass", "trainer", "summary", option="field")
def test_every_value_of_a_repeated_field_option_is_read(case, build_command):
    records = [record | {"good": "cats", "bad": {"not": "text"}} for record in case.records]
    for fields in ("--field good --field bad", "--field bad --field good"):
        error = run_nlpcli(f"{build_command(case)} {fields}", stdin=records, code=None).err
        assert '"bad"' in error or "--field" in error
