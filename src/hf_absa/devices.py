"""Device selection for the current process."""

import os

import torch

Device = str | int | torch.device


def resolve_device(device: Device | None = None) -> torch.device:
    """Return the device that this process uses for `device`.

    `None` selects CUDA if it is available, and otherwise the CPU. Under a launcher, CUDA without an index selects the
    GPU of `LOCAL_RANK`. An integer is an accelerator's index, and a negative one is the CPU, as in `transformers`.
    """
    if isinstance(device, int):
        device = torch.device(device) if device >= 0 and torch.accelerator.is_available() else "cpu"
    resolved = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if resolved == torch.device("cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return resolved


def has_native_bfloat16(device: Device | None = None) -> bool:
    """Return whether `device` has bfloat16 instructions. Without them, bfloat16 is emulated and slower than float32."""
    if resolve_device(device).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and resolve_device(device).type == "cpu"


def select_dtype(dtype: str | None, device: Device | None = None) -> str | None:
    """Return `dtype`, or `"float32"` if it is `"bfloat16"` and `device` has no bfloat16 instructions."""
    return "float32" if dtype == "bfloat16" and not has_native_bfloat16(device) else dtype
