"""The options of the commands that run a neural network."""

import click

from nlpcli.cli.options.common import stack_options

device_option = click.option(
    "--device",
    default="auto",
    metavar="NAME",
    help="Where a neural network runs: cpu, cuda, cuda:N or mps; auto is a GPU when there is one.",
)


language_options = stack_options(
    *(
        click.option(
            f"--{side}-lang",
            metavar="CODE",
            help=f"For a pretrained translator of several languages: the {side}'s, such as {example}.  "
            f"[default: for T5, {example}]",
        )
        for side, example in (("source", "en"), ("target", "de"))
    )
)
