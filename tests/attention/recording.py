"""What transformers computes on the tiny checkpoints, kept so that the tests need no torch.

To record again, with torch and transformers installed: python -m tests.attention.recording
"""

import tempfile
from pathlib import Path

from safetensors.numpy import save_file

from tests.attention import tiny

RECORDING = Path(__file__).with_name("transformers.safetensors")
# Id 1 pads in RoBERTa and MPNet, which then skip a position. The length reaches MPNet's coarser distances.
IDS = [2, 17, 250, 1, 9, 9, 133, 64, 5, 299, 0, 41, 77, 3]


def run_transformers(name, sequences, dtype="float32"):
    """For each sequence, attention (layer, head, query, key) and each layer's output."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(name, attn_implementation="eager", dtype=getattr(torch, dtype))
    with torch.inference_mode():
        for ids in sequences:
            actual = model(torch.tensor([ids]), output_attentions=True, output_hidden_states=True)
            yield torch.cat(actual.attentions).numpy(), torch.cat(actual.hidden_states[1:]).numpy()


def write_recording():
    recorded = {}
    with tempfile.TemporaryDirectory() as directory:
        for kind in tiny.CONFIGS:
            [(attention, hidden)] = run_transformers(tiny.write_checkpoint(directory, kind), [IDS])
            recorded |= {f"{kind}.attention": attention, f"{kind}.hidden": hidden}
    return recorded


if __name__ == "__main__":
    save_file(write_recording(), RECORDING)
