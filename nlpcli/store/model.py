"""The base class of all models."""

import os
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, BinaryIO, cast
lazy import hashlib

from nlpcli.arguments import FilePath, check_arguments
from nlpcli.errors import UsageError, format_list
from nlpcli.records.batch import Record
from nlpcli.records.formats.extensions import choose_format
from nlpcli.records.outputs import open_output
lazy from nlpcli.store import files, jsonl_format, safetensors_format
lazy from nlpcli.store.serialized import SerializedModel

type Exporter = Callable[[BinaryIO], None]

MODEL_FORMATS = ("safetensors", "jsonl")


class Model:
    """The base class of all models. A subclass defines `apply`, `serialize` and `get_details`."""

    def apply(self, data: Any, **options: Any) -> Iterator[Record]:
        """Return the records of `data` with the model's fields added; `options` are those of its command."""
        raise UsageError(f"{self!r} holds only counts; finish it with merge_models")

    @check_arguments
    def save(self, path: FilePath) -> None:
        """Write the model to `path`: as JSONL for .jsonl, as ARPA for .arpa, and otherwise as safetensors."""
        path = os.fspath(path)
        choose_format(path, None, (*MODEL_FORMATS, *{"arpa"} & self.get_exporters().keys()))
        files.save(self, path)

    @check_arguments
    def export(self, path: FilePath, *, to: str) -> None:
        """Write the model in an external format or in one of nlpcli's encodings, as `nlpcli export` does.

        Args:
            path: The output file; "-" is stdout.
            to: "safetensors" or "jsonl"; or, where the model has such a form, "arpa", "word2vec-text",
                "word2vec-binary", "grammar" or "lexicon".
        """
        exporters = self.get_exporters() | {
            "jsonl": lambda stream: jsonl_format.write_model(self.serialize(True), stream),
            "safetensors": lambda stream: safetensors_format.write_model(self.serialize(False), stream),
        }
        if to not in exporters:
            raise UsageError(f"`to`: this model cannot be written as {to}, only as {format_list(exporters)}")
        path = os.fspath(path)
        choose_format(path, to, [*exporters])
        with open_output(path) as stream:
            exporters[to](stream)

    def describe(self) -> dict[str, Any]:
        """Return the record that `nlpcli info` writes."""
        # load_model keeps the file's own header, whose tables depend on the encoding.
        header: dict[str, Any] | None = vars(self).get("_file_header")
        return (self.serialize(False).describe_header() if header is None else header) | self.get_details()

    def serialize(self, as_text: bool) -> SerializedModel:
        """Return the model's tables: for the JSONL encoding if `as_text`, otherwise for safetensors."""
        raise UsageError(f"{self!r} is not in nlpcli's model format, so it cannot be saved")

    def compute_digest(self) -> bytes:
        """Return a hash of the model's content, which changes whenever its output could."""
        digest = hashlib.sha256()
        safetensors_format.write_model(
            self.serialize(False), cast(BinaryIO, SimpleNamespace(write=digest.update))
        )
        return digest.digest()

    def get_details(self) -> dict[str, Any]:
        """Return the part of `describe` that is specific to the kind of model."""
        return {}

    def summarize(self) -> dict[str, Any]:
        """Return the statistics that a trainer prints."""
        return {}

    def get_exporters(self) -> dict[str, Exporter]:
        """Return a function that writes the model, for each external format that can hold it."""
        return {}

    def __repr__(self) -> str:
        summary = self.summarize()
        fields = (f" {name}={value!r}" for name, value in summary.items() if isinstance(value, str | int))
        return f"<{type(self).__name__}{''.join(fields)}>"
