"""torch's functional AdamW. Its optimizer class imports the compiler, which takes two seconds."""

import torch
from torch import Tensor
from torch.optim.adam import adam

_PARTS = ("mean", "square", "count")


class AdamW:
    """Optimizes `weights`, with the weight decay `decay`."""

    def __init__(self, weights: dict[str, Tensor], decay: float) -> None:
        self._weights, self._decay = weights, decay
        self.state: dict[str, Tensor] = {}
        """Every tensor that a step modifies, including the weights."""
        for name, weight in weights.items():
            zeros = torch.zeros_like(weight), torch.zeros_like(weight), torch.zeros((), device=weight.device)
            self.state |= {f"{part}/{name}": tensor for part, tensor in zip(_PARTS, zeros, strict=True)}
            self.state[f"weight/{name}"] = weight.detach()

    @torch.no_grad()
    def update_weights(self, rate: float) -> None:
        """Apply and clear the gradients, at the learning rate `rate`. Only matrices have weight decay."""
        for is_matrix in (True, False):
            gradients = {
                name: weight.grad
                for name, weight in self._weights.items()
                if weight.grad is not None and (weight.ndim > 1) == is_matrix
            }
            weights, means, squares, counts = (
                [self.state[f"{part}/{name}"] for name in gradients] for part in ("weight", *_PARTS)
            )
            adam(
                weights,
                list(gradients.values()),
                means,
                squares,
                [],
                counts,
                fused=True,
                decoupled_weight_decay=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.98,
                lr=rate,
                weight_decay=self._decay * is_matrix,
                eps=1e-8,
                maximize=False,
            )
        for weight in self._weights.values():
            weight.grad = None
