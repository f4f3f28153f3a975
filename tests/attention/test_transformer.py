import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from nlpcli.errors import ModelError
from nlpcli.transformer import layers, network
from nlpcli.transformer.kernels import activations as plain_kernel
from nlpcli.transformer.network import Transformer
from tests.attention import tiny
from tests.attention.recording import IDS, RECORDING
from tests.running import run_nlpcli

RECORDED = load_file(RECORDING)


def compute_last_states(directory):
    return dict(Transformer(directory).compute_hidden_states([IDS]))[0]


@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_attention_and_hidden_states_are_those_of_transformers(models, kind):
    model = Transformer(models[kind])
    [attention] = model.compute_attention([IDS], range(model.layers), lambda _, attended: attended.weights)
    hidden = [dict(model.compute_hidden_states([IDS], layer))[0] for layer in range(model.layers)]
    np.testing.assert_allclose(attention, RECORDED[f"{kind}.attention"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(hidden, RECORDED[f"{kind}.hidden"], rtol=0, atol=2e-5)


@pytest.mark.parametrize("kind", ["bert", "mpnet", "gpt2"])
def test_a_sequence_is_unaffected_by_the_others_in_its_batch(models, kind, monkeypatch):
    monkeypatch.setattr(network, "BATCH_TOKEN_COUNT", 30)
    model = Transformer(models[kind])
    random = np.random.default_rng(0)
    sequences = [random.integers(0, tiny.VOCABULARY, length).tolist() for length in [5, 0, 9, 5, 1, 30, 5, 9]]
    batched = dict(model.compute_hidden_states(sequences))
    for index, ids in enumerate(sequences):
        np.testing.assert_allclose(batched[index], dict(model.compute_hidden_states([ids]))[0], atol=1e-5)


def test_distance_steps_follow_t5s_formula():
    for distance in range(600):
        far = 8 + int(math.log2(max(distance, 8) / 8) * 2)
        bucket = distance if distance < 8 else min(far, 15)
        assert sum(step <= distance for step in network.DISTANCE_BUCKETS) == bucket


@pytest.mark.parametrize("kernel", [plain_kernel, layers.kernel])
def test_the_kernels_agree_with_their_formulas(kernel):
    inputs = np.concatenate([np.linspace(-9, 9, 4001), [-1e4, 1e4]]).astype(np.float32)
    rows = inputs[None].copy()
    kernel.apply_biased_gelu(rows, np.zeros_like(inputs))
    exact = [x * (1 + math.erf(x / math.sqrt(2))) / 2 for x in inputs.tolist()]
    np.testing.assert_allclose(rows[0], exact, rtol=1e-6, atol=1.5e-6)
    rows = inputs[None] + 50
    kernel.apply_layer_norm(rows, np.full_like(inputs, 2), np.ones_like(inputs), 0.0)
    np.testing.assert_allclose(rows[0], 1 + 2 * (inputs - inputs.mean()) / inputs.std(), atol=1e-5)


def test_a_task_head_old_names_and_shards_change_nothing(tmp_path):
    renamed = {
        "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in tiny.create_tensors("bert").items()
    } | {"classifier.weight": np.ones((2, 2), np.float32)}
    directory = Path(tiny.write_checkpoint(tmp_path))
    (directory / "model.safetensors").unlink()
    shard_names = {name: f"part{number % 2}.safetensors" for number, name in enumerate(renamed)}
    for shard in set(shard_names.values()):
        save_file(
            {name: renamed[name] for name in shard_names if shard_names[name] == shard}, directory / shard
        )
    tiny.write_json(directory, "model.safetensors.index.json", {"weight_map": shard_names})
    np.testing.assert_allclose(compute_last_states(str(directory)), RECORDED["bert.hidden"][-1], atol=2e-5)
    tiny.write_json(directory, "model.safetensors.index.json", {"weight_map": {"a": "../other.safetensors"}})
    with pytest.raises(ModelError, match="outside its own directory"):
        Transformer(str(directory))


def test_half_precision_weights(tmp_path):
    halves = {name: tensor.astype(np.float16) for name, tensor in tiny.create_tensors("gpt2").items()}
    actual = compute_last_states(tiny.write_checkpoint(tmp_path, "gpt2", halves))
    np.testing.assert_allclose(actual, RECORDED["gpt2.hidden"][-1], atol=0.03)


@pytest.mark.parametrize("kind", ["gpt2", "roberta"])
def test_misaligned_files_as_published(tmp_path, kind):
    directory = tiny.write_checkpoint(tmp_path, kind)
    path = Path(directory, "model.safetensors")
    data = path.read_bytes()
    size = int.from_bytes(data[:8], "little")
    path.write_bytes((size + 1).to_bytes(8, "little") + data[8 : 8 + size] + b" " + data[8 + size :])
    np.testing.assert_allclose(compute_last_states(directory), RECORDED[f"{kind}.hidden"][-1], atol=2e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "llama"}, "unknown architecture .model_type llama.; supported: bert"),
        ({"hidden_act": "swish"}, "unknown activation swish"),
        ({"position_embedding_type": "relative_key"}, "not supported"),
        ({"num_attention_heads": 5}, "is not divisible"),
        ({"num_attention_heads": 0}, "config.json is corrupt"),
        ({"hidden_size": 24}, "is 300x12, and config.json specifies Nx24"),
        ({"num_hidden_layers": 10**12}, "no tensor encoder.layer.2"),
    ],
)
def test_settings_that_cannot_be_run_are_reported(tmp_path, settings, message):
    with pytest.raises(ModelError, match=message):
        Transformer(tiny.write_checkpoint(tmp_path, **settings))


@pytest.mark.parametrize(("value", "message"), [(np.float32("nan"), "not finite"), (np.int8(1), "quantized")])
def test_weights_that_cannot_be_run_are_reported(tmp_path, value, message):
    broken = {"encoder.layer.0.output.dense.weight": np.full((tiny.WIDTH, tiny.INNER), value)}
    with pytest.raises(ModelError, match=message):
        compute_last_states(tiny.write_checkpoint(tmp_path, "bert", tiny.create_tensors("bert") | broken))


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_truncated_or_missing_file_is_one_line(tmp_path, name):
    directory = tiny.write_checkpoint(tmp_path)
    path = Path(directory, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in run_nlpcli("attend -m", directory, stdin="cat", code=1).err
    path.unlink()
    assert f"no {name}" in run_nlpcli("attend -m", directory, stdin="cat", code=1).err


class Tripwire:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_pickle_or_code_in_a_directory_is_run(tmp_path):
    directory, marker_path = Path(tiny.write_checkpoint(tmp_path)), tmp_path / "ran"
    (directory / "model.safetensors").unlink()
    (directory / "pytorch_model.bin").write_bytes(pickle.dumps(Tripwire(marker_path)))
    (directory / "custom.py").write_text(f"open({str(marker_path)!r}, 'w')")
    assert "never loaded" in run_nlpcli("embed -m .", stdin="cat", code=1, cwd=directory).err
    config = json.loads((directory / "config.json").read_text())
    tiny.write_json(directory, "config.json", config | {"auto_map": {"AutoModel": "custom.Model"}})
    assert "never run" in run_nlpcli("attend -m .", stdin="cat", code=1, cwd=directory).err
    assert not marker_path.exists()
