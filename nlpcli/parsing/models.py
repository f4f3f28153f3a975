"""Loads a parser from a model file or a grammar file."""

import codecs

from nlpcli.errors import ModelError, UsageError
from nlpcli.parsing.grammar import KIND, Grammar
from nlpcli.records.inputs import Input, enumerate_lines, open_input
from nlpcli.store import files
lazy from nlpcli.parsing.latent.model import LatentModel
lazy from nlpcli.parsing.notation import is_grammar, read_grammar
lazy from nlpcli.store.serialized import SerializedModel

DEFAULT_MODEL = "en-parser"
# Enough for a grammar's leading comments. The first line of a binary file can be megabytes long.
_DETECTION_BYTES = 2**16


def deserialize(stored: SerializedModel) -> Grammar | LatentModel:
    """Return the parser model in `stored`."""
    if stored.get_setting("algorithm", str, "typed") != "latent":
        return Grammar.deserialize(stored)
    return LatentModel.deserialize(stored)


def load(name: str = DEFAULT_MODEL) -> Grammar | LatentModel:
    """Load the parser `name`: the path of a model or of a grammar file, or "en-parser"."""
    loaded = files.load(name, KIND, read_external=_require_grammar)
    return loaded if isinstance(loaded, Grammar) else deserialize(loaded)


def load_grammar(path: str) -> Grammar:
    """Load the grammar file at `path`."""
    with open_input(path) as stream:
        if files.is_model(stream.peek_head()):
            raise UsageError(
                f"{stream.name} is a model, not a grammar file; parse with it as `model`, "
                "or convert it with `nlpcli export --to grammar`"
            )
        return _read_grammar_file(stream)


def read_external_format(stream: Input) -> Grammar | None:
    """Return the grammar in `stream`, or None, without consuming it, if it is not a grammar file."""
    head = stream.peek_head()[:_DETECTION_BYTES]
    encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return _read_grammar_file(stream) if is_grammar(head.decode(encoding, "replace")) else None


def _require_grammar(stream: Input) -> Grammar:
    if (grammar := read_external_format(stream)) is None:
        raise ModelError(f"{stream.name}: not an nlpcli model, nor a grammar that starts with a rule")
    return grammar


def _read_grammar_file(stream: Input) -> Grammar:
    return read_grammar([line for _, line in enumerate_lines(stream)], stream.name)
