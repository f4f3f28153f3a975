"""The contract of every command's options. Commands run in this process, and stop before their work."""

import os
import tempfile
from contextlib import chdir
from itertools import product
from pathlib import Path

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpcli.cli.main import cli
from nlpcli.errors import UsageError
from tests.test_contract import COMMANDS

LEAF_COMMANDS = {name: command for name, command in COMMANDS.items() if not isinstance(command, click.Group)}
OUTPUT_OPTIONS = {"output", "plot", "save_vocabulary", "checkpoint"}
UNWRITTEN_EXTENSIONS = ["feather", "xls", "pkl", "npy", "xml", "docx", "zip", "jpg", "sqlite", "onnx"]
each_command = pytest.mark.parametrize("name", LEAF_COMMANDS)


def list_outputs(name):
    return [option for option in LEAF_COMMANDS[name].params if option.name in OUTPUT_OPTIONS]


def list_inputs(name):
    return [
        parameter
        for parameter in LEAF_COMMANDS[name].params
        if parameter.name not in (*OUTPUT_OPTIONS, "output_dir")
        and (isinstance(parameter.type, click.Path) or parameter.name in ("stopwords", "tokenizer"))
        and not isinstance(parameter.type, click.Choice)
    ]


def invoke_command(name, *arguments):
    required = [option for option in LEAF_COMMANDS[name].params if option.required]
    defaults = [
        word for option in required for word in (option.opts[0], getattr(option.type, "choices", "a")[0])
    ]
    cli.main([*name.split(), *defaults, *arguments], standalone_mode=False)


def format_argument(parameter, value):
    return [parameter.opts[0], value] if isinstance(parameter, click.Option) else [value]


@each_command
def test_a_repeated_option_keeps_every_value_or_is_rejected(name):
    command = LEAF_COMMANDS[name]
    for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
        for first, second in product([*option.opts, *option.secondary_opts], repeat=2):
            arguments = (
                [first, second]
                if option.is_flag
                else [first, *"1" * option.nargs, second, *"2" * option.nargs]
            )
            if option.multiple:
                ctx = command.make_context(name, arguments, resilient_parsing=True)
                assert len(ctx.params[option.name]) == 2, arguments
            else:
                with pytest.raises(UsageError, match="is given 2 times"):
                    command.make_context(name, arguments)


@each_command
@settings(max_examples=12)
@given(alias=st.sampled_from(["same", "relative", "symbolic", "hard"]), is_in_directory=st.booleans())
def test_no_output_overwrites_an_input_a_model_or_a_side_file(name, alias, is_in_directory):
    for parameter, output in product(list_inputs(name), list_outputs(name)):
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            extension = ".svg" * (output.name == "plot")
            path = Path("inputs", "data" + extension)
            path.parent.mkdir()
            path.write_text("intact\n")
            target = {"same": str(path), "relative": f"inputs/../{path}"}.get(alias, "link" + extension)
            (os.link if alias == "hard" else os.symlink)(path, "link" + extension)
            argument = format_argument(parameter, str(path.parent if is_in_directory else path))
            with pytest.raises(UsageError, match="would overwrite"):
                invoke_command(name, *argument, output.opts[0], target)
            assert path.read_text() == "intact\n"


@each_command
@settings(max_examples=8)
@given(
    extension=st.sampled_from(UNWRITTEN_EXTENSIONS),
    change_case=st.sampled_from([str.lower, str.upper]),
    compression=st.sampled_from(["", ".gz", ".zst"]),
)
def test_an_extension_that_is_not_written_is_rejected(name, extension, change_case, compression):
    for output in list_outputs(name):
        with tempfile.TemporaryDirectory() as directory:
            with pytest.raises(UsageError, match=r"another extension|must end in"):
                path = f"{directory}/out.{change_case(extension)}{compression}"
                invoke_command(name, output.opts[0], path)
            assert not os.listdir(directory)
