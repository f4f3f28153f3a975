"""Maps and writes safetensors files. The safetensors library needs each tensor in memory to do either."""

import math
import mmap
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from nlpcli.errors import ModelError
from nlpcli.numeric.disk_array import OutOfCoreArray, iterate_blocks

_DTYPES = {
    "BOOL": "?", "U8": "u1", "I8": "i1", "U16": "<u2", "I16": "<i2", "U32": "<u4", "I32": "<i4",
    "U64": "<u8", "I64": "<i8", "F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8",
}  # fmt: skip
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.


class _TensorEntry(msgspec.Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def is_safetensors(head: bytes) -> bool:
    """Return whether a file whose first bytes are `head` is in the safetensors format."""
    return head[8:9] == b"{" and head[4:8] == bytes(4)


class TensorFile:
    """The read-only tensors in `buffer`, the file `name`. A misaligned or bfloat16 tensor is copied."""

    def __init__(self, name: str, buffer: bytes | mmap.mmap) -> None:
        self.name = name
        self._buffer = buffer
        size = int.from_bytes(buffer[:8], "little")
        if not is_safetensors(buffer[:9]) or size > _MAX_HEADER_BYTES:
            raise ModelError(f"{name}: not a safetensors file")
        self._start = 8 + size
        self._require_size(self._start)
        try:
            header = msgspec.json.decode(buffer[8 : self._start], type=dict[str, msgspec.Raw])
            metadata = msgspec.json.decode(header.pop("__metadata__", b"null"), type=dict[str, str] | None)
            self.metadata: dict[str, str] = metadata or {}
            self._entries = {
                key: msgspec.json.decode(entry, type=_TensorEntry) for key, entry in header.items()
            }
        except ValueError, RecursionError:
            raise ModelError(f"{name}: corrupt model: its header is unreadable") from None
        end = self._start + max((entry.data_offsets[1] for entry in self._entries.values()), default=0)
        self._require_size(end)
        if len(buffer) > end:
            raise ModelError(
                f"{name}: {len(buffer) - end:,} more bytes follow the model; if several were concatenated, "
                "name each file instead"
            )

    def _require_size(self, size: int) -> None:
        if len(self._buffer) < size:
            raise ModelError(f"{self.name}: truncated model: it has {len(self._buffer)} of {size} bytes")

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def keys(self) -> list[str]:
        """Return the names of the tensors."""
        return list(self._entries)

    def __getitem__(self, key: str) -> NDArray[Any]:
        tensor = self.get_view(key)
        return tensor if tensor.flags.aligned else tensor.copy()

    def get_view(self, key: str) -> NDArray[Any]:
        """Return the tensor `key` even if it is misaligned, which numpy accepts but kernels do not."""
        entry = self._entries.get(key)
        if entry is None or entry.dtype not in _DTYPES:
            problem = "is missing" if entry is None else f"has the unsupported type {entry.dtype}"
            raise ModelError(f"{self.name}: the tensor {key} {problem}")
        dtype = np.dtype(_DTYPES[entry.dtype])
        start, stop = entry.data_offsets
        count = math.prod(entry.shape)
        try:
            if min([start, *entry.shape]) < 0 or count * dtype.itemsize != stop - start:
                raise ValueError
            tensor = np.frombuffer(self._buffer, dtype, count, self._start + start).reshape(entry.shape)
        except ValueError:
            raise ModelError(f"{self.name}: corrupt model: {key} does not fit its shape") from None
        if entry.dtype == "BF16":
            return (tensor.astype(np.uint32) << 16).view(np.float32)
        return tensor


def map_tensors(path: str | os.PathLike[str]) -> TensorFile:
    """Memory-map the safetensors file `path`."""
    with open(path, "rb") as file:
        is_empty = not os.fstat(file.fileno()).st_size
        return TensorFile(
            os.fspath(path), b"" if is_empty else mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        )


def write_tensors(tensors: Mapping[str, OutOfCoreArray], metadata: dict[str, str], stream: BinaryIO) -> None:
    """Write `tensors` and `metadata` to `stream`, widest types first, so that every tensor is aligned."""
    names = {np.dtype(code): name for name, code in _DTYPES.items() if name != "BF16"}
    sorted_tensors = sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0]))
    entries: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for key, tensor in sorted_tensors:
        entries[key] = _TensorEntry(
            names[tensor.dtype], list(tensor.shape), (end, end := end + tensor.nbytes)
        )
    header = msgspec.json.encode(entries)
    header += b" " * (-len(header) % 8)
    stream.write(len(header).to_bytes(8, "little") + header)
    for _, tensor in sorted_tensors:
        for block in iterate_blocks(tensor):
            stream.write(block.reshape(-1).view(np.uint8).data)
