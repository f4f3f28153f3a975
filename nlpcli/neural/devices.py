"""Selects the torch device and precision."""

import torch

from nlpcli.errors import UsageError

CPU = torch.device("cpu")


def select_device(name: str = "auto", threads: int | None = None) -> torch.device:
    """Return the device `name`, where `auto` prefers a GPU, and set torch's number of `threads`."""
    if threads:
        torch.set_num_threads(threads)
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return gpu or CPU
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"`device={name!r}`: give auto, cpu, cuda, cuda:N or mps") from None
    is_available = gpu and device.type == gpu.type and (device.index or 0) < torch.accelerator.device_count()
    if device.type != "cpu" and not is_available:
        raise UsageError(f"`device={name!r}`: torch finds no such device here; try `device='cpu'`")
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16. Emulation is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def get_device(network: torch.nn.Module) -> torch.device:
    """Return the device of the parameters of `network`."""
    return next(network.parameters()).device
