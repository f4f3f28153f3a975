"""The examples in the README, the docs and --help run. The man pages are made from --help."""

import re
import shlex
import shutil
from functools import cache

import pytest

from nlpcli.cli.main import cli
from tests import examples
from tests.running import ROOT
from tools import man_pages

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
PAGE_EXAMPLES = {name: examples.extract_page_examples(page.read_text()) for name, page in PAGES.items()}
# The tour is a notebook: its blocks share one interpreter.
PAGE_EXAMPLES["python-tour.md"] = [
    examples.Example("\n".join(example.code for example in PAGE_EXAMPLES["python-tour.md"]), "python")
]
HELP_EXAMPLES = {
    ctx.command_path: examples.extract_help_examples(ctx.command) for ctx in man_pages.iterate_contexts()
}


def parametrize_groups(groups):
    """Run each group's offline examples; and under the mark `reference`, groups with pretrained models."""
    parameters = []
    for name, group in groups.items():
        if offline_examples := tuple(example for example in group if not example.is_pretrained):
            parameters.append(pytest.param(offline_examples, id=name))
        if len(offline_examples) < len(group):
            parameters.append(pytest.param(tuple(group), id=f"{name}, all", marks=pytest.mark.reference))
    return pytest.mark.parametrize("group", parameters)


@parametrize_groups(PAGE_EXAMPLES)
def test_the_examples_of_a_page_run_in_order(group, tmp_path):
    examples.copy_checkout_files(tmp_path)
    for example in group:
        example.run_and_check(tmp_path)


@pytest.fixture(scope="module")
def run_help_examples(tmp_path_factory):
    """Runs examples in a fresh directory. A file that they lack comes from the example that writes it."""
    files = tmp_path_factory.mktemp("files")
    examples.write_example_files(files)
    writers = {}
    for name, group in HELP_EXAMPLES.items():
        for example in group if name != "nlpcli" else ():
            for file in re.findall(r"(?:-o|>) (\S+)", example.code):
                writers.setdefault(file, example)

    @cache
    def run_group(group):
        directory = tmp_path_factory.mktemp("help")
        shutil.copytree(files, directory, dirs_exist_ok=True)
        for example in group:
            for file in re.findall(r"(?<!-o )(?<!> )(?<!\S)[\w-]+\.\w+", example.code):
                if writers.get(file, example) != example and not (directory / file).exists():
                    shutil.copy(run_group((writers[file],)) / file, directory)
            example.run_and_check(directory)
        return directory

    return run_group


@parametrize_groups(HELP_EXAMPLES)
def test_the_examples_in_help_run_in_order(group, run_help_examples):
    run_help_examples(group)


@pytest.mark.parametrize("name", PAGES)
def test_links_have_targets(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        path = PAGES[name].parent / (target or name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [name for name in PAGES if f"(docs/{name})" not in readme] == ["README.md"]


@pytest.mark.parametrize("name", PAGES)
def test_commands_that_are_only_shown_have_real_names_and_options(name):
    text = PAGES[name].read_text()
    commands = [
        code
        for block in re.findall(r"(?ms)^```console\n(.*?)^```", text)
        for code, _ in examples.parse_console_block(block)
    ]
    for code in commands + re.findall(r"`(nlpcli [^`]*)`", text):
        command = None
        for word in shlex.split(code.replace("\\|", "|"), comments=True):
            if word in ("nlpcli", "|", ";", "&&"):
                command = cli if word == "nlpcli" else None
            elif command and re.match("--?[a-z]", word):
                names = [name for option in command.params for name in (*option.opts, *option.secondary_opts)]
                assert word.partition("=")[0] in [*names, "--help"], code
            elif hasattr(command, "get_command") and not word.isupper():
                command = command.get_command(None, word)
                assert command, code
