"""Chooses an output's format, and rejects a file extension that names another format."""

import os
from collections.abc import Sequence
from typing import Literal

from nlpcli.errors import UsageError, format_list
from nlpcli.records.formats.detection import get_format_by_extension
from nlpcli.records.inputs import COMPRESSED_SUFFIXES

type Compression = Literal["gz", "bz2", "xz", "zst"]

# The extension of any other format is its name.
_DEFAULT_EXTENSIONS = {"trees": "mrg", "indented": "mrg", "text": "txt", "table": "txt", "drawing": "txt"}
_ALIASES = {"svm": "svmlight", "libsvm": "svmlight", "htm": "html"}
# For each group of extensions, the formats that such a file may hold. Other extensions may hold anything.
_CONTENTS = {
    "jsonl ndjson json": "jsonl",
    "csv": "csv tsv",
    "tsv": "tsv csv conll conllu lexicon text trec",
    "conll conllu": "conll conllu",
    "mrg ptb trees": "trees indented",
    "tagged": "tagged",
    "svg": "svg",
    "html htm": "html",
    "mtx": "mtx",
    "svm svmlight libsvm": "svmlight",
    "trec": "trec",
    "pharaoh": "pharaoh",
    "arpa": "arpa",
    "vec": "word2vec-text",
    "nlp safetensors": "safetensors",
    "parquet pq": "parquet",
    "xlsx": "xlsx",
    "arrow feather orc avro npy npz mat h5 hdf5 rds rdata sav dta msgpack bson tfrecord": "",
    "xlsm xlsb xls ods sqlite sqlite3 duckdb db sql xml yaml yml toml arff": "",
    "pkl pickle joblib pt pth onnx gguf keras spacy": "",
    "pdf png jpg jpeg gif webp bmp tif tiff eps ps doc docx odt rtf pptx epub": "",
    "zip tar tgz 7z rar lz4 lzma br gzip bzip2 zstd gz bz2 xz zst": "",
}
_FORMATS_BY_EXTENSION = {
    extension: formats.split()
    for extensions, formats in _CONTENTS.items()
    for extension in extensions.split()
}


def _get_extension(path: str) -> str:
    stem, extension = os.path.splitext(path)
    return (os.path.splitext(stem)[1] if extension in COMPRESSED_SUFFIXES else extension)[1:].lower()


def get_file_suffix(format: str, compress: Compression | None) -> str:
    """Return the end of the name of a file in `format` with the compression `compress`, such as .csv.gz."""
    if compress and format in ("parquet", "xlsx"):
        raise UsageError(f"`compress` is not for {format}, which has its own compression; omit it")
    return f".{_DEFAULT_EXTENSIONS.get(format, format)}" + (f".{compress}" if compress else "")


def choose_format(path: str | None, requested: str | None, offered: Sequence[str]) -> str:
    """Return `requested`, else the format in `offered` that the extension of `path` names, else the first.

    Raises UsageError if the extension names a format other than the result.
    """
    extension = _get_extension(path or "")
    named = get_format_by_extension(path or "") or _ALIASES.get(extension, extension)
    format = requested or (named if named in offered else offered[0])
    if format not in _FORMATS_BY_EXTENSION.get(extension, [format]):
        problem = (
            f"a .{extension} file cannot hold the format {requested}"
            if requested
            else f"cannot write .{extension} files with this content, "
            f"only {format_list(offered, len(offered))}"
        )
        raise UsageError(f"{path}: {problem}; give the output another extension")
    return format
