"""Converts weights between a `NeuralModel` and a torch network."""

from collections.abc import Callable

import torch

from nlpcli.neural.models import NeuralModel
from nlpcli.numeric.types import Float32Array


def extract_weights(network: torch.nn.Module) -> dict[str, Float32Array]:
    """Return the weights of `network` as float32 arrays."""
    return {name: weight.cpu().float().numpy() for name, weight in network.state_dict().items()}


def reshape_weights(model: NeuralModel, build: Callable[[], torch.nn.Module]) -> dict[str, torch.Tensor]:
    """Return the weights of `model` in the shapes of the network from `build`, which is not allocated."""
    with torch.device("meta"):
        expected = build().state_dict()
    if {name: tensor.numel() for name, tensor in expected.items()} != {
        name: tensor.size for name, tensor in model.weights.items()
    }:
        raise model.create_corruption_error("its weights do not match its settings and vocabulary")
    return {
        name: torch.tensor(model.weights[name]).view(tensor.shape).to(tensor.dtype)
        for name, tensor in expected.items()
    }


def restore_network[Network: torch.nn.Module](
    model: NeuralModel, build: Callable[[], Network], device: torch.device
) -> Network:
    """Return the network from `build` with the weights of `model`, on `device`, ready for inference."""
    weights = reshape_weights(model, build)
    with torch.device("meta"):
        network = build()
    network.load_state_dict(weights, assign=True)
    return network.to(device).eval().requires_grad_(False)
