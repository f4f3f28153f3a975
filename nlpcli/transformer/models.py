"""The base classes of models that run a network. Describing one needs neither torch nor its weights."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import Any

from nlpcli.store.model import Model
from nlpcli.transformer.files import read_config
lazy from nlpcli.records.fingerprints import Fingerprint

# Each family has its own config.json keys for these.
_SIZE_KEYS = {
    "layers": ("num_hidden_layers", "n_layers", "n_layer", "num_layers", "encoder_layers"),
    "heads": ("num_attention_heads", "n_heads", "n_head", "num_heads", "encoder_attention_heads"),
    "dim": ("hidden_size", "dim", "n_embd", "d_model"),
    "vocabulary": ("vocab_size",),
}


class NetworkModel(Model):
    """A model whose network is loaded on first use and reused by later calls."""

    name: str

    @cached_property
    def _call_cached(self) -> Callable[..., Any]:
        return lru_cache(maxsize=1)(lambda loader, *arguments, **options: loader(*arguments, **options))

    def load_runtime[Runtime](
        self, loader: Callable[..., Runtime], *arguments: Hashable, **options: Hashable
    ) -> Runtime:
        """Return the result of `loader` for `arguments` and `options`, cached until one of these changes."""
        runtime: Runtime = self._call_cached(loader, *arguments, **options)
        return runtime


class PretrainedModel(NetworkModel):
    """The pretrained model `name`: a directory, an alias or a hub `owner/name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def summarize(self) -> dict[str, Any]:
        """Return the model's name."""
        return {"name": self.name}

    def compute_digest(self) -> bytes:
        """Return a hash of the model's directory, or of its name and version on the hub."""
        return bytes.fromhex(Fingerprint({"model": self.name}).digest)

    def describe(self) -> dict[str, Any]:
        """Return the record that `nlpcli info` writes, from config.json."""
        config = read_config(self.name)
        details = {"kind": "pretrained", "arch": config.get("model_type")}
        for size, keys in _SIZE_KEYS.items():
            details[size] = next((config[key] for key in keys if key in config), None)
        if isinstance(labels := config.get("id2label"), dict):
            details["labels"] = [labels[key] for key in sorted(labels, key=lambda key: (len(key), key))]
        return {key: value for key, value in details.items() if value is not None} | {"settings": config}
