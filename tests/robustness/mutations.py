"""Corrupts a file: as bytes, as JSON, or as a safetensors model with valid checksums."""

import json
import re
import zlib

import numpy as np
import safetensors.numpy

from nlpcli.store.safetensors_format import _compute_checksum
from nlpcli.store.tensors import TensorFile

_SPECIAL_TOKENS = (
    "-1 0 -0 1 1e-320 1e38 1e308 -1e308 1e999 nan inf -inf 2147483648 1/0 0x1 1_0 ² ٣ é ε → () '' <s> </s> "
    f"<unk> -NONE- \\ud800 \ufeff \u2028 \x85 \xa0 \n\n {'9' * 30} {'9' * 5000}"
)
FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\t\n\r\x0b\x0c\x1c \"#%'(),-./:;<=>[\\]_{|}\xff"),
    *_SPECIAL_TOKENS.encode().split(b" "),
]
NUMBERS = [-(2**63), -(2**31), *range(-2, 4), 127, 255, 65_535, 2**31 - 1, 2**31, 2**63 - 1, 2**64, 10**400]
FRACTIONS = [-1e308, -1e38, -0.5, 0.0, 5e-324, 1e-300, 1e-45, 1e-30, 0.5, 1.0, 1.5, 1e12, 1e30, 3e38, 1e308]
WORDS = ["", " ", "\0", "\n", "a b", "<s>", "</s>", "<unk>", "(", "'", "é", "+", "x" * 300]
VALUES = [None, True, [], {}, [[]], [None], {"": 0}, *NUMBERS, *FRACTIONS, *WORDS]
_SEGMENT_PATTERNS = (rb"(?s).", rb"(?s)\d+(?:\.\d+)?|\w+|.", rb"\S+|\s+", rb"[^\n]*\n|[^\n]+")


def _rearrange_items(items, random):
    first, other = random.randrange(len(items)), random.randrange(len(items))
    last = first + random.choice([1, 1, 1, 2, 5, len(items)])
    match random.randrange(4):
        case 0:
            return items[:first] + items[last:]
        case 1:
            return items[:other] + items[first:last] + items[other:]
        case 2:
            return items[:first] + items[other : other + 1] + items[first + 1 :]
    swapped = list(items)
    swapped[first], swapped[other] = items[other], items[first]
    return swapped


def mutate_bytes(data, random):
    """Mutate bytes, words or lines of `data`."""
    segments = re.findall(random.choice(_SEGMENT_PATTERNS), data)
    if not segments or random.random() < 0.5:
        index = random.randint(0, len(segments))
        segments[index : index + random.randrange(2)] = [random.choice([*FRAGMENTS, random.randbytes(1)])]
        return b"".join(segments)
    return b"".join(_rearrange_items(segments, random))


def mutate_value(value, random):
    """Mutate one element of the JSON `value`, usually keeping its type."""
    if random.random() < 0.04:
        return random.choice(VALUES)
    if isinstance(value, dict) and value:
        if random.random() < 0.15:
            pairs = _rearrange_items(list(value.items()), random)
            return {mutate_value(key, random) if random.random() < 0.05 else key: item for key, item in pairs}
        key = random.choice(list(value))
        return {**value, key: mutate_value(value[key], random)}
    if isinstance(value, list) and value:
        if random.random() < 0.3:
            return _rearrange_items(value, random)
        index = random.randrange(len(value))
        return [*value[:index], mutate_value(value[index], random), *value[index + 1 :]]
    if isinstance(value, str):
        return random.choice([*WORDS, *[mutate_bytes(value.encode(), random).decode(errors="replace")] * 20])
    if isinstance(value, float):
        return random.choice([*FRACTIONS, -value])
    return random.choice([*NUMBERS, value + 1, value - 1] if isinstance(value, int) else VALUES)


def _encode_json(value):
    return json.dumps(value, ensure_ascii=False, skipkeys=True).encode()


def mutate_records(data, random):
    records = [json.loads(line) for line in data.split(b"\n") if line]
    return b"".join(_encode_json(record) + b"\n" for record in mutate_value(records, random) or [])


def mutate_jsonl_model(data, random):
    """Mutate the JSONL model `data`, and omit its row counts so that the loader reads further."""
    header, *rows = [json.loads(line) for line in data.split(b"\n") if line]
    header.pop("rows", None)
    tables = {}
    for row in rows:
        tables.setdefault(str(row.pop("table", "")), []).append(row)
    name = random.choice([*tables, None])
    if name is None:
        key = random.choice(["settings", "settings", "prep"])
        header[key] = mutate_value(header.get(key), random)
    elif random.random() < 0.2 and (keys := list(random.choice(tables[name]))):
        key = random.choice(keys)
        value = mutate_value(tables[name][0].get(key), random)
        tables[name] = [{**row, key: value} for row in tables[name]]
    elif isinstance(changed := mutate_value(tables[name], random), list):
        tables[name] = [row for row in changed if isinstance(row, dict)]
    rows = [{"table": name, **row} for name, table in tables.items() for row in table]
    return b"".join(_encode_json(row) + b"\n" for row in [header, *rows])


def _mutate_tensor(tensor, random):
    match random.randrange(12):
        case 0 if len(tensor):
            return tensor[_rearrange_items(list(range(len(tensor))), random)]
        case 1:
            return random.choice([tensor.ravel(), tensor[..., None], tensor.T, tensor[..., :-1], tensor[:0]])
        case 2:
            return tensor.astype(
                random.choice(["?", "u1", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
            )
    flat = tensor.flatten()
    if flat.size:
        index = random.randrange(flat.size)
        indices = random.choice([index, index, index, 0, -1, slice(index, None), slice(None)])
        if flat.dtype.kind == "f":
            value = np.array(random.choice([*FRACTIONS, np.nan, np.inf, -np.inf]))
        else:
            nearby_values = [
                int(flat[index]) + 1,
                int(flat[index]) - 1,
                int(flat.max()) + 1,
                random.getrandbits(64),
            ]
            value = np.array(random.choice([*NUMBERS, *nearby_values * 4]) % 2**64, np.uint64)
        flat[indices] = value.astype(flat.dtype)
    return flat.reshape(tensor.shape)


def mutate_binary_model(data, random):
    """Mutate a tensor or the header of `data`, and recompute the checksums, which would detect it."""
    tensor_file = TensorFile("model", data)
    tensors = {key: tensor_file[key] for key in tensor_file.keys()}  # noqa: SIM118
    metadata = json.loads(tensor_file.metadata["nlpcli"])
    key = random.choice(sorted(tensors))
    match random.randrange(12):
        case 0 | 1:
            metadata["header"] = mutate_value(metadata["header"], random)
        case 2:
            metadata["contents"]["columns"] = mutate_value(metadata["contents"]["columns"], random)
        case 3:
            tensors[key] = random.choice(list(tensors.values()))
        case _:
            with np.errstate(all="ignore"):
                tensors[key] = _mutate_tensor(tensors[key], random)
    return serialize_with_checksums(tensors, metadata)


def serialize_with_checksums(tensors, metadata):
    tensors = {key: np.ascontiguousarray(tensor) for key, tensor in tensors.items()}
    metadata["contents"]["checksums"] = {key: _compute_checksum(tensor) for key, tensor in tensors.items()}
    header, contents = _encode_json(metadata["header"]), _encode_json(metadata["contents"])
    text = b'{"header":%b,"contents":%b,"checksum":%d}' % (header, contents, zlib.crc32(header + contents))
    return safetensors.numpy.save(tensors, {"nlpcli": text.decode()})
